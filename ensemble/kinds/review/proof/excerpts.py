"""The parts of the change that the writer of a test is shown."""

from collections.abc import Sequence
from typing import NamedTuple

from ensemble.reports.diffs import rows
from ensemble.results import ChangedFile, ChangedLine, Finding

_EXCERPT_CHARS = 12_000


class Excerpt(NamedTuple):
    path: str
    patch: str
    cut: bool


def excerpts(finding: Finding, files: Sequence[ChangedFile]) -> list[Excerpt]:
    """The patch of the finding's own file, then that of the line that causes it. Each is cut around its line."""
    own = ChangedLine(file=finding.file or "", line=finding.line or 0, side=finding.side)
    places = [own, finding.caused_by or own]
    found = (_around(place, file.patch) for place in places for file in files if file.path == place.file and file.patch)
    return list(dict.fromkeys(found))


def _around(place: ChangedLine, patch: str) -> Excerpt:
    if len(patch) <= _EXCERPT_CHARS:
        return Excerpt(place.file, patch, cut=False)
    position = middle = 0
    for row in rows(patch):
        if 0 < (row.line_in(place.side) or 0) <= place.line:
            middle = position
        position += len(row.text) + (1 if row.mark == "@" else 2)  # the line end, and any mark
    start = max(0, min(middle - _EXCERPT_CHARS // 2, len(patch) - _EXCERPT_CHARS))
    return Excerpt(place.file, patch[start : start + _EXCERPT_CHARS], cut=True)
