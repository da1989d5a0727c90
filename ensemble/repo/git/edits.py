"""Finding which files differ between two states, by name, mode and object id. No content is read here."""

import hashlib
import os
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import EXECUTABLE, FILE, SUBMODULE, SYMLINK, FileChange, FileStatus
from ensemble.repo.git.command import Git
from ensemble.repo.snapshot import TreeEntry

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"

# Looking into a submodule for uncommitted work would run git there, under that repository's settings.
_NOT_INSIDE_SUBMODULES = "--ignore-submodules=dirty"
_RAW = ("--raw", "--no-abbrev", "--find-renames", "-l1000", _NOT_INSIDE_SUBMODULES)


@dataclass(frozen=True)
class Edit:
    old: TreeEntry | None
    new: TreeEntry | None
    untracked: bool = False
    only_staged: bool = False
    """The index has this edit, and the working tree does not."""

    @property
    def maybe_only_touched(self) -> bool:
        """Whether perhaps only the file's date changed, which is enough for git to list it."""
        return not self.untracked and self.old is not None and self.new == self.old._replace(blob="")

    @property
    def names(self) -> set[bytes]:
        return {side.name for side in (self.old, self.new) if side}

    def outline(self) -> FileChange:
        """Describe the edit as a FileChange that has no hunks yet."""
        old, new = (side.path if side else None for side in (self.old, self.new))
        status: FileStatus = "added" if not old else "deleted" if not new else "modified" if old == new else "renamed"
        file = FileChange(new or old or "", old if status == "renamed" else None, status)
        file.note_modes(self.old and self.old.mode, self.new and self.new.mode)
        if self.untracked and self.old:
            file.notes.append("no longer tracked by git")
        if self.only_staged:
            file.notes.append("as staged; the working tree differs")
        return file


def committed(git: Git, base: str, head: str) -> list[Edit]:
    return _parse(git.records("diff-tree", "-r", *_RAW, base, head, "--"))


def staged(git: Git, base: str) -> list[Edit]:
    _refuse_conflicts(git)
    return _parse(git.records("diff-index", "--cached", "--ita-invisible-in-index", *_RAW, base, "--"))


def uncommitted(git: Git, base: str) -> list[Edit]:
    _refuse_conflicts(git)
    edits = _without_unstored_blobs(git, _parse(git.records("diff-index", *_RAW, base, "--")))
    others = git.records("ls-files", "--others", "--exclude-standard")
    untracked = {name: on_disk(git.cwd, name.removesuffix(b"/")) for name in others}
    touched = _only_touched(git, edits)
    tracked = []
    for edit in edits:
        if edit.old and not edit.new and edit.old.name in untracked:  # after `git rm --cached`
            tracked.append(replace(untracked.pop(edit.old.name), old=edit.old))
        elif edit not in touched:
            tracked.append(edit)
    return [*tracked, *untracked.values()]


def unstaged(git: Git) -> list[Edit]:
    """List the tracked files that differ from the index."""
    edits = _parse(git.records("diff-files", "--raw", "--no-abbrev", _NOT_INSIDE_SUBMODULES))
    touched = _only_touched(git, edits)
    return [edit for edit in edits if edit not in touched]


def on_disk(root: Path, name: bytes) -> Edit:
    """Describe a file on disk as newly added."""
    try:
        bits = (root / os.fsdecode(name)).lstat().st_mode
    except OSError:
        bits = 0  # reading it will fail and say why
    kinds = {stat.S_IFLNK: SYMLINK, stat.S_IFDIR: SUBMODULE}
    mode = kinds.get(stat.S_IFMT(bits), EXECUTABLE if bits & stat.S_IXUSR else FILE)
    return Edit(None, TreeEntry(mode, "", name), untracked=True)


def _parse(records: list[bytes]) -> list[Edit]:
    edits = []
    fields = iter(records)
    for record in fields:
        old_mode, new_mode, old_blob, new_blob, status = decode(record[1:]).split(" ")
        old_name = next(fields)
        new_name = next(fields) if status.startswith("R") else old_name
        edits.append(Edit(_side(old_mode, old_blob, old_name), _side(new_mode, new_blob, new_name)))
    return edits


def _side(mode: str, blob: str, name: bytes) -> TreeEntry | None:
    return TreeEntry(mode, blob if blob.strip("0") else "", name) if mode.strip("0") else None


def _without_unstored_blobs(git: Git, edits: list[Edit]) -> list[Edit]:
    """Drop the ids that git's rename detection makes up for edited files, as no object is stored under them."""
    named = {edit: edit.new for edit in edits if edit.new and edit.new.blob and edit.outline().status != "modified"}
    dirty = set(git.records("diff-files", "--name-only", _NOT_INSIDE_SUBMODULES) if named else ())
    changed = {
        edit: replace(edit, new=new._replace(blob=""))
        for edit, new in named.items()
        if new.name in dirty and not (edit.old and edit.old.blob == new.blob)
    }
    return [changed.get(edit, edit) for edit in edits]


def _only_touched(git: Git, edits: list[Edit]) -> set[Edit]:
    """Find the files of which only the date changed. Git could tell, but only by rewriting the user's index."""
    suspects = {
        edit: (edit.old, path)
        for edit in edits
        if edit.old and edit.maybe_only_touched and edit.old.mode in (FILE, EXECUTABLE)
        if (path := git.cwd / os.fsdecode(edit.old.name)).is_file() and os.access(path, os.R_OK)
    }
    if not suspects:
        return set()
    names = b"".join(b'"%b"\n' % b"".join(b"\\%03o" % byte for byte in old.name) for old, _ in suspects.values())
    blobs = decode(git.run("hash-object", "--stdin-paths", stdin=names)).split()
    pairs = zip(suspects.items(), blobs, strict=True)
    return {edit for (edit, (old, path)), blob in pairs if old.blob == blob or old.blob == _lfs_blob(path, len(blob))}


def _lfs_blob(path: Path, id_length: int) -> str:
    """Compute the object id that this file would have as a Git LFS pointer, without running the LFS filter."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        pointer = LFS_POINTER + f"oid sha256:{digest}\nsize {file.tell()}\n".encode()
    algorithm = "sha1" if id_length == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(pointer), pointer), usedforsecurity=False).hexdigest()


def _refuse_conflicts(git: Git) -> None:
    if unmerged := git.records("ls-files", "--unmerged"):
        name = decode(unmerged[0].partition(b"\t")[2])
        raise UsageError(
            f"{name} has unresolved conflicts. Resolve them and run `git add`, or pass --base or --commit."
        )
