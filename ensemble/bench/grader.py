"""Asks a model which known bug a finding describes, or which of two plans is better."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from ensemble.bench.cases import Bug
from ensemble.bench.measures import Counts
from ensemble.config import Lower
from ensemble.errors import EnsembleError
from ensemble.members.dispatch import Dispatcher, Seat, together
from ensemble.members.schemas import S, Schema
from ensemble.members.tool_loop import Question
from ensemble.models.calls import Model
from ensemble.repo.secrets.mask import mask
from ensemble.results import Claim, Decision, Finding

Plan = tuple[Sequence[Claim], Sequence[Decision]]


class GraderError(EnsembleError):
    pass


class Match(Schema):
    finding: int
    bugs: list[int]


class Matches(Schema):
    matches: list[Match]


class Preference(Schema):
    reason: str = ""
    better: Annotated[Literal["first", "second", "neither"], Lower]


@dataclass(frozen=True)
class Grader:
    model: Model
    dispatcher: Dispatcher

    async def label(self, bugs: Sequence[Bug], findings: Sequence[Finding]) -> list[frozenset[int]]:
        if not (bugs and findings):
            return [frozenset()] * len(findings)
        answer = await self._ask("match", Matches, bugs=bugs, findings=findings)
        said = {match.finding: {bug - 1 for bug in match.bugs if 1 <= bug <= len(bugs)} for match in answer.matches}
        return [frozenset(said.get(number, ())) for number in range(1, len(findings) + 1)]

    async def duel(self, task: str, plan: Plan, rival: Plan) -> Counts:
        """Compares two plans in both orders, so that their position does not matter. A win is 2 points, a tie 1."""
        orders = ((plan, rival), (rival, plan))
        before, after = await together(self._ask("compare", Preference, task=task, plans=order) for order in orders)
        won = ("second", "neither", "first").index(before.better) + ("first", "neither", "second").index(after.better)
        return Counter(won=won, duels=4)

    async def _ask(self, template: str, schema: type[S], **values: object) -> S:
        render, seat = self.dispatcher.prompts.render, Seat.of(self.model, "merge", self.model.name)
        material = mask(render(f"bench/{template}_material", **values))
        reading = await self.dispatcher.ask(seat, Question(render(f"bench/{template}"), material, schema))
        if reading is None or reading.incomplete_reason:
            raise GraderError(seat.report.error)
        return reading.value
