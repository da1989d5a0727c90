"""Putting questions to seats: the cache, the limit on calls in flight, and each seat's report."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.errors import ModelError, UsageError
from ensemble.events import Listener, Progress
from ensemble.members.cache import Cache, Receipt, cache_key
from ensemble.members.schemas import ParsedAnswer, S
from ensemble.members.tool_loop import Conversation, Question
from ensemble.models.calls import Model
from ensemble.models.gateway import Gateway
from ensemble.repo.secrets.mask import mask
from ensemble.repo.secrets.patches import without_keys
from ensemble.results import MemberReport
from ensemble.tools.tool import Tool
from ensemble.tools.toolset import Toolset

ToolFactory = Callable[[], AbstractAsyncContextManager[Toolset]]
Role = Literal["member", "merge"]
T = TypeVar("T")


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run at once. If one raises, the others are stopped, so that no call outlives its run."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


@dataclass
class Seat:
    model: Model
    number: int
    """Counts the seats of one model from 1: each gets an answer of its own."""
    role: Role
    report: MemberReport
    open_questions: int = 0
    answered: int = 0
    fatal_error: ModelError | None = None
    """A failure that further questions would only repeat."""

    @property
    def name(self) -> str:
        return self.report.name

    @staticmethod
    def of(model: Model, role: Role, name: str, number: int = 1) -> "Seat":
        return Seat(model, number, role, MemberReport(name=name, model=model.id, tiny=model.tiny))


Meter = Callable[[Seat, Question[Any], Receipt], None]
"""Learns what each answer took, also one that came from the cache."""


def seat_members(models: Sequence[Model]) -> list[Seat]:
    """Name each seat after its model, as briefly as tells it from the others."""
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

    def __post_init__(self) -> None:
        limit = self.settings.concurrency
        self._slots: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(limit))

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self.began, 3)

    async def ask(self, seat: Seat, question: Question[S], equip: ToolFactory | None = None) -> ParsedAnswer[S] | None:
        """The seat's answer, or None with the cause in its report."""
        async with self._reporting(seat):
            try:
                parsed = await self._ask_equipped(seat, question, equip)
            except ModelError as error:
                self._fail(seat, str(error))
                if error.cause in ("auth", "quota", "not_found") or (error.cause == "timeout" and not seat.answered):
                    seat.fatal_error = error
                return None
            seat.answered += 1
            if parsed.incomplete_reason:
                self._fail(seat, parsed.incomplete_reason)
            return parsed

    async def _ask_equipped(self, seat: Seat, question: Question[S], equip: ToolFactory | None) -> ParsedAnswer[S]:
        if equip is None:
            return await self._ask(seat, question, [])
        async with equip() as toolset:
            try:
                return await self._ask(seat, question, toolset.tools)
            finally:
                await _keep_patch(seat.report, toolset)

    async def _ask(self, seat: Seat, question: Question[S], tools: Sequence[Tool]) -> ParsedAnswer[S]:
        key = answer_key(seat, question)
        # A merge rests on its prompt and on what it looked up, wherever it is asked.
        cache = self.cache if seat.role == "member" else replace(self.cache, scope="")
        repeatable = all(tool.repeatable for tool in tools)
        if repeatable and (cached := await cache.get(key, question.schema, tools)):
            seat.report.reused += 1
            return self._metered(seat, question, *cached)
        async with self._slots[seat.model.name]:
            if seat.fatal_error:
                raise seat.fatal_error
            await self.gateway.prepare(seat.model)
            if not seat.report.calls:  # loading litellm or weights is not the member's time
                seat.report.started = self.elapsed
            conversation = Conversation(
                self.gateway,
                self.prompts,
                seat.model,
                question,
                tools,
                seat.report,
                lambda text: self._tell(seat, text),
            )
            asked = self.elapsed
            parsed = await conversation.answer(max_turns=self.settings.max_turns, timeout=self.settings.timeout)
        receipt = Receipt(**dict(conversation.spent), seconds=self.elapsed - asked)
        if repeatable and not parsed.incomplete_reason:
            cache.put(key, parsed, conversation.lookups, receipt)
        return self._metered(seat, question, parsed, receipt)

    def _metered(self, seat: Seat, question: Question[S], parsed: ParsedAnswer[S], receipt: Receipt) -> ParsedAnswer[S]:
        if self.meter:
            self.meter(seat, question, receipt)
        return parsed

    @asynccontextmanager
    async def _reporting(self, seat: Seat) -> AsyncIterator[None]:
        report = seat.report
        seat.open_questions += 1
        if seat.open_questions == 1:
            report.started = report.started or self.elapsed
            self._tell(seat)
        await asyncio.sleep(0)  # lets the seat's other questions open, so that it is done only after the last
        try:
            yield
        finally:
            seat.open_questions -= 1
            report.seconds = round(self.elapsed - report.started, 3)
        self._tell(seat)

    def _fail(self, seat: Seat, error: str) -> None:
        seat.report.status, seat.report.error = "failed", seat.report.error or mask(error)

    def _tell(self, seat: Seat, detail: str = "") -> None:
        ended: Literal["done", "failed"] = "done" if seat.report.status == "ok" else "failed"
        self.emit(
            Progress(self.run_id, seat.role, seat.report, "working" if seat.open_questions else ended, mask(detail))
        )


async def _keep_patch(report: MemberReport, toolset: Toolset) -> None:
    """Trouble with the patch must not cost the answer."""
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
        [model.name, model.id, model.api_base, model.command, model.reasoning_effort, seat.number],
        [question.system, question.history, question.identity or question.prompt, question.schema.__name__],
    )
