"""Agents as `ensemble agents list` and `show` print them."""

from collections.abc import Sequence

import click

from ensemble.agents.agent import Agent
from ensemble.agents.members import own_models
from ensemble.agents.status import AgentStatus
from ensemble.cli.output import aligned
from ensemble.reports.text import one_line, plain

_FLAGS = {"edit": "--allow-write", "write": "--allow-write", "bash": "--allow-shell", "web-fetch": "--allow-web"}


def print_list(statuses: Sequence[AgentStatus]) -> None:
    rows = [
        (each.entry.agent.name, _origin(each.entry.agent), _short_models(each), each.state, each.entry.agent.summary)
        for each in statuses
    ]
    heading, *lines = aligned([("NAME", "FROM", "MODEL", "STATE", "DESCRIPTION"), *rows])
    shown = [click.style(heading, bold=True)]
    for status, line in zip(statuses, lines, strict=True):
        agent = status.entry.agent
        length = len(one_line(agent.name))
        shown.append(_colored(line[:length], agent) + line[length:])
        if remark := status.reason or (own_models(agent) and status.note):
            shown.append(click.style(f"  └ {one_line(remark)}", dim=True))
    click.echo("\n".join(shown))
    if note := next((each.note for each in statuses if each.note and not each.models), None):
        click.echo(f"\n{plain(note)}", err=True)


def print_agent(status: AgentStatus, not_granted: Sequence[str]) -> None:
    agent = status.entry.agent
    click.echo(f"{_colored(one_line(agent.name), agent)}\n{one_line(agent.description)}\n")
    facts = {
        "File": f"{agent.path} ({_origin(agent)})",
        "State": f"{status.state}: {status.reason}" if status.reason else status.state,
        "Aliases": ", ".join(agent.aliases),
        "Models": _models(status),
        "Note": status.note,
        "Effort": agent.effort,
        "Output": f"{agent.output}, merged by {agent.strategy}" if agent.strategy else agent.output,
        "Tools": ", ".join(map(_tool, agent.grant.allowed)) or "none",
        "Denied": ", ".join(agent.grant.denied),
        "Hooks": "; ".join(f"{hook.when}: {hook.command}" for hook in agent.grant.hooks),
        "Max turns": agent.max_turns,
        "Prompt": "replaces Ensemble's" if agent.replaces_host else "follows Ensemble's",
        "Skills": ", ".join(agent.skills),
        "Rules": "on" if agent.rules else "off",
        "Isolation": agent.isolated and "worktree",
        "Background": agent.background and "yes",
    }
    for label, value in facts.items():
        if value:
            click.echo(f"{click.style(label.ljust(11), dim=True)}{one_line(str(value))}")
    if not_granted:
        click.echo("\nAsks for and does not get:\n" + "\n".join(f"  - {one_line(each)}" for each in not_granted))
    click.echo(f"\n{plain(agent.prompt)}")


def _origin(agent: Agent) -> str:
    return agent.scope if agent.dialect == "ensemble" else f"{agent.scope}, {agent.dialect}"


def _short_models(status: AgentStatus) -> str:
    if len(status.models) > 1:
        return f"{len(status.models)} models"
    return status.models[0] if status.models else _asked(status.entry.agent)


def _models(status: AgentStatus) -> str:
    asked, resolved = _asked(status.entry.agent), ", ".join(status.models)
    return asked if resolved in ("", asked) else f"{resolved} (from {asked})"


def _asked(agent: Agent) -> str:
    if agent.models:
        return ", ".join(agent.models)
    return f"panel {agent.panel or 'default'}" if agent.panel or agent.core else "inherit"


def _tool(entry: str) -> str:
    flag = "--allow-mcp" if entry.startswith("mcp__") else _FLAGS.get(entry.partition("(")[0])
    return f"{entry} (with {flag})" if flag else entry


def _colored(text: str, agent: Agent) -> str:
    if agent.color and agent.color.startswith("#"):
        red, green, blue = bytes.fromhex(agent.color[1:])
        return click.style(text, fg=(red, green, blue), bold=True)
    return click.style(text, fg=agent.color, bold=True)
