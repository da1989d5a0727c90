"""Telling Ensemble's reports and plans from the user's work, when they lie untracked in the project."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ensemble.common.files import decode, read_bytes
from ensemble.common.project import user_folder, write_user_file
from ensemble.errors import UsageError
from ensemble.repo.change.unchanged import STEERING
from ensemble.repo.content import is_source
from ensemble.repo.diff.filechange import FILE
from ensemble.repo.git.edits import Edit

_REPORT_SUFFIXES = (".md", ".markdown", ".txt", ".json", ".sarif", ".html", ".htm")
_DIGESTS = "outputs.txt"
_REMEMBERED = 1000


def remember_output(text: str) -> None:
    """Save a hash of a report, so that later reviews recognise a file that holds it and leave it out."""
    digest = _digest(text.encode(errors="replace"))
    with suppress(UsageError):  # the file is then reviewed like any other
        write_user_file(_DIGESTS, "\n".join([*_remembered(), digest][-_REMEMBERED:]))


def own_files(root: Path, edits: list[Edit], named: Collection[str]) -> set[Edit]:
    """Find the edits that are reports or plans. `named` holds the absolute paths of this run's own.

    A tracked or executable file never counts, nor does a likely name alone, so that code cannot hide as a report.
    """
    untracked = {
        edit: root / os.fsdecode(edit.new.name)
        for edit in edits
        if edit.untracked and not edit.old and edit.new and edit.new.mode == FILE
        if not STEERING.fullmatch(edit.new.path)
    }
    digests = set(_remembered()) if untracked else set()
    return {edit for edit, path in untracked.items() if _is_own(path, named, digests)}


def _is_own(path: Path, named: Collection[str], digests: set[str]) -> bool:
    try:
        empty = path.stat().st_size == 0  # as report.md is during `ensemble review > report.md`
        if path.suffix.lower() not in _REPORT_SUFFIXES:
            return empty and not is_source(path.name)
        return empty or str(path) in named or (path.is_file() and _digest(read_bytes(path)) in digests)
    except (OSError, UsageError):
        return False


def _remembered() -> list[str]:
    try:
        return decode(read_bytes(user_folder() / _DIGESTS)).split()
    except UsageError:
        return []


def _digest(data: bytes) -> str:
    """Hash the decoded text, since a shell's `>` may change the encoding and line ends."""
    return hashlib.sha256(decode(data).encode()).hexdigest()
