"""Changes to an agent that live outside its file: `agents:` in the settings, and what `ensemble agents` records."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ensemble.agents.agent import Agent
from ensemble.agents.names import name_key
from ensemble.common.documents import validate
from ensemble.common.files import read_text
from ensemble.common.project import user_folder, write_user_file
from ensemble.config import AgentSettings, Settings
from ensemble.errors import UsageError

_STATE = "agent-state.json"


def with_overrides(agents: list[Agent], settings: Settings) -> Iterator[Agent]:
    """Applies the settings to each agent, and then the recorded changes."""
    recorded = _read_state()
    configured = [(name, name_key(name), values) for name, values in settings.agents.items()]
    for agent in agents:
        keys = {name_key(name) for name in (agent.name, *agent.aliases)}
        for name, key, values in configured:
            if key in keys:
                agent = _changed(agent, values, trusted=f"agents.{name}" not in settings.untrusted)
        own = recorded.get(_identity(agent))
        yield _changed(agent, own, trusted=True) if own else agent


def state_file() -> Path:
    return user_folder() / _STATE


def record(agent: Agent, **values: object) -> None:
    """Set some of `enabled`, `description` and `models` for this agent. None removes a value."""
    before = {name: each.model_dump(exclude_defaults=True) for name, each in _read_state().items()}
    own = {key: value for key, value in (before.get(_identity(agent), {}) | values).items() if value is not None}
    after = {name: each for name, each in (before | {_identity(agent): own}).items() if each}
    if after != before:
        write_user_file(_STATE, json.dumps(after, indent=1))


def forget(agent: Agent) -> None:
    record(agent, **dict.fromkeys(AgentSettings.model_fields))


def _changed(agent: Agent, values: AgentSettings, *, trusted: bool) -> Agent:
    if values.models:
        agent = replace(agent, models=tuple(values.models), takes_like_model=False, panel=None, trusted=trusted)
    enabled = agent.enabled if values.enabled is None else values.enabled
    return replace(agent, enabled=enabled, description=values.description or agent.description)


def _identity(agent: Agent) -> str:
    """A file goes by its path, so that switching off one project's agent leaves its namesakes alone."""
    return agent.name if agent.scope == "built-in" else str(agent.path)


def _read_state() -> dict[str, AgentSettings]:
    path = state_file()
    try:
        state = dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is damaged. Delete it, then switch off again the agents that were off.") from error
    return {name: validate(AgentSettings, values, str(path)) for name, values in state.items()}
