"""Which tools an agent gets, and the hooks around them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from ensemble.common.files import Files

READ_ONLY = ("read", "grep", "glob", "list", "git")
ACTING = ("edit", "write", "bash", "web-fetch")
MCP = "mcp__*"
"""Every tool of every MCP server."""
ALL_TOOLS = (*READ_ONLY, *ACTING, "skill", MCP)
"""What an agent has unless its file says otherwise. `think` costs a turn, so it must be named."""
ANYTHING = "*"


@dataclass(frozen=True)
class Hook:
    when: Literal["pre", "post", "stop"]
    command: str
    tools: tuple[str, ...] = (*READ_ONLY, *ACTING)
    timeout: float = 60
    matcher: str = ""
    """As the file has it, for the tools of MCP servers, whose names are known only once they run."""


@dataclass(frozen=True)
class SkillFolder:
    """A skill that an agent may load."""

    name: str
    description: str
    text: str
    files: Files
    folder: str


@dataclass(frozen=True)
class Grant:
    """Entries are tool names, with or without a scope: "read", "bash(git:*)". A denial wins."""

    allowed: tuple[str, ...] = READ_ONLY
    denied: tuple[str, ...] = ()
    hooks: tuple[Hook, ...] = ()


@dataclass(frozen=True)
class Permissions:
    """What the user allowed for this run, whatever an agent file asks for."""

    write: bool = False
    shell: bool = False
    web: bool = False
    sandbox: bool = False
    """Commands run in the sandbox, and so in a private worktree."""
    mcp: bool = False

    @property
    def changes(self) -> bool:
        """Whether an agent could change files."""
        return self.write or self.shell


def granted(grant: Grant, permissions: Permissions) -> list[str]:
    """List Ensemble's own tools that both the agent's grant and the user's permissions allow."""
    flags = {"edit": permissions.write, "write": permissions.write, "bash": permissions.shell}
    flags |= {"web-fetch": permissions.web, "git": ANYTHING not in patterns(grant.denied, "read")}
    allowed = (*grant.allowed, "git") if _would_run_git(grant) or _reads_everything(grant) else grant.allowed
    return [
        tool
        for tool in (*READ_ONLY, *ACTING, "think")
        if flags.get(tool, True) and patterns(allowed, tool) and ANYTHING not in patterns(grant.denied, tool)
    ]


def mcp_name(server: str, tool: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", f"mcp__{server}__{tool}")


def covers(entries: Iterable[str], name: str) -> bool:
    """Whether an entry such as `mcp__db`, `mcp__db__query` or `mcp__db__get_*` covers this MCP tool."""
    globs = [entry.lower() for entry in entries if entry.startswith("mcp__")]
    return any(fnmatchcase(name.lower(), glob + end) for glob in globs for end in ("", "__*"))


def reaches_server(entries: Iterable[str], server: str) -> bool:
    """Whether an entry could cover any of this server's tools."""
    start = mcp_name(server, "")
    return any(covers(["__".join(entry.split("__")[:2])], start) for entry in entries)


def _would_run_git(grant: Grant) -> bool:
    """Agents written for other tools run `git diff` in the shell. The git tool serves them without --allow-shell."""

    def covers_git(entries: Iterable[str]) -> bool:
        return any(each == ANYTHING or re.match(r"git\b", each) for each in patterns(entries, "bash"))

    denied = covers_git(grant.denied) or patterns(grant.denied, "git")
    return bool(patterns(grant.allowed, "read")) and covers_git(grant.allowed) and not denied


def _reads_everything(grant: Grant) -> bool:
    """`Read, Grep, Glob` is how other tools, which have no git tool, say that an agent may look but not act."""
    denied = any(re.match(r"git\b", each) for each in patterns(grant.denied, "bash")) or patterns(grant.denied, "git")
    return all(ANYTHING in patterns(grant.allowed, tool) for tool in ("read", "grep", "glob")) and not denied


def patterns(entries: Iterable[str], *tools: str) -> list[str]:
    """List the bracketed patterns of these tools' entries. An entry without brackets gives ANYTHING."""
    found: list[str] = []
    for entry in entries:
        name, bracket, scope = entry.strip().partition("(")
        if name.strip().lower() in tools:
            found += re.split(r"(?<=\*),\s+", scope.removesuffix(")").strip()) if bracket else [ANYTHING]
    return found
