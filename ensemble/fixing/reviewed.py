"""Tells which lines of the working tree are as a review saw them, wherever they have moved since."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from ensemble.kinds.review.patches import SourceFile, Splice
from ensemble.repo.secrets.mask import mask
from ensemble.repo.snapshot import Snapshot
from ensemble.results import Finding, ReviewResult

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+).*\n((?:[-+ ].*\n)*)", re.MULTILINE)


@dataclass(frozen=True)
class ReviewedFile:
    then: list[str | None]
    """The lines at the time of the review, masked. None for those that are not known."""
    now: list[str]
    """Masked too."""

    @staticmethod
    def of(path: str, review: ReviewResult, commit: Snapshot | None, now: bytes) -> "ReviewedFile":
        """`commit` is the review's head, or else its base, to which the stored change is applied."""
        change = review.change
        changed = change.files if change and not (change.head and commit) else []
        file = next((each for each in changed if each.path == path), None)
        stored = commit.read((file and file.old_path) or path) if commit else None
        then: list[str | None] = [*_masked_lines(stored, path)] if stored is not None else []
        for old, length, start, lines in _hunks(file.patch if file else ""):
            then += [None] * (start - len(then))
            # A hunk of a new file stands for all of it, also where a file was reviewed whole.
            then[start : start + length if old or start else None] = lines
        for finding in review.findings if stored is None else ():
            for number, _, text in (line for line in finding.code_lines if finding.file == path and line.mark != "-"):
                then += [None] * ((number or 0) - len(then))
                if number and then[number - 1] is None:
                    then[number - 1] = text
        return ReviewedFile(then, _masked_lines(now, path))

    def start_of(self, finding: Finding) -> int | None:
        """The index at which the finding's lines stand now, or None if they have changed."""
        quoted = range((finding.line or 0) - 1, finding.end_line or finding.line or 0)
        if quoted.start < 0 or quoted.stop > len(self.then):
            return None
        start = self._places.get(quoted.start)
        if start is not None and all(self._places.get(index) == start + n for n, index in enumerate(quoted)):
            return start
        # They may have moved past other code. A copy of them that the review saw elsewhere does not count.
        lines = self.then[quoted.start : quoted.stop]
        others = {new for old, new in self._places.items() if old not in quoted}
        moved = [at for at in range(len(self.now)) if self.now[at : at + len(lines)] == lines and at not in others]
        only_one = sum(self.then[at : at + len(lines)] == lines for at in range(len(self.then))) == 1
        return moved[0] if len(moved) == 1 and only_one and None not in self.then else None

    def overwrites_new_work(self, splice: Splice) -> bool:
        """Whether the splice replaces a line that the review did not see."""
        gone = {line for index, line in enumerate(self.then) if index not in self._places}
        kept = set(self._places.values())
        return any(at not in kept and self.now[at] not in gone for at in range(splice.start, splice.end))

    @cached_property
    def _places(self) -> dict[int, int]:
        """For each line that is still there, its index then and now."""
        blocks = SequenceMatcher[str | None](None, self.then, self.now, autojunk=False).get_matching_blocks()
        return {old + step: new + step for old, new, size in blocks for step in range(size)}


def _masked_lines(data: bytes, path: str) -> list[str]:
    return mask("\n".join(SourceFile(data).lines), path).split("\n")


def _hunks(patch: str) -> Iterator[tuple[int, int, int, list[str]]]:
    """Each hunk's old line number and length, the index at which its new lines start, and those lines."""
    for old, length, new, body in _HUNK.findall(patch):
        lines = [line[1:] for line in body.split("\n")[:-1] if line[0] != "-"]
        yield int(old), int(length or 1), int(new) - bool(lines), lines
