"""Prepares runs that only merge, as their answers exist already: in files, or in a stored run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import Any

from ensemble.agents.members import with_effort
from ensemble.common.files import read_text
from ensemble.common.templates import Prompts
from ensemble.common.wording import count
from ensemble.config import Settings, load_settings
from ensemble.engine.flow import Job
from ensemble.engine.panel import GivenAnswers
from ensemble.engine.status import with_status
from ensemble.errors import UsageError, did_you_mean
from ensemble.importers import AnswerKind, FreeFormError, read_answer
from ensemble.importers.free_text import NOUNS, FreeText
from ensemble.kinds import KindSetup
from ensemble.members.dispatch import seat_members
from ensemble.merging.strategies import find_strategy
from ensemble.models.panels import Choice, choose_named, choose_panel
from ensemble.repo.secrets.mask import mask
from ensemble.request import Request, RunRecord
from ensemble.results import Answer, MemberReport, PlanResult, Problem, Result, ReviewResult, SliceReport, Usage
from ensemble.runs.prepare import Prepared, choose_arbiter, setting_up, trust_notices
from ensemble.runs.recording import read_run

_AGAIN = "Merged again from the answers of run"


def read_answers(kind: AnswerKind, files: Sequence[Path]) -> list[Answer | FreeText]:
    """A file's stem names its member; files that share one are named by their paths."""
    if not files:
        raise UsageError("There is nothing to merge. Name the files that hold the answers.")
    if len({file.resolve() for file in files}) < len(files):
        raise UsageError("A file is named twice, and would agree with itself. Name each once.")
    stems = Counter(file.stem for file in files)
    return [_read(kind, file.stem if stems[file.stem] == 1 else str(file), file) for file in files]


def prepare_imported(kind: AnswerKind, imported: Sequence[Answer | FreeText], request: Request) -> Prepared:
    """The merge of answers that were made elsewhere. A free text's answer is empty until the arbiter has read it."""
    with setting_up(kind, request) as setup:
        settings = load_settings(setup.project, request.flags)
        setup.free_texts = [each for each in imported if isinstance(each, FreeText)]
        answers = [_masked(a if isinstance(a, Answer) else Answer(member=a.member, raw=a.text)) for a in imported]
        for answer in answers:
            setup.ground_imported(answer)
        members = [answer.member for answer in answers]
        reports, whole = [MemberReport(name=name, model="") for name in members], SliceReport(answered=members)
        panel = GivenAnswers(setup.merging(settings, None), answers, reports, [whole], [], setup.ground_imported)
        notes = [note for each in imported if isinstance(each, Answer) for note in _import_notes(kind, each)]
        job = Job("merge", request.task, panel, "", None, quorum=1, notes=notes)
        return _with_arbiters(job, setup, settings, setup.record)


def prepare_stored(run: str, request: Request) -> Prepared:
    """A new merge of a stored run's answers, in its folder and with those of its flags that bear on a merge."""
    earlier, first, record = read_run(run)
    if len(earlier.all_runs) > 1:
        raise UsageError(
            f"Run {earlier.id} is made of several. `ensemble runs status {earlier.id}` lists them: name one."
        )
    if not earlier.answers and not (isinstance(earlier, ReviewResult) and earlier.continues and not earlier.parts):
        raise UsageError(
            f"No member of run {earlier.id} answered. `ensemble runs resume {earlier.id}` asks them again."
        )
    kept = {name: first.flags[name] for name in ("arbiter", "timeout", "fail_on") if name in first.flags}
    place = {"cwd": first.cwd, "narrow": first.narrow, "flags": kept | request.flags}
    return prepare_again(earlier, record, request.model_copy(update=place))


def prepare_again(earlier: Result, record: RunRecord, request: Request) -> Prepared:
    """A new merge of the answers in `earlier`."""
    if request.pick and request.choose:
        raise UsageError("--pick takes one answer whole, which leaves nothing to --choose. Pass only one of them.")
    # The members never heard the user's wishes, so their answers alone would undo them.
    has_wishes = isinstance(earlier, PlanResult) and (earlier.wishes or any(each.answer for each in earlier.remarks))
    if request.choose or (has_wishes and not request.pick):
        request = request.model_copy(update={"revises": earlier.id})
    with setting_up(record.kind or earlier.kind, request) as setup:
        setup.reopen(earlier, record)
        settings = load_settings(setup.project, request.flags)
        if request.revises:  # only a choice can be applied without a model
            by_vote = request.flags.get("strategy") == "vote" and not (request.wish or request.answers)
            settings.strategy = "vote" if by_vote else "synthesis"
        elif "strategy" not in request.flags:
            settings.strategy = earlier.strategy
        kind = setup.merging(settings, earlier)
        unpaid = [report.model_copy(update={**dict(Usage()), "seconds": 0.0}) for report in earlier.members]
        panel = GivenAnswers(kind, earlier.answers, unpaid, earlier.parts, [], setup.ground_imported)
        # No merge mends what made a run incomplete without showing in its data, such as a delegate that did not run.
        shown = with_status(earlier.model_copy(update={"problems": []}), kind).problems
        lasting = [
            Problem(text, True) for text in earlier.problems if earlier.status == "incomplete" and text not in shown
        ]
        notes = [*(note for note in earlier.notes if not note.startswith(_AGAIN)), f"{_AGAIN} {earlier.id}."]
        if request.revises:
            notes, lasting = [], []
        job = Job(earlier.agent, earlier.task, panel, "", None, earlier.quorum, notes=notes, problems=lasting)
        return _with_arbiters(job, setup, settings, record)


def _with_arbiters(job: Job, setup: KindSetup, settings: Settings, record: RunRecord) -> Prepared:
    """Completes the job with its strategy, and with the models that the strategy needs."""
    pick, panel = setup.request.pick, job.panel
    if pick is not None and pick not in (members := [answer.member for answer in panel.whole_answers([])]):
        raise UsageError(f"No member called '{pick}' answered. {did_you_mean(pick, members)}")
    strategy = "pick" if pick else settings.strategy or panel.kind.default_strategy
    find_strategy(strategy)
    arbiter, choice = None, Choice([])
    if settings.strategy != "vote" and (setup.free_texts or not pick):
        arbiter = choose_arbiter(settings)
        choice = _stand_ins(job, setup.request, settings, record, optional=bool(arbiter) and strategy != "council")
        strategy = strategy if arbiter or choice.models else "vote"
    panel.seats = seat_members(choice.models or list(filter(None, [arbiter])))
    notes = list(dict.fromkeys([*job.notes, *filter(None, [choice.note]), *trust_notices(settings)]))
    job = replace(job, strategy=strategy, arbiter=arbiter, picked=pick, notes=notes)
    return Prepared(job, setup, settings, Prompts(setup.project), record)


def _stand_ins(job: Job, request: Request, settings: Settings, record: RunRecord, *, optional: bool) -> Choice:
    """The models that rule, or stand behind a named arbiter: the run's own members, or else the usual panel."""
    own = record.seated and not request.overrides_models
    if optional and not (own or settings.models or settings.panel):
        return Choice([])
    try:
        if not own:
            return choose_panel(settings)
        sound = [name for name, report in zip(record.seated, job.panel.reports, strict=True) if report.status == "ok"]
        return Choice(with_effort(choose_named(sound or record.seated, settings, trusted=True), record.effort).models)
    except UsageError:
        if optional or (settings.arbiter and not own):  # the arbiter can do it alone
            return Choice([])
        if own or settings.strategy or settings.models or settings.panel:
            raise
        return Choice([], note="No model is set up, so the answers are merged by vote.")


def _read(kind: AnswerKind, member: str, file: Path) -> Answer | FreeText:
    text = read_text(file)
    try:
        return read_answer(kind, member, text, str(file), allow_unused=True)
    except FreeFormError as reason:
        return FreeText(kind, member, str(file), text, str(reason))


def _import_notes(kind: AnswerKind, answer: Answer) -> Iterator[str]:
    yield f"Read {count(len(answer.claims), NOUNS[kind])} from {answer.member}."
    if answer.unused:
        yield f"Not used from {answer.member}: {shorten(mask(' '.join(answer.unused)), 300)}"


def _masked(answer: Answer) -> Answer:
    """A copy without the secrets that another tool's answer may quote."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key == "member" else clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        return mask(value) if isinstance(value, str) else value

    return Answer.model_validate(clean(answer.model_dump(exclude_defaults=True)))
