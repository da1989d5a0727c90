"""Reading the files of a change, within the limits. A file that a rule skips is never opened."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ensemble import limits
from ensemble.errors import UsageError
from ensemble.repo.change.rules import Rules
from ensemble.repo.content import as_text, guess_encoding, has_binary_name, is_binary, is_lfs_pointer, is_source
from ensemble.repo.diff.comparing import Comparison, compare, refuse_past_limits
from ensemble.repo.diff.filechange import SUBMODULE, SYMLINK, FileChange
from ensemble.repo.diff.masking import mask_from_files, mask_hunks
from ensemble.repo.diff.notebooks import NOTEBOOK_NOTE, NotebookComparison, both_sides, by_source
from ensemble.repo.git.blobs import Blobs, read_from_disk
from ensemble.repo.git.command import Git, GitError, repository_at
from ensemble.repo.git.edits import LFS_POINTER, Edit
from ensemble.repo.notebooks import is_notebook, without_image
from ensemble.repo.secrets.mask import withheld
from ensemble.repo.snapshot import Snapshot, TreeEntry
from ensemble.results import ONLY_OUTPUTS, WITHHELD, Skipped


@dataclass
class ReadFiles:
    files: list[FileChange] = field(default_factory=list)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def skip(self, file: FileChange, reason: str, by_rule: bool = True) -> None:
        file.hunks = []
        self.skipped[file.path] = Skipped(file=file.path, reason=reason, by_rule=by_rule)

    def skip_binary(self, file: FileChange, is_code: bool) -> None:
        file.binary = True
        self.skip(file, "source file that reads as binary data" if is_code else "binary file", by_rule=not is_code)

    def skip_lfs(self, file: FileChange, was_text: bool) -> None:
        """Skip a Git LFS file. An asset is skipped by rule, but unread code makes the review incomplete."""
        self.skip(file, "stored in Git LFS, so its content was not read", not (was_text or is_source(file.path)))


def read_edits(root: Path, edits: list[Edit], rules: Rules) -> ReadFiles:
    result, comparisons, size, whole_lines = ReadFiles(), [], 0, 0
    with closing(Blobs(repository_at(root) or Git(root))) as blobs:
        for edit in edits:
            file = edit.outline()
            if reason := never_read(edit) or rules.reason(file):
                result.skip(file, reason)
            elif sides := _sides(root, blobs, edit, file, result):
                old, new = sides
                if old == new and edit.maybe_only_touched:
                    continue  # only its date changed
                if comparison := _comparison(file, old, new, result):
                    _note_conversion(comparison, old, new, stored=bool(edit.new and edit.new.blob))
                    result.notes += _notes(edit, file, new or old)
                    comparisons.append(comparison := by_source(comparison))
                    is_cells = isinstance(comparison, NotebookComparison)
                    size += max(len(comparison.old), len(comparison.new)) if is_cells else max(len(old), len(new))
                    whole_lines += abs(comparison.old.count("\n") - comparison.new.count("\n"))
                    refuse_past_limits(size, whole_lines)
            result.files.append(file)
    compare(comparisons)
    refuse_past_limits(size, _changed_lines(result.files))
    for comparison in comparisons:
        _finish(comparison, result)
    return result


def _finish(comparison: Comparison, result: ReadFiles) -> None:
    file = comparison.file
    if not isinstance(comparison, NotebookComparison):
        mask_from_files(file, comparison.old, comparison.new)
        return
    comparison.renumber()
    if not file.hunks and file.status == "modified" and file.notes == [NOTEBOOK_NOTE]:
        result.skip(file, ONLY_OUTPUTS)


def _read_notebook(file: FileChange, snapshot: Snapshot, result: ReadFiles) -> None:
    """Compare a given diff's notebook by its cells. Without the whole file, only its plots can be left out."""
    sides = both_sides(file, as_text(dict(snapshot.contents([file.path])).get(file.path, b"")))
    if sides and isinstance(comparison := by_source(sides), NotebookComparison):
        file.hunks = []
        compare([comparison])
        _finish(comparison, result)
    for hunk in file.hunks:
        hunk.lines = [line._replace(text=without_image(line.text)) for line in hunk.lines]


def read_parsed(files: list[FileChange], rules: Rules, snapshot: Snapshot) -> ReadFiles:
    result = ReadFiles(files)
    for file in files:
        text, old, new = ("".join(f"{ln.text}\n" for ln in file.lines if ln.mark != mark) for mark in ("", "+", "-"))
        if reason := rules.reason(file):
            result.skip(file, reason)
        elif is_lfs_pointer(new or old):
            result.skip_lfs(file, bool(new and old) and not is_lfs_pointer(old))
        elif file.binary or ("\0" in text and is_binary(file.path, text.encode())):
            result.skip_binary(file, is_source(file.path) or (file.binary and bool(file.hunks)))
        elif "\0" in text:
            for hunk in file.hunks:
                hunk.lines = [line._replace(text=as_text(line.text.encode())) for line in hunk.lines]
        elif file.hunks and is_notebook(file.path):
            _read_notebook(file, snapshot, result)
    refuse_past_limits(0, _changed_lines(files))
    for file in files:
        mask_hunks(file)
    return result


def never_read(edit: Edit) -> str | None:
    """Return why an untracked file is never reviewed, or None if it is reviewed."""
    if not edit.untracked or edit.old or not edit.new:
        return None
    if edit.new.mode == SUBMODULE:
        return "a repository of its own"
    return WITHHELD if withheld(os.fsdecode(edit.new.name)) else None


def _notes(edit: Edit, file: FileChange, data: bytes) -> list[str]:
    if edit.new and edit.new.mode == SUBMODULE:
        return [f"{file.path} is a submodule: the review covers which commit it points to, and not the code there."]
    if encoding := guess_encoding(data):
        name = encoding.removesuffix("-sig")
        return [f"{file.path} is not valid UTF-8. It was read as {name}, so text outside ASCII may be misread."]
    return []


def _changed_lines(files: Iterable[FileChange]) -> int:
    return sum(file.added + file.removed for file in files)


def _sides(root: Path, blobs: Blobs, edit: Edit, file: FileChange, result: ReadFiles) -> tuple[bytes, bytes] | None:
    """Return the old and new content, or None if there is nothing to compare."""
    if edit.old and edit.new and edit.old.blob == edit.new.blob and not file.link:
        return None
    try:
        return _content(root, blobs, edit.old), _content(root, blobs, edit.new)
    except GitError:
        raise
    except (UsageError, OSError) as error:
        result.skip(file, f"unreadable: {getattr(error.__cause__ or error, 'strerror', error)}", by_rule=False)
        return None


def _content(root: Path, blobs: Blobs, entry: TreeEntry | None) -> bytes:
    if entry is None:
        return b""
    path = root / os.fsdecode(entry.name)
    if entry.mode == SUBMODULE:
        return f"Subproject commit {entry.blob or Git(path).line('rev-parse', 'HEAD')}\n".encode()
    if entry.blob:
        return blobs.read(entry.blob)
    if entry.mode == SYMLINK and path.is_symlink():
        return os.fsencode(os.readlink(path))  # noqa: PTH115 (a Path would tidy the target)
    if (data := read_from_disk(str(path))) is None:
        raise UsageError("not a regular file")
    return data


def _comparison(file: FileChange, old: bytes, new: bytes, result: ReadFiles) -> Comparison | None:
    if old == new and not file.link:
        return None
    if old.startswith(b"\0GITCRYPT\0"):  # on disk it is in plain text
        result.skip(file, "withheld: encrypted in git")
        return None
    was_pointer = _is_pointer(old)
    was_binary = was_pointer or is_binary(file.old_path or file.path, old)
    if not file.link and _is_pointer(new or old):
        result.skip_lfs(file, bool(old) and not was_binary)
        return None
    if not file.link and (is_binary(file.path, new) if new else was_binary):
        was_text = old and not (was_binary or has_binary_name(file.path))
        result.skip_binary(file, bool(new) and (bool(was_text) or is_source(file.path, new)))
        return None
    if was_binary and not file.link:
        old = b""
        file.notes.append("was stored in Git LFS" if was_pointer else "was a binary file")
    if max(len(old), len(new)) > limits.SOURCE_FILE_BYTES:
        result.skip(file, f"larger than the limit of {limits.SOURCE_FILE_BYTES // limits.MB} MB", by_rule=False)
        return None
    return Comparison(file, as_text(old), as_text(new))


def _is_pointer(data: bytes) -> bool:
    return data.startswith(LFS_POINTER) and is_lfs_pointer(as_text(data))


def _note_conversion(comparison: Comparison, old: bytes, new: bytes, stored: bool) -> None:
    """Note a change of encoding or line ends, which decoding hides. Git's own conversion at checkout is ignored."""
    same_text = old != new and comparison.old == comparison.new
    old_end, new_end = ("CRLF" if b"\r\n" in data else "LF" for data in (old, new))
    if old_end != new_end and b"\n" in old and b"\n" in new and (stored or same_text):
        comparison.file.notes.append(f"line ends changed from {old_end} to {new_end}")
    elif same_text:
        comparison.file.notes.append("only the encoding or some line ends changed")
