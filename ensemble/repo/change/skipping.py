"""Which files of a change the members read. Every other file is named, with the reason."""

from ensemble.repo.change.change import Change
from ensemble.repo.change.rules import ignoring, skip_reason
from ensemble.repo.diff.filechange import FileChange
from ensemble.results import Skipped


def triage(change: Change, ignore: list[str]) -> tuple[list[FileChange], list[Skipped]]:
    """Split the change into the files to review and the skipped ones. `ignore` holds .gitignore patterns."""
    ignored = ignoring(ignore)
    reviewed, skipped = [], []
    for file in change.files:
        if reason := skip_reason(file, ignored):
            skipped.append(Skipped(file=file.path, reason=reason))
        elif file.path in change.skipped:
            skipped.append(change.skipped[file.path])
        else:
            reviewed.append(file)
    return reviewed, skipped
