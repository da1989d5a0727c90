"""A member answers a large change part by part; the result holds one answer for each member."""

from collections.abc import Sequence

from ensemble.merging.docket import Docket
from ensemble.results import Answer, BaseResult, PlanCheck, Source


def join_parts(dockets: Sequence[Docket], members: Sequence[str]) -> list[Answer]:
    """Also renumbers the claims in place, so that each index counts in the member's whole list."""
    answers = []
    for member in members:
        if parts := [answer for docket in dockets for answer in docket.answers.values() if answer.member == member]:
            answers.append(parts[0] if len(parts) == 1 else _joined(parts))
            for index, claim in enumerate(answers[-1].claims):
                claim.sources = [Source(member=member, index=index)]
    return answers


def _joined(parts: list[Answer]) -> Answer:
    checks = [part.plan_check for part in parts if part.plan_check]
    whole_check = PlanCheck(
        steps=[step for check in checks for step in check.steps],
        unplanned=[work for check in checks for work in check.unplanned],
    )
    return Answer(
        member=parts[0].member,
        findings=[finding for part in parts for finding in part.findings],
        plan_check=whole_check if checks else None,
        raw="\n\n".join(part.raw for part in parts if part.raw) or None,
    )


def split_parts(result: BaseResult) -> list[list[Answer]]:
    """The members' answers to each part."""
    if len(result.parts) <= 1:
        return [result.answers]
    parts = []
    for number, part in enumerate(result.parts):
        answers = [
            Answer(member=a.member, findings=[f for f in a.findings if f.part == number]) for a in result.answers
        ]
        parts.append([answer for answer in answers if answer.findings or answer.member in part.answered])
    return parts
