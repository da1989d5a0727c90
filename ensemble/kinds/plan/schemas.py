"""What planners and their arbiter answer."""

from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationInfo

from ensemble.members.schemas import DETAIL_NAMES, TITLE_NAMES, Hint, Lines, Schema, Title
from ensemble.merging.outcome import Conflict, Group, Merged
from ensemble.merging.rulings import Dropped, Ids, Judged, Ruling


class Proposed(Schema):
    id: str = ""
    title: Annotated[Title, TITLE_NAMES]
    detail: Annotated[str, DETAIL_NAMES] = ""
    files: Ids = []
    new_files: Ids = []
    depends_on: Ids = []
    verify: str = ""


class Plan(Schema):
    items = "steps"
    summary: str = ""
    steps: list[Proposed] = Field(min_length=1)
    risks: Lines = []
    questions: Lines = []


class Held(Schema):
    summary: str
    sources: Ids = []


def _by_summary(chosen: object, info: ValidationInfo) -> object:
    positions = {option.summary.strip().lower(): index for index, option in enumerate(info.data.get("options", ()))}
    return positions.get(chosen.strip().lower(), chosen) if isinstance(chosen, str) else chosen


class Decided(Schema):
    topic: str
    options: list[Held]
    reason: str = ""
    chosen: Annotated[int | None, Hint, BeforeValidator(_by_summary)] = None

    def conflict(self) -> Conflict:
        return Conflict(
            self.topic, [(option.summary, option.sources) for option in self.options], self.chosen, self.reason
        )


class PlanJudgement(Ruling):
    items = "groups"
    decisions: list[Decided] = []
    groups: list[Judged]

    def merged(self) -> Merged:
        return Merged([group.group() for group in self.groups], [decision.conflict() for decision in self.decisions])


class Written(Proposed):
    sources: Ids = []


class PlanSynthesis(Ruling):
    items = "steps"
    decisions: list[Decided] = []
    summary: str = ""
    steps: list[Written] = Field(min_length=1)
    dropped: list[Dropped] = []
    risks: Lines = []
    questions: Lines = []

    def merged(self) -> Merged:
        steps = [Group(step.sources, "confirmed", "", step.model_dump(exclude={"sources"})) for step in self.steps]
        conflicts = [decision.conflict() for decision in self.decisions]
        # One reason may cover different steps, and each is to be named.
        dropped = [Group([claim_id], "dismissed", entry.reason) for entry in self.dropped for claim_id in entry.ids]
        return Merged([*steps, *dropped], conflicts, self.summary, self.risks, self.questions)
