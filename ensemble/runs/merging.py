"""A run that only merges, as its answers exist already."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ensemble.agents.members import with_effort
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.engine import flow
from ensemble.engine.estimate import check_spending, estimate_call
from ensemble.errors import UsageError, did_you_mean
from ensemble.events import Notice, Started
from ensemble.importers.free_text import FreeText, add_readers, fill_answers
from ensemble.kinds.plan.kind import PlanKind
from ensemble.kinds.review.arbiter_context import merge_context
from ensemble.kinds.review.dismissals import dismissing, team_dismissals
from ensemble.kinds.review.kind import ReviewKind
from ensemble.kinds.text.kind import TextKind
from ensemble.members.cache import Cache
from ensemble.members.dispatch import Dispatcher, seat_members
from ensemble.merging.kind import Kind
from ensemble.merging.merger import Merger
from ensemble.merging.strategies import find_strategy
from ensemble.models.calls import Model, estimate_tokens
from ensemble.models.panels import choose_named, choose_panel
from ensemble.repo.snapshot import working_tree
from ensemble.request import Request
from ensemble.results import (
    Answer,
    Decision,
    PlanResult,
    Preview,
    Result,
    ReviewResult,
    Usage,
)
from ensemble.runs.context import RunContext
from ensemble.runs.prepare import choose_arbiter, plan_kind, trust_notices
from ensemble.runs.recording import open_store, recorded


async def run_merge(
    result: Result,
    request: Request,
    project: Project,
    settings: Settings,
    context: RunContext,
    pick: str | None,
    settled: list[Decision],
    texts: Sequence[FreeText] = (),
    ground: Callable[[list[Answer]], None] = lambda answers: None,
) -> Result:
    """`texts` are answers that the arbiter has to read first, and `ground` checks what it read."""
    kind = _kind(result, request.cwd)
    arbiter, models = _cast(result, kind, request, settings, pick, texts)
    result.notes = list(dict.fromkeys([*result.notes, *trust_notices(settings)]))
    of_commits = isinstance(result, ReviewResult) and result.change and result.change.head
    team = request.dismissed if of_commits else team_dismissals(project, result)
    amend = dismissing(team, request.cwd, result)
    for note in result.notes:
        context.emit(Notice(note))
    everyone = [*filter(None, [arbiter]), *models]
    check_spending(_calls(result, everyone, texts), everyone, settings, context)

    async def work(dispatcher: Dispatcher) -> Result:
        dispatcher.emit(Started(context.run_id, result.agent, None, [], len(result.parts)))
        read = await fill_answers(result, texts, dispatcher, everyone)
        ground([each.answer for each in read])
        with merge_context(result, request, project, settings) as arbiter_context:
            merger = Merger(kind, result, dispatcher, arbiter, pick, settled, amend, arbiter_context)
            return add_readers(await flow.merge(result, merger, seat_members(models or everyone)), read)

    with closing(open_store(context)) as store:
        cache = Cache(store, fresh=request.fresh)
        return await recorded(work, result, request, context, settings=settings, prompts=Prompts(project), cache=cache)


def preview_merge(
    result: Result, request: Request, settings: Settings, pick: str | None, texts: Sequence[FreeText]
) -> Preview:
    """Who would merge, and at what cost. No model is called."""
    arbiter, models = _cast(result, _kind(result, request.cwd), request, settings, pick, texts)
    everyone = [*filter(None, [arbiter]), *models]
    ahead = [text.notice for text in texts]
    return Preview(
        agent=result.agent,
        kind=result.kind,
        strategy=result.strategy,
        models=[model.id for model in everyone],
        notes=[*result.notes, *ahead],
        estimate=Usage.total(_calls(result, everyone, texts)),
    )


def _cast(
    result: Result, kind: Kind[Any], request: Request, settings: Settings, pick: str | None, texts: Sequence[FreeText]
) -> tuple[Model | None, list[Model]]:
    """Sets the result's strategy, and gives the models that it needs."""
    members = [answer.member for answer in result.answers]
    if pick is not None and pick not in members:
        raise UsageError(f"No member called '{pick}' answered. {did_you_mean(pick, members)}")
    result.strategy = "pick" if pick else settings.strategy or kind.default_strategy
    find_strategy(result.strategy)
    needs_reader = texts and settings.strategy != "vote"
    return (
        (None, [])
        if (pick and not needs_reader) or result.strategy == "vote"
        else _merging_models(result, request, settings)
    )


def _calls(result: Result, models: list[Model], texts: Sequence[FreeText]) -> list[Usage]:
    tokens = estimate_tokens("".join(answer.model_dump_json() for answer in result.answers))
    merging = models[: None if result.strategy == "council" else 1]
    return [*(text.estimate(models) for text in texts), *(estimate_call(model, tokens) for model in merging)]


def _kind(result: Result, cwd: Path) -> Kind[Any]:
    if not isinstance(result, PlanResult):
        return ReviewKind() if isinstance(result, ReviewResult) else TextKind()
    if not cwd.is_dir():
        return PlanKind()
    with working_tree(cwd) as snapshot:
        return plan_kind(snapshot)


def _merging_models(result: Result, request: Request, settings: Settings) -> tuple[Model | None, list[Model]]:
    """The arbiter, if one is set, and the models that stand behind it."""
    arbiter = choose_arbiter(settings)
    if request.seated and not request.overrides_models:
        seats = zip(request.seated, result.members, strict=True)
        sound = [name for name, report in seats if report.status == "ok"]
        try:
            choice = choose_named(sound or request.seated, settings, trusted=True)
        except UsageError:
            if arbiter and result.strategy != "council":  # the members' keys may be gone; the arbiter can do it alone
                return arbiter, []
            raise
        return arbiter, with_effort(choice, request.effort).models
    if arbiter and not (settings.models or settings.panel) and result.strategy != "council":
        return arbiter, []
    try:
        choice = choose_panel(settings)
    except UsageError:
        if arbiter:
            return arbiter, []
        if settings.strategy or settings.models or settings.panel:
            raise
        result.strategy = "vote"
        result.notes.append("No model is set up, so the answers are merged by vote.")
        return None, []
    result.notes += filter(None, [choice.note])
    return arbiter, choice.models
