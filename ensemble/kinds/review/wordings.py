"""Keeps the words of every claim in a finding, since a merge may have grouped different defects."""

from ensemble.matching.grouping import group_findings
from ensemble.results import Finding, ReviewResult, Wording


def add_wordings(result: ReviewResult) -> None:
    claims = {source: claim for answer in result.answers for claim in answer.findings for source in claim.sources}
    for finding in result.findings:
        finding.also_said = _other_wordings(finding, [claims[source] for source in finding.sources if source in claims])


def _other_wordings(finding: Finding, claims: list[Finding]) -> list[Wording]:
    unshown: dict[tuple[str, str], int] = {}
    for index, claim in enumerate(claims):
        if claim.title != finding.title or claim.detail not in finding.detail:
            unshown.setdefault((claim.title, claim.detail), index)
    if not unshown:
        return []
    groups = group_findings([*claims, finding.model_copy(update={"sources": []})])
    alike = next(group for group in groups if len(claims) in group)
    fields = {"title", "detail", "fix", "file", "line", "severity"}
    return [
        Wording(member=claims[index].members[0], alike=index in alike, **claims[index].model_dump(include=fields))
        for index in unshown.values()
    ]
