"""Which of the members' claims a dismissal covers.

A wrong match hides a bug, so likeness is not enough: a claim is covered only if it is about the same code and says
nothing new. Claims are matched one by one, because a merge may have grouped different defects.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Self

from ensemble.kinds.review.findings import claims_by_source, combined
from ensemble.matching.grouping import SAME_PLACE_LINES, same_place
from ensemble.matching.places import closeness, same_file, same_quote
from ensemble.reports.remembered import Remembered, as_finding, recognise, says_nothing_new
from ensemble.reports.words import shown_code
from ensemble.results import Answer, ChangeSummary, Finding, ReviewResult, Source, Wording, is_kept

DISMISSED = ".ensemble/dismissed.yaml"


class DismissedClaim(Remembered):
    above: str = ""
    """The line before the quote, which tells code that has moved from a copy of it."""

    @classmethod
    def at(cls, claim: Finding, **more: object) -> Self:
        return cls.of(claim, above=_line_above(claim), **more)


class Dismissal(DismissedClaim):
    also: list[DismissedClaim] = []
    """The other members' words for it."""
    reason: str = ""

    @classmethod
    def made_for(cls, finding: Finding, result: ReviewResult, reason: str) -> Self:
        """Leaves out the claims that the merge brought here from other places."""
        claims, shown = claims_by_source(result.answers), DismissedClaim.at(finding)
        own = [DismissedClaim.at(claims[s]) for s in finding.sources if s in claims and same_place(claims[s], finding)]
        earlier = (each for each in finding.also_said if all(said.title != each.title for said in own))
        own += [
            DismissedClaim.at(each) for each in [in_words(finding, x) for x in earlier] if same_place(each, finding)
        ]
        also = [claim for index, claim in enumerate(own) if claim != shown and claim not in own[:index]]
        return cls.at(finding, also=also, reason=reason)

    def following(self, renamed: Mapping[str, str]) -> Self:
        def moved(claim: DismissedClaim) -> dict[str, str | None]:
            return {"file": renamed.get(claim.file or "", claim.file)}

        also = [each.model_copy(update=moved(each)) for each in self.also]
        return self.model_copy(update={**moved(self), "also": also})

    @property
    def digest(self) -> str:
        """Leaves out the reason, which may be reworded, and unused later fields, so that older entries keep theirs."""
        unused = {name for name in ("above", "also") if not getattr(self, name)}
        return hashlib.sha256(self.model_dump_json(exclude={"reason", *unused}).encode()).hexdigest()


def in_words(finding: Finding, said: Wording) -> Finding:
    """The finding as one of its members put it."""
    return finding.model_copy(update=said.model_dump(include={"title", "detail", "fix", "file", "line"}))


def apply_dismissals(
    dismissals: Sequence[Dismissal], merged: list[Finding], answers: Sequence[Answer], change: ChangeSummary | None
) -> list[Finding]:
    """Splits a finding of which only some claims are covered; the others keep its standing."""
    if not dismissals:
        return merged
    claims = claims_by_source(answers)
    covered = {source: each for each in dismissals for source in _covered(each, claims, change)}
    findings = []
    for finding in merged:
        hit = [source for source in finding.sources if source in covered]
        rest = [source for source in finding.sources if source not in covered]
        if rest or not hit:
            left = _finding_of(finding, rest, claims) if hit else finding
            resembled = covered[hit[0]] if hit else _resembled(dismissals, left, change)
            if resembled and is_kept(left):
                flag = f'It resembles "{resembled.title}" in {DISMISSED}, but may be another defect, so it stays open.'
                left.flags = [*left.flags, flag]
            findings.append(left)
        if hit:
            reason = covered[hit[0]].reason
            gone = _finding_of(finding, hit, claims) if rest else finding
            gone.standing, gone.dispute = "dismissed", None
            gone.reason = f"Dismissed in {DISMISSED}{f': {reason}' if reason else '.'}"
            findings.append(gone)
    return sorted(findings, key=lambda finding: finding.standing == "dismissed")


def _finding_of(finding: Finding, sources: list[Source], claims: dict[Source, Finding]) -> Finding:
    """Some of a finding's claims as a finding. A severity that the merge changed holds for them too."""
    whole = combined([claims[source] for source in finding.sources])
    ruled = {"standing", "reason", "dispute", *(["severity"] if finding.severity != whole.severity else [])}
    return combined([claims[source] for source in sources]).model_copy(update={n: getattr(finding, n) for n in ruled})


def _covered(dismissal: Dismissal, claims: dict[Source, Finding], change: ChangeSummary | None) -> list[Source]:
    """One entry stands for one place: of equal claims on equal lines, it covers the nearest."""
    wordings = [(each.above, as_finding(each, change)) for each in [dismissal, *dismissal.also]]
    distances = [
        (abs((claim.line or 0) - (old.line or 0)), source)
        for source, claim in claims.items()
        for above, old in wordings
        if _same_code(old, above, claim) and says_nothing_new(old, claim)
    ]
    if not distances:
        return []
    nearest = min(distance for distance, _ in distances)
    return [source for distance, source in distances if distance - nearest <= SAME_PLACE_LINES]


def _same_code(old: Finding, above: str, claim: Finding) -> bool:
    if not (old.quote and claim.quote):
        return same_file(old, claim) and closeness(old, claim) == 1
    moved_whole = not above or above == _line_above(claim)
    return same_file(old, claim) and same_quote(old, claim) and (moved_whole or same_place(old, claim))


def _line_above(claim: Finding) -> str:
    lines = shown_code(claim)
    other_side = "+" if claim.side == "old" else "-"
    before = [
        text.strip()
        for number, mark, text in lines
        if mark != other_side and number and number < (claim.line or 0) and text.strip()
    ]
    return before[-1][:200] if before else ""


def _resembled(dismissals: Sequence[Dismissal], finding: Finding, change: ChangeSummary | None) -> Dismissal | None:
    for each in dismissals:
        old = as_finding(each, change)
        if same_file(old, finding) and (same_quote(old, finding) or recognise([each], [finding], change)):
            return each
    return None
