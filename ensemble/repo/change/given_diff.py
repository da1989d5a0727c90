"""Relating a diff from a file or a pipe to the working tree, which may hold its old side, its new side or neither."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ensemble.repo.change.rules import HEADER_LINES
from ensemble.repo.content import as_text
from ensemble.repo.diff.filechange import FileChange, Line
from ensemble.repo.notebooks import is_notebook
from ensemble.repo.snapshot import Snapshot


def start_at_root(files: list[FileChange], root: Path, cwd: Path) -> None:
    """With diff.relative or plain `diff`, paths start at the folder in which the diff was made."""
    from_cwd, from_root = (sum(os.path.lexists(top / file.path) for file in files) for top in (cwd, root))
    if from_cwd > from_root:
        folder = cwd.relative_to(root).as_posix()
        for file in files:
            file.path, file.old_path = f"{folder}/{file.path}", file.old_path and f"{folder}/{file.old_path}"


def base_reader(files: list[FileChange], snapshot: Snapshot) -> Callable[[str], bytes | None]:
    """Return a reader of the working tree that hides each file to which the diff may have added a skipping rule."""
    rewritten = {file.path for file in files if file.path.endswith(".gitattributes") or _changes_header(file)}
    return lambda path: None if path in rewritten else snapshot.read(path)


def old_sides(files: list[FileChange], places: list[Snapshot]) -> Callable[[str], bytes | None]:
    """Return a reader of the files before the diff. It looks in `places`, as the diff's own old lines may be false."""
    by_path = {file.old_path or file.path: file for file in files if file.status != "added"}

    def read(path: str) -> bytes | None:
        versions = (data for place in places for _, data in place.contents([path])) if path in by_path else ()
        return next((data for data in versions if _is_old_side(by_path[path], as_text(data))), None)

    return read


def notes(files: list[FileChange], snapshot: Snapshot) -> list[str]:
    edited = {file.path: file for file in files if file.hunks and not (file.link or is_notebook(file.path))}
    if all(_is_applied(edited[path], as_text(data)) for path, data in snapshot.contents(edited)):
        return []
    return ["The files here differ from the diff's new side. The members' tools read them as they are."]


def _changes_header(file: FileChange) -> bool:
    return any((line.old or line.new or 0) <= HEADER_LINES for line in file.lines if line.mark != " ")


def _is_applied(file: FileChange, text: str) -> bool:
    return _holds(text, ((line.new, line.text) for line in _unmasked_lines(file)))


def _is_old_side(file: FileChange, text: str) -> bool:
    """Whether the text is the file before the diff: it has the old lines, and lacks some of the added ones."""
    lines = _unmasked_lines(file)
    added = {line.text for line in lines if line.mark == "+"}
    fits = _holds(text, ((line.old, line.text) for line in lines))
    return fits and not (added and added <= set(text.split("\n")))


def _unmasked_lines(file: FileChange) -> list[Line]:
    return [line for line in file.lines if "[masked" not in line.text]


def _holds(text: str, lines: Iterable[tuple[int | None, str]]) -> bool:
    actual = dict(enumerate(text.split("\n"), 1))
    return all(actual.get(number) == line for number, line in lines if number)
