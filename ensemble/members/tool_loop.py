"""The tool loop: a model is called, and given the results of its tool calls, until it answers."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.errors import ModelError
from ensemble.members.cache import Lookup, cache_key
from ensemble.members.schemas import Prose, S
from ensemble.models.calls import Message, Model, ModelCall, Reply, ToolCall, estimate_tokens
from ensemble.models.gateway import Gateway
from ensemble.repo.secrets.mask import mask_keys
from ensemble.results import Usage
from ensemble.tools.tool import StopCheck, Tool

_SMALLEST_USEFUL_RESULT = 200


@dataclass(frozen=True)
class Question(Generic[S]):
    system: str
    prompt: str
    schema: type[S]
    identity: str | None = None
    """Used in the cache key instead of the prompt, if the prompt has details that should not cause a new call."""
    history: Sequence[Message] = ()
    check: Callable[[S], None] = lambda value: None
    """Raises ValueError for an answer that fits the schema and is still of no use."""
    ids: tuple[str, ...] = ()
    """The claim ids that the answer may cite."""

    @property
    def messages(self) -> list[Message]:
        return [{"role": "system", "content": self.system}, *self.history, {"role": "user", "content": self.prompt}]


@dataclass
class Conversation(Generic[S]):
    """The messages between one model and its tools for one question."""

    gateway: Gateway
    prompts: Prompts
    model: Model
    question: Question[S]
    tools: Sequence[Tool]
    usage: Usage
    note: Callable[[str], None]
    stop_check: StopCheck | None = None
    lookups: list[Lookup] = field(default_factory=list)
    spent: Usage = field(default_factory=Usage)
    """The usage of this question alone; `usage` is the seat's total."""
    stop_reason: str | None = None
    """Why the model was made to answer while it was still calling tools."""
    prompt_cut: str | None = None
    losses: list[str] = field(default_factory=list)
    objection: str | None = None
    """Set if a Stop hook did not accept the last answer."""
    _messages: list[Message] = field(default_factory=list)
    _setback: str = ""
    """Why the current call is being retried, such as a rate limit."""
    _deadline: asyncio.Timeout = field(init=False)
    _seconds: float = field(init=False)
    _calls_left: int = field(init=False)
    """For a program, which runs its own tool loop."""

    async def run(self, max_turns: int) -> str:
        """Returns the model's answer. At the turn limit, or when its window is full, it is told to answer now."""
        self._messages = self.question.messages
        self._calls_left = (max_turns - 1) * limits.TOOL_CALLS_PER_TURN
        limit = f"its turn limit of {max_turns}, so its work may be unfinished. Raise max_turns."
        for _ in range(max_turns - 1):
            reply = await self._call(final=False)
            if reply.tool_calls:
                await self._run_tools(reply.tool_calls)
            elif await self._may_stop(reply.text):
                return reply.text
            if self._room() < _SMALLEST_USEFUL_RESULT:
                limit = "the end of its context window, so its work may be unfinished. Give it a smaller task."
                break
        if self._messages[-1]["role"] == "tool":
            self.stop_reason = f"It was stopped at {limit}"
            self._messages.append({"role": "user", "content": self.prompts.render("member/last_turn")})
        reply = await self._call(final=True)
        if reply.tool_calls:
            raise ModelError("malformed", f"It kept calling tools past its turn limit of {max_turns}. Raise max_turns.")
        await self._may_stop(reply.text)
        return reply.text

    async def _may_stop(self, answer: str) -> bool:
        """Asks the Stop hooks. If they object, the model hears why."""
        if not self.stop_check:
            return True
        with _paused(self._deadline):
            reason = await self.stop_check(answer, bool(self.objection))
        self.objection = "Its Stop hook still objected after its last turn. Raise max_turns." if reason else None
        if reason:
            self.note("sent back by its Stop hook")
            self._messages.append({"role": "user", "content": reason})
        return not reason

    async def follow_up(self, message: str) -> str:
        """Sends one more message, which the model must answer without tools."""
        self._messages.append({"role": "user", "content": message})
        return (await self._call(final=True)).text

    @asynccontextmanager
    async def time_limit(self, seconds: float) -> AsyncIterator[None]:
        self._seconds = seconds
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                yield
        except TimeoutError:
            cause = f" ({self._setback})" if self._setback else ""
            raise ModelError("timeout", f"Timed out after {seconds:g} s{cause}. Raise --timeout.") from None

    async def _call(self, *, final: bool) -> Reply:
        schema = None if self.question.schema is Prose else self.question.schema
        tools = self.tools
        if self.model.command:
            tools = [replace(tool, run=partial(self._run_for_program, tool.name)) for tool in tools]
        call = ModelCall(list(self._messages), schema, tools, final, self.question.ids, self._seconds)
        used = Usage()
        try:
            reply = await self.gateway.complete(self.model, call, used, self._note_setback, self.note)
        finally:
            self.usage.add(used)
            self.spent.add(used)
        self._setback = ""
        self._messages.append(reply.message)
        self.losses += [loss for loss in reply.losses if loss not in self.losses]
        self.prompt_cut = self.prompt_cut or reply.prompt_cut
        return replace(reply, text=mask_keys(reply.text))  # an endpoint knows its key, and may repeat it

    def _note_setback(self, text: str) -> None:
        self._setback = text
        self.note(text)

    async def _run_tools(self, calls: list[ToolCall]) -> None:
        self.note(", ".join(dict.fromkeys(call.name for call in calls)))
        for number, call in enumerate(calls):
            room = self._room() * 3 if number < limits.TOOL_CALLS_PER_TURN else 0
            result = await self._run_tool(call) if room > 0 else ""
            if len(result) >= room:
                result = self.prompts.render("member/no_room", kept=result[: max(room, 0)])
            self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    async def _run_for_program(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Runs a tool that a program calls by itself. It is counted, and recorded for the cache, like any other."""
        self._calls_left -= 1
        if self._calls_left < 0:
            self.stop_reason = "It ran out of tool calls, so its work may be unfinished. Raise max_turns."
            return self.prompts.render("member/last_turn")
        self.note(name)
        return await self._run_tool(ToolCall("", name, json.dumps(arguments)))

    async def _run_tool(self, call: ToolCall) -> str:
        tool = next((tool for tool in self.tools if tool.name == call.name), None)
        try:
            arguments = dict(json.loads(call.arguments or "{}"))
        except (ValueError, TypeError, RecursionError):
            arguments = None
        if tool is None or arguments is None:
            return self.prompts.render("member/bad_call", known=tool is not None, tools=self.tools)
        with nullcontext() if tool.timed else _paused(self._deadline):
            result = await tool.run(arguments)
        self.lookups.append(Lookup(tool.name, arguments, cache_key(result)))
        return result

    def _room(self) -> int:
        """How many tokens of the context window are still free for tool results."""
        used = estimate_tokens(json.dumps(self._messages, ensure_ascii=False, default=str))
        return self.model.context_window - self.model.max_output_tokens - used


@contextmanager
def _paused(deadline: asyncio.Timeout) -> Iterator[None]:
    """Keeps the time spent inside from counting against the deadline."""
    now = asyncio.get_running_loop().time
    left = (deadline.when() or 0) - now()
    deadline.reschedule(None)
    yield
    deadline.reschedule(now() + left)
