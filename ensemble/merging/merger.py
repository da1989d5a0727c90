"""Runs a strategy over one slice's answers, and falls back to `vote` where it fails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ensemble.errors import EnsembleError
from ensemble.members.dispatch import Dispatcher, Seat, seat_members
from ensemble.merging.accounting import account
from ensemble.merging.docket import Docket
from ensemble.merging.early import EarlyRuling, Placing
from ensemble.merging.hearing import Hearing, NoArbiterError, SliceMerge
from ensemble.merging.kind import Kind
from ensemble.merging.outcome import Merged
from ensemble.merging.strategies import find_strategy, vote
from ensemble.models.calls import Model
from ensemble.repo.secrets.mask import mask
from ensemble.results import Answer, MemberReport


@dataclass
class Merger:
    kind: Kind[Any]
    task: str
    strategy: str
    letters: Mapping[str, str]
    """Each member's letter."""
    dispatcher: Dispatcher
    arbiter: Model | None = None
    picked: str | None = None
    _seats: dict[tuple[str, int], Seat] = field(default_factory=dict)

    @property
    def reports(self) -> list[MemberReport]:
        """The reports of the models that were asked."""
        return [seat.report for seat in self._seats.values() if seat.answered or seat.report.error]

    async def merge(self, hearing: Hearing, early: EarlyRuling) -> SliceMerge:
        if own := await self.kind.merge_itself(hearing):
            return own
        accounted = partial(account, docket=hearing.docket, splits=self.kind.splits, settled=hearing.settled)
        try:
            in_turns = self.strategy == "judge" and isinstance(self.kind, Placing)
            strategy = early.judge if in_turns else find_strategy(self.strategy)
            merged = await strategy(hearing) if hearing.docket.claims else Merged([])
            if not isinstance(merged, Merged):
                raise TypeError(f"it returned {type(merged).__name__}, not Merged")
            return SliceMerge(hearing, accounted(merged))
        except NoArbiterError:
            if all(claim.malformed for claim in hearing.docket.claims.values()):  # `vote` has nothing to merge
                return SliceMerge(hearing, accounted(Merged([])))
            failure = "No model could do the merge"
        except Exception as error:  # a user's strategy or prompt must not cost the answers that were paid for
            cause = str(error) if isinstance(error, EnsembleError) else repr(error)
            failure = f"The strategy '{self.strategy}' failed ({mask(cause)})"
        failure += ", so the answers were merged by vote, with no ruling."
        return SliceMerge(hearing, accounted(await vote(hearing)), failure)

    def hearing(self, answers: Sequence[Answer], members: Sequence[Seat]) -> Hearing:
        """The hearing on these answers. `members` may stand in for the arbiter."""
        docket = Docket(answers, self.letters)
        # Seated first, so that a named arbiter keeps its own settings whether or not it is also a member.
        first = [self._merge_seat(seat) for seat in seat_members([self.arbiter] if self.arbiter else [])]
        voters = [self._merge_seat(seat) for seat in members]
        arbiters = {id(seat): seat for seat in [*first, *(self._merge_seat(replace(s, number=1)) for s in members)]}
        return Hearing(
            self.kind,
            self.task,
            self.strategy,
            docket,
            self.dispatcher,
            arbiters=list(arbiters.values()),
            voters=voters,
            picked=self.picked,
            settled=self.kind.settled(docket),
        )

    def _merge_seat(self, member: Seat) -> Seat:
        """The same model, with a report of its own for the merge."""
        key = (member.model.name, member.number)
        return self._seats.setdefault(key, Seat.of(member.model, "merge", member.name, member.number))
