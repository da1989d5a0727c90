"""What planners and their arbiter answer."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, Field, ValidationInfo

from ensemble.members.schemas import DETAIL_NAMES, TITLE_NAMES, AnyWord, Hint, Lines, Schema, Title
from ensemble.merging.outcome import Conflict, Group, Merged
from ensemble.merging.rulings import Dropped, Ids, Judged, Ruling
from ensemble.results import Severity

_REMARK_ID = re.compile(r"[A-Z]+[RQ]\d+")


def _as_objects(value: object) -> object:
    """Takes a bare line for an object with that text. What other keys hold, such as a remedy, joins the text."""
    objects = []
    for entry in filter(None, value if isinstance(value, list) else [value]):
        fields = entry if isinstance(entry, dict) else {"text": entry}
        own = {key: fields[key] for key in ("assumed", "sources") if key in fields}
        if text := " — ".join(str(part) for key, part in fields.items() if part and key not in own):
            objects.append(own | {"text": text})
    return objects


Objects = BeforeValidator(_as_objects)


class Asked(Schema):
    text: str
    assumed: str = ""


class WrittenRisk(Schema):
    text: str
    sources: Ids = []


class WrittenQuestion(Asked):
    sources: Ids = []


class Proposed(Schema):
    id: str = ""
    title: Annotated[Title, TITLE_NAMES]
    detail: Annotated[str, DETAIL_NAMES] = ""
    files: Ids = []
    new_files: Ids = []
    new_names: Ids = []
    depends_on: Ids = []
    verify: str = ""


class Plan(Schema):
    items = "steps"
    summary: str = ""
    steps: list[Proposed] = Field(min_length=1)
    risks: Lines = []
    questions: Annotated[list[Asked], Objects] = []


class Objection(Schema):
    title: Annotated[Title, TITLE_NAMES]
    detail: Annotated[str, DETAIL_NAMES] = ""
    file: str = ""
    severity: Annotated[Severity, AnyWord] = "medium"
    fix: str = ""


class Critique(Schema):
    items = "findings"
    findings: list[Objection] = Field(validation_alias=AliasChoices("findings", "objections"))
    risks: Lines = []
    questions: Annotated[list[Asked], Objects] = []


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
    risks: Annotated[list[WrittenRisk], Objects] = []
    questions: Annotated[list[WrittenQuestion], Objects] = []

    @property
    def reasons(self) -> dict[str, str]:
        """Why each dropped id is dropped."""
        return {plain_id(each): entry.reason.strip() for entry in self.dropped for each in entry.ids}

    def merged(self) -> Merged:
        steps = [Group(step.sources, "confirmed", "", step.model_dump(exclude={"sources"})) for step in self.steps]
        conflicts = [decision.conflict() for decision in self.decisions]
        # One reason may cover different steps, and each is to be named.
        dropped = [Group([i], "dismissed", reason) for i, reason in self.reasons.items() if not _REMARK_ID.fullmatch(i)]
        return Synthesized([*steps, *dropped], conflicts, self.summary, answer=self)


@dataclass
class Synthesized(Merged):
    """Carries the arbiter's whole answer, for the parts that are no claims of the docket."""

    answer: PlanSynthesis | None = None


class RevisedStep(Written):
    change: str | None = None
    """What the wish changes here. Empty says that it changes nothing, and None leaves that to a comparison."""


class RevisedDecision(Decided):
    change: str | None = None


class PlanRevision(PlanSynthesis):
    decisions: list[RevisedDecision] = []  # type: ignore[assignment]
    steps: list[RevisedStep] = Field(min_length=1)  # type: ignore[assignment]


class RuledObjection(Judged):
    severity: Annotated[Severity | None, Hint, AnyWord] = None


class _RuledObjections(Schema):
    groups: list[RuledObjection] = []


class PlanImprovement(PlanRevision, _RuledObjections):
    """The rulings come first in the schema, so that the plan follows from them."""


def plain_id(written: str) -> str:
    """Takes "Step 4" and "id: a2" for "4" and "A2"."""
    return re.sub(r"^(?:ID:|STEP)", "", written.strip().upper()).strip(" []#.")
