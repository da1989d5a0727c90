"""Tells which known bug a finding describes, by its text or with a model, and which of two plans is better."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from ensemble.bench.cases import Bug
from ensemble.bench.measures import Counts
from ensemble.config import Lower
from ensemble.errors import EnsembleError
from ensemble.matching.places import closeness, same_file
from ensemble.matching.similarity import Texts
from ensemble.members.dispatch import Dispatcher, Seat, together
from ensemble.members.schemas import S, Schema
from ensemble.members.tool_loop import Question
from ensemble.models.calls import Model
from ensemble.repo.secrets.mask import mask
from ensemble.results import Claim, Decision, Finding

PlanContent = tuple[Sequence[Claim], Sequence[Decision]]


SLACK_LINES = 3
AT_THE_PLACE = 0.2
"""The likeness that a finding needs at the bug's lines. It still needs some, as another fault may share them."""
ELSEWHERE = 0.3
"""The likeness that it needs anywhere else, or when a place is unknown."""


def label_findings(bugs: Sequence[Bug], findings: Sequence[Finding]) -> list[frozenset[int]]:
    """Labels each finding without a model, from its place and its wording."""
    return [_label(bugs, finding) for finding in findings]


def _label(bugs: Sequence[Bug], finding: Finding) -> frozenset[int]:
    """Returns the likeliest bug, if any. Each finding is weighed alone, so its label is the same in every panel."""
    texts = Texts([*(bug.description for bug in bugs), f"{finding.title}. {finding.detail}"])
    fits = {
        index: texts.likeness(index, len(bugs)) / (AT_THE_PLACE if _at_the_place(bug, finding) else ELSEWHERE)
        for index, bug in enumerate(bugs)
    }
    return frozenset(index for index in sorted(fits, key=fits.__getitem__)[-1:] if fits[index] >= 1)


def _at_the_place(bug: Bug, finding: Finding) -> bool:
    if not (bug.file and finding.file):
        return False
    known = Finding(title=bug.description, file=bug.file)
    if not same_file(known, finding):
        return closeness(known, finding) > 0  # a bug across files, where one text names the other's file
    if not (bug.line and finding.line):
        return False
    gap = max(bug.line, finding.line) - min(bug.end_line or bug.line, finding.end_line or finding.line)
    return gap <= SLACK_LINES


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
    """Asks a model to label findings and to compare plans."""

    model: Model
    dispatcher: Dispatcher

    async def label(self, bugs: Sequence[Bug], findings: Sequence[Finding]) -> list[frozenset[int]]:
        if not (bugs and findings):
            return [frozenset()] * len(findings)
        answer = await self._ask("match", Matches, bugs=bugs, findings=findings)
        said = {match.finding: {bug - 1 for bug in match.bugs if 1 <= bug <= len(bugs)} for match in answer.matches}
        return [frozenset(said.get(number, ())) for number in range(1, len(findings) + 1)]

    async def compare(self, task: str, plan: PlanContent, rival: PlanContent) -> Counts:
        """Compares two plans in both orders, so that their position does not matter. A win is 2 points, a tie 1."""
        if plan == rival:
            return Counter(won=2, possible=4)
        orders = ((plan, rival), (rival, plan))
        before, after = await together(self._ask("compare", Preference, task=task, plans=order) for order in orders)
        won = ("second", "neither", "first").index(before.better) + ("first", "neither", "second").index(after.better)
        return Counter(won=won, possible=4)

    async def _ask(self, template: str, schema: type[S], **values: object) -> S:
        render, seat = self.dispatcher.prompts.render, Seat.of(self.model, "merge", self.model.name)
        material = mask(render(f"bench/{template}_material", **values))
        reading = await self.dispatcher.ask(seat, Question(render(f"bench/{template}"), material, schema))
        if reading is None or reading.incomplete_reason:
            raise GraderError(seat.report.error)
        return reading.value
