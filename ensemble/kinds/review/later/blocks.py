"""Tells what is new in a change from hashes of its lines, so that a rebase or a force-push changes nothing."""

import hashlib
import json
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from ensemble.repo.diff.filechange import FileChange, Hunk

_USUAL_LINES = 12
_MOST_LINES = 40
_CONTEXT_LINES = 12


class Block(NamedTuple):
    hash: str
    lines: range
    """Its positions in `FileChange.lines`."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def blocks_of(file: FileChange) -> list[Block]:
    """The first block has no lines, and stands for the file's name and mode."""
    lines = [line.mark + line.text for line in file.lines]
    header = Block(digest(file.path, file.status, file.notes), range(0))
    return [header, *(Block(digest(lines[span.start : span.stop]), span) for span in _spans(lines))]


def _spans(lines: list[str]) -> Iterator[range]:
    """The lines themselves choose the cuts, so an edit does not move the cuts after it."""
    start = 0
    for stop in range(1, len(lines) + 1):
        mark = zlib.crc32("".join(lines[max(0, stop - 3) : stop]).encode(errors="replace"))
        if mark % _USUAL_LINES == 0 or stop - start == _MOST_LINES or stop == len(lines):
            yield range(start, stop)
            start = stop


def changed_blocks(now: Sequence[Block], before: Sequence[str], unread: Collection[str] = ()) -> list[Block]:
    """The blocks to read: the new, moved or `unread` ones, and those on both sides of removed lines."""
    hashes = [block.hash for block in now]
    changed = {index for index, each in enumerate(hashes) if each in unread}
    for tag, _, _, start, stop in SequenceMatcher(None, before, hashes).get_opcodes() if hashes != before else ():
        if tag != "equal":
            changed.update(range(start, stop) or (start - 1, start))
    return [block for index, block in enumerate(now) if index in changed]


def excerpt(file: FileChange, blocks: Sequence[Block]) -> FileChange:
    """The file with only these blocks and the lines around them."""
    near = (range(each.lines.start - _CONTEXT_LINES, each.lines.stop + _CONTEXT_LINES) for each in blocks if each.lines)
    shown = {position for span in near for position in span}
    hunks: list[Hunk] = []
    start = 0
    for hunk in file.hunks:
        for keep, run in groupby(enumerate(hunk.lines, start), key=lambda pair: pair[0] in shown):
            if keep:
                positions, lines = zip(*run, strict=True)
                hunks.append(replace(hunk, lines=list(lines), heading=hunk.heading if positions[0] == start else ""))
        start += len(hunk.lines)
    return file if hunks == file.hunks else replace(file, hunks=hunks, notes=[*file.notes, "in part"])


def renames(
    files: Sequence[FileChange], now: Mapping[str, list[Block]], before: Mapping[str, list[str]]
) -> dict[str, str]:
    """The new path of each file that has left the change under its old one: by git, or else by shared blocks."""
    arrived = [file for file in files if file.path not in before]
    moved = {file.old_path: file.path for file in arrived if file.old_path in before and file.old_path not in now}
    homes = {each: path for path, hashes in before.items() if path not in now for each in hashes}
    for file in arrived:
        shared = (homes[block.hash] for block in now[file.path] if block.hash in homes)
        if file.path not in moved.values() and (old := next((path for path in shared if path not in moved), None)):
            moved[old] = file.path
    return {old: new for old, new in moved.items() if old}
