"""The tools of one member, over one snapshot."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.errors import UsageError
from ensemble.repo.history import UnknownRevisionError
from ensemble.repo.secrets.mask import mask, mask_name
from ensemble.repo.snapshot import GitSnapshot, Snapshot, working_tree
from ensemble.repo.worktree import Worktree, private_worktree
from ensemble.tools.context import RefusalError, ToolArguments, ToolContext, normal_scope, shortened
from ensemble.tools.git import Git
from ensemble.tools.grants import READ_ONLY, Grant, Permissions, SkillFolder, granted, patterns
from ensemble.tools.grep import Grep
from ensemble.tools.hooks import Call, objection, run_with_hooks, surrounds
from ensemble.tools.reading import LS, Glob, Read
from ensemble.tools.sandbox import Sandbox
from ensemble.tools.servers import Servers
from ensemble.tools.shell import Bash
from ensemble.tools.skills import Skill, Think
from ensemble.tools.tool import StopCheck, Tool
from ensemble.tools.web import WebFetch
from ensemble.tools.writing import Edit, Write

if TYPE_CHECKING:
    from ensemble.tools.mcp_client import ServerTool

_CALLS: dict[str, type[ToolArguments]] = {"read": Read, "grep": Grep, "glob": Glob, "list": LS, "git": Git}
_CALLS |= {"edit": Edit, "write": Write, "bash": Bash, "web-fetch": WebFetch, "skill": Skill, "think": Think}
_CHANGING = {"edit", "write", "bash"}
_LONGEST_NAME = 64
"""Providers refuse a tool with a longer name."""
_DESCRIPTION_CHARS = 2_000
_Turn = asyncio.Lock | nullcontext[None]


@dataclass(frozen=True)
class Toolset:
    tools: list[Tool]
    worktree: Worktree | None = None
    stop_check: StopCheck | None = None
    notes: list[str] = field(default_factory=list)
    """For the user, about tools that are missing."""

    async def patch(self) -> str | None:
        """Return the private worktree's changes as an unmasked patch for `git apply`, or None if there are none."""
        return await self.worktree.patch() if self.worktree else None


def changes_files(grant: Grant, permissions: Permissions) -> bool:
    return bool(_CHANGING.intersection(granted(grant, permissions)))


def readable(snapshot: Snapshot, grant: Grant, prompts: Prompts, scope: str) -> Callable[[str], bool]:
    """Return a test for whether a member's tools could show it a file."""
    context = ToolContext(snapshot, scope, grant, prompts, snapshot.root)
    return lambda path: any(context.reach(tool)(path) for tool in ("read", "grep"))


@asynccontextmanager
async def equip(
    snapshot: Snapshot,
    grant: Grant,
    permissions: Permissions,
    prompts: Prompts,
    *,
    scope: str = "",
    isolated: bool = False,
    skills: Sequence[SkillFolder] = (),
    servers: Servers | None = None,
) -> AsyncIterator[Toolset]:
    """Build tools that see only the folder `scope`. With `isolated`, they change files in a private worktree."""
    names = [name for name in granted(grant, permissions) if name != "git" or isinstance(snapshot, GitSnapshot)]
    names += ["skill"] if skills else []
    context = ToolContext(snapshot, normal_scope(snapshot.root, scope), grant, prompts, snapshot.root, skills=skills)
    async with AsyncExitStack() as stack:
        worktree = None
        if (isolated or permissions.sandbox) and changes_files(grant, permissions):
            worktree = await stack.enter_async_context(private_worktree(snapshot.root))
            (worktree.root / context.scope).mkdir(parents=True, exist_ok=True)
            context.snapshot = await asyncio.to_thread(working_tree, worktree.root)
            if permissions.sandbox:
                context.sandbox = await asyncio.to_thread(Sandbox.of, snapshot.root, history=True)
        # Models send several calls at once; two edits of one file must not overwrite each other.
        turn = asyncio.Lock() if changes_files(grant, permissions) else nullcontext()
        stops = any(hook.when == "stop" for hook in grant.hooks)
        tools = [_tool(name, context, turn) for name in names]
        toolset = Toolset(tools, worktree, partial(objection, context) if stops else None)
        if servers and servers.wanted:
            from ensemble.tools.mcp_client import connected  # the SDK is slow to import

            offered = await stack.enter_async_context(connected(servers, context, toolset.notes))
            tools += [_server_tool(each, context, turn) for each in offered]
        yield toolset


def _tool(name: str, context: ToolContext, turn: _Turn) -> Tool:
    allowed, denied = patterns(context.grant.allowed, name), patterns(context.grant.denied, name)
    description = context.prompts.render(
        "tools/descriptions", tool=name, scope=context.scope, allowed=allowed, denied=denied
    )
    hooked = any(surrounds(hook, name) for hook in context.grant.hooks)
    repeatable = name in (*READ_ONLY, "skill", "think") and not hooked
    run = _runner(name, lambda arguments: _CALLS[name].model_validate(_without_nulls(arguments)), context, turn)
    return Tool(name, description, _CALLS[name].parameters(), run, repeatable, written=context.written)


def _server_tool(tool: "ServerTool", context: ToolContext, turn: _Turn) -> Tool:
    name = tool.name
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    description = mask(tool.definition.description or tool.definition.name)[:_DESCRIPTION_CHARS]
    parameters = {"properties": {}, **tool.definition.input_schema}
    return Tool(name, description, parameters, _runner(tool.name, tool.call, context, turn), repeatable=False)


def _runner(
    name: str, read_call: Callable[[Mapping[str, Any]], Call], context: ToolContext, turn: _Turn
) -> Callable[[Mapping[str, Any]], Awaitable[str]]:
    hooks = [hook for hook in context.grant.hooks if surrounds(hook, name)]

    async def run(arguments: Mapping[str, Any]) -> str:
        try:
            call = read_call(arguments)
            async with turn:
                answer = mask_name(await run_with_hooks(call, context, hooks))
        except (RefusalError, UsageError, OSError, ValueError, RuntimeError) as error:
            answer = mask(_explain(error, context))
        return shortened(context, answer, limits.TOOL_OUTPUT_CHARS - 200).encode(errors="replace").decode()

    return run


def _without_nulls(arguments: object) -> object:
    """Drop null arguments, which models send for those that they mean to leave out."""
    if isinstance(arguments, Mapping):
        return {name: value for name, value in arguments.items() if value is not None}
    return arguments


def _explain(error: Exception, context: ToolContext) -> str:
    if isinstance(error, RefusalError):
        return context.say(error.phrase, **error.values)
    if isinstance(error, UnknownRevisionError):
        return context.say("unknown_revision", name=str(error))
    if isinstance(error, ValidationError):
        return context.say("bad_arguments", problems=error.errors())
    return context.say("failed", cause=error.strerror if isinstance(error, OSError) and error.strerror else error)
