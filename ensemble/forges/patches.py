"""A pull request's change from the forge's API alone, for where git cannot fetch."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.errors import UsageError
from ensemble.forges.forge import Forge, ForgeError, PullFile, PullRequest
from ensemble.repo.change.change import Change
from ensemble.repo.change.narrowing import Wanted, selects
from ensemble.repo.change.reading import read_parsed
from ensemble.repo.change.rules import Rules
from ensemble.repo.content import has_binary_name
from ensemble.repo.diff.filechange import FileChange, Hunk
from ensemble.repo.diff.parser import parse_diff
from ensemble.repo.snapshot import Snapshot


class _Served(Snapshot):
    """A commit whose files each cost a request."""

    def __init__(self, root: Path, read: Callable[[str], bytes | None], under: Callable[[str], list[str]]) -> None:
        self.root = root
        self._fetch, self._list = cache(read), cache(under)

    def _link_target(self, path: str) -> None:
        return None

    def _read(self, path: str) -> bytes | None:
        return self._fetch(path)

    def _under(self, prefix: str) -> list[str]:
        return self._list(prefix.rstrip("/"))


def change_from_patches(forge: Forge, pull: PullRequest, root: Path, wanted: list[Wanted]) -> Change:
    listed = forge.files()
    if forge.pull_request().head != pull.head:
        raise ForgeError(f"{pull.name} got a new commit while it was read. Run the review again.")
    paths = sorted(file.path for file in listed if file.status != "deleted")
    base = _Served(root, partial(forge.read, pull.base), partial(forge.under, pull.base))
    head = _Served(root, partial(forge.read, pull.head), partial(_paths_under, paths))
    head.truncated = True  # a search of every file would use up the rate limit
    project = Project(root, base)

    pairs = [(each, FileChange(each.path, each.old_path, each.status, hunks=_hunks(each))) for each in listed]
    for each, file in pairs:
        file.binary = not each.patch and not each.changed_lines and has_binary_name(file.path)
    # Looking for "generated" headers would cost a request for each file, so such files are reviewed.
    attributes = lambda path: base.read(path) if path.endswith(".gitattributes") else None  # noqa: E731
    rules = Rules(attributes, load_settings(project).review.ignore, [file for _, file in pairs])
    chosen = [(each, file) for each, file in pairs if selects(wanted, file)]
    reading = read_parsed([file for _, file in chosen], rules)
    for each, file in chosen:
        if file.path not in reading.skipped and not _is_whole(each, file, base, head):
            reading.skip(file, "the forge's API left out or cut its diff", by_rule=False)
    if (missing := pull.file_count - len(listed)) > 0:
        reading.files.append(rest := FileChange(f"({missing:,} more)"))
        reading.skip(rest, f"the forge's API listed only {len(listed):,} files", by_rule=False)
    return Change("", reading.files, head, project, base=pull.base, head=pull.head, skipped=reading.skipped)


def _paths_under(paths: list[str], folder: str) -> list[str]:
    return [path for path in paths if not folder or path.startswith(f"{folder}/")]


def _hunks(file: PullFile) -> list[Hunk]:
    try:
        return parse_diff(f"--- a/file\n+++ b/file\n{file.patch}\n".encode(errors="replace"))[0].hunks
    except UsageError:
        return []


def _is_whole(listed: PullFile, file: FileChange, base: Snapshot, head: Snapshot) -> bool:
    if listed.changed_lines or listed.patch:
        return bool(file.hunks) and file.added + file.removed == listed.changed_lines
    # A diff that is too large is listed with no changed lines, just like a rename or an empty file.
    try:
        old = b"" if file.status == "added" else base.read(file.old_path or file.path)
        new = b"" if file.status == "deleted" else head.read(file.path)
    except UsageError:
        return False
    return old is not None and old == new
