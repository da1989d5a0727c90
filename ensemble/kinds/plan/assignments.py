"""What the members are asked for: a plan, or their objections to the user's own."""

from dataclasses import dataclass
from typing import Any

from ensemble.engine.panel import Assignment, Slice
from ensemble.importers.claims import numbered
from ensemble.kinds.plan.kind import PlanKind
from ensemble.kinds.plan.schemas import Critique, Plan
from ensemble.members.parsing import malformed_title
from ensemble.members.schemas import ParsedAnswer
from ensemble.results import Answer, Finding, Step


@dataclass
class PlanAssignment(Assignment[Plan]):
    slices: list[Slice]
    kind: PlanKind
    schema = Plan

    def ground(self, member: str, index: int, parsed: ParsedAnswer[Plan]) -> Answer:
        steps = [Step(**_fields(entry)) for entry in parsed.in_order(parsed.value.steps)]
        answer = _answer(member, parsed, summary=parsed.value.summary, steps=steps)
        self.kind.ground(answer.steps)
        return answer


@dataclass
class CritiqueAssignment(Assignment[Critique]):
    slices: list[Slice]
    kind: PlanKind
    schema = Critique

    def ground(self, member: str, index: int, parsed: ParsedAnswer[Critique]) -> Answer:
        findings = [Finding(**_fields(entry)) for entry in parsed.in_order(parsed.value.findings)]
        for finding in findings:
            finding.file = finding.file or None
            if finding.file and self.kind.files and finding.file not in self.kind.files:
                finding.flags.append(f"{finding.file} is not in the repository.")
        return _answer(member, parsed, findings=findings)


def _fields(entry: Any) -> dict[str, Any]:
    """A step's fields. An entry that did not fit the schema becomes a malformed step with its raw text."""
    if isinstance(entry, str):
        return {"title": malformed_title(entry), "detail": entry, "malformed": True}
    return dict(entry.model_dump())


def _answer(member: str, parsed: ParsedAnswer[Plan] | ParsedAnswer[Critique], **claims: Any) -> Answer:
    asked = parsed.value.questions
    questions, assumed = [each.text for each in asked], {each.text: each.assumed for each in asked if each.assumed}
    said = Answer(
        member=member, risks=parsed.value.risks, questions=questions, assumed=assumed, raw=parsed.raw, **claims
    )
    return numbered(said, member)
