"""Choosing the two states that a review compares, with notes on any work that this leaves out."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ensemble.common.wording import count, first_few
from ensemble.errors import UsageError
from ensemble.repo import snapshot
from ensemble.repo.change.narrowing import Wanted
from ensemble.repo.change.own_files import own_files
from ensemble.repo.change.reading import never_read
from ensemble.repo.diff.filechange import SUBMODULE
from ensemble.repo.git import edits, revisions
from ensemble.repo.git.command import Git
from ensemble.repo.git.edits import Edit
from ensemble.repo.snapshot import GitSnapshot, Snapshot

_ALONE = "`ensemble review` alone covers it."
_NAMED = 5


@dataclass
class ChangeSource:
    description: str
    edits: list[Edit]
    before: Snapshot
    after: Snapshot
    base: str | None = None
    head: str | None = None
    """Set where the new side is a commit."""
    notes: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    committed: list[Edit] = field(default_factory=list)
    """The part of the change that is already committed, if the new side is the working tree."""

    def add_whole(self, unchanged: list[Wanted]) -> None:
        """Review these paths as if all their files were new."""
        if unchanged:
            whole = f"all of {', '.join(each.path if each.path != '.' else 'the project' for each in unchanged)}"
            self.description = f"{self.description}, and {whole}" if self.edits else whole
        for path in {path for each in unchanged for path in each.files_in(self.after)}:
            entry = self.after.entries[path] if isinstance(self.after, GitSnapshot) else None
            name = entry.name if entry else os.fsencode(path)
            self.edits.append(Edit(None, entry) if self.head else edits.on_disk(self.after.root, name))


def all_work(git: Git, own: Collection[str], wanted: list[Wanted]) -> ChangeSource:
    """The commits since the default branch, the index and the working tree, as one change.

    Here and below, `own` holds the paths of this run's output and plan.
    """
    head, notes = revisions.find(git, "HEAD"), []
    try:
        name, base = revisions.branch_point(git, head) if head else ("", None)
    except UsageError as error:
        if not wanted:
            raise
        name, base = "", head  # named files can be reviewed all the same
        notes = [f"Commits are not part of this review. {error}"]
    source = _on_disk(git, base, own)
    source.notes += notes
    _add_only_staged(git, source, head)
    if not (head and base) or base == head:
        return source
    commits = _branch(git, revisions.head_name(git), name, base, head)
    if not (_uncommitted_paths(git, own) or any(edit.only_staged for edit in source.edits)):
        commits.notes = source.notes
        commits.edits += filter(never_read, source.edits)
        return commits
    source.description = f"{commits.description} with uncommitted changes"
    source.messages, source.committed = commits.messages, commits.edits
    return source


def uncommitted(git: Git, own: Collection[str]) -> ChangeSource:
    head = revisions.find(git, "HEAD")
    source = _on_disk(git, head, own)
    _add_only_staged(git, source, head)
    source.notes += _other_commits(git, None)
    return source


def staged(git: Git, own: Collection[str]) -> ChangeSource:
    head = revisions.find(git, "HEAD")
    tree = head or revisions.empty_tree(git)
    source = ChangeSource(
        "staged changes", edits.staged(git, tree), snapshot.commit(git, tree), snapshot.index(git), head
    )
    untracked = [edit for edit in _on_disk(git, head, own).edits if edit.untracked and not never_read(edit)]
    source.notes += left_out("Unstaged work", _paths([*edits.unstaged(git), *untracked]), _ALONE)
    source.notes += _other_commits(git, None)
    return source


def against(git: Git, base_name: str, head_name: str | None, own: Collection[str]) -> ChangeSource:
    head = _commit_id(git, head_name or "HEAD")
    name = _short(head_name, head) if head_name else revisions.head_name(git)
    source = _branch(git, name, base_name, revisions.merge_base(git, base_name, head), head)
    if not head_name:
        source.notes += left_out("Uncommitted work", _uncommitted_paths(git, own), _ALONE)
    return source


def one_commit(git: Git, name: str, own: Collection[str]) -> ChangeSource:
    head = _commit_id(git, name)
    parents = revisions.parents(git, head)
    source = _between(git, f"commit {head[:7]}", parents[0] if parents else None, head)
    if len(parents) > 1:
        source.notes.append(f"{head[:7]} is a merge; it is compared with its first parent.")
    source.notes += left_out("Uncommitted work", _uncommitted_paths(git, own), _ALONE)
    source.notes += _other_commits(git, head)
    return source


def has_unpushed_work(git: Git, pushed: str) -> bool:
    """Whether the branch that is checked out holds the commit `pushed`, and more."""
    head = revisions.find(git, "HEAD")
    if not (head and git.line("symbolic-ref", "--quiet", "HEAD") and revisions.find(git, pushed)):
        return False
    return git.line("merge-base", head, pushed) == pushed and (head != pushed or bool(_uncommitted_paths(git, ())))


def _on_disk(git: Git, base: str | None, own: Collection[str]) -> ChangeSource:
    tree = base or revisions.empty_tree(git)
    changed = edits.uncommitted(git, tree)
    output = own_files(git.cwd, changed, own)
    work = [edit for edit in changed if edit not in output]
    notes = left_out("Untracked output (a report, a plan or an empty file)", _paths(output))
    before, after = snapshot.commit(git, tree), snapshot.working_tree(git.cwd)
    return ChangeSource("uncommitted changes", work, before, after, base, notes=notes)


def _add_only_staged(git: Git, source: ChangeSource, head: str | None) -> None:
    """Add edits that were staged and then undone on disk, since `git commit` would still commit them."""
    if not (in_index := {name for edit in edits.staged(git, head or revisions.empty_tree(git)) for name in edit.names}):
        return
    superseded = [edit for edit in edits.unstaged(git) if edit.names & in_index]
    on_disk = {name for edit in source.edits for name in edit.names}
    hidden = [
        replace(edit, only_staged=True)
        for edit in edits.staged(git, source.base or revisions.empty_tree(git))
        if edit.names & in_index and not edit.names & on_disk
    ]
    source.edits += hidden
    differing = {*_paths(superseded)} - {*_paths(hidden)}
    source.notes += left_out("A staged version that was edited since", differing, "--staged covers it.")


def _branch(git: Git, name: str, base_name: str, base: str, head: str) -> ChangeSource:
    return _between(git, f"{name} against {_short(base_name, base)} ({base[:7]}..{head[:7]})", base, head)


def _between(git: Git, description: str, base: str | None, head: str) -> ChangeSource:
    tree = base or revisions.empty_tree(git)
    changed, messages = edits.committed(git, tree, head), revisions.messages(git, base, head)
    before, after = snapshot.commit(git, tree), snapshot.commit(git, head)
    return ChangeSource(description, changed, before, after, base, head, messages=messages)


def _commit_id(git: Git, name: str) -> str:
    if name == "HEAD" and not revisions.find(git, name):
        raise UsageError("This branch has no commit yet. Run `ensemble review` alone to review its files.")
    return revisions.resolve(git, name)


def _short(name: str, commit: str) -> str:
    return name[:7] if len(name) == len(commit) and name.isalnum() else name


def _uncommitted_paths(git: Git, own: Collection[str]) -> list[str]:
    try:
        work = _on_disk(git, revisions.find(git, "HEAD"), own).edits
    except UsageError:
        return ["unresolved conflicts"]
    return _paths(edit for edit in work if not never_read(edit))


def left_out(what: str, paths: Iterable[str], advice: str = "") -> list[str]:
    """Return a note that names the first few paths that are not reviewed, or no note if there are none."""
    if not (names := sorted(set(paths))):
        return []
    return [f"{what} is not part of this review: {first_few(names, _NAMED)}. {advice}".rstrip()]


def _paths(changed: Iterable[Edit]) -> list[str]:
    return [edit.outline().path for edit in changed]


def _other_commits(git: Git, reviewed: str | None) -> list[str]:
    """Return a note that counts the branch's commits, other than `reviewed`, which the review leaves out."""
    with suppress(UsageError):  # with no default branch there is nothing to count from
        if head := revisions.find(git, "HEAD"):
            name, base = revisions.branch_point(git, head)
            if others := set(git.line("rev-list", f"{base}..{head}", "--").split()) - {reviewed}:
                commits = count(len(others), "commit")
                return [f"This review leaves out {commits} made since {name}. `ensemble review` alone covers all."]
    return []


def dirty_submodules(git: Git) -> Iterator[str]:
    """List the submodules that have uncommitted work."""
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
