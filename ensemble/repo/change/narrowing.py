"""The paths that a user names, which narrow any change."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ensemble import limits
from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import FileChange
from ensemble.repo.snapshot import Snapshot


@dataclass(frozen=True)
class Wanted:
    given: str
    path: str
    """The path from the root, with forward slashes; "." is the root itself."""

    @staticmethod
    def parse(root: Path, cwd: Path, given: str) -> "Wanted":
        path = Path(os.path.normpath(cwd.resolve() / given))
        # A link that git tracks is a file of its own, so the last part is followed only to get into the root.
        for place in (Path(os.path.realpath(path.parent)) / path.name, Path(os.path.realpath(path))):
            if place.is_relative_to(root):
                return Wanted(given, place.relative_to(root).as_posix())
        raise UsageError(
            f"{given} is outside {root}. Run ensemble in the project that holds it. A diff goes after --diff."
        )

    def covers(self, path: str) -> bool:
        if self.path in (".", path) or path.startswith(f"{self.path}/"):
            return True
        return ("*" in self.path or "?" in self.path) and fnmatchcase(path, self.path)

    def covers_change(self, file: FileChange) -> bool:
        return self.covers(file.path) or (file.old_path is not None and self.covers(file.old_path))

    def files_in(self, snapshot: Snapshot) -> list[str]:
        """List the files that the path covers. Raises UsageError if there are none, or too many."""
        place = snapshot.root / self.path
        is_folder = os.path.isdir(place) and not place.is_symlink()  # noqa: PTH112 (never raises)
        start = self.path if is_folder else re.split(r"[*?]", self.path)[0].rpartition("/")[0]
        paths = [path for path in snapshot.under(start) if self.covers(path)]
        if snapshot.truncated and paths != [self.path]:
            raise UsageError(f"{self.given} holds more than {limits.FOLDER_ENTRIES:,} files. Name a smaller folder.")
        if not paths:
            raise UsageError(
                f"{self.given} matches no file to review. Check the path, and that it is not ignored. "
                "A branch goes after --base, and a commit after --commit."
            )
        return paths


def selects(wanted: list[Wanted], file: FileChange) -> bool:
    return not wanted or any(each.covers_change(file) for each in wanted)
