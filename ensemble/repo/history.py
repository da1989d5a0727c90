"""The commits that led to a snapshot. Nothing later is in reach, so a review cannot look up a later fix."""

import re
from dataclasses import dataclass
from functools import cached_property

from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.git import edits, revisions
from ensemble.repo.git.command import Git
from ensemble.repo.git.edits import Edit
from ensemble.repo.secrets.mask import mask
from ensemble.repo.snapshot import GitSnapshot, StoredSnapshot

_HEAD = re.compile(r"^(HEAD|@)(?![\w./-])")
# Git's other forms search messages or read the reflog, where later work and secrets could be probed for.
_NAME = re.compile(r"\w[\w./+~^-]*")
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+)", re.MULTILINE)
_HEADLINE = "%h %as %an: %s"


class UnknownRevisionError(UsageError):
    """The name is no commit, or one that is out of reach."""


@dataclass
class History:
    snapshot: GitSnapshot

    @property
    def git(self) -> Git:
        return self.snapshot.git

    @cached_property
    def tip(self) -> str | None:
        """The latest commit in reach, which `HEAD` stands for."""
        return self.snapshot.revision or revisions.find(self.git, "HEAD")

    def commit(self, name: str) -> str:
        """The id of the tip or of one of its ancestors."""
        if (found := self._find(name)) != self.fork_point(name):
            raise UnknownRevisionError(name)
        return found

    def fork_point(self, name: str, head: str | None = None) -> str:
        """The last commit that `name` shares with `head` or the tip. A branch may have moved on since."""
        if found := self.git.line("merge-base", self._find(name), head or self.tip or ""):
            return found
        raise UnknownRevisionError(name)

    def edits(self, base: str | None, head: str | None = None, *, staged: bool = False) -> list[Edit]:
        """What differs from the commit `base` to the commit `head`, or else to the snapshot or the index."""
        tree = base or revisions.empty_tree(self.git)
        if head := head or self.snapshot.revision:
            return edits.committed(self.git, tree, head)
        in_index = staged or isinstance(self.snapshot, StoredSnapshot)
        return edits.staged(self.git, tree) if in_index else edits.uncommitted(self.git, tree)

    def ignored(self, *commits: str | None) -> set[str]:
        """The files of these commits that have since been taken out of git and ignored, as private files are."""
        options = ("--cached", "--ignored", "--exclude-standard")
        listings = (self.git.records("ls-files", *options, f"--with-tree={each}") for each in commits if each)
        return {decode(name) for names in listings for name in names} - self.snapshot.entries.keys()

    def log(self, base: str | None, head: str, path: str, skip: int, count: int) -> list[str]:
        span = [head, f"^{base}"] if base else [head]
        return self._described(_HEADLINE, f"--skip={skip}", f"--max-count={count}", *span, "--", *filter(None, [path]))

    def message(self, commit: str) -> str:
        return self._described("%h %as %an%n%B", "--max-count=1", commit, "--")[0]

    def blame(self, path: str, commit: str | None, first: int, last: int) -> dict[int, str]:
        """By the first line of each run of lines, the commit that last changed them, or "" if none has yet."""
        commit = commit or self.snapshot.revision
        source, content = (commit, b"") if commit else ("--contents=-", self.snapshot.read(path) or b"")
        options = ("--incremental", "--no-textconv", "--no-ignore-revs-file", f"-L{first},{last}")
        runs = _BLAMED.findall(decode(self.git.run("blame", *options, source, "--", path, stdin=content)))
        ids = list({blamed for blamed, _ in runs if blamed.strip("0")})
        described = self._described(_HEADLINE, "--no-walk=unsorted", *ids, "--") if ids else []
        headlines = dict(zip(ids, described, strict=True))
        return {int(number): headlines.get(blamed, "") for blamed, number in runs}

    def _find(self, name: str) -> str:
        meant = _HEAD.sub(self.tip, name) if self.tip else ""
        names = (meant, f"origin/{meant}") if _NAME.fullmatch(meant) else ()
        if found := next(filter(None, (revisions.find(self.git, each) for each in names)), None):
            return found
        raise UnknownRevisionError(name)

    def _described(self, form: str, *args: str) -> list[str]:
        listed = decode(self.git.run("rev-list", f"--format=%x00{form}%x00", *args))
        return [mask(text.strip()) for text in listed.split("\0")[1::2]]
