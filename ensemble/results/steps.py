"""The parts of a plan, and how a revision or a change compares with one."""

from typing import Literal

from ensemble.results.common import Claim, Record, Source


class Step(Claim):
    id: str = ""
    files: list[str] = []
    new_files: list[str] = []
    """Those of `files` that this step creates."""
    new_names: list[str] = []
    """The functions, classes and other names that this step brings into the project."""
    depends_on: list[str] = []
    verify: str = ""


class Remark(Claim):
    """A plan's risk or question. Its sources count in the members' lists of that kind."""

    kind: Literal["risk", "question"]
    number: int | None = None
    """Of a question. It stays the same through revisions."""
    assumed: str = ""
    """The answer that the plan builds on, until the user gives one."""
    answer: str = ""

    @property
    def text(self) -> str:
        return f"{self.title} (Assumed: {self.assumed})" if self.assumed and not self.answer else self.title


class Option(Record):
    summary: str
    sources: list[Source] = []


class Decision(Record):
    topic: str
    options: list[Option]
    chosen: int | None = None
    """Index into `options`; None while the choice is open."""
    reason: str = ""
    by_user: bool = False
    """The user made this choice, so no later merge may change it."""

    @property
    def choice(self) -> str:
        """The chosen option's summary; empty while the choice is open."""
        return "" if self.chosen is None else self.options[self.chosen].summary


class PlanChange(Record):
    part: Literal["summary", "decision", "step", "risk", "question"]
    id: str = ""
    how: Literal["added", "changed", "reordered", "removed", "answered"]
    title: str
    detail: str = ""


class Revision(Record):
    """How a plan differs from the one that it was made from."""

    of: str = ""
    """That plan's run; empty for the user's own file."""
    wish: str = ""
    changes: list[PlanChange] = []
    highest_step: int = 0
    """The highest number that a step has had so far. No number is given twice."""


class StepCheck(Record):
    id: str
    title: str = ""
    state: Literal["done", "partial", "missing"]
    evidence: str = ""


class PlanCheck(Record):
    """How a change compares with a plan."""

    steps: list[StepCheck] = []
    unplanned: list[str] = []
