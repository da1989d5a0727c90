"""Runs a strategy over each part's answers, falls back where it fails, and finishes the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ensemble.engine.status import appraise
from ensemble.errors import EnsembleError
from ensemble.kinds.review.second_opinion import second_opinion
from ensemble.kinds.review.wordings import add_wordings
from ensemble.members.dispatch import Dispatcher, Seat, seat_members, together
from ensemble.merging.accounting import account
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import ArbiterContext, Hearing, NoArbiterError
from ensemble.merging.kind import Kind, PartMerge
from ensemble.merging.outcome import Conflict, Merged
from ensemble.merging.strategies import find_strategy, vote
from ensemble.models.calls import Model
from ensemble.repo.secrets.mask import mask
from ensemble.results import Answer, Decision, Result, ReviewResult, Usage


@dataclass
class Merger:
    kind: Kind[Any]
    result: Result
    """Names the strategy."""
    dispatcher: Dispatcher
    arbiter: Model | None = None
    picked: str | None = None
    settled: Sequence[Decision] = ()
    amend: Callable[[], None] = lambda: None
    """Has the last word on the assembled result, before its status is appraised."""
    context: ArbiterContext = field(default_factory=ArbiterContext)
    _hearings: dict[Docket, Hearing] = field(default_factory=dict)
    _seats: dict[tuple[str, int], Seat] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._strategy = find_strategy(self.result.strategy)

    async def merge(self, answers: Sequence[Answer], members: Sequence[Seat]) -> PartMerge:
        docket = Docket(answers)
        settled = [_by_id(decision, docket) for decision in self.settled]
        # Seated first, so that a named arbiter keeps its own settings whether or not it is also a member.
        first = [self._merge_seat(seat) for seat in seat_members([self.arbiter] if self.arbiter else [])]
        voters = [self._merge_seat(seat) for seat in members]
        arbiters = {id(seat): seat for seat in [*first, *(self._merge_seat(replace(s, number=1)) for s in members)]}
        hearing = self._hearings[docket] = Hearing(
            self.kind,
            self.result,
            docket,
            self.dispatcher,
            arbiters=list(arbiters.values()),
            voters=voters,
            picked=self.picked,
            settled=settled,
            context=self.context,
        )
        return docket, await self._decide(hearing)

    async def finish(self, merges: Sequence[PartMerge]) -> Result:
        result = self.result
        result.notes = list(dict.fromkeys([*result.notes, *(note for _, merged in merges for note in merged.notes)]))
        self._assemble(merges)
        if isinstance(result, ReviewResult):
            await self._guard_gate(result, merges)
            add_wordings(result)
        result.mergers = [seat.report for seat in self._seats.values() if seat.answered or seat.report.error]
        result.usage = Usage.total([*result.members, *result.mergers])
        appraise(result)
        result.seconds = self.dispatcher.elapsed
        return result

    def _assemble(self, merges: Sequence[PartMerge]) -> None:
        self.kind.assemble(self.result, merges)
        self.amend()

    async def _guard_gate(self, result: ReviewResult, merges: Sequence[PartMerge]) -> None:
        """Last of all, as only the whole result, less the user's dismissals, shows whether the gate would open."""
        if any(finding.blocks(result.fail_on) for finding in result.findings):
            return
        opinions = (second_opinion(self._hearings[docket], merged, result.fail_on) for docket, merged in merges)
        if any(await together(opinions)):
            self._assemble(merges)

    async def _decide(self, hearing: Hearing) -> Merged:
        accounted = partial(account, docket=hearing.docket, splits=self.kind.splits, settled=hearing.settled)
        try:
            merged = await self._strategy(hearing) if hearing.docket.claims else Merged([])
            if not isinstance(merged, Merged):
                raise TypeError(f"it returned {type(merged).__name__}, not Merged")
            return accounted(merged)
        except NoArbiterError:
            problem = "No model could do the merge"
        except Exception as error:  # a user's strategy or prompt must not cost the answers that were paid for
            cause = str(error) if isinstance(error, EnsembleError) else repr(error)
            problem = f"The strategy '{self.result.strategy}' failed ({mask(cause)})"
        self.result.fell_back = True
        self.result.degrade(f"{problem}, so the answers were merged by vote, with no ruling.")
        return accounted(await vote(hearing))

    def _merge_seat(self, member: Seat) -> Seat:
        """The same model, with a report of its own for the merge."""
        key = (member.model.name, member.number)
        return self._seats.setdefault(key, Seat.of(member.model, "merge", member.name, member.number))


def _by_id(decision: Decision, docket: Docket) -> Conflict:
    options = [(option.summary, docket.ids_for(option.sources)) for option in decision.options]
    return Conflict(decision.topic, options, decision.chosen, decision.reason)
