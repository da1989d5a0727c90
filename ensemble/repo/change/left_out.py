"""Notes on the user's work that a review does not cover."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import SUBMODULE
from ensemble.repo.git import edits, revisions
from ensemble.repo.git.command import Git
from ensemble.repo.git.edits import Edit

_NAMED = 5


def note(what: str, paths: Iterable[str], advice: str = "") -> list[str]:
    """One note that names the first few paths; none where there is no path."""
    if not (names := sorted(set(paths))):
        return []
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return [f"{what} is not part of this review: {', '.join(names[:_NAMED])}{more}. {advice}".rstrip()]


def paths_of(changed: Iterable[Edit]) -> list[str]:
    return [edit.outline().path for edit in changed]


def other_commits(git: Git, reviewed: str | None) -> list[str]:
    """The branch's commits, where the review covers none of them or only the one `reviewed`."""
    with suppress(UsageError):  # with no default branch there is nothing to count from
        if head := revisions.find(git, "HEAD"):
            name, base = revisions.branch_point(git, head)
            if count := len(set(git.line("rev-list", f"{base}..{head}", "--").split()) - {reviewed}):
                commits = "1 commit" if count == 1 else f"{count:,} commits"
                return [f"This review leaves out {commits} made since {name}. `ensemble review` alone covers all."]
    return []


def dirty_submodules(git: Git) -> Iterator[str]:
    """Each is asked through `Git`, so that its settings start no program either."""
    if not (git.cwd / ".gitmodules").is_file():
        return
    for record in git.records("ls-files", "--stage"):
        if record.startswith(SUBMODULE.encode()):
            name = os.fsdecode(record.partition(b"\t")[2])
            folder = git.cwd / name
            checked_out = folder.resolve() == folder and (folder / ".git").exists()
            if checked_out and _is_dirty(Git(folder, {"GIT_WORK_TREE": str(folder)})):
                yield name


def _is_dirty(git: Git) -> bool:
    try:
        return bool(edits.uncommitted(git, "HEAD")) or any(dirty_submodules(git))
    except UsageError:  # such as unresolved conflicts
        return True
