"""Groups and chains: stages in order, the agents of one stage in parallel, and one result for all."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from ensemble import limits
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.delegation.handover import following
from ensemble.delegation.parallel import Forecast, apart, check_together, forecast, including, run_parallel, unfinished
from ensemble.delegation.routing import run_agent
from ensemble.members.dispatch import Dispatcher
from ensemble.request import Request, RunRecord
from ensemble.results import Preview, Result, TextResult, Usage
from ensemble.runs.context import RunContext
from ensemble.runs.pipeline import preview
from ensemble.runs.prepare import Prepared
from ensemble.runs.recording import recording

Stages = Sequence[Sequence[Request]]
_Checked = list[list[Forecast]]


async def run_stages(
    stages: Stages, context: RunContext, *, concurrency: int | None = None, fail_fast: bool = False
) -> Result:
    """One request gives that agent's own result. Several give one text result that holds theirs in `runs`."""
    first, *others = [request for stage in stages for request in stage]
    if not others:
        return await run_agent(first, context)
    if context.check_kind:
        context.check_kind("text")
    with ExitStack() as stack:
        checked, settings = _admitted(stages, context, stack)
        whole = TextResult(id=context.run_id, agent=_title(checked), task=first.task)
        request, prompts = Request.joining(stages, concurrency, fail_fast), Prompts(Project.at(first.cwd))
        async with recording(
            context, request, RunRecord(), settings, prompts, agent=whole.agent, title=whole.task
        ) as stored:
            stored.result = await _run(checked, whole, request, context, stored.dispatcher)
        return stored.result


def preview_stages(stages: Stages) -> Preview:
    """Preview each agent. A later stage's prompt lacks the earlier results, which do not exist yet."""
    first, *others = [request for stage in stages for request in stage]
    if not others:
        return preview(first)
    with ExitStack() as stack:
        checked = _checked(stages, stack)
        runs = [preview(ahead.prepared) for stage in checked for ahead in stage if ahead.prepared]
    models, estimate = [model for run in runs for model in run.models], Usage.total([run.estimate for run in runs])
    return Preview(agent=_title(checked), kind="text", strategy="", models=models, estimate=estimate, runs=runs)


def admit(stages: Stages, context: RunContext) -> str:
    """Make the checks that come before the first call, the question of cost too. Returns the agents' names."""
    with ExitStack() as stack:
        return _title(_admitted(stages, context, stack)[0])


def _admitted(stages: Stages, context: RunContext, stack: ExitStack) -> tuple[_Checked, Settings]:
    """Check all stages and their cost. Also returns the settings with the lowest budget, which hold for all."""
    checked = _checked(stages, stack)
    forecasts = [ahead for stage in checked for ahead in stage]
    settings = min((ahead.settings for ahead in forecasts), key=lambda own: (own.budget is None, own.budget))
    if not context.cost_approved:
        check_together(forecasts, settings, context)
    return checked, settings


def _checked(stages: Stages, stack: ExitStack) -> _Checked:
    """Raises for any agent that cannot run, before the first one starts."""
    return [
        [forecast(each, stack, change_to_come=number > 0 and each.permissions.changes) for each in apart(stage)]
        for number, stage in enumerate(stages)
    ]


def _title(stages: _Checked) -> str:
    return " → ".join(", ".join(ahead.agent for ahead in stage) for stage in stages)


async def _run(
    stages: _Checked, whole: TextResult, request: Request, context: RunContext, dispatcher: Dispatcher
) -> Result:
    shared = replace(context, emit=dispatcher.emit, budget=dispatcher.gateway.budget)
    results: list[Result] = []
    for stage in stages:
        if whole.status == "incomplete":
            skipped = [unfinished(ahead.request, "Not run, as an earlier step is incomplete.") for ahead in stage]
            whole = including(whole, skipped)
            continue
        # A later step is set up anew, as its prompt holds the results before it.
        runs: list[Request | Prepared] = [
            each
            for ahead in stage
            for each in (
                following(ahead.request, ahead.reads_change, results, whole, dispatcher.prompts)
                if results
                else [ahead.prepared or ahead.request]
            )
        ]
        shared = replace(shared, cost_approved=all(ahead.prepared for ahead in stage))
        at_once = request.at_once or limits.AGENTS_AT_ONCE
        results = await run_parallel(run_agent, runs, shared, concurrency=at_once, fail_fast=request.fail_fast)
        whole = including(whole, results)
    return whole.model_copy(update={"seconds": dispatcher.elapsed})
