"""The engine: get each slice's answers, merge them, and build the result."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

from ensemble.config import Settings
from ensemble.engine.panel import Members, Panel, SliceAnswers
from ensemble.engine.status import with_status
from ensemble.members.dispatch import Dispatcher, together
from ensemble.merging.docket import assign_letters
from ensemble.merging.early import EarlyRuling, Placing
from ensemble.merging.hearing import SliceMerge
from ensemble.merging.merger import Merger
from ensemble.models.calls import Model
from ensemble.models.facts import provider_of
from ensemble.results import BaseResult, MemberReport, Problem, Result, Usage


@dataclass(frozen=True)
class Job:
    agent: str
    task: str
    panel: Panel
    strategy: str
    arbiter: Model | None
    quorum: int
    picked: str | None = None
    """The member whose whole answer the user chose."""
    notes: Sequence[str] = ()
    problems: Sequence[Problem] = ()
    """Those that are known before the engine starts."""
    readers: Sequence[MemberReport] = ()
    """The models that read free-form files for this job."""

    def may_rule_early(self, settings: Settings) -> bool:
        """Whether the arbiter may start early. It must not compete with the last member for budget, slots or CPU."""
        panel = self.panel
        if not (isinstance(panel, Members) and isinstance(panel.kind, Placing) and len(panel.seats) > 1):
            return False
        is_local = provider_of((self.arbiter or panel.seats[0].model).id) in ("local", "ollama_chat")
        competes = is_local or settings.budget is not None or len(panel.slices) >= settings.concurrency
        return self.strategy == "judge" and not competes


async def run(job: Job, dispatcher: Dispatcher) -> Result:
    """Every member answers every slice, the strategy merges each slice's claims, and the kind assembles the result."""
    panel, kind = job.panel, job.panel.kind
    # The arbiter knows the members only by letter. A model that stands in for one inherits its letter.
    letters = assign_letters([report.name for report in panel.reports], job.task)
    dispatcher.on_stand_in = lambda old, new: letters.update({new: letters[old]})
    merger = Merger(kind, job.task, job.strategy, letters, dispatcher, job.arbiter, job.picked)

    async def run_slice(index: int) -> tuple[SliceAnswers, SliceMerge]:
        early = EarlyRuling(index)

        def on_slow(so_far: SliceAnswers, slow_member: str) -> None:
            """Rule on the answers that are in, so that only the slow member's claims are left for the end."""
            if job.may_rule_early(dispatcher.settings):
                early.start(merger.hearing(so_far.answers, so_far.arbiters), slow_member)

        async with aclosing(early):
            answered = await panel.answer(index, dispatcher, on_slow)  # all at once, each checked against the code
            return answered, await merger.merge(merger.hearing(answered.answers, answered.arbiters), early)

    done = await together(map(run_slice, range(len(panel.slices))))
    answers = panel.whole_answers([answered for answered, _ in done])

    # A review joins its slices' findings here, and gets a second opinion before it lets the change pass.
    merges = await kind.check_rulings([merge for _, merge in done], answers)
    # A review that continues an earlier one then rechecks the findings which that one left open.
    failed_last = sorted(panel.seats, key=lambda seat: seat.report.status != "ok")
    kind = await kind.follow_up(merges, answers, merger.hearing([], failed_last))

    mergers = [*merger.reports, *job.readers]
    failures = [Problem(merge.failure) for merge in merges if merge.failure]
    notes = [*job.notes, *dispatcher.gateway.notes, *(note for merge in merges for note in merge.merged.notes)]
    common = BaseResult(
        id=dispatcher.run_id,
        kind=kind.result_kind,
        agent=job.agent,
        task=job.task,
        strategy=job.strategy,
        fell_back=bool(failures),
        notes=list(dict.fromkeys(notes)),
        quorum=job.quorum,
        parts=[answered.report for answered, _ in done],
        members=panel.reports,
        mergers=mergers,
        usage=Usage.total([*panel.reports, *mergers]),
        seconds=dispatcher.elapsed,
        answers=answers,
    )
    return with_status(kind.assemble(common, merges), kind, [*job.problems, *failures])
