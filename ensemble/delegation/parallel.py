"""Several agents at once: checked together before, and each with a result after, whatever happens to it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from ensemble.config import Settings
from ensemble.errors import EnsembleError
from ensemble.events import Event, Progress
from ensemble.kinds import find_kind
from ensemble.models.calls import Model
from ensemble.repo.secrets.mask import mask
from ensemble.request import Request
from ensemble.results import MemberReport, Problem, Result, TextResult, Usage
from ensemble.runs.context import RunContext
from ensemble.runs.estimate import check_spending, estimate
from ensemble.runs.prepare import Prepared, prepare, resolve_agent
from ensemble.store.store import new_run_id

Run = Callable[[Request | Prepared, RunContext], Awaitable[Result]]


@dataclass(frozen=True)
class Forecast:
    """A run that has passed its checks, and the calls that it is likely to make."""

    request: Request
    agent: str
    reads_change: bool
    settings: Settings
    models: list[Model]
    calls: list[Usage]
    prepared: Prepared | None
    """None for the review of a change that an earlier step has yet to make."""


def forecast(request: Request, stack: ExitStack, *, change_to_come: bool = False) -> Forecast:
    """Prepare a run and estimate it, or raise as it would. `stack` closes the run, should it never start."""
    if change_to_come:
        agent, settings, choice = resolve_agent(request)
        if find_kind(agent.output).reads_change:
            return Forecast(request, agent.name, True, settings, choice.models, [], None)
    ready = stack.enter_context(closing(prepare(request)))
    calls = estimate(ready)
    return Forecast(request, ready.job.agent, ready.setup.reads_change, ready.settings, ready.models, calls, ready)


def check_together(forecasts: Sequence[Forecast], settings: Settings, context: RunContext) -> None:
    calls = [call for each in forecasts for call in each.calls]
    check_spending(calls, [model for each in forecasts for model in each.models], settings, context)


def apart(requests: Sequence[Request]) -> list[Request]:
    """Isolate agents that work at the same time, so that none changes files under another."""
    return [request.model_copy(update={"isolated": request.isolated or len(requests) > 1}) for request in requests]


async def run_parallel(
    run: Run, requests: Sequence[Request | Prepared], context: RunContext, *, concurrency: int, fail_fast: bool = False
) -> list[Result]:
    """With `fail_fast`, the first incomplete result stops the others."""
    slots = asyncio.Semaphore(concurrency)
    attempts = [_Attempt(request, context) for request in requests]

    async def make(attempt: _Attempt) -> None:
        async with slots:
            await attempt.make(run)
            if fail_fast and attempt.result.status == "incomplete":
                for task in set(tasks) - {asyncio.current_task()}:
                    task.cancel()

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(make(attempt)) for attempt in attempts]
    return [attempt.result for attempt in attempts]


class _Attempt:
    """One agent's run. Others may have spent by the time that it fails, so its error becomes an incomplete result."""

    def __init__(self, request: Request | Prepared, context: RunContext) -> None:
        self._request, self._caller = request, context
        self._seats: dict[int, MemberReport] = {}
        self._problem = "Stopped, as another agent failed."
        self._result: Result | None = None

    async def make(self, run: Run) -> None:
        context = replace(
            self._caller, emit=self._hear, check_kind=None, run_id=new_run_id(), parent=self._caller.run_id
        )
        try:
            self._result = await run(self._request, context)
        except Exception as error:
            self._problem = mask(str(error) if isinstance(error, EnsembleError) else f"Unexpected error: {error!r}")

    @property
    def result(self) -> Result:
        asked = self._request.setup.request if isinstance(self._request, Prepared) else self._request
        return self._result or unfinished(asked, self._problem, Usage.total(list(self._seats.values())))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._seats[id(event.report)] = event.report
        self._caller.emit(event)


def unfinished(request: Request, problem: str, usage: Usage | None = None) -> Result:
    return TextResult(
        agent=request.agent, task=request.task, status="incomplete", problems=[problem], usage=usage or Usage()
    )


def including(whole: TextResult, results: Sequence[Result]) -> TextResult:
    """Add these runs to a group's result, with their usage and their problems."""
    problems = [
        Problem(f"{result.agent}: {text}", fatal=result.status == "incomplete")
        for result in results
        if result.status != "complete"
        for text in result.problems or [result.status]
    ]
    usage = Usage.total([whole.usage, *(result.usage for result in results)])
    return whole.model_copy(update={"runs": [*whole.runs, *results], "usage": usage}).with_problems(problems)
