"""One agent's run, and its preview."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

from ensemble.config import Settings
from ensemble.engine import flow
from ensemble.engine.estimate import check_spending, estimate_part
from ensemble.events import Notice, Started
from ensemble.importers.free_text import add_readers
from ensemble.kinds.review.dismissals import dismissing, team_dismissals
from ensemble.members.cache import Cache
from ensemble.members.dispatch import Dispatcher, answer_key
from ensemble.merging.merger import Merger
from ensemble.models.calls import Model, estimate_tokens
from ensemble.request import Request
from ensemble.results import KindName, Preview, PreviewPart, Result, ReviewResult, Usage
from ensemble.runs.context import RunContext
from ensemble.runs.plans import plan_notes, read_plan, unread_plan
from ensemble.runs.prepare import Setup, resolve_agent, set_up
from ensemble.runs.recording import open_store, recorded

Engine = Callable[[flow.Job, Merger, Dispatcher], Awaitable[Result]]


@dataclass(frozen=True)
class Forecast:
    """A run that can start, and the calls that it is likely to make."""

    agent: str
    kind: KindName
    settings: Settings
    models: list[Model]
    calls: list[Usage]
    estimated: bool = True


async def run(request: Request, context: RunContext, run_job: Engine = flow.run) -> Result:
    with set_up(request.noting(*plan_notes(request.plan))) as setup, closing(open_store(context)) as store:
        job, cache = setup.job, Cache(store, setup.scope, request.fresh)
        models = [seat.model for seat in job.members]
        if context.accept:
            context.accept(setup.agent.output)
        team = team_dismissals(setup.project, job.assignment.result)
        amend = dismissing(team, request.cwd, job.assignment.result)
        for notice in setup.notices:
            context.emit(Notice(notice))
        if not context.cost_approved:
            check_together([_forecast(setup, cache)], setup.settings, context)

        async def work(dispatcher: Dispatcher) -> Result:
            names, parts = [seat.name for seat in job.members], len(job.assignment.parts)
            dispatcher.emit(Started(context.run_id, setup.agent.name, setup.agent.color, names, parts))
            read = await read_plan(job.assignment, dispatcher, _readers(setup))
            merger = Merger(
                job.assignment.kind,
                job.assignment.result,
                dispatcher,
                setup.arbiter,
                amend=amend,
                context=setup.arbiter_context,
            )
            result = add_readers(await run_job(job, merger, dispatcher), read)
            if setup.pull and request.post:
                dispatcher.emit(Notice(f"Posting to {setup.pull.pull.url}"))
                await asyncio.to_thread(setup.pull.post, result)
            return result

        url = setup.pull.pull.url if setup.pull else None
        seated, effort = [model.name for model in models], setup.agent.effort
        request = request.model_copy(update={"seated": seated, "effort": effort, "dismissed": team, "pr": url})
        return await recorded(
            work, job.assignment.result, request, context, settings=setup.settings, prompts=setup.prompts, cache=cache
        )


def preview(request: Request, context: RunContext) -> Preview:
    """What a run would send and cost. No model is called."""
    with set_up(request.noting(*plan_notes(request.plan))) as setup, closing(open_store(context)) as store:
        job, result = setup.job, setup.job.assignment.result
        return Preview(
            agent=result.agent,
            kind=result.kind,
            strategy=result.strategy,
            models=[seat.model.id for seat in job.members],
            notes=setup.notices,
            skipped=result.skipped if isinstance(result, ReviewResult) else [],
            estimate=Usage.total(_calls_ahead(setup, Cache(store, setup.scope, request.fresh))),
            system=job.system,
            slices=[
                PreviewPart(files=part.files, tokens=estimate_tokens(job.system + part.prompt), prompt=part.prompt)
                for part in job.assignment.parts
            ],
        )


def forecast(request: Request, context: RunContext, *, change_to_come: bool = False) -> Forecast:
    """Raises what the run would raise before its first call. A review of a change to come cannot be estimated yet."""
    if change_to_come:
        agent, settings, choice = resolve_agent(request)
        if agent.output == "review":
            return Forecast(agent.name, agent.output, settings, choice.models, [], estimated=False)
    with set_up(request) as setup, closing(open_store(context)) as store:
        return _forecast(setup, Cache(store, setup.scope, request.fresh))


def check_together(forecasts: Sequence[Forecast], settings: Settings, context: RunContext) -> None:
    calls = [call for each in forecasts for call in each.calls]
    check_spending(calls, [model for each in forecasts for model in each.models], settings, context)


def _forecast(setup: Setup, cache: Cache) -> Forecast:
    models = [*(seat.model for seat in setup.job.members), *filter(None, [setup.arbiter])]
    return Forecast(setup.agent.name, setup.agent.output, setup.settings, models, _calls_ahead(setup, cache))


def _readers(setup: Setup) -> list[Model]:
    """The models that may read a free-form plan, in turn."""
    models = [*filter(None, [setup.arbiter]), *(seat.model for seat in setup.job.members)]
    return [] if setup.job.assignment.result.strategy == "vote" else models


def _calls_ahead(setup: Setup, cache: Cache) -> list[Usage]:
    job, strategy = setup.job, setup.job.assignment.result.strategy
    models = [seat.model for seat in job.members]
    if len(models) == 1 and not job.assignment.kind.checks_lone_answer:
        strategy = "vote"  # which makes no call either
    plan = unread_plan(job.assignment)
    calls = [plan.estimate(_readers(setup))] if plan else []
    for question in job.questions:
        unanswered = [seat.model for seat in job.members if not cache.holds(answer_key(seat, question))]
        calls += estimate_part(question.system + question.prompt, unanswered, models, setup.arbiter, strategy)
    return calls
