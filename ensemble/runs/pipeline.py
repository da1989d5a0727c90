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
    """`prepare` finds the agent, its settings and models, loads the change and writes the members' prompts."""
    with closing(_prepare_to_call(request) if isinstance(request, Request) else request) as prepared:
        job, setup, settings = prepared.job, prepared.setup, prepared.settings
        context = replace(context, parent=context.parent or setup.request.about or None)
        if context.accept:
            context.accept(job.panel.kind.result_kind)
        for notice in _notices(prepared):
            context.emit(Notice(notice))
        if not context.cost_approved:
            check_spending(estimate(prepared), prepared.models, settings, context)

        async with recording(
            context,
            setup.request,
            prepared.record,
            settings,
            prepared.prompts,
            agent=job.agent,
            about=setup.subject or job.task,
            notes=job.notes,
            cache_scope=prepared.cache_scope,
        ) as stored:
            dispatcher = stored.dispatcher
            asked = [seat.name for seat in job.panel.seats] if isinstance(job.panel, Members) else []
            dispatcher.emit(Started(context.run_id, job.agent, prepared.color, asked, len(job.panel.slices)))
            job = await _read_free_texts(prepared, dispatcher)
            result = await setup.verify(await engine(job, dispatcher), job, dispatcher)
            stored.result = await setup.publish(result, dispatcher.emit)
        return stored.result


def preview(request: Request | Prepared) -> Preview:
    """What a run would send and cost. No model is called."""
    with closing(prepare(request) if isinstance(request, Request) else request) as prepared:
        job, panel = prepared.job, prepared.job.panel
        asked = panel if isinstance(panel, Members) else None
        return Preview(
            agent=job.agent,
            kind=panel.kind.result_kind,
            strategy=job.strategy,
            models=[seat.model.id for seat in asked.seats]
            if asked
            else [*dict.fromkeys(m.id for m in prepared.models)],
            notes=_notices(prepared),
            skipped=list(asked.assignment.skipped) if asked else [],
            estimate=Usage.total(estimate(prepared)),
            system=asked.system if asked else "",
            emphases=list(asked.assignment.emphases) if asked else [],
            slices=[
                PreviewSlice(files=each.files, tokens=estimate_tokens(asked.system + each.prompt), prompt=each.prompt)
                for each in asked.slices
            ]
            if asked
            else [],
        )


def _prepare_to_call(request: Request) -> Prepared:
    """Imports litellm while a pull request is fetched, or while a change that no cache may answer is read."""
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
