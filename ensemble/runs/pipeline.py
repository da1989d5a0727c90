"""The one way through a run, for reviews, plans, agents, merges and benchmarks alike."""

from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from ensemble.engine import flow
from ensemble.engine.flow import Job
from ensemble.engine.panel import Members
from ensemble.events import Notice, Started
from ensemble.members.dispatch import Dispatcher, together
from ensemble.models.calls import estimate_tokens
from ensemble.models.gateway import preload
from ensemble.request import Request
from ensemble.results import Preview, PreviewSlice, Result, Usage
from ensemble.runs.context import RunContext
from ensemble.runs.estimate import check_spending, estimate
from ensemble.runs.prepare import Prepared, prepare
from ensemble.runs.recording import recording

Engine = Callable[[Job, Dispatcher], Awaitable[Result]]
"""`flow.run`, or the main agent's wrapper around it."""


async def run(request: Request | Prepared, context: RunContext, engine: Engine = flow.run) -> Result:
    """Prepare the run, check its cost, run the engine, prove and post if asked, and store the result.

    `prepare` finds the agent, its settings and models, loads the change and writes the members' prompts.
    A merge of answers that exist already arrives prepared.
    """
    with closing(_prepare_and_preload(request) if isinstance(request, Request) else request) as prepared:
        job, setup, settings = prepared.job, prepared.setup, prepared.settings

        # The last chances to refuse before anything is spent: the output format, and the cost.
        if context.check_kind:
            context.check_kind(job.panel.kind.result_kind)
        for notice in _notices(prepared):
            context.emit(Notice(notice))
        if not context.cost_approved:
            check_spending(estimate(prepared), prepared.models, settings, context)

        # From here on the run is listed in the store, which keeps `stored.result` or the failure.
        async with recording(
            context,
            setup.request,
            prepared.record,
            settings,
            prepared.prompts,
            agent=job.agent,
            title=setup.subject or job.task,
            notes=job.notes,
            cache_scope=prepared.cache_scope,
        ) as stored:
            dispatcher = stored.dispatcher
            asked = [seat.name for seat in job.panel.seats] if isinstance(job.panel, Members) else []
            dispatcher.emit(Started(context.run_id, job.agent, prepared.color, asked, len(job.panel.slices)))
            job = await _read_free_texts(prepared, dispatcher)
            result = await engine(job, dispatcher)
            result = await setup.prove(result, job, dispatcher)  # only with --prove: tests reproduce findings
            stored.result = await setup.post(result, dispatcher.emit)  # only with --post: to the pull request
        return stored.result


def preview(request: Request | Prepared) -> Preview:
    """What a run would send and cost. No model is called."""
    with closing(prepare(request) if isinstance(request, Request) else request) as prepared:
        job, panel = prepared.job, prepared.job.panel
        shown = Preview(
            agent=job.agent,
            kind=panel.kind.result_kind,
            strategy=job.strategy,
            models=list(dict.fromkeys(model.id for model in prepared.models)),
            notes=_notices(prepared),
            estimate=Usage.total(estimate(prepared)),
        )
        if isinstance(panel, Members):
            shown.models, shown.system = [seat.model.id for seat in panel.seats], panel.system
            shown.skipped, shown.emphases = list(panel.assignment.skipped), list(panel.assignment.emphases)
            shown.slices = [
                PreviewSlice(files=each.files, tokens=estimate_tokens(panel.system + each.prompt), prompt=each.prompt)
                for each in panel.slices
            ]
        return shown


def _prepare_and_preload(request: Request) -> Prepared:
    """Import litellm meanwhile, which takes a second, if a pull request must be fetched or no cache may answer."""
    with ThreadPoolExecutor(1) as background:
        if request.pr is not None or request.fresh:
            background.submit(preload)
        return prepare(request)


def _notices(prepared: Prepared) -> list[str]:
    setup = prepared.setup
    subject = [f"Reviewing {setup.subject}."] if setup.subject and isinstance(prepared.job.panel, Members) else []
    return [*subject, *prepared.job.notes, *(text.notice for text in setup.free_texts)]


async def _read_free_texts(prepared: Prepared, dispatcher: Dispatcher) -> Job:
    """Have the arbiter read the imported plans or reviews that are free text. Gives the job with what it read."""
    job = prepared.job
    read = await together(text.read(dispatcher, prepared.readers) for text in prepared.setup.free_texts)
    for each in read:
        job.panel.use_imported(each.answer)
    return replace(
        job,
        notes=[*job.notes, *(note for each in read for note in each.notes)],
        problems=[*job.problems, *(each.problem for each in read if each.problem)],
        readers=[report for each in read for report in each.readers],
    )
