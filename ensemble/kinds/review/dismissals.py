"""Findings that a team has declined for good.

The team's file counts as the project's other files do: as it was before the change. An entry that this user
made counts at once, because the user's own folder vouches for it and no change can write there.
"""

from collections.abc import Sequence
from pathlib import Path

import yaml

from ensemble.common.documents import parse_yaml, validate
from ensemble.common.files import decode, read_text
from ensemble.common.project import Project, user_folder, write_user_file
from ensemble.errors import UsageError
from ensemble.kinds.review.dismissed_claims import DISMISSED, Dismissal
from ensemble.repo.snapshot import Snapshot
from ensemble.results import Finding, ReviewResult

_VOUCHED = "dismissed.txt"
_HEADER = "# Findings declined with `ensemble runs dismiss`. Delete an entry to have it count again.\n"


def team_dismissals(project: Project) -> list[Dismissal]:
    try:
        return _parse(_text(project))
    except UsageError:
        if project.edited and _text(project.edited) != _text(project):  # this change mends it
            return []
        raise


def own_dismissals(cwd: Path) -> list[Dismissal]:
    """The entries in the working tree's file that this user made."""
    vouched = _vouched()
    return [entry for entry in _parse(_text(Project.at(cwd))) if entry.digest in vouched] if vouched else []


def findings_now(review: ReviewResult, cwd: Path) -> list[Finding]:
    """A stored review's findings, with those that this user has since dismissed marked so."""
    own = {entry.digest for entry in own_dismissals(cwd)}
    return [
        each.model_copy(update={"standing": "dismissed"})
        if own and Dismissal.made_for(each, review, "").digest in own
        else each
        for each in review.findings
    ]


def adds_only(files: Snapshot, counted: Sequence[Dismissal]) -> bool:
    """Whether these files have a list of dismissals, and it holds none but those that count already."""
    try:
        entries = _parse(decode(files.read(DISMISSED) or b""))
    except UsageError:
        return False
    return bool(entries) and {entry.digest for entry in entries} <= {entry.digest for entry in counted}


def dismiss(entry: Dismissal, cwd: Path) -> Path:
    """Adds the entry to the project's file, and returns that file."""
    project = Project.at(cwd)
    text = _text(project)
    path, entries = project.root / DISMISSED, _parse(text)
    if not path.resolve().is_relative_to(project.root):
        raise UsageError(f"{path} is a link that leaves the project. Remove the link.")
    others = [other for other in entries if other.digest != entry.digest]
    appended = f"{text.rstrip()}\n{_dump([entry])}" if text.strip() else ""
    # Appending keeps the team's comments, but suits only a list in the layout that is written here.
    content = appended if _holds(appended, [*others, entry]) else _HEADER + _dump([*others, entry])
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_text(content, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check its folder and permissions.") from error
    write_user_file(_VOUCHED, "".join(f"{digest}\n" for digest in sorted({*_vouched(), entry.digest})))
    return path


def _text(project: Project) -> str:
    return decode(project.files.read(DISMISSED) or b"")


def _parse(text: str) -> list[Dismissal]:
    entries = parse_yaml(text, DISMISSED) or []
    if not isinstance(entries, list):
        raise UsageError(f"{DISMISSED} must be a list. Start each entry with `- title:`.")
    return [validate(Dismissal, entry, f"{DISMISSED}, entry {number}") for number, entry in enumerate(entries, 1)]


def _holds(text: str, entries: list[Dismissal]) -> bool:
    try:
        return _parse(text) == entries
    except UsageError:
        return False


def _dump(entries: list[Dismissal]) -> str:
    data = [entry.model_dump(exclude_defaults=True) for entry in entries]
    return yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=120)


def _vouched() -> set[str]:
    path = user_folder() / _VOUCHED
    return set(read_text(path).split()) if path.is_file() else set()
