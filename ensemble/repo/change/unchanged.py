"""The project's files with the change undone, so that a change cannot alter the rules of its own review."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from ensemble.common.project import Project
from ensemble.repo.diff.filechange import FileChange
from ensemble.results import ChangedFile

STEERING = re.compile(
    r"(?i:\.ensemble(/.*)?|(.*/)?(AGENTS|CLAUDE)\.md)|(.*/)?(REVIEW\.md|BUGBOT\.md|\.cursor/rules/.*)|\.cursorrules"
    r"|\.github/(copilot-instructions\.md|instructions/.*)|\.(augment|claude)/rules/.*|\.augment[-/]guidelines(\.md)?"
)


class Unchanged:
    """Reads files as they were before the change. `earlier` returns one, or None if it was missing or is unknown."""

    def __init__(
        self, edited: Project, files: Iterable[FileChange | ChangedFile], earlier: Callable[[str], bytes | None]
    ) -> None:
        self._edited, self._earlier = edited, earlier
        paths = (path for file in files for path in (file.path, file.old_path) if path)
        self._touched = {path.lower(): path for path in paths}  # some disks ignore case

    @property
    def project(self) -> Project:
        return Project(self._edited.root, self, self._edited)

    @property
    def steering(self) -> list[str]:
        """The changed settings and instruction files whose edits are ignored for this review."""
        return sorted(path for path in self._touched.values() if STEERING.fullmatch(path) and self._undone(path))

    def read(self, path: str) -> bytes | None:
        return self._earlier(path) if self._undone(path) else self._edited.files.read(path)

    def under(self, folder: str) -> list[str]:
        touched = (path for path in self._touched.values() if not folder or path.startswith(f"{folder}/"))
        paths = {*self._edited.files.under(folder), *touched}
        return sorted(path for path in paths if not self._undone(path) or self._earlier(path) is not None)

    def _undone(self, path: str) -> bool:
        """Whether to read the earlier version: the file is changed, and the user has not trusted the new one."""
        return any(way.lower() in self._touched for way in self._ways(path)) and not self._edited.trusts(path)

    def _ways(self, path: str) -> Iterator[str]:
        """List the paths through which a change can alter this file: itself, its folders, and its link's target."""
        yield path
        yield from map(str, PurePosixPath(path).parents)
        root = self._edited.root
        yield Path(os.path.relpath(os.path.realpath(root / path), root)).as_posix()
