"""What reviewers and their arbiter answer."""

from typing import Annotated, Literal

from ensemble.config import Lower
from ensemble.members.schemas import DETAIL_NAMES, TITLE_NAMES, AnyWord, Hint, Lines, Schema, Title
from ensemble.merging.outcome import Group, Merged
from ensemble.merging.rulings import Dropped, Ids, Judged, Ruled, Ruling
from ensemble.results import Confidence, Severity


class ReportedFinding(Schema):
    file: str = ""
    line: Annotated[int | None, Hint] = None
    quote: str = ""
    caused_by: Annotated[str | None, Hint] = None
    detail: Annotated[str, DETAIL_NAMES] = ""
    title: Annotated[Title, TITLE_NAMES]
    severity: Annotated[Severity, AnyWord]
    confidence: Annotated[Confidence | None, Lower, Hint] = None
    fix: str = ""
    suggestion: str = ""


class Review(Schema):
    items = "findings"
    item_mark = "severity"
    findings: list[ReportedFinding]


class Checked(Schema):
    id: str
    evidence: str = ""
    state: Annotated[Literal["done", "partial", "missing"], Lower]


class ReviewAgainstPlan(Review):
    steps: list[Checked] = []
    unplanned: Lines = []


class JudgedFinding(Judged):
    severity: Annotated[Severity | None, AnyWord, Hint] = None

    def group(self) -> Group:
        return Group(self.ids, self.ruling, self.reason, {"severity": self.severity} if self.severity else {})


class ReviewJudgement(Ruling):
    items = "groups"
    groups: list[JudgedFinding]

    def merged(self) -> Merged:
        return Merged([group.group() for group in self.groups])


class Rewritten(Schema):
    sources: Ids
    title: Title
    detail: str = ""
    fix: str = ""
    reason: str = ""
    ruling: Ruled = "confirmed"
    severity: Annotated[Severity, AnyWord]

    def group(self) -> Group:
        written = self.model_dump(include={"title", "detail", "fix", "severity"}, exclude_defaults=True)
        return Group(self.sources, self.ruling, self.reason, written)


class ReviewSynthesis(Ruling):
    items = "findings"
    findings: list[Rewritten]
    dropped: list[Dropped] = []

    def merged(self) -> Merged:
        return Merged([*(finding.group() for finding in self.findings), *(entry.group() for entry in self.dropped)])
