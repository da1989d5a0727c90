"""A proposed change to the working tree, and writing it."""

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ensemble.errors import UsageError
from ensemble.repo.git.command import Git
from ensemble.results import Usage


@dataclass
class Fix:
    """What is to happen about one finding."""

    number: int
    title: str
    by: str = ""
    """The word "suggestion", or the model that wrote the fix. Empty if there is none."""
    problem: str = ""
    """Why there is none."""
    test: Literal["passes", "fails", "not run"] | None = None
    """How the test of its proof fares with all the fixes applied. None without a proof."""
    test_output: str = ""
    """What the test printed, or why it was not run."""


@dataclass
class Fixes:
    run: str
    root: Path
    diff: str = ""
    """For people to read: secrets in it are masked."""
    findings: list[Fix] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    applied: bool = False
    files: dict[str, tuple[bytes | None, bytes]] = field(default_factory=dict, repr=False)
    """Each file's content now, and with the fixes."""
    patch: str = field(default="", repr=False)
    """A member's patch, in place of `files`."""

    @property
    def exit_code(self) -> int:
        return int(any(each.problem or each.test == "fails" for each in self.findings))

    def apply(self) -> None:
        """Write the change. Raises UsageError, with nothing written, if one of its files was edited meanwhile."""
        if self.patch:
            git_apply(self.root, self.patch)
        for path, (before, _) in self.files.items():
            file = self.root / path
            if file.resolve() != file or (file.read_bytes() if file.exists() else None) != before:
                raise UsageError(f"{path} has changed since the fix was made. Nothing was written: run it again.")
        for path, (_, after) in self.files.items():
            _replace(self.root / path, after)
        self.applied = bool(self.patch or self.files)


def git_apply(root: Path, patch: str, *options: str) -> None:
    """Apply a patch with git, which applies all of it or none."""
    git = Git(root, {"GIT_WORK_TREE": str(root)})
    git.run("apply", "--whitespace=nowarn", *options, stdin=patch.encode(errors="surrogateescape"))


def _replace(file: Path, data: bytes) -> None:
    """Replace a file in one step, so that a full disk leaves the old one whole."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    with tempfile.TemporaryDirectory(prefix=".ensemble-", dir=file.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(data)
        shutil.copymode(file, draft)
        draft.replace(file)
