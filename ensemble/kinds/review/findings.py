"""Makes one finding of several members' claims, and keeps the words of each."""

from collections.abc import Mapping, Sequence

from ensemble.matching.grouping import group_findings, same_place
from ensemble.results import Answer, Finding, Place, Source, Wording, gravest


def claims_by_source(answers: Sequence[Answer]) -> dict[Source, Finding]:
    return {source: claim for answer in answers for claim in answer.findings for source in claim.sources}


def combined(findings: Sequence[Finding]) -> Finding:
    """One finding with the first one's words, and the sources, places and worst severity of all."""
    first = findings[0]
    located = (
        first if first.code else next((f for f in findings if f.code), next((f for f in findings if f.file), first))
    )
    places = [Place(file=located.file or "", line=located.line)]
    for finding in findings:
        trusted = finding.file and (finding.code or not located.code)
        own = [Place(file=finding.file or "", line=finding.line)] if trusted else []
        places += [new for new in [*own, *finding.also_at] if not any(same_place(new, place) for place in places)]
    return located.model_copy(
        update={
            **first.model_dump(include={"title", "detail", "fix", "confidence", "standing", "reason"}),
            "severity": gravest(finding.severity for finding in findings),
            "sources": [source for finding in findings for source in finding.sources],
            "also_at": places[1:],
        }
    )


def with_wordings(finding: Finding, claims: Mapping[Source, Finding]) -> Finding:
    """Adds the words of its other claims, since a merge may have grouped different defects."""
    own = [claims[source] for source in finding.sources if source in claims]
    return finding.model_copy(update={"also_said": _other_wordings(finding, own)})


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
