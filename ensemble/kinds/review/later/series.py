"""Which reviews continue each other: those of one agent on one branch or pull request, while it is the same work."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Self

from ensemble.agents.names import name_key
from ensemble.kinds.review.later.blocks import digest
from ensemble.repo.change.change import Change
from ensemble.repo.git import revisions
from ensemble.repo.git.command import Git, repository_at
from ensemble.request import Request
from ensemble.results import Memory, ReviewResult
from ensemble.store.store import Store

_RENAMED = re.compile(r"^Branch: renamed (\S+) to ", re.MULTILINE)


def last_memory(key: str) -> Memory | None:
    with closing(Store(warn=lambda problem: None)) as store, suppress(ValueError):  # the run reports a bad store
        return ReviewResult.model_validate_json(store.last_of_series(key)).memory
    return None


@dataclass(frozen=True)
class Series:
    key: str
    scope: str
    """The same for two reviews that were asked about the same work."""
    narrowed: bool
    """The review covers only some of the branch's work."""
    base: str
    head: str = ""
    git: Git | None = None
    """None for a pull request, which stays the same work whatever is pushed."""
    branch: str = ""
    former_keys: Sequence[str] = ()
    """Its keys under the branch's earlier names, the latest first."""
    staged: bool = False

    @classmethod
    def of(cls, request: Request, change: Change, folder: str) -> Self | None:
        """The series of a change. None for a commit, a diff, a detached HEAD or a folder outside git."""
        target, agent, base = request.target, name_key(request.agent), change.base or ""
        paths = [str(request.cwd / path) for path in sorted(target.paths)] or folder
        if request.pr:
            return cls(digest(request.pr, agent), digest(target.paths, folder), bool(paths), base)
        if target.commit or target.head or target.diff is not None or not (git := repository_at(change.project.root)):
            return None
        if not (branch := git.line("symbolic-ref", "--quiet", "HEAD")):
            return None
        repository = (git.cwd / git.line("rev-parse", "--git-common-dir")).resolve()
        narrowed = bool(paths) or target.uncommitted or target.staged
        scope = digest(paths, target.uncommitted, target.staged, target.base)
        head = revisions.find(git, "HEAD") or ""
        reflog = git.line("log", "-g", "--no-show-signature", "--format=%gs", branch, "--") if head else ""
        names = _RENAMED.findall(reflog)
        key, *former = (digest(str(repository), name, agent) for name in [branch, *names])
        return cls(key, scope, narrowed, base, head, git, branch, former, target.staged)

    def last(self) -> Memory | None:
        """What the last stored review of the series handed on."""
        return next(filter(None, map(last_memory, [self.key, *self.former_keys])), None)

    def was_on(self, memory: Memory) -> bool:
        """Whether this branch ever stood where the earlier review did. If not, only its name is the same."""
        if not (self.git and self.head and memory.head):
            return True
        log = self.git.line("rev-list", "--walk-reflogs", self.branch, "--").split()
        return not log or memory.head in log or self._holds(self.head, memory.head)

    def builds_on(self, memory: Memory) -> bool:
        """Whether the commits that were reviewed then are among those that are reviewed now."""
        return not self.git or (self._holds(self.head, memory.head) and not self._holds(self.base, memory.head))

    def has_landed(self, memory: Memory) -> bool:
        """Whether the base has moved past the work that was reviewed then."""
        return self.base != memory.base and self._holds(self.base, memory.head)

    def _holds(self, commit: str, ancestor: str) -> bool:
        if not (self.git and commit and ancestor and revisions.find(self.git, ancestor)):
            return False
        return self.git.line("merge-base", commit, ancestor) == ancestor
