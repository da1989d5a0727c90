"""The result of planning."""

from typing import Literal, Self

from pydantic import model_validator

from ensemble.results.base import BaseResult
from ensemble.results.common import is_kept
from ensemble.results.findings import Finding
from ensemble.results.steps import Decision, Remark, Revision, Step


class PlanResult(BaseResult):
    kind: Literal["plan"] = "plan"
    summary: str = ""
    decisions: list[Decision] = []
    steps: list[Step] = []
    """The confirmed and unconfirmed steps in working order, then those left out (minor, dismissed)."""
    risks: list[str] = []
    questions: list[str] = []
    """Like `risks`, the text of each kept one of `remarks`."""
    remarks: list[Remark] = []
    """Every risk and question with its members, those that are left out or answered too."""
    objections: list[Finding] = []
    """To the user's own plan."""
    wishes: list[str] = []
    """What the user asked for in all revisions so far."""
    revision: Revision | None = None

    @model_validator(mode="after")
    def _list_remarks(self) -> Self:
        """Older stored plans have only the texts."""
        self.remarks = self.remarks or [
            *(Remark(kind="risk", title=text, standing="confirmed") for text in self.risks),
            *(
                Remark(kind="question", title=q, standing="confirmed", number=n)
                for n, q in enumerate(self.questions, 1)
            ),
        ]
        self.risks = [each.text for each in self.remarks if each.kind == "risk" and is_kept(each)]
        self.questions = [each.text for each in self.open_questions]
        return self

    @property
    def kept_steps(self) -> list[Step]:
        """The steps of the plan, in working order."""
        return [step for step in self.steps if is_kept(step)]

    @property
    def left_out_steps(self) -> list[Step]:
        return [step for step in self.steps if not is_kept(step)]

    @property
    def open_questions(self) -> list[Remark]:
        return [each for each in self.remarks if each.kind == "question" and is_kept(each)]

    @property
    def settled(self) -> list[str]:
        """A line for each decision that is made, and for each question that the user has answered."""
        decided = [f"{each.topic}: {each.choice}" for each in self.decisions if each.choice]
        return decided + [f"{each.title} {each.answer}" for each in self.remarks if each.answer]

    @property
    def highest_step(self) -> int:
        numbers = [int(step.id) for step in self.kept_steps if step.id.isdigit()]
        return max([*numbers, self.revision.highest_step if self.revision else 0])
