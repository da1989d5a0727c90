"""Creating, changing and removing agents. No other tool's file is ever rewritten."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ensemble.agents.agent import Agent
from ensemble.agents.dialects import AgentFolder, sources
from ensemble.agents.frontmatter import Frontmatter, read_frontmatter
from ensemble.agents.names import name_key
from ensemble.agents.overrides import forget, record, state_file
from ensemble.agents.parsing import parse_agent
from ensemble.agents.registry import load_agents
from ensemble.agents.status import needing_trust
from ensemble.common.files import read_text
from ensemble.common.project import Project
from ensemble.config import Settings
from ensemble.errors import UsageError

_NEW_NAME = re.compile(r"[^\W_](?:(?!\.\.)[\w .&+#()/-]){0,79}")


def free_path(name: str, project: Project, settings: Settings, *, user: bool) -> tuple[AgentFolder, str]:
    """Where a new agent of this name goes. Only the name's letters and digits reach the path."""
    if not _NEW_NAME.fullmatch(name):
        raise UsageError(f"'{name}' cannot name an agent. Use up to 80 letters, digits, spaces and hyphens.")
    source = _own_folder(project, user=user)
    stem = "-".join(re.findall(r"[^\W_]+", name.lower()))
    path = f"{source.folder}/{stem}.md"
    agents = [entry.agent for entry in load_agents(project, settings).entries]
    namesakes = [agent.path for agent in agents if name_key(agent.name) == name_key(name)]
    for file in (*namesakes, source.root / path):
        if file.is_relative_to(source.location) and os.path.lexists(file):
            raise UsageError(f"{file} already exists. Choose another name.")
    return source, path


def create(
    front: Frontmatter, values: Mapping[str, object], project: Project, settings: Settings, *, user: bool
) -> Agent:
    """Write a new file in the project's folder or the user's. `values` go over the fields of `front`."""
    name = str(values.get("name") or front.text("name")).strip()
    source, path = free_path(name, project, settings, user=user)
    text = front.with_values({**values, "name": name})
    agent = parse_agent(text, source, path)
    assert agent, "with_values always writes frontmatter"
    _write(agent.path, text)
    forget(agent)
    return agent


def duplicate(agent: Agent, name: str | None, project: Project, settings: Settings, *, user: bool) -> Agent:
    """Writes a disabled copy to Ensemble's folder, with the defaults of the original's dialect written out."""
    if user and not agent.trusted and needing_trust(agent, settings):
        raise UsageError(f"{agent.name} runs programs, and your own files are trusted. Run `ensemble trust` first.")
    values = {
        "name": name or f"{agent.name}-copy",
        "aliases": None,
        "tools": list(agent.grant.allowed) or "none",
        "replace_system_prompt": agent.replaces_host or None,
        "skills": list(agent.skills) or None,
        "output": agent.output,
        "disabled": None,
        "enabled": False,
    }
    return create(_frontmatter(agent), values, project, settings, user=user)


def change(agent: Agent, description: str | None, models: list[str]) -> Path:
    """Edits the file if it is Ensemble's own, and otherwise records the change as an override. Returns where."""
    values: dict[str, object] = {"description": description} if description else {}
    if not _is_ours(agent):
        record(agent, **values, **({"models": models} if models else {}))
        return state_file()
    record(agent, **dict.fromkeys([*values, *(["models"] if models else [])]))  # an older override would win
    values |= {"model": None, "panel": None, "models": models} if models else {}
    _write(agent.path, _frontmatter(agent).with_values(values))
    return agent.path


def switch(agent: Agent, project: Project, settings: Settings, *, on: bool) -> None:
    """Disables by an override. Enables by removing that, then by editing our own file, and last by an override."""

    def is_off() -> bool:
        entries = load_agents(project, settings).entries
        return any(entry.agent.path == agent.path and not entry.agent.enabled for entry in entries)

    record(agent, enabled=None if on else False)
    if on and is_off() and _is_ours(agent) and _frontmatter(agent).get("enabled", "disabled"):
        _write(agent.path, _frontmatter(agent).with_values({"enabled": None, "disabled": None}))
    if on and is_off():
        record(agent, enabled=True)


def delete(agent: Agent) -> None:
    try:
        agent.path.unlink()
    except OSError as error:
        raise UsageError(f"Cannot delete {agent.path}: {error.strerror}. Disable the agent instead.") from error
    forget(agent)


def _is_ours(agent: Agent) -> bool:
    """Whether Ensemble may rewrite the file. It may not rewrite a link, which could lead to another tool's file."""
    linked = agent.path.is_symlink() or agent.path.parent.is_symlink()
    return agent.dialect == "ensemble" and agent.scope != "built-in" and not linked


def _own_folder(project: Project, *, user: bool) -> AgentFolder:
    source = next(source for source in sources(project, own_only=True) if not user or source.scope == "user")
    if source.scope == "project" and not source.location.resolve().is_relative_to(project.root):
        raise UsageError(f"{source.location} links out of the project. Make it a folder, or pass --user.")
    return source


def _frontmatter(agent: Agent) -> Frontmatter:
    return read_frontmatter(read_text(agent.path), str(agent.path)) or Frontmatter({}, agent.prompt)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check the folder's permissions.") from error
