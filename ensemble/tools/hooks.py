"""The user's commands before and after a tool, and before an agent stops, in Claude Code's protocol."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any, Protocol

import regex

from ensemble.common.files import decode
from ensemble.common.processes import Finished
from ensemble.repo.secrets.mask import mask
from ensemble.tools.context import RefusalError, ToolContext, shortened
from ensemble.tools.grants import Hook, covers
from ensemble.tools.shell import run_shell

_BLOCKING_EXIT = 2
_NOTE_CHARS = 4_000


class Call(Protocol):
    """A call of one of Ensemble's tools, or of an MCP server's."""

    async def run(self, context: ToolContext) -> str: ...

    def hook_name(self) -> str: ...

    def hook_input(self, context: ToolContext) -> dict[str, object]: ...


def surrounds(hook: Hook, tool: str) -> bool:
    if not tool.startswith("mcp__"):
        return hook.when != "stop" and tool in hook.tools
    if regex.fullmatch(r"[\w|, -]+", hook.matcher):
        return covers(regex.split(r"[|, ]+", hook.matcher), tool)
    try:
        return bool(regex.search(hook.matcher, tool, timeout=1))
    except (regex.error, TimeoutError):  # "*" is no expression, and in doubt a guard runs
        return True


async def objection(context: ToolContext, answer: str, again: bool) -> str:
    """Run the Stop hooks. Returns what to tell the model if one sends it back to work. `again` means one has."""
    event = {"hook_event_name": "Stop", "stop_hook_active": again, "last_assistant_message": answer}
    ran = [await _execute(hook, event, context) for hook in context.grant.hooks if hook.when == "stop"]
    await asyncio.to_thread(context.refresh)
    reasons = [note for blocks, note in (_outcome(done, context, stopping=True) for done in ran) if blocks]
    return context.say("hook_objects", notes=reasons) if reasons else ""


async def run_with_hooks(call: Call, context: ToolContext, hooks: list[Hook]) -> str:
    notes = [await _run(hook, call, context, None) for hook in hooks if hook.when == "pre"]
    answer = await call.run(context)
    notes += [await _run(hook, call, context, answer) for hook in hooks if hook.when == "post"]
    return "\n".join([answer, *(context.say("hook_note", note=note) for note in notes if note)])


async def _run(hook: Hook, call: Call, context: ToolContext, answer: str | None) -> str:
    """Run a hook and return its note for the model. Raises RefusalError if it blocks the call."""
    event = {
        "hook_event_name": "PreToolUse" if hook.when == "pre" else "PostToolUse",
        "tool_name": call.hook_name(),
        "tool_input": call.hook_input(context),
        **({} if answer is None else {"tool_response": answer}),
    }
    done = await _execute(hook, event, context)
    if done.timed_out and hook.when == "pre":
        raise RefusalError("hook_timed_out", seconds=hook.timeout)
    blocks, note = _outcome(done, context, stopping=False)
    if blocks and hook.when == "pre":
        raise RefusalError("hook_blocked", note=note)
    return note


async def _execute(hook: Hook, event: Mapping[str, object], context: ToolContext) -> Finished:
    given = json.dumps({**event, "cwd": str(context.root / context.scope)})
    return await run_shell(context, hook.command, hook.timeout, given.encode())


def _outcome(done: Finished, context: ToolContext, *, stopping: bool) -> tuple[bool, str]:
    refuses = done.code == _BLOCKING_EXIT
    blocks, note = (True, decode(done.stderr)) if refuses else _decision(decode(done.stdout), stopping=stopping)
    return blocks, shortened(context, mask(note).strip(), _NOTE_CHARS)


def _decision(stdout: str, *, stopping: bool) -> tuple[bool, str]:
    """Read a hook's JSON reply: whether it blocks the call, and its note. "ask" blocks, as nobody can be asked."""
    try:
        reply: dict[str, Any] = json.loads(stdout)
        reply = {**reply, **reply.get("hookSpecificOutput", {})}
    except (ValueError, TypeError):
        return False, ""
    if stopping and reply.get("continue") is False:
        return False, ""
    decision = reply.get("permissionDecision") or reply.get("decision")
    if decision in ("deny", "ask", "block") or reply.get("continue") is False:
        return True, str(reply.get("permissionDecisionReason") or reply.get("reason") or reply.get("stopReason") or "")
    return False, str(reply.get("additionalContext") or "")
