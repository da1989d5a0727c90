"""Sets up a coding agent: an entry for the MCP server, and agent files that pass work on to it."""

from collections.abc import Iterator
from pathlib import Path

import tomlkit
import yaml

from ensemble.agents.agent import PLANNER, REVIEWER, Agent
from ensemble.agents.registry import load_paths
from ensemble.common.files import read_text, shipped
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.onboarding.clients import SERVER, Client
from ensemble.onboarding.editing import inside, replace_file, with_entry

_MARK = "# Written by `ensemble init`. Remove this line, and it is never replaced.\n"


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
