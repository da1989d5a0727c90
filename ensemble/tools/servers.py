"""The MCP servers that a run may start: those of the user's config, and those of a trusted project."""

import asyncio
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from ensemble import limits
from ensemble.common.documents import validate
from ensemble.common.files import decode
from ensemble.common.project import Project, user_folder
from ensemble.config import McpServer, Settings
from ensemble.errors import UsageError
from ensemble.repo.secrets.mask import mask, register_secret
from ensemble.tools.grants import MCP, Grant, covers, mcp_name, reaches_server

PROJECT_SERVERS = ".mcp.json"


@dataclass(frozen=True)
class Server:
    name: str
    settings: McpServer
    folder: Path
    """Where it starts. A user's server stays out of the project, whose files could stand in for its code."""
    required: bool
    """Whether the agent names it, and so cannot work without it."""


@dataclass
class Servers:
    """The servers of one run. Each member starts its own copies, as a server may keep state."""

    wanted: list[Server] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(limits.MEMBERS))
    """Keeps the slices of a large review from all starting them at once."""


def servers_for(grant: Grant, project: Project, settings: Settings, *, allowed: bool) -> Servers:
    """Choose the servers that the grant reaches. `allowed` is the user's flag, without which none starts."""
    entries = [entry for entry in grant.allowed if entry.startswith("mcp__") and not covers(grant.denied, entry)]
    named = [entry for entry in entries if entry != MCP]
    if not allowed or not entries:
        return Servers(notes=["The agent's MCP tools are left out. Pass --allow-mcp to offer them."] if named else [])
    project = project.edited or project
    trusted = project.trusts(PROJECT_SERVERS)
    declared = project_servers(project) if trusted else {}
    known = {name: (each, project.root) for name, each in declared.items()}
    for name, each in settings.mcp_servers.items():
        if name in settings.project_servers or name not in known:
            known[name] = (each, project.root if name in settings.project_servers else user_folder())
    servers = Servers(
        [
            Server(name, each, folder, reaches_server(named, name))
            for name, (each, folder) in known.items()
            if reaches_server(entries, name) and not covers(grant.denied, mcp_name(name, ""))
        ]
    )
    if not trusted and project.files.read(PROJECT_SERVERS):
        servers.notes.append(f"The servers of {PROJECT_SERVERS} do not start until you run `ensemble trust`.")
    if unknown := [entry for entry in named if not any(reaches_server([entry], name) for name in known)]:
        servers.notes.append(f"No MCP server is set up for {', '.join(unknown)}. Add it to mcp_servers in your config.")
    return servers


def project_servers(project: Project) -> dict[str, McpServer]:
    """Read the project's .mcp.json, as Claude Code writes it. Keys that only other tools know are left out."""
    try:
        entries = json.loads(decode(project.files.read(PROJECT_SERVERS) or b"{}")).get("mcpServers", {})
        servers = {
            name: {key: value for key, value in entry.items() if key in McpServer.model_fields and key != "timeout"}
            for name, entry in entries.items()
        }
    except (ValueError, AttributeError, RecursionError) as error:
        shape = '{"mcpServers": {"NAME": {"command": "…"}}}'
        raise UsageError(f"{PROJECT_SERVERS} cannot be read. Make it JSON of the form {shape}.") from error
    return {name: validate(McpServer, entry, f"{PROJECT_SERVERS}, {name}") for name, entry in servers.items()}


def expanded(settings: McpServer, project_root: Path) -> McpServer:
    """Fill in ${NAME} and ${NAME:-default}, and mask from now on the credentials that the server is given."""
    variables = {**os.environ, "CLAUDE_PROJECT_DIR": str(project_root)}

    def value_of(found: re.Match[str]) -> str:
        if (value := variables.get(found[1], found[2])) is None:
            raise UsageError(f"the variable {found[1]} is not set")
        return value

    def fill(text: str) -> str:
        return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value_of, text)

    env = {name: fill(value) for name, value in settings.env.items()}
    headers = {name: fill(value) for name, value in settings.headers.items()}
    for name, value in [*env.items(), *headers.items()]:
        if mask(line := f'{name}: "{value}"') != line:
            register_secret(value.rpartition(" ")[2])  # without the "Bearer"
    texts = {"command": fill(settings.command), "url": fill(settings.url), "args": list(map(fill, settings.args))}
    env["CLAUDE_PROJECT_DIR"] = str(project_root)
    return settings.model_copy(update={**texts, "env": env, "headers": headers})
