"""Relating a diff from a file or a pipe to the working tree, which may hold its old side, its new side or neither."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ensemble.repo.change.rules import HEADER_LINES
from ensemble.repo.content import as_text
from ensemble.repo.diff.filechange import FileChange, Line
from ensemble.repo.snapshot import Snapshot


def start_at_root(files: list[FileChange], root: Path, cwd: Path) -> None:
    """With diff.relative or plain `diff`, paths start at the folder in which the diff was made."""
    from_cwd, from_root = (sum(os.path.lexists(top / file.path) for file in files) for top in (cwd, root))
    if from_cwd > from_root:
        folder = cwd.relative_to(root).as_posix()
        for file in files:
            file.path, file.old_path = f"{folder}/{file.path}", file.old_path and f"{folder}/{file.old_path}"


def base_reader(files: list[FileChange], snapshot: Snapshot) -> Callable[[str], bytes | None]:
    """The working tree, less each file into which the diff could have put a rule for skipping."""
    rewritten = {file.path for file in files if file.path.endswith(".gitattributes") or _changes_header(file)}
    return lambda path: None if path in rewritten else snapshot.read(path)


def old_sides(files: list[FileChange], places: list[Snapshot]) -> Callable[[str], bytes | None]:
    """A file before the diff, if one of the places holds that. The diff's own account of it could be made up."""
    by_path = {file.old_path or file.path: file for file in files if file.status != "added"}

    def read(path: str) -> bytes | None:
        versions = (data for place in places for _, data in place.contents([path])) if path in by_path else ()
        return next((data for data in versions if _is_old_side(by_path[path], as_text(data))), None)

    return read


def notes(files: list[FileChange], snapshot: Snapshot) -> list[str]:
    edited = {file.path: file for file in files if file.hunks and not file.link}
    if all(_is_applied(edited[path], as_text(data)) for path, data in snapshot.contents(edited)):
        return []
    return ["The files here differ from the diff's new side. The members' tools read them as they are."]


def _changes_header(file: FileChange) -> bool:
    lines = (line for hunk in file.hunks for line in hunk.lines if line.mark != " ")
    return any((line.old or line.new or 0) <= HEADER_LINES for line in lines)


def _is_applied(file: FileChange, text: str) -> bool:
    return _holds(text, ((line.new, line.text) for line in _legible(file)))


def _is_old_side(file: FileChange, text: str) -> bool:
    """Lines that were only appended leave the old ones in place, so the added ones must be missing too."""
    lines = _legible(file)
    added = {line.text for line in lines if line.mark == "+"}
    fits = _holds(text, ((line.old, line.text) for line in lines))
    return fits and not (added and added <= set(text.split("\n")))


def _legible(file: FileChange) -> list[Line]:
    return [line for hunk in file.hunks for line in hunk.lines if "[masked" not in line.text]


def _holds(text: str, lines: Iterable[tuple[int | None, str]]) -> bool:
    actual = dict(enumerate(text.split("\n"), 1))
    return all(actual.get(number) == line for number, line in lines if number)
