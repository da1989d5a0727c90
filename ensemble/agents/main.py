"""The main agent, which takes a task that names no agent. It has no file, and no other agent can call it."""

from dataclasses import replace

from ensemble import limits
from ensemble.agents.agent import Agent
from ensemble.agents.registry import Registry
from ensemble.agents.status import statuses
from ensemble.common.template_sandbox import one_line
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.matching.words import content_stems
from ensemble.models.calls import Model, fitting
from ensemble.tools.grants import ALL_TOOLS, Grant

MAIN = Agent("Main", qualifier="ensemble:", scope="built-in", color="cyan", grant=Grant(ALL_TOOLS))


def runnable(registry: Registry, settings: Settings, *, overridden: bool) -> list[Agent]:
    """Lists the agents that can run now. `overridden` means that the user passed -m, so their models do not matter."""
    if overridden:
        return registry.available
    return [status.entry.agent for status in statuses(registry.entries, settings) if status.state == "ready"]


def briefed(agents: list[Agent], task: str, model: Model, prompts: Prompts) -> Agent:
    """Returns the main agent with the agents listed in its prompt. If not all fit, those nearest the task are."""
    if not model.takes_tools:
        return MAIN
    room = min(limits.ROSTER_TOKENS, model.context_window // 4)
    lines = {agent.handle: one_line(f"{agent.handle} ({agent.output}): {agent.summary}") for agent in agents}
    if len(fitting(list(lines.values()), room)) < len(lines):
        wanted = set(content_stems(task))
        shared = {handle: wanted.intersection(content_stems(line)) for handle, line in lines.items()}
        agents = sorted(agents, key=lambda agent: (not agent.core, -len(shared[agent.handle])))
    listed = fitting([lines[agent.handle] for agent in agents], room)
    return replace(MAIN, prompt=prompts.render("main/system", agents=listed))
