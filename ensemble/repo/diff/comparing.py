"""Hunks from the content of both sides.

Git compares decoded copies in an empty folder, where no setting or attribute of the user's or the change's applies.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble import limits
from ensemble.common.files import lines_of
from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import FileChange, Hunk, Line
from ensemble.repo.diff.functions import with_whole_functions
from ensemble.repo.diff.parser import parse_diff
from ensemble.repo.git.command import Git

_NARROW_CONTEXT = 3
_WIDER_CONTEXT = {40: 20, 150: 10}
"""Lines of context, for a change with at most this many hunks."""
_LONGEST_FUNCTION = {10: 200, 40: 100, 150: 40}
"""The lines of the longest function that is shown whole, for a change with at most this many hunks."""
_NARROW = "Pass paths to review it in parts, or list data files under review.ignore."


@dataclass
class Comparison:
    file: FileChange
    old: str
    new: str


def compare(comparisons: list[Comparison]) -> None:
    """Give each file its hunks, not yet masked."""
    edited = [each for each in comparisons if each.old and each.new and each.old != each.new]
    for each in comparisons:
        if bool(each.old) != bool(each.new):
            each.file.hunks = [Hunk([*_whole("-", each.old), *_whole("+", each.new)])]
    if not edited:
        return
    try:
        with TemporaryDirectory(prefix="ensemble-") as folder:
            _compare_in(Path(folder), edited)
    except OSError as error:
        raise UsageError(f"Cannot write temporary files: {error.strerror}. Set TMPDIR to a writable folder.") from error


def _whole(mark: str, text: str) -> Iterable[Line]:
    for number, line in enumerate(lines_of(text), 1):
        yield Line(mark, number if mark == "-" else None, number if mark == "+" else None, line.rstrip("\r"))


def _compare_in(folder: Path, edited: list[Comparison]) -> None:
    for side in "ab":
        (folder / side).mkdir()
        for number, each in enumerate(edited):
            (folder / side / str(number)).write_bytes((each.old if side == "a" else each.new).encode())
    files = _diff(folder, _NARROW_CONTEXT)
    hunks = sum(len(file.hunks) for file in files)
    if context := next((context for most, context in _WIDER_CONTEXT.items() if hunks <= most), None):
        files = _diff(folder, context)
    longest = next((lines for most, lines in _LONGEST_FUNCTION.items() if hunks <= most), None)
    for file in files:
        each = edited[int(file.path)]
        each.file.hunks = with_whole_functions(file.hunks, each.new, longest) if longest else file.hunks


def _diff(folder: Path, context: int) -> list[FileChange]:
    nowhere = dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_DIR"), os.devnull)
    empty = dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), str(folder))
    off = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0", "GIT_CONFIG_PARAMETERS": ""}
    options = ("--no-index", "--text", "--no-renames", "--no-prefix", f"--unified={context}")
    diff = Git(folder, nowhere | empty | off).run("diff", *options, "a", "b", ok=(0, 1))
    refuse_past_limits(0, diff.count(b"\n+") + diff.count(b"\n-") - 2 * diff.count(b"\nindex "))  # before parsing
    return parse_diff(diff)


def refuse_past_limits(size: int, lines: int) -> None:
    if size > limits.DIFF_BYTES:
        raise UsageError(f"The change is larger than the limit of {limits.DIFF_BYTES // limits.MB} MB. {_NARROW}")
    if lines > limits.CHANGED_LINES:
        raise UsageError(f"The change has more than the limit of {limits.CHANGED_LINES:,} changed lines. {_NARROW}")
