"""Masking the secrets in a change. Each side is masked as a whole text, since a key may span lines."""

import re
from collections.abc import Mapping, Sequence

from ensemble.repo.diff.filechange import FileChange, Hunk
from ensemble.repo.secrets.mask import mask, mask_name, withheld
from ensemble.results import Skipped

_KEY_START = "-----BEGIN PRIVATE KEY-----"
_INSIDE_KEY = re.compile(
    r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY|^[ \t\"']*+(?![0-9a-f]{64})[A-Za-z0-9+/]{64,76}+(?:\\n)?[\"' +,\\]*+$", re.M
)
_CUT_HEADING = 72

_ByNumber = Mapping[int, str] | Sequence[str]


def masked_lines(path: str, text: str) -> list[str]:
    return mask(text, path).split("\n")


def note_withheld(file: FileChange) -> None:
    if file.hunks and (withheld(file.path) or withheld(file.old_path or "")):
        file.notes.append("a file that holds keys, by its name")


def mask_paths(files: list[FileChange], skipped: dict[str, Skipped]) -> dict[str, Skipped]:
    """Mask tokens in the files' names, once nothing more is read by name. Returns `skipped` under the new names."""
    for file in files:
        file.path, file.old_path = mask_name(file.path), file.old_path and mask_name(file.old_path)
    return {mask_name(path): each.model_copy(update={"file": mask_name(each.file)}) for path, each in skipped.items()}


def replace_text(hunk: Hunk, old: _ByNumber, new: _ByNumber) -> None:
    """Give each line its masked text. Where the sides differ on an unchanged line, one of them masked it."""
    for index, line in enumerate(hunk.lines):
        texts = [side[number] for side, number in ((new, line.new), (old, line.old)) if number is not None]
        if masked := [text for text in texts if text != line.text]:
            hunk.lines[index] = line._replace(text=masked[0])


def mask_hunks(file: FileChange) -> None:
    """For a diff that came without its files, where a hunk may begin in the middle of a key."""
    note_withheld(file)
    for hunk in file.hunks:
        old = _masked_side(file.old_path or file.path, {ln.old: ln.text for ln in hunk.lines if ln.old is not None})
        new = _masked_side(file.path, {ln.new: ln.text for ln in hunk.lines if ln.new is not None})
        replace_text(hunk, old, new)
        # Git cuts a long heading short, and half a secret is no longer recognised.
        unsafe = len(hunk.heading.encode()) >= _CUT_HEADING or withheld(file.old_path or file.path)
        hunk.heading = "" if unsafe else _masked_side(file.path, {0: hunk.heading})[0]


def _masked_side(path: str, lines: dict[int, str]) -> dict[int, str]:
    text = "\n".join(lines.values())
    opening = _KEY_START if 1 not in lines and _INSIDE_KEY.search(text) else ""
    return dict(zip(lines, masked_lines(path, f"{opening}\n{text}")[1:], strict=False))
