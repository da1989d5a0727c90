"""Masking the secrets in a diff. Each side is masked as a whole text, since a key may span lines."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from ensemble.repo.diff.filechange import FileChange, Hunk
from ensemble.repo.diff.hunks import HUNK_HEADER, DiffReader
from ensemble.repo.diff.parser import FILE_HEADER, sections
from ensemble.repo.secrets.mask import mask, mask_name, withheld

_KEY_START = "-----BEGIN PRIVATE KEY-----"
_INSIDE_KEY = re.compile(
    r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY|^[ \t\"']*+(?![0-9a-f]{64})[A-Za-z0-9+/]{64,76}+(?:\\n)?[\"' +,\\]*+$", re.M
)
_CUT_HEADING = 72
_DEFINITION = re.compile(r"[A-Za-z_$]|\s+(async|def|fn|func|function|fun|class|public|private|protected|pub)\b")
_HEADING_REACH = 500

_ByNumber = Mapping[int, str] | Sequence[str]


def masked_diff(data: bytes) -> bytes:
    """Return a diff that is safe to store: headers and masked hunks, without mail, messages and binary content."""
    reader, start = DiffReader(data), 0
    kept: list[bytes] = []
    for file, _, _ in sections(reader):
        lines = list(takewhile(lambda line: not HUNK_HEADER.match(line), reader.lines[start : reader.position]))
        # Without git's own line, a header is the two labels before the hunks, or the one line about a binary file.
        first = next((at for at, line in enumerate(lines) if FILE_HEADER.match(line)), -2 if file.hunks else -1)
        mask_hunks(file)
        kept += [*(os.fsencode(mask_name(os.fsdecode(line))) for line in lines[first:]), file.patch.encode()]
        start = reader.position
    return b"\n".join(kept)


def mask_from_files(file: FileChange, old_text: str, new_text: str) -> None:
    """Mask the hunks from the whole files, which catches a key that a hunk shows in part. Also set their headings."""
    if not file.hunks:
        return
    _note_withheld(file)
    old = ["", *mask(old_text, file.old_path or file.path).split("\n")]  # lines count from 1
    new = ["", *mask(new_text, file.path).split("\n")]
    for hunk in file.hunks:
        _replace_text(hunk, old, new)
        above = range(hunk.starts[0] - 1, max(0, hunk.starts[0] - _HEADING_REACH), -1)
        hunk.heading = next((old[number].strip()[:80] for number in above if _DEFINITION.match(old[number])), "")


def _note_withheld(file: FileChange) -> None:
    if file.hunks and (withheld(file.path) or withheld(file.old_path or "")):
        file.notes.append("a file that holds keys, by its name")


def _replace_text(hunk: Hunk, old: _ByNumber, new: _ByNumber) -> None:
    """Give each line its masked text. An unchanged line is masked if it is masked on either side."""
    for index, line in enumerate(hunk.lines):
        texts = [side[number] for side, number in ((new, line.new), (old, line.old)) if number is not None]
        if masked := [text for text in texts if text != line.text]:
            hunk.lines[index] = line._replace(text=masked[0])


def mask_hunks(file: FileChange) -> None:
    """Mask a diff that came without its files, in which a hunk may begin in the middle of a key."""
    _note_withheld(file)
    for hunk in file.hunks:
        old = _masked_side(file.old_path or file.path, {ln.old: ln.text for ln in hunk.lines if ln.old is not None})
        new = _masked_side(file.path, {ln.new: ln.text for ln in hunk.lines if ln.new is not None})
        _replace_text(hunk, old, new)
        # Git cuts a long heading short, and half a secret is no longer recognised.
        unsafe = len(hunk.heading.encode()) >= _CUT_HEADING or withheld(file.old_path or file.path)
        hunk.heading = "" if unsafe else _masked_side(file.path, {0: hunk.heading})[0]


def _masked_side(path: str, lines: dict[int, str]) -> dict[int, str]:
    text = "\n".join(lines.values())
    opening = _KEY_START if 1 not in lines and _INSIDE_KEY.search(text) else ""
    return dict(zip(lines, mask(f"{opening}\n{text}", path).split("\n")[1:], strict=False))
