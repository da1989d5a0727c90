"""Cuts a change into slices of related files that fit, at boundaries that other files' edits do not move."""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from ensemble.kinds.review.callers import callers
from ensemble.kinds.review.listing import headline, listing, numbered
from ensemble.models.calls import estimate_tokens
from ensemble.repo.diff.filechange import FileChange, Hunk, Line

_TEST_AFFIX = re.compile(r"^test_|_(test|spec)$|(?<=[a-z])Tests?$")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec"}
_OVERLAP_LINES = 8
_Place = tuple[str, ...]
"""A file's folders and stem."""


def slice_change(files: Sequence[FileChange], max_tokens: int) -> list[list[FileChange]]:
    sizes = {id(file): estimate_tokens(listing([file])) for file in files}
    if sum(sizes.values()) <= max_tokens:
        return [list(files)] if files else []
    ordered = _with_callers(_related_together([f for f in files if sizes[id(f)] <= max_tokens]), sizes, max_tokens)
    totals = [0, *accumulate(sum(sizes[id(file)] for file in unit) for _, unit in ordered)]
    priorities = [_cut_priority(before, after) for (before, _), (after, _) in pairwise(ordered)]

    def halve(start: int, stop: int) -> Iterator[list[FileChange]]:
        if totals[stop] - totals[start] <= max_tokens:
            yield [file for _, unit in ordered[start:stop] for file in unit]
            return
        # Names alone choose the cut, from the middle third: sizes decide only whether to cut again.
        margin = max(1, (stop - start) // 3)
        cut = min(range(start + margin, stop - margin + 1), key=lambda index: priorities[index - 1])
        yield from halve(start, cut)
        yield from halve(cut, stop)

    large = [[piece] for file in files if sizes[id(file)] > max_tokens for piece in _split_file(file, max_tokens)]
    return [*filter(None, halve(0, len(ordered))), *large]


def _with_callers(
    ordered: list[tuple[_Place, FileChange]], sizes: dict[int, int], max_tokens: int
) -> list[tuple[_Place, list[FileChange]]]:
    """Units that are never cut: the callers of a changed function move to its file, as far as they fit one slice."""
    files = [file for _, file in ordered]
    homes = list(range(len(files)))
    units = {index: [index] for index in homes}
    tokens = [sizes[id(file)] for file in files]
    # Tests come last, so that they do not take the room of the code that the change may break.
    for definer, caller in sorted(callers(files), key=lambda pair: _is_test(files[pair[1]].path)):
        home, other = homes[definer], homes[caller]
        if home != other and tokens[home] + tokens[other] <= max_tokens:
            tokens[home] += tokens[other]
            for index in units.pop(other):
                homes[index] = home
                units[home].append(index)
    return [(ordered[home][0], [files[index] for index in sorted(unit)]) for home, unit in units.items()]


def _related_together(files: list[FileChange]) -> list[tuple[_Place, FileChange]]:
    """Sorted by folder and stem, so that a header or a test stands beside its source."""
    homes = {_stem(file.path): _folders(file.path) for file in files if not _is_test(file.path)}

    def place(path: str) -> _Place:
        folders = homes.get(_stem(path), _folders(path)) if _is_test(path) else _folders(path)
        return (*folders, _stem(path))

    return sorted(((place(file.path), file) for file in files), key=lambda pair: (pair[0], pair[1].path))


def _folders(path: str) -> list[str]:
    return path.split("/")[:-1]


def _stem(path: str) -> str:
    return _TEST_AFFIX.sub("", posixpath.basename(path).lstrip(".").partition(".")[0])


def _is_test(path: str) -> bool:
    name = posixpath.basename(path).partition(".")[0]
    return bool(_TEST_AFFIX.search(name) or _TEST_FOLDERS.intersection(_folders(path)))


def _cut_priority(before: _Place, after: _Place) -> tuple[int, bytes]:
    """A sort key for cutting between two files: lowest where their paths have least in common."""
    shared = next((depth for depth, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), len(after))
    return shared, hashlib.sha256("/".join(after).encode(errors="replace")).digest()


def _split_file(file: FileChange, max_tokens: int) -> Iterator[FileChange]:
    room = max_tokens - estimate_tokens(headline(file)) - 20
    hunks: list[Hunk] = []
    used = 0
    for hunk in (piece for whole in file.hunks for piece in _split_hunk(whole, room)):
        size = estimate_tokens(hunk.heading + numbered(hunk.lines)) + 2
        if hunks and used + size > room:
            yield replace(file, hunks=hunks, notes=[*file.notes, "in part"])
            hunks, used = [], 0
        hunks.append(hunk)
        used += size
    yield replace(file, hunks=hunks, notes=[*file.notes, "in part"])


def _split_hunk(hunk: Hunk, room: int) -> Iterator[Hunk]:
    """Cut a long hunk into pieces. They overlap a little, so that a statement at a cut is whole in one."""
    lines: list[Line] = []
    used = 0
    for line in (piece for whole in hunk.lines for piece in _split_line(whole, max(room // 2, 1))):
        size = estimate_tokens(numbered([line]))
        if lines and used + size > room:
            yield replace(hunk, lines=lines)
            lines = lines[-_OVERLAP_LINES:]
            if (used := estimate_tokens(numbered(lines))) > room // 8:
                lines, used = [], 0
        lines.append(line)
        used += size
    yield replace(hunk, lines=lines)


def _split_line(line: Line, chars: int) -> Iterator[Line]:
    return (line._replace(text=line.text[start : start + chars]) for start in range(0, len(line.text) or 1, chars))
