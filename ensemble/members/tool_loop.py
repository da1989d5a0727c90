"""One model answers one question: its tool loop, and one more try for a malformed answer."""

import asyncio
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Generic

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.errors import ModelError
from ensemble.members.cache import Lookup
from ensemble.members.parsing import read, unreadable
from ensemble.members.passages import names_a_claim
from ensemble.members.repair import reconcile
from ensemble.members.schemas import ParsedAnswer, Prose, S
from ensemble.models.calls import Call, Message, Model, Reply, ToolCall, estimate_tokens
from ensemble.models.gateway import Gateway
from ensemble.models.replies import CutOff
from ensemble.repo.secrets.mask import mask_keys
from ensemble.results import Usage
from ensemble.tools.tool import Tool

_SMALLEST_USEFUL_RESULT = 200


@dataclass(frozen=True)
class Question(Generic[S]):
    system: str
    prompt: str
    schema: type[S]
    identity: str | None = None
    """Stands for the prompt in the cache key, where the prompt also holds what may change at no cost."""
    history: Sequence[Message] = ()
    check: Callable[[S], None] = lambda value: None
    """Raises ValueError for an answer that fits the schema and is still of no use."""
    ids: tuple[str, ...] = ()
    """Those that the answer may cite."""

    @property
    def messages(self) -> list[Message]:
        return [{"role": "system", "content": self.system}, *self.history, {"role": "user", "content": self.prompt}]


@dataclass
class Conversation(Generic[S]):
    gateway: Gateway
    prompts: Prompts
    model: Model
    question: Question[S]
    tools: Sequence[Tool]
    usage: Usage
    note: Callable[[str], None]
    lookups: list[Lookup] = field(default_factory=list)
    spent: Usage = field(default_factory=Usage)
    """On this question alone; `usage` is the seat's total."""
    _messages: list[Message] = field(default_factory=list)
    _tries: list[ParsedAnswer[S]] = field(default_factory=list)
    _stopped: str | None = None
    """Why it was made to answer while it still called tools."""
    _prompt_cut: str | None = None
    _setback: str = ""
    """The latest trouble of the call in flight, such as a rate limit."""
    _deadline: asyncio.Timeout = field(init=False)

    async def answer(self, *, max_turns: int, timeout: float) -> ParsedAnswer[S]:
        failure = None
        try:
            async with asyncio.timeout(timeout) as self._deadline:
                await self._converse(max_turns)
        except TimeoutError:
            cause = f" ({self._setback})" if self._setback else ""
            failure = ModelError("timeout", f"Timed out after {timeout:g} s{cause}. Raise --timeout.")
        except ModelError as error:
            failure = error
        parsed = self._keep_partial(failure) if failure else reconcile(self._tries, self.question.ids)
        # A reviewer or planner had its material before any tool call, so its last word counts.
        unfinished = self._stopped if self.question.schema is Prose or self._changes() else None
        if incomplete_reason := self._prompt_cut or parsed.incomplete_reason or unfinished:
            parsed.incomplete_reason = incomplete_reason + self._changes()
        return parsed

    def _keep_partial(self, error: ModelError) -> ParsedAnswer[S]:
        """What the model said before the failure. Raises that if it said nothing to keep."""
        if isinstance(error, CutOff) and self.question.schema.items:
            cut = self._consider(mask_keys(error.text))
            cut.incomplete_reason = str(error)
            cut.malformed = {place: raw for place, raw in cut.malformed.items() if names_a_claim([raw])}
            cut.left_out = cut.left_out if names_a_claim(cut.left_out) else []  # or it is a scrap such as `"file": "ca`
        if self._tries and self.question.schema is not Prose:
            parsed = reconcile(self._tries, self.question.ids)
            if not parsed.size:
                parsed.incomplete_reason = str(error)
            if not parsed.void:
                return parsed
        raise ModelError(error.cause, f"{error}{self._changes()}") from error

    def _changes(self) -> str:
        """What an agent that did not finish leaves behind, as a sentence to append."""
        written = sorted({path for tool in self.tools for path in tool.written})
        said = f" It wrote {', '.join(written)}." if written else ""
        ran = self.question.schema is Prose and any(lookup.tool == "bash" for lookup in self.lookups)
        return said + (" Its commands may have changed files: see git status." if ran else "")

    async def _converse(self, max_turns: int) -> None:
        self._messages = self.question.messages
        first = self._consider(await self._work(max_turns))
        # Asked to mend the form, a model that gave up would leave that out, and so seem to have found nothing.
        if first.gave_up or not first.problems:
            return
        if self.question.schema is Prose:
            raise ModelError("empty", "Its reasoning never came to an answer. Run it again, or choose another model.")
        self.note("malformed answer, asking once more")
        self._say("repair", problem="; ".join(first.problems))
        second = self._consider((await self._call(final=True)).text)
        if not first.readable and not second.readable:
            began = " ".join(first.text.split())[:80]
            message = f'Its answer was malformed twice: {"; ".join(second.problems)}. It began "{began}".'
            raise ModelError("malformed", f"{message} Try again, or choose another model.")

    async def _work(self, max_turns: int) -> str:
        limit = f"its turn limit of {max_turns}, so its work may be unfinished. Raise max_turns."
        for _ in range(max_turns - 1):
            reply = await self._call(final=False)
            if not reply.tool_calls:
                return reply.text
            await self._run_tools(reply.tool_calls)
            if self._room() < _SMALLEST_USEFUL_RESULT:
                limit = "the end of its context window, so its work may be unfinished. Give it a smaller task."
                break
        if self._messages[-1]["role"] == "tool":
            self._stopped = f"It was stopped at {limit}"
            self._say("last_turn")
        reply = await self._call(final=True)
        if reply.tool_calls:
            raise ModelError("malformed", f"It kept calling tools past its turn limit of {max_turns}. Raise max_turns.")
        return reply.text

    async def _call(self, *, final: bool) -> Reply:
        schema = None if self.question.schema is Prose else self.question.schema
        call = Call(list(self._messages), schema, self.tools, final, self.question.ids)
        used = Usage()
        try:
            reply = await self.gateway.complete(self.model, call, used, self._note_setback)
        finally:
            self.usage.add(used)
            self.spent.add(used)
        self._setback = ""
        self._messages.append(reply.message)
        self._prompt_cut = self._prompt_cut or reply.prompt_cut
        return replace(reply, text=mask_keys(reply.text))  # an endpoint knows its key, and may repeat it

    def _note_setback(self, text: str) -> None:
        self._setback = text
        self.note(text)

    def _say(self, template: str, **values: object) -> None:
        self._messages.append({"role": "user", "content": self.prompts.render(f"member/{template}", **values)})

    def _consider(self, text: str) -> ParsedAnswer[S]:
        """Read one try, and keep it."""
        try:
            parsed = read(text, self.question.schema)
        except ValueError as error:
            parsed = unreadable(text, self.question.schema, str(error))
        try:
            if parsed.readable and not parsed.incomplete_reason:
                self.question.check(parsed.value)
        except ValueError as error:
            parsed = unreadable(text, self.question.schema, "; ".join([*parsed.problems, str(error)]))
            parsed.left_out = []  # it was read, and is of no use
        self._tries.append(parsed)
        return parsed

    async def _run_tools(self, calls: list[ToolCall]) -> None:
        self.note(", ".join(dict.fromkeys(call.name for call in calls)))
        for number, call in enumerate(calls):
            room = self._room() * 3 if number < limits.TOOL_CALLS_PER_TURN else 0
            result = await self._run_tool(call) if room > 0 else ""
            if len(result) >= room:
                result = self.prompts.render("member/no_room", kept=result[: max(room, 0)])
            self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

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
        self.lookups.append(Lookup.of(tool.name, arguments, result))
        return result

    def _room(self) -> int:
        """Tokens of the window that tool results may still fill."""
        used = estimate_tokens(json.dumps(self._messages, ensure_ascii=False, default=str))
        return self.model.context_window - self.model.max_output_tokens - used


@contextmanager
def _paused(deadline: asyncio.Timeout) -> Iterator[None]:
    now = asyncio.get_running_loop().time
    left = (deadline.when() or 0) - now()
    deadline.reschedule(None)
    yield
    deadline.reschedule(now() + left)
