"""Which tools an agent gets, and the hooks around them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

READ_ONLY = ("read", "grep", "glob", "list", "git")
ACTING = ("edit", "write", "bash", "web-fetch")
ANYTHING = "*"


@dataclass(frozen=True)
class Hook:
    when: Literal["pre", "post"]
    command: str
    tools: tuple[str, ...] = (*READ_ONLY, *ACTING)
    timeout: float = 60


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

    @property
    def changes(self) -> bool:
        """Whether an agent could change files."""
        return self.write or self.shell


def granted(grant: Grant, permissions: Permissions) -> list[str]:
    """List the tools that both the agent's grant and the user's permissions allow."""
    flags = {"edit": permissions.write, "write": permissions.write, "bash": permissions.shell}
    flags |= {"web-fetch": permissions.web, "git": ANYTHING not in patterns(grant.denied, "read")}
    allowed = (*grant.allowed, "git") if _would_run_git(grant) else grant.allowed
    return [
        tool
        for tool in (*READ_ONLY, *ACTING)
        if flags.get(tool, True) and patterns(allowed, tool) and ANYTHING not in patterns(grant.denied, tool)
    ]


def _would_run_git(grant: Grant) -> bool:
    """Agents written for other tools run `git diff` in the shell. The git tool serves them without --allow-shell."""

    def covers_git(entries: Iterable[str]) -> bool:
        return any(each == ANYTHING or re.match(r"git\b", each) for each in patterns(entries, "bash"))

    denied = covers_git(grant.denied) or patterns(grant.denied, "git")
    return bool(patterns(grant.allowed, "read")) and covers_git(grant.allowed) and not denied


def patterns(entries: Iterable[str], *tools: str) -> list[str]:
    """List the bracketed patterns of these tools' entries. An entry without brackets gives ANYTHING."""
    found: list[str] = []
    for entry in entries:
        name, bracket, scope = entry.strip().partition("(")
        if name.strip().lower() in tools:
            found += re.split(r"(?<=\*),\s+", scope.removesuffix(")").strip()) if bracket else [ANYTHING]
    return found
