"""What each agent would run with now, and what it asks for and does not get."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ensemble.agents.agent import Agent
from ensemble.agents.members import members_for, own_models, resolved_names
from ensemble.agents.registry import AgentEntry
from ensemble.agents.skills import preloaded_skills
from ensemble.common.project import Project
from ensemble.config import Settings
from ensemble.errors import UsageError


@dataclass(frozen=True)
class AgentStatus:
    entry: AgentEntry
    models: list[str]
    problem: str | None = None
    """Why the agent's own models cannot run."""
    note: str | None = None

    @property
    def state(self) -> str:
        return "disabled" if self.entry.state == "ready" and self.problem else self.entry.state

    @property
    def reason(self) -> str | None:
        return self.entry.reason or self.problem

    def as_json(self) -> dict[str, object]:
        agent = self.entry.agent
        return {
            "name": agent.name,
            "description": agent.description,
            "path": str(agent.path),
            "scope": agent.scope,
            "enabled": self.state == "ready",
            "models": self.models,
            "tools": agent.grant.allowed,
            "state": self.state,
            "reason": self.reason,
            "note": self.note,
            "dialect": agent.dialect,
            "aliases": agent.aliases,
            "color": agent.color,
            "output": agent.output,
            "declared_models": agent.models,
            "declared_tools": agent.declared_tools,
            "denied_tools": agent.grant.denied,
        }


def statuses(entries: Iterable[AgentEntry], settings: Settings) -> Iterator[AgentStatus]:
    """Yields each entry's status. Agents that ask for the same models share one lookup."""
    known: dict[object, AgentStatus] = {}
    for entry in entries:
        agent = entry.agent
        choice = (agent.models, agent.panel, agent.trusted, agent.core, agent.takes_like_model and agent.name)
        if choice not in known:
            known[choice] = status_of(entry, settings)
        yield AgentStatus(entry, []) if entry.state == "broken" else replace(known[choice], entry=entry)


def status_of(entry: AgentEntry, settings: Settings) -> AgentStatus:
    agent = entry.agent
    try:
        choice = members_for(agent, settings, overridden=False)
    except UsageError as error:
        if own_models(agent) or agent.panel:
            return AgentStatus(entry, resolved_names(agent, settings), problem=str(error.__cause__ or error))
        return AgentStatus(entry, [], note=str(error))  # nothing is wrong with the agent itself
    return AgentStatus(entry, [model.id for model in choice.models], note=choice.note)


def not_granted(agent: Agent, project: Project) -> list[str]:
    missing = [
        f"skill {name}: no {name}/SKILL.md found" for name, text in preloaded_skills(agent, project).items() if not text
    ]
    untrusted = ["hooks: they run only after `ensemble trust`"] if agent.declared_hooks != agent.grant.hooks else []
    return [*agent.unmet, *missing, *untrusted]


def wants_more_turns(agent: Agent, settings: Settings) -> bool:
    """Whether a project's agent asks for more turns than the settings allow. That needs trust, as turns cost money."""
    return agent.scope == "project" and (agent.max_turns or 0) > settings.max_turns


def needing_trust(agent: Agent, settings: Settings) -> list[str]:
    """Lists what a project's agent file asks for that it gets only while it is trusted."""
    moments = {"pre": "before a tool", "post": "after a tool", "stop": "when it answers"}
    asks = [f"runs {moments[hook.when]}: {hook.command}" for hook in agent.declared_hooks]
    if wants_more_turns(agent, settings):
        asks.append(f"takes up to {agent.max_turns} turns")
    problems = {status_of(AgentEntry(replace(agent, trusted=trusted)), settings).problem for trusted in (True, False)}
    if len(problems) > 1 or any(f"model_settings.{name}" in settings.withheld for name in agent.models):
        asks.append(f"uses the models: {', '.join(agent.models) or f'panel {agent.panel}'}")
    elif agent.panel and settings.withheld:  # its members may be among those that the settings define
        asks.append(f"uses the models: panel {agent.panel}")
    return asks
