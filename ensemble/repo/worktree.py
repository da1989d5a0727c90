"""A private copy of the user's working tree, for a member that changes files.

It is a repository of its own that borrows the user's objects. `git worktree add` would share branches, stash and
config with the user, and leave an entry in their repository after a crash.
"""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ensemble.common.files import encoding_of
from ensemble.errors import UsageError
from ensemble.repo.git.command import Git
from ensemble.repo.secrets.mask import withheld

# Outranks every .gitattributes: bytes are stored as they are, and no filter or diff program runs.
_RAW = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
_FILE_HEADER = re.compile(rb"^(?=diff --git )", re.MULTILINE)


class Worktree:
    def __init__(self, folder: Path, source: Path, worker: ThreadPoolExecutor) -> None:
        self.root = folder / "tree" / (source.name or "root")
        self._source = Git(source)
        self._worker = worker
        # The patch is kept in a second repository, so that it survives the member's own commits and resets.
        self._tracker = folder / "tracker"
        self._start = ""

    async def patch(self) -> str | None:
        return await asyncio.wrap_future(self._worker.submit(self._patch))

    def create(self) -> None:
        self.root.mkdir(parents=True)
        _copy_files(self._source.cwd, self.root)
        self._init(self._tracker, "--bare", str(self._tracker))
        (self._tracker / "info/attributes").write_bytes(_RAW.encode())
        self._start = self._record("--force")
        self._init(self.root / ".git", str(self.root))
        self._copy_history()

    def _init(self, git_folder: Path, *where: str) -> None:
        hashing = self._source.line("rev-parse", "--show-object-format")
        Git(self.root).run("init", "--quiet", "--template=", f"--object-format={hashing}", *where)
        (git_folder / "objects/info/alternates").write_bytes(os.fsencode(self._source_path("objects")) + b"\n")
        (git_folder / "info").mkdir()
        self._copy_git_file("info/exclude", git_folder)

    def _copy_history(self) -> None:
        """Copy HEAD, the index and the refs, so that `git status` and `git diff main` work as for the user."""
        git_folder = self.root / ".git"
        for name in ("HEAD", "shallow"):
            self._copy_git_file(name, git_folder)
        staged = self._source.run("ls-files", "-z", "--stage")
        Git(self.root).run("update-index", "-z", "--index-info", stdin=staged)
        refs = self._source.run("for-each-ref", "--format=%(objectname) %(refname)")
        (git_folder / "packed-refs").write_bytes(refs)

    def _source_path(self, name: str) -> Path:
        return self._source.cwd / os.fsdecode(self._source.run("rev-parse", "--git-path", name).removesuffix(b"\n"))

    def _copy_git_file(self, name: str, git_folder: Path) -> None:
        with suppress(FileNotFoundError):
            shutil.copyfile(self._source_path(name), git_folder / name)

    def _in_tracker(self, *args: str) -> bytes:
        return Git(self.root, {"GIT_DIR": str(self._tracker), "GIT_WORK_TREE": str(self.root)}).run(*args)

    def _record(self, *options: str) -> str:
        self._in_tracker("add", "--all", *options)
        return self._in_tracker("write-tree").decode().strip()

    def _patch(self) -> str | None:
        diff = ("diff-tree", "-r", "--patch", "--binary", "-U3", "--no-renames", self._start, self._record())
        patch = self._in_tracker(*diff)
        if encoding_of(patch) != "utf-8":
            # A string cannot carry a file in another encoding byte for byte, so that file goes as a binary patch.
            (self._tracker / "info/attributes").write_bytes(_RAW.replace("!diff", "-diff").encode())
            pairs = zip(_FILE_HEADER.split(patch), _FILE_HEADER.split(self._in_tracker(*diff)), strict=True)
            (self._tracker / "info/attributes").write_bytes(_RAW.encode())
            patch = b"".join(text if encoding_of(text) == "utf-8" else binary for text, binary in pairs)
        return patch.decode() or None


def check_repository(source: Path) -> None:
    if not (source / ".git").exists():
        raise UsageError(
            f"{source} is not a git repository, and members that change files apart from each other need one. "
            "Run `git init` there, or use one model without worktree isolation."
        )


@asynccontextmanager
async def private_worktree(source: Path) -> AsyncIterator[Worktree]:
    check_repository(source)
    folder = tempfile.TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True)
    # One thread does all the work in turn, so after a cancellation the removal still comes last.
    worker = ThreadPoolExecutor(1)
    try:
        worktree = Worktree(Path(folder.name).resolve(), source, worker)
        try:
            await asyncio.wrap_future(worker.submit(worktree.create))
        except OSError as error:
            raise UsageError(f"Cannot copy {source}: {error}. Mend that, or set TMPDIR to a roomier disk.") from error
        yield worktree
    finally:
        removal = asyncio.wrap_future(worker.submit(folder.cleanup))
        worker.shutdown(wait=False)
        await asyncio.shield(removal)


def _copy_files(source: Path, target: Path) -> None:
    untracked = [path for path in _listed(source, "--others", "--exclude-standard") if not withheld(path)]
    for path in {*_listed(source, "--cached"), *untracked}:
        file, copy = source / path, target / path
        if file.parent.resolve() != file.parent:
            continue
        if file.is_symlink() or file.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy, follow_symlinks=False)
        elif (file / ".git").exists():
            _copy_files(file, copy)


def _listed(root: Path, *options: str) -> list[str]:
    return [os.fsdecode(path) for path in Git(root, {"GIT_WORK_TREE": str(root)}).records("ls-files", *options)]
