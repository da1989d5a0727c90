"""Loading the change that the user asked to review."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ConfigDict

from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.errors import UsageError
from ensemble.repo.change import given_diff, sources
from ensemble.repo.change.narrowing import Wanted, selects
from ensemble.repo.change.reading import never_read, read_edits, read_parsed
from ensemble.repo.change.rules import Rules
from ensemble.repo.change.sources import ChangeSource, left_out
from ensemble.repo.change.unchanged import Unchanged
from ensemble.repo.content import guess_encoding
from ensemble.repo.diff.comparing import refuse_past_limits
from ensemble.repo.diff.filechange import FileChange
from ensemble.repo.diff.parser import parse_diff
from ensemble.repo.git import revisions
from ensemble.repo.git.command import Git, repository_at
from ensemble.repo.secrets.mask import mask_name
from ensemble.repo.snapshot import Snapshot, commit, working_tree
from ensemble.results import Record, Skipped

_DIFF_LINES_PER_CHANGED_LINE = 5
"""Allows for context lines and skipped files when the size of a diff is checked before parsing."""


class Target(Record):
    """What to review. With nothing set: all work since the default branch, committed or not."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    paths: list[str] = []
    uncommitted: bool = False
    staged: bool = False
    base: str | None = None
    head: str | None = None
    """With `base`, the end of a pull request; HEAD by default."""
    commit: str | None = None
    diff: bytes | None = None
    own_files: list[str] = []
    """The absolute paths of this run's output and plan, which are no part of the change."""

    def without(self, *files: object) -> "Target":
        """Return a target that leaves out these files of the run's own. Values that are not paths are ignored."""
        paths = [os.path.realpath(file) for file in files if isinstance(file, str | Path)]
        return self.model_copy(update={"own_files": [*self.own_files, *paths]})

    @property
    def options(self) -> list[str]:
        """The options that were given, of those that select a change."""
        chosen = {
            "--uncommitted": self.uncommitted or None,
            "--staged": self.staged or None,
            "--base": self.base,
            "--commit": self.commit,
            "--diff": self.diff,
        }
        return [option for option, value in chosen.items() if value is not None]


@dataclass
class Change:
    description: str
    files: list[FileChange]
    """The changed files, with secrets masked. Those in `skipped` have no hunks."""
    snapshot: Snapshot
    """The files after the change."""
    project: Project
    """The project as it was before the change, from which settings, rules and prompts are read."""
    base: str | None = None
    head: str | None = None
    messages: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    """The files that were not read, by path."""
    before: Snapshot | None = None
    """The files before the change, kept so that `close` can close them."""
    repository: str = ""
    """The name of its folder, where the change comes from the local repository."""

    def __post_init__(self) -> None:
        self.snapshot.base = self.base

    def close(self) -> None:
        for files in (self.snapshot, self.before, self.project.files):
            if isinstance(files, Snapshot):
                files.close()


def load_change(cwd: Path, target: Target) -> Change:
    if len(target.options) > 1:
        raise UsageError(f"{' and '.join(target.options)} each choose what to review. Pass only one of them.")
    if target.head is not None and target.base is None:
        raise UsageError("A head revision needs a base to be compared with. Pass both.")
    project = Project.at(cwd)
    wanted = [Wanted.parse(project.root, cwd, path) for path in target.paths]
    if target.diff is not None:
        change = _from_diff(project, cwd, target.diff, wanted)
    else:
        change = _from_repository(project, target, wanted)
    unchanged = [each for each in wanted if not any(map(each.covers_change, change.files))]
    notes = [f"{each.given} has no changes." for each in unchanged if each.files_in(change.snapshot)]
    if not change.files:
        where = f" in {', '.join(target.paths)}" if wanted else ""
        advice = [*change.notes, "Name files to review them whole, or pass --commit or another --base."]
        raise UsageError(f"Nothing to review: no changes{where} ({change.description}). {' '.join(advice)}")
    change.notes = [mask_name(note) for note in [*change.notes, *notes]]
    change.description = mask_name(change.description)
    # Paths are masked last, once nothing more is read by its path.
    for file in change.files:
        file.path, file.old_path = mask_name(file.path), file.old_path and mask_name(file.old_path)
    skipped = (each.model_copy(update={"file": mask_name(each.file)}) for each in change.skipped.values())
    change.skipped = {each.file: each for each in skipped}
    return change


def _from_repository(project: Project, target: Target, wanted: list[Wanted]) -> Change:
    git = repository_at(project.root)
    source = _source(git, project.root, target, wanted)
    everything = [edit.outline() for edit in source.edits]
    source.edits = [edit for edit, file in zip(source.edits, everything, strict=True) if selects(wanted, file)]
    outside = (file.path for file in everything if not selects(wanted, file))
    source.notes += left_out("Work outside the given paths", outside)
    if git:
        submodules = sources.dirty_submodules(git)
        source.notes += left_out("Uncommitted work in a submodule", submodules, "Run Ensemble there.")
    if not wanted and all(map(never_read, source.edits)):
        source.edits = []
    if target.options in ([], ["--uncommitted"]):
        source.add_whole([each for each in wanted if not any(map(each.covers_change, everything))])
    with source.before:
        if source.head:
            project = Project(project.root, source.before)
        else:
            if committed := [edit.outline() for edit in source.committed]:  # others may have written these commits
                project = Project(project.root, Unchanged(project, committed, source.before.read))
            project = _without_change(project, everything, source.before.read, source.notes)
        rules = Rules(source.before.read, load_settings(project).review.ignore, everything)
        read = read_edits(project.root, source.edits, rules)
    return Change(
        description=source.description,
        files=sorted(read.files, key=lambda file: file.path),
        snapshot=source.after,
        project=project,
        base=source.base,
        head=source.head,
        messages=source.messages,
        notes=source.notes + read.notes,
        skipped=read.skipped,
        before=source.before,
        repository=mask_name(project.root.name) if git else "",
    )


def _source(git: Git | None, root: Path, target: Target, wanted: list[Wanted]) -> ChangeSource:
    if git is None:
        if target.options or not wanted:
            raise UsageError(f"{root} is not in a git repository. Name the files to review, or pass --diff FILE.")
        files = working_tree(root)
        return ChangeSource("", [], files, files)
    if target.base is not None:
        return sources.against(git, target.base, target.head, target.own_files)
    if target.commit is not None:
        return sources.one_commit(git, target.commit, target.own_files)
    if target.staged:
        return sources.staged(git, target.own_files)
    if target.uncommitted:
        return sources.uncommitted(git, target.own_files)
    return sources.all_work(git, target.own_files, wanted)


def _from_diff(project: Project, cwd: Path, data: bytes, wanted: list[Wanted]) -> Change:
    refuse_past_limits(len(data), data.count(b"\n") // _DIFF_LINES_PER_CHANGED_LINE)
    files, snapshot = parse_diff(data), working_tree(cwd)
    if not files:
        raise UsageError("Nothing to review: the diff is empty. Check the command that made it.")
    given_diff.start_at_root(files, project.root, cwd.resolve())
    git, notes = repository_at(project.root), list[str]()
    with commit(git, revisions.find(git, "HEAD") or revisions.empty_tree(git)) if git else snapshot as head:
        project = _without_change(project, files, given_diff.old_sides(files, [snapshot, head]), notes)
        rules = Rules(given_diff.base_reader(files, snapshot), load_settings(project).review.ignore, files)
    read = read_parsed([file for file in files if selects(wanted, file)], rules, snapshot)
    notes += given_diff.notes(read.files, snapshot) + read.notes
    notes += left_out("Work outside the given paths", (file.path for file in files if not selects(wanted, file)))
    if guess_encoding(data):
        notes.append("The diff is not valid UTF-8. Its encoding was guessed, so text outside ASCII may be misread.")
    return Change("the given diff", read.files, snapshot, project, notes=notes, skipped=read.skipped, before=head)


def _without_change(
    project: Project, files: list[FileChange], earlier: Callable[[str], bytes | None], notes: list[str]
) -> Project:
    unchanged = Unchanged(project, files, earlier)
    if steering := unchanged.steering:
        notes.append(
            f"The change edits {', '.join(steering)}. It has no say in its own review, so none of its rules,"
            " prompts, ignored paths or dismissals count yet, except the dismissals that you made yourself."
        )
    return unchanged.project
