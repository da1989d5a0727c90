"""Writes the files of `ensemble init`: the first config, and what a coding agent needs to call Ensemble."""

from collections.abc import Iterator
from pathlib import Path

import tomlkit
import yaml

from ensemble.agents.agent import PLANNER, REVIEWER, Agent
from ensemble.agents.registry import load_paths
from ensemble.common.files import read_text, shipped
from ensemble.common.project import Project, user_folder
from ensemble.common.templates import Prompts
from ensemble.config import PROJECT_CONFIG, Settings
from ensemble.errors import UsageError
from ensemble.models.panels import choose_panel
from ensemble.onboarding.clients import SERVER, Client
from ensemble.onboarding.editing import inside, replace_file, with_entry

_MARK = "# Written by `ensemble init`. Remove this line, and it is never replaced.\n"


def config_path(project: Project, *, shared: bool) -> Path:
    return inside(project.root, PROJECT_CONFIG) if shared else user_folder() / "config.yaml"


def write_config(path: Path, wanted: Settings, *, shared: bool) -> Iterator[str]:
    """Write a config with the models or panel in `wanted`, and yield a line for the user about each file."""
    try:
        models = [model.name for model in choose_panel(wanted).models]
    except UsageError:
        if wanted.models or wanted.panel:
            raise
        models = []  # the keys that are set later will choose
    if not is_blank(path, shared=shared):
        backup = inside(path.parent.resolve(), f"{path.name}.bak")
        replace_file(backup, read_text(path))
        yield f"Saved the old config as {backup}"
    replace_file(path, _text(models, wanted.panel, shared))
    yield f"Wrote {path}"


def is_blank(path: Path, *, shared: bool) -> bool:
    """Whether the config is missing, or still as `init` wrote it when no key was set."""
    return not path.exists() or read_text(path) == _text([], None, shared)


def _text(models: list[str], panel: str | None, shared: bool) -> str:
    return Prompts().render("init/config", models=models, panel=panel, project=shared) + "\n"


def connect(client: Client, variables: list[str], project: Project, *, shared: bool, force: bool) -> Iterator[str]:
    """Write the client's files, and yield a line for the user about each."""
    file = inside(project.root, client.project_file) if shared else client.user_file
    entry = client.entry(variables, shared=shared)
    if text := with_entry(file, [client.servers, SERVER], entry, force=force):
        replace_file(file, text)
    yield f"{'Wrote the entry in' if text else 'Kept the entry in'} {file}"
    if with_entry(file, [client.servers, SERVER], entry, force=True):
        yield "Its command is not the one that would be written now. --force replaces it."
    if not client.user_agents:
        return
    built_in = load_paths([shipped("prompts") / "agents"], project, Settings())
    for agent in map(built_in.find, (PLANNER, REVIEWER)):
        name = f"{agent.slug}.{'toml' if client.uses_toml else 'md'}"
        path = inside(project.root, f"{client.project_agents}/{name}") if shared else client.user_agents / name
        yield _write_relay(path, _relay(agent, client), force=force)


def _relay(agent: Agent, client: Client) -> str:
    """The text of an agent file that calls `agent` over MCP. Ensemble skips it when it loads agents."""
    fields = {"name": agent.slug, "description": agent.description}
    body = Prompts().render("init/relay", tool=agent.output) + "\n"
    if client.uses_toml:
        return _MARK + tomlkit.dumps({**fields, "developer_instructions": tomlkit.string(body, multiline=True)})
    tools = {"tools": client.agent_tools} if client.agent_tools else {}
    return f"---\n{yaml.safe_dump({**fields, **tools}, sort_keys=False, width=1000)}{_MARK}---\n{body}"


def _write_relay(path: Path, text: str, *, force: bool) -> str:
    before = read_text(path) if path.exists() else None
    if before is None or (force and _MARK in before and before != text):
        replace_file(path, text)
        return f"Wrote {path}"
    if _MARK not in before:
        return f"Kept your own {path}. To get Ensemble's agent too, rename yours and run this again."
    return f"Kept {path}" + ("" if before == text else ", which differs from ours. --force replaces it.")
