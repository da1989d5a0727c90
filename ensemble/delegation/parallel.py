"""Several agents at once: checked together before, and each with a result after, whatever happens to it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from ensemble.errors import EnsembleError
from ensemble.events import Event, Progress
from ensemble.repo.secrets.mask import mask
from ensemble.request import Request
from ensemble.results import MemberReport, Result, TextResult, Usage
from ensemble.runs.context import RunContext
from ensemble.store.store import new_run_id

Run = Callable[[Request, RunContext], Awaitable[Result]]


def apart(requests: Sequence[Request]) -> list[Request]:
    """Agents that work at the same time must not change files under each other."""
    return [request.model_copy(update={"isolated": request.isolated or len(requests) > 1}) for request in requests]


async def run_parallel(
    run: Run, requests: Sequence[Request], context: RunContext, *, concurrency: int, fail_fast: bool = False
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

    def __init__(self, request: Request, context: RunContext) -> None:
        self._request, self._caller = request, context
        self._seats: dict[int, MemberReport] = {}
        self._problem = "Stopped, as another agent failed."
        self._result: Result | None = None

    async def make(self, run: Run) -> None:
        context = replace(self._caller, emit=self._hear, accept=None, run_id=new_run_id(), parent=self._caller.run_id)
        try:
            self._result = await run(self._request, context)
        except Exception as error:
            self._problem = mask(str(error) if isinstance(error, EnsembleError) else f"Unexpected error: {error!r}")

    @property
    def result(self) -> Result:
        return self._result or unfinished(self._request, self._problem, Usage.total(list(self._seats.values())))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._seats[id(event.report)] = event.report
        self._caller.emit(event)


def unfinished(request: Request, problem: str, usage: Usage | None = None) -> Result:
    return TextResult(
        agent=request.agent, task=request.task, status="incomplete", problems=[problem], usage=usage or Usage()
    )


def gather(whole: TextResult, results: Sequence[Result]) -> None:
    """Make these runs part of the whole, with all that they cost and lost."""
    for result in results:
        whole.runs.append(result)
        whole.usage.add(result.usage)
        if result.status != "complete":
            for problem in result.problems or [result.status]:
                whole.degrade(f"{result.agent}: {problem}", result.status)
