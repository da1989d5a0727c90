"""A task to plan, as the members get it."""

from ensemble.importers.numbering import identify
from ensemble.kinds.plan.kind import PlanKind
from ensemble.kinds.plan.schemas import Plan
from ensemble.members.parsing import malformed_title
from ensemble.members.schemas import ParsedAnswer
from ensemble.merging.kind import Assignment, Part
from ensemble.results import Answer, PlanResult, Source, Step


class PlanAssignment(Assignment[PlanResult, Plan]):
    kind: PlanKind
    schema = Plan

    def __init__(self, prompt: str, kind: PlanKind) -> None:
        self.kind, self.parts, self.result = kind, [Part(prompt)], PlanResult()

    def ground(self, member: str, part: int, parsed: ParsedAnswer[Plan]) -> Answer:
        plan = parsed.value
        steps = [
            Step(title=malformed_title(entry), detail=entry, malformed=True)
            if isinstance(entry, str)
            else Step(**entry.model_dump())
            for entry in parsed.in_order(plan.steps)
        ]
        for index, step in enumerate(steps):
            step.sources = [Source(member=member, index=index)]
        identify(steps)
        self.kind.check_files(steps)
        return Answer(
            member=member,
            summary=plan.summary,
            steps=steps,
            risks=plan.risks,
            questions=plan.questions,
            raw=parsed.raw,
        )
