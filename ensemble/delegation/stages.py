"""Groups and chains: stages in order, the agents of one stage in parallel, and one result for all."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from ensemble import limits
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.delegation.handover import following
from ensemble.delegation.parallel import apart, gather, run_parallel, unfinished
from ensemble.delegation.routing import run_agent
from ensemble.members.cache import Cache
from ensemble.members.dispatch import Dispatcher
from ensemble.request import Request
from ensemble.results import Preview, Result, TextResult, Usage
from ensemble.runs.context import RunContext
from ensemble.runs.pipeline import Forecast, check_together, forecast, preview
from ensemble.runs.recording import open_store, recorded

Stages = Sequence[Sequence[Request]]
_Stage = list[tuple[Request, Forecast]]


async def run_stages(
    stages: Stages, context: RunContext, *, concurrency: int | None = None, fail_fast: bool = False
) -> Result:
    """One request gives that agent's own result. Several give one text result that holds theirs in `runs`."""
    first, *others = [request for stage in stages for request in stage]
    if not others:
        return await run_agent(first, context)
    if context.accept:
        context.accept("text")
    checked, settings = _admitted(stages, context)
    whole = TextResult(agent=_title(checked), task=first.task)
    work = partial(_run, checked, whole, context, concurrency or limits.AGENTS_AT_ONCE, fail_fast)
    record = Request.joining(stages, concurrency, fail_fast)
    with closing(open_store(context)) as store:
        prompts, cache = Prompts(Project.at(first.cwd)), Cache(store, "", first.fresh)
        return await recorded(work, whole, record, context, settings=settings, prompts=prompts, cache=cache)


def preview_stages(stages: Stages, context: RunContext) -> Preview:
    """What a later stage is handed is not known yet, so its prompt lacks that."""
    first, *others = [request for stage in stages for request in stage]
    if not others:
        return preview(first, context)
    checked = _checked(stages, context)
    runs = [preview(request, context) for stage in checked for request, ahead in stage if ahead.estimated]
    models, estimate = [model for run in runs for model in run.models], Usage.total([run.estimate for run in runs])
    return Preview(agent=_title(checked), kind="text", strategy="", models=models, estimate=estimate, runs=runs)


def admit(stages: Stages, context: RunContext) -> str:
    """Make the checks that come before the first call, the question of cost too. Returns the agents' names."""
    return _title(_admitted(stages, context)[0])


def _admitted(stages: Stages, context: RunContext) -> tuple[list[_Stage], Settings]:
    """Also gives the settings with the lowest budget, which hold for the whole."""
    checked = _checked(stages, context)
    forecasts = [ahead for stage in checked for _, ahead in stage]
    settings = min((ahead.settings for ahead in forecasts), key=lambda own: (own.budget is None, own.budget))
    if not context.cost_approved:
        check_together(forecasts, settings, context)
    return checked, settings


def _checked(stages: Stages, context: RunContext) -> list[_Stage]:
    """Raises for any agent that cannot run, before the first one starts."""
    return [
        [
            (each, forecast(each, context, change_to_come=number > 0 and each.permissions.changes))
            for each in apart(stage)
        ]
        for number, stage in enumerate(stages)
    ]


def _title(stages: list[_Stage]) -> str:
    return " → ".join(", ".join(ahead.agent for _, ahead in stage) for stage in stages)


async def _run(
    stages: list[_Stage],
    whole: TextResult,
    context: RunContext,
    concurrency: int,
    fail_fast: bool,
    dispatcher: Dispatcher,
) -> Result:
    shared = replace(context, emit=dispatcher.emit, budget=dispatcher.gateway.budget)
    results: list[Result] = []
    for stage in stages:
        if whole.status == "incomplete":
            gather(whole, [unfinished(request, "Not run, as an earlier step is incomplete.") for request, _ in stage])
            continue
        requests = [
            follower
            for request, ahead in stage
            for follower in following(request, ahead.kind, results, whole, dispatcher.prompts)
        ]
        shared = replace(shared, cost_approved=all(ahead.estimated for _, ahead in stage))
        results = await run_parallel(run_agent, requests, shared, concurrency=concurrency, fail_fast=fail_fast)
        gather(whole, results)
    whole.seconds = dispatcher.elapsed
    return whole
