"""Compares new findings with groups that were ruled on, without a model."""

from collections.abc import Sequence
from typing import NamedTuple

from ensemble.matching.bugs import BugScores
from ensemble.matching.grouping import SAME_BUG_AGAIN, same_place
from ensemble.results import Finding

MAYBE_SAME_BUG = 0.14
_MOST_CANDIDATES = 3
_TRIED = 24


class Resemblance(NamedTuple):
    repeats: int | None
    """The group that the finding plainly repeats."""
    candidates: list[int]
    """The groups that it may repeat, the likeliest first. Only a model can tell."""


def resemblances(groups: Sequence[Sequence[Finding]], new: Sequence[Finding]) -> list[Resemblance]:
    """For each new finding, the indexes of the groups that are like it."""
    homes = [home for home, group in enumerate(groups) for _ in group]
    findings = [*(finding for group in groups for finding in group), *new]
    bugs = BugScores(findings)
    similar = list(bugs.texts.similar())

    def resemblance(index: int) -> Resemblance:
        finding = findings[index]
        near = [other for other in range(len(homes)) if finding.line and same_place(finding, findings[other])]
        tried = sorted({*near[:_TRIED], *[other for other in similar[index] if other < len(homes)][:_TRIED]})
        likeness = {other: bugs.texts.likeness(index, other) for other in tried}
        maybe = [other for other in tried if other in near or likeness[other] >= MAYBE_SAME_BUG]
        candidates = dict.fromkeys(homes[other] for other in sorted(maybe, key=lambda other: -likeness[other]))
        plain = {homes[other] for other in maybe if (bugs.between_members(index, other) or 0) >= SAME_BUG_AGAIN}
        return Resemblance(plain.pop() if len(plain) == 1 else None, list(candidates)[:_MOST_CANDIDATES])

    return [resemblance(index) for index in range(len(homes), len(findings))]


def alike_across_slices(findings: Sequence[Finding]) -> list[tuple[int, int]]:
    """The pairs from two slices that may be one bug, by index, the likeliest first."""
    texts = BugScores(findings).texts
    pairs = {
        (min(index, other), max(index, other))
        for index, others in enumerate(texts.similar())
        for other in others[:_TRIED]
        if findings[index].part != findings[other].part
    }
    scored = sorted((-texts.likeness(*pair), pair) for pair in pairs)
    return [pair for score, pair in scored if -score >= MAYBE_SAME_BUG]
