"""The calls for Python programs, which `ensemble` exports. Each is async, and has a blocking twin ending in `_sync`."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, Unpack, cast

from ensemble.api import (
    Fixes,
    ask_request,
    plan_request,
    propose_fixes,
    question_request,
    review_request,
    revision_request,
    run,
)
from ensemble.api import merge as merge
from ensemble.api import merge_again as merge_again
from ensemble.api import stats as stats
from ensemble.request import Options
from ensemble.results import PlanResult, Result, ReviewResult, TextResult

P = ParamSpec("P")
T = TypeVar("T")


async def plan(task: str = "", *, from_file: str | Path | None = None, **options: Unpack[Options]) -> PlanResult:
    """Have the panel plan a task, and merge the plans into one. With `from_file`, it improves the plan in that file."""
    return cast(PlanResult, await run(plan_request(task, options, Path(from_file) if from_file else None), options))


async def revise(
    run_id: str,
    wish: str = "",
    *,
    answers: Mapping[int, str] | None = None,
    choose: Mapping[int, int] | None = None,
    replan: bool = False,
    **options: Unpack[Options],
) -> PlanResult:
    """Change a stored plan with one call of the arbiter or, with `replan`, by asking the whole panel again.

    `answers` answers questions by number. `choose` overrules decisions: {1: 2} takes option 2 of decision 1.
    """
    request = revision_request(run_id, wish, options, answers=answers, choose=choose, replan=replan)
    return cast(PlanResult, await run(request, options))


async def review(
    *paths: str | Path,
    uncommitted: bool = False,
    staged: bool = False,
    base: str | None = None,
    commit: str | None = None,
    diff: str | bytes | Path | None = None,
    pr: int | str | None = None,
    post: bool = False,
    prove: bool = False,
    focus: str = "",
    plan: PlanResult | str | Path | None = None,
    fail_on_missing: bool = False,
    **options: Unpack[Options],
) -> ReviewResult:
    """Review a change: by default all work since the default branch, committed or not.

    `diff` is a diff's text or a Path to one. `plan` is a result, a run's id or a file to check the change against.
    `pr` is a pull request's number or URL, and `post` posts the review to it.
    `prove` runs tests in a sandbox, to reproduce each finding that would block.
    """
    change = {"uncommitted": uncommitted, "staged": staged, "base": base, "commit": commit, "diff": diff}
    request = review_request(
        paths, change, options, focus=focus, plan=plan, fail_on_missing=fail_on_missing, pr=pr, post=post, prove=prove
    )
    return cast(ReviewResult, await run(request, options))


async def ask(
    text: str,
    *,
    agent: str | None = None,
    plan: PlanResult | str | Path | None = None,
    steps: Sequence[int | str] = (),
    context: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Result:
    """Give a task to `agent`, or to those that the text names: "@Fast Context where is …".

    "@A @B …" runs both at once, and "@A … -> @B …" one after the other; the result then holds theirs in `runs`.
    With no name, the main agent answers or delegates. Each agent gets `plan`, or only the `steps` named,
    and the results of the stored runs whose ids are in `context`.
    """
    runs = [context] if isinstance(context, str) else context
    return await run(ask_request(text, options, agent=agent or "", plan=plan, steps=steps, context=runs), options)


async def ask_about(run_id: str, question: str, **options: Unpack[Options]) -> TextResult:
    """Answer a question about a stored run, such as "Why is 2 a problem?", from the run and its repository."""
    return cast(TextResult, await run(question_request(run_id, question, options), options))


async def fix(
    run_id: str = "last", *numbers: int, member: str | None = None, dry_run: bool = False, **options: Unpack[Options]
) -> Fixes:
    """Mend a review's open findings in the working tree, or those with these numbers. Nothing is committed.

    For an agent's run it applies a member's patch. With `dry_run` nothing is written or run, and no model is called.
    """
    fixes = await propose_fixes(run_id, list(numbers), options, member=member, dry_run=dry_run)
    if not dry_run:
        fixes.apply()
    return fixes


def _blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if asyncio._get_running_loop() is None:
            return asyncio.run(function(*args, **kwargs))
        with ThreadPoolExecutor(1) as thread:  # a notebook has a loop running already
            return thread.submit(asyncio.run, function(*args, **kwargs)).result()

    return call


plan_sync = _blocking(plan)
revise_sync = _blocking(revise)
review_sync = _blocking(review)
ask_sync = _blocking(ask)
ask_about_sync = _blocking(ask_about)
fix_sync = _blocking(fix)
merge_sync = _blocking(merge)
merge_again_sync = _blocking(merge_again)
stats_sync = _blocking(stats)
