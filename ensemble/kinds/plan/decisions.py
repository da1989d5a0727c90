"""A plan's decisions through a revision: each holds, or its change is recorded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ensemble.errors import UsageError
from ensemble.kinds.plan.schemas import RevisedDecision
from ensemble.merging.docket import Docket
from ensemble.results import Decision, Option, PlanResult, Source


@dataclass
class RevisedDecisions:
    decisions: list[Decision]
    rejected: dict[Source, str] = field(default_factory=dict)
    """The members' steps whose option lost in this revision, each with the decision's topic."""
    barred: set[Source] = field(default_factory=set)
    """Those that the arbiter may not build on, as it may not choose their option."""
    held: set[Source] = field(default_factory=set)
    """Those that it may not drop, for the same reason."""
    notes: list[str] = field(default_factory=list)

    def hold(self, decision: Decision) -> None:
        self.held |= _winners(decision)
        self.barred |= _losers(decision)


def check_choices(plan: PlanResult, choose: Mapping[int, int]) -> None:
    for number, option in choose.items():
        if not 1 <= number <= len(plan.decisions):
            raise UsageError(f"Run {plan.id} has no decision {number}: it has {len(plan.decisions)}.")
        if not 1 <= option <= (options := len(plan.decisions[number - 1].options)):
            raise UsageError(f"Decision {number} has options 1 to {options}, so there is no {option}.")


def with_choices(decisions: Sequence[Decision], choose: Mapping[int, int]) -> list[Decision]:
    by_user = {"by_user": True, "reason": "Chosen by the user."}
    return [
        each.model_copy(update={"chosen": choose[number] - 1, **by_user} if number in choose else {}, deep=True)
        for number, each in enumerate(decisions, 1)
    ]


def revise_decisions(
    current: Sequence[Decision],
    choose: Mapping[int, int],
    written: Sequence[RevisedDecision],
    docket: Docket,
    *,
    may_change: bool,
) -> RevisedDecisions:
    """The decisions after a revision. Without `may_change`, only those that the user chose can change."""
    revised = RevisedDecisions(with_choices(current, choose))
    for own in choose:
        revised.hold(revised.decisions[own - 1])
    for entry in written:
        options = [Option(summary=o.summary, sources=docket.sources(docket.known(o.sources))) for o in entry.options]
        chosen = entry.chosen if entry.chosen in range(len(options)) else None
        new = Decision(topic=entry.topic, options=options, chosen=chosen, reason=entry.reason)
        number = next((n for n, old in enumerate(revised.decisions, 1) if _same_decision(old, new)), None)
        if number is None:
            revised.decisions.append(new)
            continue
        old = revised.decisions[number - 1]
        if chosen is None or (place := _place_of(options[chosen], old.options)) == old.chosen:
            continue
        # To undo what the user decided, the arbiter has to say what in the wish calls for it.
        justified = bool(entry.change) if old.by_user else entry.change != ""
        if may_change and justified and number not in choose:
            old.options += [options[chosen]] * (place == len(old.options))
            old.chosen, old.reason, old.by_user = place, entry.reason or entry.change or "", bool(entry.change)
        else:
            revised.hold(old)
            revised.notes.append(f"The arbiter tried to change decision {number} unasked. It holds.")
    for before, after in zip(current, revised.decisions, strict=False):
        if before.chosen != after.chosen:
            revised.rejected |= dict.fromkeys(_losers(after), after.topic)
    return revised


def _same_decision(old: Decision, new: Decision) -> bool:
    shared = {_place_of(option, old.options) for option in new.options} - {len(old.options)}
    return _words(old.topic) == _words(new.topic) or len(shared) > 1


def _place_of(option: Option, options: Sequence[Option]) -> int:
    """The option's index, found by its words or else by its steps. A new option gets the next free one."""
    by_words = (place for place, each in enumerate(options) if _words(each.summary) == _words(option.summary))
    by_steps = (place for place, each in enumerate(options) if set(each.sources) & set(option.sources))
    return next(by_words, next(by_steps, len(options)))


def _winners(decision: Decision) -> set[Source]:
    return set() if decision.chosen is None else set(decision.options[decision.chosen].sources)


def _losers(decision: Decision) -> set[Source]:
    every = {source for option in decision.options for source in option.sources}
    return set() if decision.chosen is None else every - _winners(decision)


def _words(text: str) -> list[str]:
    return text.casefold().split()
