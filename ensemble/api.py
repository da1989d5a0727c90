"""The only way into the engine: for the command line, the chat, MCP and the Python calls in `library.py`.

Most work takes two steps: build a request, then run, preview or start it.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack

from ensemble import fixing
from ensemble.agents.agent import PLANNER, REVIEWER
from ensemble.agents.main import MAIN
from ensemble.config import Settings
from ensemble.delegation import resume as resuming
from ensemble.delegation.background import prefers_background as prefers_background
from ensemble.delegation.background import start_in_background
from ensemble.delegation.chat import Chat as Chat
from ensemble.delegation.earlier_runs import with_runs
from ensemble.delegation.mentions import address
from ensemble.delegation.questions import question_about
from ensemble.delegation.stages import preview_stages, run_stages
from ensemble.errors import UsageError
from ensemble.fixing.fixes import Fix as Fix
from ensemble.fixing.fixes import Fixes as Fixes
from ensemble.kinds.review import dismissals
from ensemble.kinds.review.dismissed_claims import Dismissal
from ensemble.models.calls import Model
from ensemble.repo.secrets.mask import mask
from ensemble.reports import Format
from ensemble.reports import check_format as check_format
from ensemble.request import GivenPlan, Options, Request, target_of
from ensemble.results import Answer, Finding, PlanResult, Preview, Result, ReviewResult, Usage
from ensemble.runs import merges, pipeline
from ensemble.runs.context import RunContext
from ensemble.runs.estimate import check_spending
from ensemble.runs.plans import given_plan, goal_of
from ensemble.runs.plans import read_plan as read_plan
from ensemble.runs.revisions import prepared_if_merge
from ensemble.runs.revisions import revision_request as revision_request
from ensemble.runs.stats import Stats as Stats
from ensemble.runs.stats import review_stats
from ensemble.runs.stopping import stopping_when as stopping_when
from ensemble.runs.stopping import until_signalled as until_signalled

Mergeable = Literal["review", "plan"]


def review_request(
    paths: Sequence[str | Path],
    change: Mapping[str, Any],
    options: Options,
    *,
    focus: str,
    plan: PlanResult | str | Path | None,
    pr: int | str | None,
    post: bool = False,
    prove: bool = False,
    fail_on_missing: bool = False,
    report: Path | None = None,
) -> Request:
    """`change` holds the arguments of `review` that choose the change. The plan and report files are left out of it."""
    target = target_of(paths, **change).without(plan, report)
    if fail_on_missing and not plan:
        raise UsageError("--fail-on-missing needs a plan whose steps could be missing. Pass --plan too.")
    return Request.of(
        options,
        agent=REVIEWER,
        task=focus,
        target=target,
        plan=given_plan(plan) if plan else None,
        fail_on_missing=fail_on_missing,
        pr=None if pr is None else str(pr),
        post=post,
        prove=prove,
    )


def plan_request(task: str, options: Options, draft: GivenPlan | Path | None = None) -> Request:
    """`draft` is the user's own plan, for the members to criticise."""
    draft = given_plan(draft) if isinstance(draft, Path) else draft
    return Request.of(options, agent=PLANNER, task=task or (goal_of(draft) if draft else ""), draft=draft)


def ask_request(
    text: str,
    options: Options,
    *,
    agent: str = "",
    plan: PlanResult | str | Path | None = None,
    steps: Sequence[int | str] = (),
    context: Sequence[str] = (),
    concurrency: int | None = None,
    fail_fast: bool = False,
) -> Request:
    """One request for all the agents that the text calls."""
    if steps and not plan:
        raise UsageError("--steps names steps of a plan. Pass --plan too.")
    request = Request.of(options, agent=agent, task=text, plan=given_plan(plan, steps) if plan else None)
    return Request.joining(address(with_runs(request, context)), concurrency, fail_fast)


def question_request(run_id: str, question: str, options: Options) -> Request:
    return question_about(run_id, Request.of(options, task=question))


async def run(request: Request, options: Options, format: Format = "markdown", *, run_id: str = "") -> Result:
    """Run a request through the pipeline. Groups, chains and the main agent go through it once for each agent."""
    context = _context(options, format)
    context = replace(context, run_id=run_id or context.run_id)
    if request.stages or request.agent == MAIN.handle:
        return await run_stages(request.as_stages, context, concurrency=request.at_once, fail_fast=request.fail_fast)
    return await pipeline.run(prepared_if_merge(request), context)


def preview(request: Request) -> Preview:
    """The prompts and the estimated cost of a request. No model is called."""
    return preview_stages(request.as_stages) if request.agent else pipeline.preview(prepared_if_merge(request))


def start(request: Request, options: Options, *, yes: bool) -> str:
    """Run a request in a background process, and return the run's id."""
    return start_in_background(request, RunContext.of(options), yes=yes)


async def resume(run_id: str, options: Options, format: Format) -> Result:
    """Do a stored run again, paying only for the answers that are missing."""
    return await resuming.resume(run_id, Request.of(options).flags, _context(options, format))


async def merge(
    kind: Mergeable,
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
    read = ready or merges.read_answers(kind, [Path(str(file)) for file in answers])
    prepared = merges.prepare_imported(kind, read, Request.of(options, task=task, pick=pick))
    return await pipeline.run(prepared, RunContext.of(options))


async def merge_again(
    run_id: str,
    *,
    pick: str | None = None,
    choose: Mapping[int, int] | None = None,
    format: Format = "markdown",
    **options: Unpack[Options],
) -> Result:
    """Merge a stored run's answers anew, without asking its members for them again.

    `pick` takes one member's whole answer. `choose` overrules decisions: {1: 2} takes option 2 of decision 1.
    `format` is the one that the result will be shown in. If it does not fit, nothing is spent.
    """
    prepared = merges.prepare_stored(run_id, Request.of(options, pick=pick, choose=choose or {}))
    return await pipeline.run(prepared, _context(options, format))


def preview_merge(kind: Mergeable, files: Sequence[Path], options: Options, *, task: str, pick: str | None) -> Preview:
    """What `merge` would read from the files, and its estimated cost. No model is called."""
    prepared = merges.prepare_imported(
        kind, merges.read_answers(kind, files), Request.of(options, task=task, pick=pick)
    )
    return pipeline.preview(prepared)


async def propose_fixes(
    run_id: str, numbers: list[int], options: Options, *, member: str | None, dry_run: bool
) -> Fixes:
    """What `fix` would write. Its `apply` writes it."""
    return await fixing.propose(run_id, numbers, member, Request.of(options), RunContext.of(options), dry_run=dry_run)


async def stats(*, cwd: str | Path = ".", all_projects: bool = False) -> Stats:
    """What each model has added to the stored reviews of the project at `cwd`, and what it cost."""
    return await asyncio.to_thread(review_stats, None if all_projects else Path(cwd).resolve())


def check_cost(calls: Sequence[Usage], models: Sequence[Model], settings: Settings, options: Options) -> None:
    """Raise UsageError if these calls would cost more than the user allows."""
    check_spending(calls, models, settings, RunContext.of(options))


def dismiss(finding: Finding, result: ReviewResult, reason: str, folder: Path) -> tuple[list[str], Path]:
    """Add a finding to the project's dismissals. Returns the titles that are dismissed, and the file."""
    entry = Dismissal.made_for(finding, result, mask(reason.strip()))
    return list(dict.fromkeys(claim.title for claim in [entry, *entry.also])), dismissals.dismiss(entry, folder)


def _context(options: Options, format: Format) -> RunContext:
    """A context that refuses a run before anything is spent, if its result cannot be shown in this format."""
    return RunContext.of(options, partial(check_format, format))
