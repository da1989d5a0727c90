"""The files of a repository at one moment: the working tree, the index or a commit.

A snapshot never gives out what lies outside its root, is ignored, belongs to `.git`, or is withheld by name.
"""

import os
import posixpath
from abc import abstractmethod
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import islice
from pathlib import Path
from threading import RLock
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ensemble import limits
from ensemble.common.files import Folder, decode
from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.repo.content import is_binary
from ensemble.repo.diff.filechange import SUBMODULE, SYMLINK
from ensemble.repo.git.blobs import BATCH, Blobs, read_from_disk
from ensemble.repo.git.command import Git, repository_at
from ensemble.repo.notebooks import shown_text
from ensemble.repo.patterns import lenient_spec
from ensemble.repo.secrets.mask import withheld

_LINK_HOPS = 16
_INSTALLED = ("node_modules", "__pycache__", "venv", "site-packages")


class Snapshot(AbstractContextManager["Snapshot"]):
    root: Path
    truncated = False
    """Whether the last listing stopped at its limit."""
    base: str | None = "HEAD"
    """The commit that these files are compared with; None if there is none, or it is not known."""

    def read(self, path: str) -> bytes | None:
        """Return the content without masking it. Raises UsageError past the size limit."""
        real = self._readable(path)
        data = None if real is None else self._read(real)
        if data is not None and len(data) > limits.SOURCE_FILE_BYTES:
            size = limits.SOURCE_FILE_BYTES // limits.MB
            raise UsageError(f"{path} is larger than the limit of {size} MB. Choose a smaller file.")
        return data

    def text(self, path: str) -> str | None:
        """Return the decoded and masked content, or None for a missing, binary or withheld file."""
        data = self.read(path)
        return None if data is None or is_binary(path, data) else shown_text(path, data)

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Read many files, skipping those that are missing, withheld or too large."""
        for path in paths:
            try:
                data = self.read(path)
            except UsageError:
                continue
            if data is not None:
                yield path, data

    def under(self, folder: str) -> list[str]:
        real = self.resolve(folder)
        if real is None:
            return []
        prefix, shown = _as_prefix(real), _as_prefix(posixpath.normpath(folder))
        return [shown + path[len(prefix) :] for path in self._under(prefix)]

    def close(self) -> None:
        """Stop any git process. A later read starts one again."""

    def __exit__(self, *_: object) -> None:
        self.close()

    def resolve(self, path: str) -> str | None:
        """Follow the links in a path. Return None if it leads out of the root."""
        pending, parts, hops = deque(path.split("/")), list[str](), 0
        if posixpath.isabs(path) or "\0" in path:
            return None
        while pending:
            part = pending.popleft()
            if part == "..":
                if not parts:
                    return None
                parts.pop()
            elif part not in ("", "."):
                target = self._link_target("/".join([*parts, part]))
                hops += target is not None
                if target is None:
                    parts.append(part)
                elif posixpath.isabs(target) or hops > _LINK_HOPS:
                    return None
                else:
                    pending.extendleft(reversed(target.split("/")))
        return "/".join(parts)

    def _readable(self, path: str) -> str | None:
        real = self.resolve(path)
        return None if real is None or withheld(path) or withheld(real) else real

    def _link_target(self, path: str) -> str | None:
        """Return where a link on disk points, or None if the path is no link."""
        try:
            target = Path(os.readlink(f"{self.root}/{path}"))  # noqa: PTH115 (this runs for every folder of every file)
        except OSError:
            return None
        if target.is_relative_to(self.root):
            return "../" * path.count("/") + target.relative_to(self.root).as_posix()
        return "/" if target.anchor else target.as_posix()

    @abstractmethod
    def _read(self, path: str) -> bytes | None: ...

    @abstractmethod
    def _under(self, prefix: str) -> list[str]: ...


class TreeEntry(NamedTuple):
    mode: str
    blob: str
    """The git object id; empty for a file that is only on disk."""
    name: bytes

    @property
    def path(self) -> str:
        return self.name.decode("ascii") if self.name.isascii() else decode(self.name)  # halves the time of a listing


class GitSnapshot(Snapshot):
    """The files on disk that git lists. The list is made once, when it is first needed."""

    def __init__(self, git: Git, listing: Callable[[], Iterable[TreeEntry]], revision: str | None = None) -> None:
        self.root, self.git, self.revision = git.cwd, git, revision
        self._listing = listing
        self._entries: dict[str, TreeEntry] | None = None
        self._lock = RLock()

    @property
    def entries(self) -> dict[str, TreeEntry]:
        with self._lock:
            if self._entries is None:
                self._entries = {entry.path: entry for entry in self._listing() if entry.mode != SUBMODULE}
            return self._entries

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.entries)

    def _under(self, prefix: str) -> list[str]:
        return self._sorted[bisect_left(self._sorted, prefix) : bisect_left(self._sorted, prefix + "\U0010ffff")]

    def _read(self, path: str) -> bytes | None:
        entry = self.entries.get(path)
        return read_from_disk(f"{self.root}/{os.fsdecode(entry.name)}") if entry else None


class StoredSnapshot(GitSnapshot):
    """The files of a commit or of the index."""

    def __init__(self, git: Git, listing: Callable[[], Iterable[TreeEntry]], revision: str | None = None) -> None:
        super().__init__(git, listing, revision)
        self._blobs = Blobs(git)

    def close(self) -> None:
        self._blobs.close()

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        entries = self.entries
        stored = ((path, entry.blob) for path in paths if (entry := entries.get(self._readable(path) or "")))
        while batch := dict(islice(stored, BATCH)):
            try:
                read = zip(batch, self._blobs.read_all(list(batch.values())), strict=True)
            except UsageError:  # a partial clone lacks one of them
                yield from super().contents(batch)
            else:
                yield from ((path, data) for path, data in read if len(data) <= limits.SOURCE_FILE_BYTES)

    def _link_target(self, path: str) -> str | None:
        entry = self.entries.get(path)
        return decode(self._blobs.read(entry.blob)) if entry and entry.mode == SYMLINK else None

    def _read(self, path: str) -> bytes | None:
        entry = self.entries.get(path)
        return self._blobs.read(entry.blob) if entry else None


class FolderSnapshot(Snapshot):
    """A folder outside any repository. It may be a home folder, so hidden folders stay closed and listings bounded."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def _ignored(self) -> GitIgnoreSpec:
        rules = decode(Folder(self.root).read(".gitignore") or b"").split("\n")
        return lenient_spec([*rules, ".*/", *(f"{name}/" for name in _INSTALLED)])

    def _read(self, path: str) -> bytes | None:
        file = (self.root / path).resolve()
        visible = file.is_relative_to(self.root) and not self._ignored.match_file(path)
        return read_from_disk(str(file)) if visible else None

    def _under(self, prefix: str) -> list[str]:
        paths, folders, seen = [], deque([prefix]), 0
        while folders and seen < limits.FOLDER_ENTRIES:
            folder = folders.popleft()
            _, subfolders, names = next(os.walk(self.root / folder), ("", [], []))
            seen += len(subfolders) + len(names)
            paths += [folder + name for name in names if not self._ignored.match_file(folder + name)]
            below = [f"{folder}{name}/" for name in subfolders if not (self.root / folder / name).is_symlink()]
            folders += [path for path in below if not self._ignored.match_file(path)]
        self.truncated = bool(folders)
        return sorted(paths)


def working_tree(cwd: Path) -> Snapshot:
    root = Project.at(cwd).root
    git = repository_at(root)
    return GitSnapshot(git, lambda: _on_disk(git)) if git else FolderSnapshot(root)


def index(git: Git) -> Snapshot:
    records = git.records("ls-files", "--stage")  # read now, as the user may go on staging
    return StoredSnapshot(git, lambda: (_entry(record, blob=1) for record in records))


def commit(git: Git, revision: str) -> Snapshot:
    """Return the files of the commit or tree with this object id."""
    return StoredSnapshot(
        git, lambda: (_entry(each, blob=2) for each in git.records("ls-tree", "-r", revision)), revision
    )


def _entry(record: bytes, blob: int) -> TreeEntry:
    fields, _, name = record.partition(b"\t")
    parts = fields.decode("ascii").split(" ")
    return TreeEntry(parts[0], parts[blob], name)


def _on_disk(git: Git) -> Iterator[TreeEntry]:
    records = git.records("ls-files", "-t", "--stage", "--deleted", "--others", "--exclude-standard")
    removed = {record[2:] for record in records if record.startswith(b"R")}
    for record in records:
        if record.startswith(b"?"):
            if not record.endswith(b"/"):  # a nested repository
                yield TreeEntry("", "", record[2:])
        elif record[2:] not in removed:
            yield _entry(record[2:], blob=1)


def _as_prefix(folder: str) -> str:
    return "" if folder in ("", ".") else f"{folder}/"
