"""A plan's steps through a revision. A step keeps its number, and keeps its words unless the arbiter changes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from ensemble.kinds.plan.decisions import RevisedDecisions
from ensemble.kinds.plan.graph import break_cycles, working_order
from ensemble.kinds.plan.schemas import RevisedStep, plain_id
from ensemble.merging.docket import Docket
from ensemble.results import PlanResult, Source, Step

WORDS = {"title", "detail", "files", "new_files", "new_names", "verify"}


@dataclass
class StepReviser:
    current: PlanResult
    docket: Docket
    decided: RevisedDecisions
    reasons: Mapping[str, str]
    """The ids that the arbiter drops, and why."""
    why: dict[str, str] = field(default_factory=dict)
    """What the arbiter says it changed, by step number."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._old = [step.model_copy(deep=True) for step in self.current.kept_steps]
        self._left_out = [step.model_copy(deep=True) for step in self.current.left_out_steps]
        self._numbers = count(self.current.highest_step + 1)
        self._steps = {each.sources[0]: each for each in self.docket.all_claims.values() if isinstance(each, Step)}
        self._written: set[str] = set()
        self._dropped = {self.docket.sources([i])[0]: self.reasons[i] for i in self.docket.known(self.reasons)}

    def revise(self, written: Sequence[RevisedStep]) -> list[Step]:
        """The kept steps in working order, then those left out."""
        kept = self._as_written([each for each in written if not _only(self._cited(each), self.decided.barred)])
        self._keep_passed_over(kept, noting=bool(written))
        kept += self._unplaced(kept)
        return [*_in_working_order(kept), *self._still_left_out(kept)]

    def _cited(self, entry: RevisedStep) -> list[Source]:
        return [source for source in self.docket.sources(self.docket.known(entry.sources)) if source in self._steps]

    def _as_written(self, written: Sequence[RevisedStep]) -> list[Step]:
        matches = self._matches(written)
        steps = [matches.get(place) or Step(id=str(next(self._numbers)), title="") for place in range(len(written))]
        numbers = {plain_id(entry.id): step.id for entry, step in zip(written, steps, strict=True)}
        for place, (entry, step) in enumerate(zip(written, steps, strict=True)):
            cited, needs = self._cited(entry), [numbers.get(need, need) for need in map(plain_id, entry.depends_on)]
            if place in matches and _is_untouched(entry, step):
                step.sources = list(dict.fromkeys([*step.sources, *cited]))
                step.depends_on = needs or step.depends_on  # a new step may have to come first
                continue
            sources = cited or [source for source in step.sources if source not in self.decided.rejected]
            words = entry.model_dump(include=WORDS)
            steps[place] = Step(**words, id=step.id, standing="confirmed", sources=sources, depends_on=needs)
            self.why[step.id] = entry.change or ""
        self._written = {step.id for step in steps}
        return [step for step in steps if step.id in self.why or not self._falls(step)]

    def _matches(self, written: Sequence[RevisedStep]) -> dict[int, Step]:
        """The current step that each written one stands for. Words count for more than ids, as models renumber."""
        pairs = []
        for place, entry in enumerate(written):
            cited = set(self._cited(entry))
            for old in self._old:
                in_place = old.id not in self.reasons
                same_sources = in_place and bool(cited) and cited == set(old.sources)
                signs = (entry.title == old.title, same_sources, in_place and plain_id(entry.id) == old.id)
                pairs += [(signs, place, old)] * any(signs)
        matches: dict[int, Step] = {}
        for _, place, old in sorted(pairs, key=lambda pair: pair[0], reverse=True):
            if place not in matches and all(old is not taken for taken in matches.values()):
                matches[place] = old
        return matches

    def _falls(self, step: Step) -> bool:
        """Leaves out a step that served only an option that has now lost."""
        if falls := _only(step.sources, set(self.decided.rejected)):
            self._leave_out(step, f"Its option was rejected: {self.decided.rejected[step.sources[0]]}")
        return falls

    def _leave_out(self, step: Step, reason: str) -> None:
        step.standing, step.reason, step.depends_on = "dismissed", reason or "Dropped in a revision.", []
        self._left_out.insert(0, step)

    def _keep_passed_over(self, kept: list[Step], *, noting: bool) -> None:
        """Put back each old step that the arbiter's answer neither lists nor says to remove."""
        for place, old in enumerate(self._old):
            if old.id in self._written or self._falls(old):
                continue
            reason = self.reasons.get(old.id, next((self._dropped[s] for s in old.sources if s in self._dropped), None))
            if reason is not None and not _only(old.sources, self.decided.held):
                self._leave_out(old, reason)
                continue
            before = {step.id for step in self._old[:place]}
            kept.insert(max((at + 1 for at, step in enumerate(kept) if step.id in before), default=0), old)
            self.notes += [f"The revision passed over step {old.id}, so it stays as it was."] * noting

    def _unplaced(self, kept: list[Step]) -> Iterator[Step]:
        """Finds a place for each member's step that has none. Yields those that join the plan."""
        used = {source for step in kept for source in step.sources}
        placed = used | {source for step in self._left_out for source in step.sources}
        before = {source for step in self.current.steps for source in step.sources}
        wanted = set() if self.decided.held & used else self._with_dependents(self.decided.held) - used
        by_title = {step.title: step for step in kept}
        for source, claim in self._steps.items():
            if source in placed and source not in wanted:
                continue
            step = claim.model_copy(update={"depends_on": [], "standing": "unconfirmed"}, deep=True)
            if twin := by_title.get(claim.title):
                twin.sources.append(source)
            elif source not in wanted and (source in before or self._dropped.get(source)):
                self._leave_out(
                    step.model_copy(update={"id": ""}), self._dropped.get(source, "Replaced in a revision.")
                )
            else:
                step.id, step.reason = str(next(self._numbers)), "The revision gave no ruling on this."
                if source in wanted:
                    step.standing, step.reason = "confirmed", "Chosen by the user."
                by_title[step.title] = step
                yield step

    def _with_dependents(self, sources: set[Source]) -> set[Source]:
        """These steps, and those of the same members that were built on them."""
        found = set(sources)
        for source, step in self._steps.items():
            own = {self._steps[each].id for each in found if each.member == source.member and each in self._steps}
            if own.intersection(step.depends_on) and source not in self._dropped:
                found.add(source)
        return found

    def _still_left_out(self, kept: list[Step]) -> Iterator[Step]:
        """The steps that stay out of the plan. One that was in it keeps its number; any other gets a new one."""
        used = {source for step in kept for source in step.sources}
        for step in self._left_out:
            was_in_plan = step.id.isdigit() and int(step.id) <= self.current.highest_step
            step.sources = [source for source in step.sources if source not in used]
            if was_in_plan or step.sources:
                step.id = step.id if was_in_plan else str(next(self._numbers))
                yield step


def _is_untouched(entry: RevisedStep, step: Step) -> bool:
    """Whether the arbiter left the step as it was: it says so, gives only the title, or repeats the step."""
    if entry.change and entry.detail:
        return False
    given = {name: value for name, value in entry.model_dump(include=WORDS).items() if value}
    return entry.change == "" or all(getattr(step, name) == value for name, value in given.items())


def _only(sources: Sequence[Source], among: set[Source]) -> bool:
    return bool(sources) and among.issuperset(sources)


def _in_working_order(steps: list[Step]) -> list[Step]:
    places = {step.id: place for place, step in enumerate(steps)}
    needs = {at: {places[need] for need in step.depends_on if need in places} - {at} for at, step in enumerate(steps)}
    break_cycles(needs)
    for place, step in enumerate(steps):
        step.depends_on = sorted((steps[need].id for need in needs[place]), key=int)
    return [steps[place] for place in working_order(needs)]
