"""Keeps a run in the store from its start to its end, however it ends."""

import asyncio
import json
from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten

from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.errors import EnsembleError, StoppedError, UsageError
from ensemble.events import Event, Notice, Progress, Ruled, Started
from ensemble.members.cache import Cache
from ensemble.members.dispatch import Dispatcher
from ensemble.models.gateway import Gateway
from ensemble.repo.diff.masking import masked_diff
from ensemble.repo.secrets.mask import mask
from ensemble.reports.early import ruled_lines
from ensemble.request import Request, RunRecord
from ensemble.results import Result
from ensemble.runs.context import RunContext
from ensemble.runs.stopping import stopping_when
from ensemble.store.run import Run
from ensemble.store.store import Store


def open_store(context: RunContext) -> Store:
    return Store(warn=lambda problem: context.emit(Notice(problem)))


@dataclass
class Recording:
    dispatcher: Dispatcher
    result: Result = field(init=False)
    """Set by the block, and stored when it ends."""


@asynccontextmanager
async def recording(
    context: RunContext,
    request: Request,
    record: RunRecord,
    settings: Settings,
    prompts: Prompts,
    *,
    agent: str,
    title: str,
    notes: Sequence[str] = (),
    cache_scope: str = "",
) -> AsyncIterator[Recording]:
    """List the run, log its events, heed `runs stop`, and store how the block ended."""
    run_id = context.run_id

    def emit(event: Event) -> None:
        if line := _log_line(event, run_id):
            store.log(run_id, line)
        context.emit(event)

    with closing(open_store(context)) as store:
        gateway = Gateway(prompts, context.budget or settings.budget, lambda text: emit(Notice(text)))
        cache = Cache(store, cache_scope, request.fresh)
        run = Recording(Dispatcher(run_id, settings, prompts, gateway, cache, emit, context.meter))
        if not context.stored:
            yield run
            return
        register(store, request, context, record, agent=agent, title=title)
        for note in notes:
            store.log(run_id, note)
        try:
            async with stopping_when(lambda: store.stop_requested(run_id), StoppedError(f"Run {run_id} was stopped.")):
                yield run
        except BaseException as error:
            note_failure(store, run_id, error)
            raise
        else:
            _finish(store, run.result)
        finally:
            if run.dispatcher.stand_ins:
                store.set_request(run_id, _storable(request, _reseated(record, run.dispatcher.stand_ins)))
            store.trim(settings.store_megabytes, keep=run_id)


def register(store: Store, request: Request, context: RunContext, record: RunRecord, *, agent: str, title: str) -> None:
    """List the run as running: under its group, or under the run that it is a question about."""
    title = shorten(title[:500], 100, placeholder="…")
    parent = context.parent or request.about or None
    folder, stored = str(request.cwd), _storable(request, record)
    store.start(context.run_id, agent=agent, title=title, folder=folder, request=stored, parent=parent)


def read_run(name: str, cwd: Path = Path()) -> tuple[Result, Request, RunRecord]:
    """A stored run's result, with what was asked and what was recorded."""
    with closing(Store()) as store:
        run = store.find(name, cwd)
        return store.load(run), *stored_request(store, run)


def stored_request(store: Store, run: Run) -> tuple[Request, RunRecord]:
    try:
        stored = json.loads(store.request(run))
        return Request.model_validate(stored), RunRecord.model_validate(stored)
    except ValueError as error:
        raise UsageError(f"The request of run {run.id} is damaged. Start a new run.") from error


def _reseated(record: RunRecord, stand_ins: dict[str, str]) -> RunRecord:
    """The record with the stand-ins in their seats, so that resuming the run asks them."""
    seated = record.seated
    for old, new in stand_ins.items():
        seated = [new if name == old else name for name in seated]
    return record.model_copy(update={"seated": seated})


def _finish(store: Store, result: Result) -> None:
    for line in [*result.problems, f"Ended: {result.outcome}"]:
        store.log(result.id, line)
    failed = result.status == "incomplete"
    store.finish(result.id, "failed" if failed else "completed", result.outcome, result.model_dump_json())


def note_failure(store: Store, run_id: str, error: BaseException) -> None:
    stopped = isinstance(error, asyncio.CancelledError | KeyboardInterrupt | StoppedError)
    cause = "stopped" if stopped else mask(str(error) if isinstance(error, EnsembleError) else repr(error))
    store.log(run_id, f"Ended: {cause}")
    store.finish(run_id, "cancelled" if stopped else "failed", cause)


def _log_line(event: Event, run_id: str) -> str:
    """The event as a line of this run's log. Empty for most events of its agents, which have their own logs."""
    match event:
        case Notice():
            return event.text
        case Started() if event.run_id != run_id:
            return f"{event.agent} started as run {event.run_id}"
        case Started() if event.members:
            return f"Asking {', '.join(event.members)}"
        case Progress() if event.run_id == run_id:
            cause = event.report.error if event.state == "failed" else event.detail
            return f"{event.report.name} ({event.role}): {event.state}{f': {cause}' if cause else ''}"
        case Ruled() if event.run_id == run_id:
            return "; ".join(ruled_lines(event))
    return ""


def _storable(request: Request, record: RunRecord) -> str:
    if request.target.diff is not None:
        masked = request.target.model_copy(update={"diff": masked_diff(request.target.diff)})
        request = request.model_copy(update={"target": masked})
    # pydantic's own JSON refuses a file name that is not UTF-8.
    return json.dumps(request.model_dump() | record.model_dump(), default=_as_text)


def _as_text(value: object) -> str:
    return urlsafe_b64encode(value).decode() if isinstance(value, bytes) else str(value)
