"""The tools of one member, over one snapshot."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ensemble import limits
from ensemble.errors import UsageError
from ensemble.templates import Prompts
from ensemble.tools import Tool
from ensemble.workspace.grants import READ_ONLY, Grant, Permissions, granted, patterns
from ensemble.workspace.secrets import mask, mask_name
from ensemble.workspace.snapshot import Snapshot, working_tree
from ensemble.workspace.tools.call import Call, shortened
from ensemble.workspace.tools.grep import Grep
from ensemble.workspace.tools.hooks import run_with_hooks
from ensemble.workspace.tools.reading import Glob, List, Read
from ensemble.workspace.tools.shell import Bash
from ensemble.workspace.tools.site import RefusalError, Site, normal_scope
from ensemble.workspace.tools.web import WebFetch
from ensemble.workspace.tools.writing import Edit, Write
from ensemble.workspace.worktree import Worktree, private_worktree

_CALLS: dict[str, type[Call]] = {call.name: call for call in (Read, Grep, Glob, List, Edit, Write, Bash, WebFetch)}
_CHANGING = {"edit", "write", "bash"}


@dataclass(frozen=True)
class Workbench:
    tools: list[Tool]
    worktree: Worktree | None = None

    async def patch(self) -> str | None:
        """What changed in the private worktree, for `git apply`; None if nothing did. It is exact, so not masked."""
        return await self.worktree.patch() if self.worktree else None


def changes_files(grant: Grant, permissions: Permissions) -> bool:
    return bool(_CHANGING.intersection(granted(grant, permissions)))


def readable(snapshot: Snapshot, grant: Grant, prompts: Prompts, scope: str) -> Callable[[str], bool]:
    """Tests whether the tools could show a member the file."""
    site = Site(snapshot, scope, grant, prompts, snapshot.root)
    return lambda path: any(site.reach(tool)(path) for tool in ("read", "grep"))


@asynccontextmanager
async def equip(
    snapshot: Snapshot,
    grant: Grant,
    permissions: Permissions,
    prompts: Prompts,
    *,
    scope: str = "",
    isolated: bool = False,
) -> AsyncIterator[Workbench]:
    """Tools that see only the folder `scope`. When `isolated`, those that change files get a private worktree."""
    names = granted(grant, permissions)
    site = Site(snapshot, normal_scope(snapshot.root, scope), grant, prompts, snapshot.root)
    async with AsyncExitStack() as stack:
        worktree = None
        if isolated and changes_files(grant, permissions):
            worktree = await stack.enter_async_context(private_worktree(snapshot.root))
            (worktree.root / site.scope).mkdir(parents=True, exist_ok=True)
            site.snapshot = await asyncio.to_thread(working_tree, worktree.root)
        # Models send several calls at once; two edits of one file must not overwrite each other.
        turn = asyncio.Lock() if changes_files(grant, permissions) else nullcontext()
        yield Workbench([_tool(_CALLS[name], site, turn) for name in names], worktree)


def _tool(kind: type[Call], site: Site, turn: asyncio.Lock | nullcontext[None]) -> Tool:
    hooks = [hook for hook in site.grant.hooks if kind.name in hook.tools]

    async def run(arguments: Mapping[str, Any]) -> str:
        try:
            call = kind.model_validate(_without_nulls(arguments))
            async with turn:
                answer = mask_name(await run_with_hooks(call, site, hooks))
        except (RefusalError, UsageError, OSError, ValueError, RuntimeError) as error:
            answer = mask(_explain(error, site))
        return shortened(site, answer, limits.TOOL_OUTPUT_CHARS - 200).encode(errors="replace").decode()

    limited = {"allowed": patterns(site.grant.allowed, kind.name), "denied": patterns(site.grant.denied, kind.name)}
    description = site.prompts.render("tools/descriptions", tool=kind.name, scope=site.scope, **limited)
    repeatable = kind.name in READ_ONLY and not hooks
    return Tool(kind.name, description, kind.parameters(), run, repeatable, written=site.written)


def _without_nulls(arguments: object) -> object:
    """Models send null for an argument that they mean to leave out."""
    if isinstance(arguments, Mapping):
        return {name: value for name, value in arguments.items() if value is not None}
    return arguments


def _explain(error: Exception, site: Site) -> str:
    if isinstance(error, RefusalError):
        return site.say(error.phrase, **error.values)
    if isinstance(error, ValidationError):
        return site.say("bad_arguments", problems=error.errors())
    return site.say("failed", cause=error.strerror if isinstance(error, OSError) and error.strerror else error)
