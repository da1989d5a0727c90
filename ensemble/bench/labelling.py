"""Tells which known bug a live finding describes from its place and wording, without a model."""

from collections.abc import Sequence

from ensemble.bench.cases import Bug
from ensemble.matching.places import closeness, same_file
from ensemble.matching.similarity import Texts
from ensemble.results import Finding

SLACK_LINES = 3
AT_THE_PLACE = 0.2
"""The likeness that a finding needs at the bug's lines. It still needs some, as another fault may share them."""
ELSEWHERE = 0.3
"""The likeness that it needs anywhere else, or when a place is unknown."""


def label_findings(bugs: Sequence[Bug], findings: Sequence[Finding]) -> list[frozenset[int]]:
    return [_label(bugs, finding) for finding in findings]


def _label(bugs: Sequence[Bug], finding: Finding) -> frozenset[int]:
    """Returns the likeliest bug, if any. Each finding is weighed alone, so its label is the same in every panel."""
    texts = Texts([*(bug.description for bug in bugs), f"{finding.title}. {finding.detail}"])
    fits = {
        index: texts.likeness(index, len(bugs)) / (AT_THE_PLACE if _at_the_place(bug, finding) else ELSEWHERE)
        for index, bug in enumerate(bugs)
    }
    return frozenset(index for index in sorted(fits, key=fits.__getitem__)[-1:] if fits[index] >= 1)


def _at_the_place(bug: Bug, finding: Finding) -> bool:
    if not (bug.file and finding.file):
        return False
    known = Finding(title=bug.description, file=bug.file)
    if not same_file(known, finding):
        return closeness(known, finding) > 0  # a bug across files, where one text names the other's file
    if not (bug.line and finding.line):
        return False
    gap = max(bug.line, finding.line) - min(bug.end_line or bug.line, finding.end_line or finding.line)
    return gap <= SLACK_LINES
