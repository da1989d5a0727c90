"""The user's commands before and after a tool, in Claude Code's protocol."""

import json
from typing import Any

from ensemble.common.files import decode
from ensemble.repo.secrets.mask import mask
from ensemble.tools.context import RefusalError, ToolArguments, ToolContext, shortened
from ensemble.tools.grants import Hook
from ensemble.tools.shell import run_shell

_BLOCKING_EXIT = 2
_NOTE_CHARS = 4_000


async def run_with_hooks(call: ToolArguments, context: ToolContext, hooks: list[Hook]) -> str:
    notes = [await _run(hook, call, context, None) for hook in hooks if hook.when == "pre"]
    answer = await call.run(context)
    notes += [await _run(hook, call, context, answer) for hook in hooks if hook.when == "post"]
    return "\n".join([answer, *(context.say("hook_note", note=note) for note in notes if note)])


async def _run(hook: Hook, call: ToolArguments, context: ToolContext, answer: str | None) -> str:
    """Run a hook and return its note for the model. Raises RefusalError if it blocks the call."""
    event = {
        "hook_event_name": "PreToolUse" if hook.when == "pre" else "PostToolUse",
        "cwd": str(context.root / context.scope),
        "tool_name": type(call).__name__,
        "tool_input": call.hook_input(context),
        **({} if answer is None else {"tool_response": answer}),
    }
    done = await run_shell(context, hook.command, hook.timeout, json.dumps(event).encode())
    if done.timed_out and hook.when == "pre":
        raise RefusalError("hook_timed_out", seconds=hook.timeout)
    blocks, note = (True, decode(done.stderr)) if done.code == _BLOCKING_EXIT else _decision(decode(done.stdout))
    note = shortened(context, mask(note).strip(), _NOTE_CHARS)
    if blocks and hook.when == "pre":
        raise RefusalError("hook_blocked", note=note)
    return note


def _decision(stdout: str) -> tuple[bool, str]:
    """Read a hook's JSON reply: whether it blocks the call, and its note. "ask" blocks, as nobody can be asked."""
    try:
        reply: dict[str, Any] = json.loads(stdout)
        reply = {**reply, **reply.get("hookSpecificOutput", {})}
    except (ValueError, TypeError):
        return False, ""
    decision = reply.get("permissionDecision") or reply.get("decision")
    if decision in ("deny", "ask", "block") or reply.get("continue") is False:
        return True, str(reply.get("permissionDecisionReason") or reply.get("reason") or reply.get("stopReason") or "")
    return False, str(reply.get("additionalContext") or "")
