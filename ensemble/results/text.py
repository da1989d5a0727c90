"""The result of an agent that answers in text. It may hold other results, so their union is here too."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from ensemble.results.base import BaseResult
from ensemble.results.common import Claim
from ensemble.results.plan import PlanResult
from ensemble.results.review import ReviewResult


class TextResult(BaseResult):
    kind: Literal["text"] = "text"
    text: str = ""
    claims: list[Claim] = []
    """What became of each member's answer."""
    runs: list[Annotated["Result", Field(discriminator="kind")]] = []
    """Each agent's whole result, for a group, a chain or a delegation. `usage` and `status` cover them too."""

    @property
    def exit_code(self) -> int:
        return max([super().exit_code, *(run.exit_code for run in self.runs)])

    @property
    def outcome(self) -> str:
        return "request_changes" if self.exit_code == 1 else self.status

    @property
    def all_runs(self) -> list["Result"]:
        return [self, *(inner for run in self.runs for inner in run.all_runs)]


Result = ReviewResult | PlanResult | TextResult


def parse_result(text: str) -> Result:
    return TypeAdapter[Result](Annotated[Result, Field(discriminator="kind")]).validate_json(text)
