"""A stored patch as numbered rows, and a review's diff with each finding under its row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ensemble import limits
from ensemble.common.files import lines_of
from ensemble.common.wording import count
from ensemble.results import ChangedFile, Finding, ReviewResult

CONTEXT_ROWS = 8
SHORT_DIFF_ROWS = 80
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass
class Row:
    """`old` and `new` are the row's line in each file, or the next line of a file that does not hold it."""

    mark: str
    """+, - or a space; @ for a hunk's header and for remarks."""
    text: str
    old: int = 0
    new: int = 0
    findings: list[Finding] = field(default_factory=list)
    quoted: bool = False

    def line_in(self, side: str) -> int | None:
        if side == "old":
            return self.old if self.mark in " -" else None
        return self.new if self.mark in " +" else None


@dataclass
class AnnotatedDiff:
    files: list[tuple[ChangedFile, list[Row], bool]] = field(default_factory=list)
    """Each file, its rows, and whether those are all of them. Files with findings come first."""
    elsewhere: list[Finding] = field(default_factory=list)
    """Findings whose line is not in the diff."""
    not_shown: list[ChangedFile] = field(default_factory=list)

    @property
    def is_short(self) -> bool:
        return sum(len(rows) for _, rows, _ in self.files) <= SHORT_DIFF_ROWS


def rows(patch: str) -> Iterator[Row]:
    old = new = 0
    for line in lines_of(patch):
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
        if (mark := line[:1] or " ") not in "+- ":
            yield Row("@", line, old, new)
            continue
        yield Row(mark, line[1:], old, new)
        old += mark != "+"
        new += mark != "-"


def new_line(finding: Finding, patch: str) -> int | None:
    """The finding's line in the new file. A finding on removed code goes where that code was."""
    if finding.side == "new":
        return finding.line
    return next((row.new for row in rows(patch) if row.line_in("old") == finding.line), finding.line)


def annotate(result: ReviewResult) -> AnnotatedDiff:
    """The diff with the findings in place. Once the page is full, only the rows around them are shown."""
    by_file: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in result.findings:
        by_file[finding.file].append(finding)
    skipped = {each.file for each in result.skipped}
    files = [file for file in result.change.files if file.patch or file.path not in skipped] if result.change else []
    diff, room, attached = AnnotatedDiff(), limits.HTML_DIFF_LINES, set()
    for file in sorted(files, key=lambda file: file.path not in by_file):
        findings, size = by_file.pop(file.path, []), file.patch.count("\n") + 1
        shown = list(rows(file.patch)) if size <= room or findings else []
        sides = {side: {row.line_in(side): row for row in shown} for side in ("old", "new")}
        attached |= {finding.number for finding in findings if _attach(finding, sides[finding.side])}
        if size <= room:
            room -= size
            diff.files.append((file, shown, True))
        elif excerpt := _around_findings(shown):
            diff.files.append((file, excerpt, False))
        else:
            diff.not_shown.append(file)
    diff.elsewhere = [finding for finding in result.findings if finding.number not in attached]
    return diff


def _attach(finding: Finding, by_line: dict[int | None, Row]) -> bool:
    """Mark the finding's rows as quoted and put it under the last one. False if its line has no row."""
    if not (line := finding.line) or line not in by_line:
        return False
    while line < (finding.end_line or 0) and line + 1 in by_line:
        by_line[line].quoted = True
        line += 1
    by_line[line].quoted = True
    by_line[line].findings.append(finding)
    return True


def folds(rows: list[Row]) -> Iterator[tuple[bool, list[Row]]]:
    """Runs of rows, and whether each starts folded: all but what is near a finding or, if there is none, a change."""
    quoted = [index for index, row in enumerate(rows) if row.quoted]
    near = _near(quoted or [index for index, row in enumerate(rows) if row.mark in "+-"], 4)
    for shown, indexes in groupby(range(len(rows)), near.__contains__):
        run = [rows[index] for index in indexes]
        yield not shown and len(run) > 5, run


def fold_label(rows: list[Row]) -> str:
    lines, changed = sum(row.mark != "@" for row in rows), sum(row.mark in "+-" for row in rows)
    return f"{count(lines, 'more line')}, {changed:,} changed" if changed else count(lines, "unchanged line")


def _near(anchors: list[int], reach: int) -> set[int]:
    return {index + offset for index in anchors for offset in range(-reach, reach + 1)}


def _around_findings(rows: list[Row]) -> list[Row]:
    near = _near([index for index, row in enumerate(rows) if row.findings], CONTEXT_ROWS)
    gap = Row("@", "…")
    return [row if index in near else gap for index, row in enumerate(rows) if index in near or index - 1 in near]
