"""The Python API. Each call is async, and has a blocking twin whose name ends in `_sync`."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, Unpack, cast

from ensemble.agents.agent import PLANNER, REVIEWER
from ensemble.delegation.mentions import address
from ensemble.delegation.stages import run_stages
from ensemble.errors import UsageError
from ensemble.request import Options, Request, target_of
from ensemble.results import Answer, PlanResult, Result, ReviewResult
from ensemble.runs import merge_again as merging_again
from ensemble.runs import merge_files
from ensemble.runs.context import RunContext
from ensemble.runs.pipeline import run
from ensemble.runs.plans import planned_steps

P = ParamSpec("P")
T = TypeVar("T")


async def plan(task: str, **options: Unpack[Options]) -> PlanResult:
    """Have the panel plan a task, and merge the plans into one."""
    return cast(PlanResult, await run(Request.of(options, agent=PLANNER, task=task), RunContext.of(options)))


async def review(
    *paths: str | Path,
    uncommitted: bool = False,
    staged: bool = False,
    base: str | None = None,
    commit: str | None = None,
    diff: str | bytes | Path | None = None,
    pr: int | str | None = None,
    post: bool = False,
    focus: str = "",
    plan: PlanResult | str | Path | None = None,
    **options: Unpack[Options],
) -> ReviewResult:
    """Review a change: by default all work since the default branch, committed or not.

    `diff` is a diff's text or a Path to one. `plan` is a result, a run's id or a file to check the change against.
    `pr` is a pull request's number or URL, and `post` posts the review to it.
    """
    target = target_of(paths, uncommitted=uncommitted, staged=staged, base=base, commit=commit, diff=diff).without(plan)
    request = Request.of(options, agent=REVIEWER, task=focus, target=target, plan=planned_steps(plan) if plan else [])
    request.pr, request.post = None if pr is None else str(pr), post
    return cast(ReviewResult, await run(request, RunContext.of(options)))


async def ask(text: str, *, agent: str | None = None, **options: Unpack[Options]) -> Result:
    """Give a task to `agent`, or to the one that the text names at its start: "@Fast Context where is …".

    "@A @B …" runs both at once, and "@A … -> @B …" one after the other; the result then holds theirs in `runs`.
    With no name, the main agent answers or delegates.
    """
    return await run_stages(address(Request.of(options, agent=agent or "", task=text)), RunContext.of(options))


async def merge(
    kind: Literal["review", "plan"],
    answers: Sequence[str | Path] | Sequence[Answer],
    *,
    task: str = "",
    pick: str | None = None,
    **options: Unpack[Options],
) -> Result:
    """Merge answers made elsewhere: files of JSON, SARIF or Markdown, each named after its member."""
    if kind not in ("review", "plan"):
        raise UsageError(f"Only a review or a plan can be merged, not '{kind}'.")
    ready = [answer for answer in answers if isinstance(answer, Answer)]
    read = ready or merge_files.read_answers(kind, [Path(str(file)) for file in answers])
    return await merge_files.merge_answers(kind, read, Request.of(options, task=task), RunContext.of(options), pick)


async def merge_again(
    run_id: str, *, pick: str | None = None, choose: Mapping[int, int] | None = None, **options: Unpack[Options]
) -> Result:
    """Merge a stored run's answers anew, without asking its members for them again.

    `pick` takes one member's whole answer. `choose` overrules decisions: {1: 2} takes option 2 of decision 1.
    """
    return await merging_again.merge_again(run_id, Request.of(options), RunContext.of(options), pick, choose or {})


def _blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if asyncio._get_running_loop() is None:
            return asyncio.run(function(*args, **kwargs))
        with ThreadPoolExecutor(1) as thread:  # a notebook has a loop running already
            return thread.submit(asyncio.run, function(*args, **kwargs)).result()

    return call


plan_sync = _blocking(plan)
review_sync = _blocking(review)
ask_sync = _blocking(ask)
merge_sync = _blocking(merge)
merge_again_sync = _blocking(merge_again)
