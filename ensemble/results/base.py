"""What the result of every kind holds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, cast

from pydantic import Field

from ensemble.results.common import Claim, KindName, MemberReport, Problem, Record, Source, Status, Usage
from ensemble.results.findings import Finding
from ensemble.results.steps import PlanCheck, Remark, Step

if TYPE_CHECKING:
    from ensemble.results.text import Result


class Answer(Record):
    """One member's own answer, checked against the repository. Only its kind's fields are filled."""

    member: str
    summary: str = ""
    findings: list[Finding] = []
    plan_check: PlanCheck | None = None
    steps: list[Step] = []
    risks: list[str] = []
    questions: list[str] = []
    assumed: dict[str, str] = {}
    """The answer that the member assumed, by question."""
    texts: list[Claim] = []
    raw: str | None = None
    """The model's own text, kept where it had to be repaired."""
    beside: list[str] = []
    """The few words that a reviewer wrote around its JSON."""
    unused: list[str] = []
    """The lines of an imported plan that are not among its steps, risks or questions."""

    @property
    def claims(self) -> list[Claim]:
        return [*self.findings, *self.steps, *self.texts]

    @property
    def remarks(self) -> list[Remark]:
        lists: dict[Any, list[str]] = {"risk": self.risks, "question": self.questions}
        return [
            Remark(kind=kind, title=text, assumed=self.assumed.get(text, ""), sources=[source])
            for kind, texts in lists.items()
            for index, text in enumerate(texts)
            if text.strip() and (source := Source(member=self.member, index=index))
        ]

    @property
    def asked(self) -> list[str]:
        """The questions, each with the answer that was assumed."""
        return [each.text for each in self.remarks if each.kind == "question"]


class SliceReport(Record):
    """One question put to every member: a slice of a change, or the whole task."""

    files: list[str] = []
    answered: list[str] = []
    """The members whose answer counts toward the quorum."""


class BaseResult(Record):
    version: int = Field(1, alias="schema")
    id: str = ""
    kind: KindName
    agent: str = ""
    task: str = ""
    strategy: str = ""
    fell_back: bool = Field(False, exclude=True)
    """The strategy failed and `vote` stood in. Reports learn it from `problems`."""
    status: Status = "complete"
    problems: list[str] = []
    """Why the run is degraded or incomplete. Every format shows these first."""
    notes: list[str] = []
    """Worth knowing, but nothing was lost."""
    quorum: int = 1
    parts: list[SliceReport] = []
    """The slices. JSON schema 1 calls them parts."""
    members: list[MemberReport] = []
    mergers: list[MemberReport] = []
    """The models called for the merge."""
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0.0
    answers: list[Answer] = []

    @property
    def exit_code(self) -> int:
        return 3 if self.status == "incomplete" else 0

    @property
    def outcome(self) -> str:
        """The verdict, where there is one, or else the status."""
        return self.status

    @property
    def all_runs(self) -> list["Result"]:
        """This result and all that it holds."""
        return [cast("Result", self)]

    def with_problems(self, problems: Sequence[Problem]) -> Self:
        """A copy that also has these problems, and the status that follows from them."""
        if not problems:
            return self
        fatal = self.status == "incomplete" or any(problem.fatal for problem in problems)
        texts = list(dict.fromkeys([*self.problems, *(problem.text for problem in problems)]))
        return self.model_copy(update={"problems": texts, "status": "incomplete" if fatal else "degraded"})
