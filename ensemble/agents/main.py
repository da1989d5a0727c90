"""The main agent, which takes a task that names no agent. It has no file, and no other agent can call it."""

import re
from dataclasses import replace

from ensemble import limits
from ensemble.agents.agent import Agent
from ensemble.agents.registry import Registry
from ensemble.agents.status import statuses
from ensemble.common.template_sandbox import one_line
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.models.calls import Model, fitting
from ensemble.tools.grants import ACTING, READ_ONLY, Grant

MAIN = Agent("Main", qualifier="ensemble:", scope="built-in", color="cyan", grant=Grant((*READ_ONLY, *ACTING)))


def runnable(registry: Registry, settings: Settings, *, overridden: bool) -> list[Agent]:
    """`overridden`: the user passed -m, so an agent's own models do not matter."""
    if overridden:
        return registry.available
    return [status.entry.agent for status in statuses(registry.entries, settings) if status.state == "ready"]


def briefed(agents: list[Agent], task: str, model: Model, prompts: Prompts) -> Agent:
    """The main agent, told of as many agents as fit; if not all do, of those that best match the task."""
    if model.tiny or model.command:  # it gets no tools
        return MAIN
    room = min(limits.ROSTER_TOKENS, model.context_window // 4)
    lines = {agent.handle: _line(agent) for agent in agents}
    if len(fitting(list(lines.values()), room)) < len(lines):
        wanted = _stems(task)
        agents = sorted(agents, key=lambda agent: (not agent.core, -len(wanted & _stems(lines[agent.handle]))))
    listed = fitting([lines[agent.handle] for agent in agents], room)
    return replace(MAIN, prompt=prompts.render("main/system", agents=listed))


def _line(agent: Agent) -> str:
    return one_line(f"{agent.handle} ({agent.output}): {agent.summary}")


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{3,}", text.casefold())}
