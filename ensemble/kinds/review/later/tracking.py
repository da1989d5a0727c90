"""Findings on their way into and out of a review's memory."""

from collections.abc import Mapping, Sequence

from ensemble.kinds.review.dismissed_claims import Dismissal, DismissedClaim, apply_dismissals, in_words
from ensemble.kinds.review.later.code import is_gone
from ensemble.kinds.review.later.joining import wording
from ensemble.matching.grouping import same_place
from ensemble.results import Answer, ChangeSummary, Finding, Source, Tracked, Wording, is_kept

_MOST_CLOSED = 50
_MOST_WORDINGS = 5
_TEXT_CHARS = 1_000


def declined_sources(
    dismissals: Sequence[Dismissal], claims: Sequence[Finding], change: ChangeSummary | None
) -> dict[Source, str]:
    """The claims that the dismissals file covers, each with the ruling to show."""
    bare = [claim.model_copy(update={"standing": "unconfirmed"}) for claim in claims]
    ruled = apply_dismissals(dismissals, bare, [Answer(member="", findings=bare)], change)
    return {source: each.reason for each in ruled if not is_kept(each) for source in each.sources}


def with_dismissals(
    tracked: Sequence[Tracked], dismissals: Sequence[Dismissal], replies: Mapping[int, str]
) -> list[Tracked]:
    """Copies of the earlier findings, under the dismissals as they are now."""
    copies = [each.model_copy(deep=True) for each in tracked]
    keys = [Source(member="", index=index) for index in range(len(copies))]
    claims = [each.finding.model_copy(update={"sources": [key]}) for each, key in zip(copies, keys, strict=True)]
    covered, spun_off = declined_sources(dismissals, claims, None), []
    for each, key in zip(copies, keys, strict=True):
        finding, each.reply = each.finding, replies.get(each.finding.number, each.reply)
        if each.fixed:
            continue
        if key in covered and each.is_open and not each.reply:
            spun_off += _uncovered_claims(each, dismissals)
        if reason := each.reply or covered.get(key):
            finding.standing, finding.reason, finding.dispute, each.cleared_by = "dismissed", reason, None, []
        elif each.declined:
            finding.standing, finding.reason = "unconfirmed", "The dismissals file no longer covers it."
        each.declined = key in covered
    return [*copies, *spun_off]


def _uncovered_claims(tracked: Tracked, dismissals: Sequence[Dismissal]) -> list[Tracked]:
    """Takes out the claims that a merge grouped with a dismissed finding, and that no dismissal was made for."""
    finding = tracked.finding

    def is_covered(said: Wording) -> bool:
        claim = in_words(finding, said).model_copy(update={"sources": [Source(member="", index=0)]})
        here = not said.file or same_place(claim, finding)
        return here and (said.alike or bool(declined_sources(dismissals, [claim], None)))

    others = [each for each in finding.also_said if not is_covered(each)]
    finding.also_said = [each for each in finding.also_said if each not in others]
    tracked.wordings = [each for each in tracked.wordings if each not in map(wording, others)]
    return [
        Tracked(
            finding=Finding(
                **each.model_dump(exclude={"member", "alike"}),
                **finding.model_dump(include={"standing", "reason", "since"}),
                sources=[Source(member=each.member, index=-1)],
            ),
            wordings=[wording(each)],
            due=tracked.due,
        )
        for each in others
    ]


def kept(tracked: Sequence[Tracked]) -> list[Tracked]:
    """What the next review needs: all that can block or that a person dismissed, and the latest of the rest."""
    # A failed member's harmless words are about that run, not about the code, which is read again.
    tracked = [each for each in tracked if not (each.finding.malformed and each.finding.severity == "low")]
    needed = [each for each in tracked if each.is_open or each.cleared_by or each.reply or each.declined]
    rest = [each for each in tracked if each not in needed and (not each.fixed or is_gone(each.finding))]
    return [*needed, *sorted(rest, key=lambda each: each.finding.number)[-_MOST_CLOSED:]]


def merged_again(before: Sequence[Tracked], replaced: Sequence[Tracked], ruled: Sequence[Tracked]) -> list[Tracked]:
    """A memory's findings with a new merge's in place of those that it ruled on. No merge makes a recheck."""
    hashes = {each.finding.file: each.file_hash for each in before if not each.aside}
    due, gone = {each.finding.number for each in before if each.due}, {each.finding.number for each in replaced}
    anew = [
        compact(each, hashes.get(each.finding.file, "")).model_copy(update={"due": each.finding.number in due})
        for each in kept(ruled)
    ]
    return [*anew, *(each for each in before if each.finding.number not in gone)]


def compact(tracked: Tracked, file_hash: str) -> Tracked:
    finding = tracked.finding
    short = {
        "code_lines": [],
        "cited": [],
        "part": 0,
        "detail": finding.detail[:_TEXT_CHARS],
        "also_said": finding.also_said[:_MOST_WORDINGS],
        "sources": [Source(member=member, index=-1) for member in finding.members],
    }
    above = DismissedClaim.at(finding).above if finding.code else tracked.above
    return tracked.model_copy(
        update={"finding": finding.model_copy(update=short), "above": above, "file_hash": file_hash, "aside": False}
    )
