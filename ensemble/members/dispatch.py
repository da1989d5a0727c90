"""Asks a seat a question: tries the cache, limits concurrent calls, and keeps the seat's report up to date."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.errors import ModelError, UsageError
from ensemble.events import Listener, Progress
from ensemble.members.cache import Cache, Receipt, cache_key
from ensemble.members.repair import get_answer
from ensemble.members.schemas import ParsedAnswer, S
from ensemble.members.tool_loop import Conversation, Question
from ensemble.models.calls import Model
from ensemble.models.gateway import Gateway
from ensemble.repo.secrets.mask import mask
from ensemble.repo.secrets.patches import without_keys
from ensemble.results import MemberReport
from ensemble.tools.toolset import Toolset

ToolFactory = Callable[[], AbstractAsyncContextManager[Toolset]]
Role = Literal["member", "merge", "proof"]
T = TypeVar("T")
_FATAL = ("auth", "quota", "no_access", "not_found")


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs the coroutines concurrently. If one raises, the others are cancelled, so that no call outlives its run."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


@dataclass
class Seat:
    """One model in one role of a run."""

    model: Model
    number: int
    """1 for a model's first seat, 2 for its second. It is in the cache key, so each seat gets its own answer."""
    role: Role
    report: MemberReport
    open_questions: int = 0
    answered: int = 0
    fatal_error: ModelError | None = None
    """A failure that further questions would only repeat."""

    @property
    def name(self) -> str:
        return self.report.name

    def fail(self, error: str) -> None:
        self.report.status, self.report.error = "failed", self.report.error or mask(error)

    @staticmethod
    def of(model: Model, role: Role, name: str, number: int = 1) -> "Seat":
        return Seat(model, number, role, MemberReport(name=name, model=model.id, tiny=not model.trustworthy))


Meter = Callable[[Seat, Question[Any], Receipt], None]
"""Is told the tokens, cost and time of each answer, cached ones included."""


def seat_members(models: Sequence[Model]) -> list[Seat]:
    """Makes a seat for each model, under the shortest name that tells it from the others."""
    short = {model.name: model.name.rstrip("/").rpartition("/")[2] for model in models}
    sharing = Counter(short.values())
    taken: Counter[str] = Counter()
    seats = []
    for model in models:
        taken[model.name] += 1
        name, number = short[model.name] if sharing[short[model.name]] == 1 else model.name, taken[model.name]
        seats.append(Seat.of(model, "member", f"{name}#{number}" if number > 1 else name, number))
    return seats


@dataclass
class Dispatcher:
    run_id: str
    settings: Settings
    prompts: Prompts
    gateway: Gateway
    cache: Cache
    emit: Listener
    meter: Meter | None = None
    began: float = field(default_factory=time.monotonic)
    stand_ins: dict[str, str] = field(default_factory=dict)
    """The members' models that gave way, in order, each with the one that took its seat."""
    on_stand_in: Callable[[str, str], None] = lambda old, new: None
    """Is told a member's old and new name when a stand-in takes its seat."""

    def __post_init__(self) -> None:
        self._slots: dict[str, asyncio.Semaphore] = {}

    def _slot(self, model: Model) -> asyncio.Semaphore:
        """Limits a model's concurrent calls. A program is heavy, and all its models draw on one subscription."""
        name, limit = model.name, self.settings.concurrency
        if model.command:
            name, limit = model.command[0], min(limit, limits.PROGRAMS_AT_ONCE)
        return self._slots.setdefault(name, asyncio.Semaphore(limit))

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self.began, 3)

    async def ask(
        self,
        seat: Seat,
        question: Question[S],
        equip: ToolFactory | None = None,
        on_call: Callable[[], None] = lambda: None,
    ) -> ParsedAnswer[S] | None:
        """Returns the seat's answer, or None with the cause in its report. `on_call` runs unless the cache answers."""
        async with self._reporting(seat):
            try:
                async with equip() if equip else nullcontext(Toolset([])) as toolset:
                    try:
                        for note in toolset.notes:
                            self.gateway.add_note(note)
                        parsed, receipt = await self._answer_or_give_way(seat, question, toolset, on_call)
                    finally:
                        await _keep_patch(seat.report, toolset)
            except ModelError as error:
                seat.fail(str(error))
                if error.cause in _FATAL or (error.cause == "timeout" and not seat.answered):
                    seat.fatal_error = error
                return None
            if self.meter:
                self.meter(seat, question, receipt)
            seat.answered += 1
            if parsed.incomplete_reason:
                seat.fail(parsed.incomplete_reason)
            return parsed

    async def _answer_or_give_way(
        self, seat: Seat, question: Question[S], toolset: Toolset, on_call: Callable[[], None]
    ) -> tuple[ParsedAnswer[S], Receipt]:
        while True:
            asked = seat.model
            try:
                return await self._answer(seat, question, toolset, on_call)
            except ModelError as error:
                if error.cause not in ("no_access", "not_found"):
                    raise
                if seat.model is asked and not self._give_way(seat):  # another slice may have done it already
                    raise

    def _give_way(self, seat: Seat) -> bool:
        """Gives a seat with nothing to its name yet to a stand-in. No model gets two members' seats."""
        old, old_name, is_member = seat.model, seat.name, seat.role == "member"
        free = [model for model in old.stand_ins if not (is_member and model.name in self.stand_ins.values())]
        if seat.answered or seat.report.error or not free:
            return False
        seat.model = replace(free[0], stand_ins=tuple(free[1:]))
        seat.report.name, seat.report.model = seat_members([seat.model])[0].name, seat.model.id
        if is_member:
            self.stand_ins[old.name] = seat.model.name
            self.on_stand_in(old_name, seat.name)
        self.gateway.add_note(f"The key cannot use {old.name}, so {seat.model.name} takes its seat.")
        self._emit_progress(seat)
        return True

    async def _answer(
        self, seat: Seat, question: Question[S], toolset: Toolset, on_call: Callable[[], None]
    ) -> tuple[ParsedAnswer[S], Receipt]:
        model, key = seat.model, answer_key(seat, question)
        # A merge depends only on its prompt and its lookups, so its answer can be reused in any folder.
        cache = self.cache if seat.role == "member" else replace(self.cache, scope="")
        tools, stop_check = toolset.tools, toolset.stop_check if seat.role == "member" else None
        repeatable = not stop_check and all(tool.repeatable for tool in tools)
        if repeatable and (cached := await cache.get(key, question.schema, tools)):
            seat.report.reused += 1
            for loss in cached[0].losses:
                self.gateway.add_note(loss)
            return cached
        async with self._slot(model):
            if seat.fatal_error:
                raise seat.fatal_error
            await self.gateway.prepare(model)
            if not seat.report.calls:  # loading litellm or weights does not count as the member's time
                seat.report.started = self.elapsed
            note = partial(self._emit_progress, seat)
            conversation = Conversation(
                self.gateway, self.prompts, model, question, tools, seat.report, note, stop_check
            )
            asked = self.elapsed
            on_call()
            parsed = await get_answer(conversation, max_turns=self.settings.max_turns, timeout=self.settings.timeout)
        receipt = Receipt(**dict(conversation.spent), seconds=self.elapsed - asked)
        parsed.losses = conversation.losses
        if repeatable and parsed.sound:
            cache.put(key, parsed, conversation.lookups, receipt)
        return parsed, receipt

    @asynccontextmanager
    async def _reporting(self, seat: Seat) -> AsyncIterator[None]:
        """Times the seat, and emits its progress when a question starts and ends."""
        report = seat.report
        seat.open_questions += 1
        if seat.open_questions == 1:
            report.started = report.started or self.elapsed
            self._emit_progress(seat)
        await asyncio.sleep(0)  # lets the seat's other questions start, so that it shows as done only after the last
        try:
            yield
        finally:
            seat.open_questions -= 1
            report.seconds = round(self.elapsed - report.started, 3)
        self._emit_progress(seat)

    def _emit_progress(self, seat: Seat, detail: str = "") -> None:
        ended: Literal["done", "failed"] = "done" if seat.report.status == "ok" else "failed"
        state: Literal["working", "done", "failed"] = "working" if seat.open_questions else ended
        self.emit(Progress(self.run_id, seat.role, seat.report, state, mask(detail)))


async def _keep_patch(report: MemberReport, toolset: Toolset) -> None:
    """Adds the seat's file changes to its report. A failure here is only noted, so that the answer is kept."""
    try:
        exact = await toolset.patch() or ""
    except (UsageError, OSError) as error:
        report.patch_problem = f"Its changes are lost, as no patch could be made: {mask(str(error))}"
        return
    if (patch := without_keys(exact)) != exact:
        report.patch_problem = "Its patch held one of your keys. That was taken out, so the patch may not apply."
    report.patch = (report.patch or "") + patch or None


def answer_key(seat: Seat, question: Question[S]) -> str:
    model = seat.model
    return cache_key(
        [model.name, model.id, model.api_base, model.command or None, model.reasoning_effort, seat.number],
        [question.system, question.history, question.identity or question.prompt, question.schema.__name__],
    )
