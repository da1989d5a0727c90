"""Reads a pull request's change: from its commits where git can get them, and else from the forge's API."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.errors import UsageError
from ensemble.forges.forge import Forge, ForgeError, PullFile, PullRequest, Remote
from ensemble.repo import snapshot
from ensemble.repo.change.change import Change
from ensemble.repo.change.narrowing import Wanted, selects
from ensemble.repo.change.reading import read_edits, read_parsed
from ensemble.repo.change.rules import Rules
from ensemble.repo.change.sources import has_unpushed_work
from ensemble.repo.content import has_binary_name
from ensemble.repo.diff.filechange import FileChange, Hunk
from ensemble.repo.diff.parser import parse_diff
from ensemble.repo.git import edits, revisions
from ensemble.repo.git.command import Git, GitError, repository_at
from ensemble.repo.snapshot import Snapshot
from ensemble.reports.text import one_line


def read_change(forge: Forge, pull: PullRequest, root: Path, wanted: list[Wanted], stack: ExitStack) -> Change:
    try:
        git, start = _find_commits(forge, pull, root, stack)
    except (GitError, ForgeError) as error:
        change = _change_from_patches(forge, pull, root, wanted)
        change.notes.append(
            "The commits could not be fetched, so the diff comes from the API: it shows no changes of mode, and the"
            f" members can search only the changed files. {one_line(str(error))}"
        )
        return change
    change = _change_from_commits(git, start, pull, root, wanted)
    if (local := repository_at(root)) and has_unpushed_work(local, pull.head):
        change.notes.append("Local work that is not pushed is not part of this review.")  # no names: notes are posted
    return change


def _find_commits(forge: Forge, pull: PullRequest, root: Path, stack: ExitStack) -> tuple[Git, str]:
    """Return a repository with the commits, and the merge base. Missing commits go into a temporary repository."""
    git = repository_at(root)
    local = git if git and _is_full_clone(git) else None
    has_both = local and revisions.find(local, pull.base) and revisions.find(local, pull.head)
    if local and has_both and (start := local.line("merge-base", pull.base, pull.head)):
        return local, start
    start = forge.merge_base(pull)
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True))).resolve()
    Git(folder).run("init", "--quiet", "--template=")
    remote, wanted = forge.remote(), {pull.base, start, pull.head}
    Git(folder, _fetch_variables(remote)).run("fetch", "--quiet", "--no-tags", "--depth=1", remote.url, *sorted(wanted))
    return Git(folder), start


def _change_from_commits(git: Git, start: str, pull: PullRequest, root: Path, wanted: list[Wanted]) -> Change:
    """Rules come from the target branch, not from the merge base, which the pull request's author chooses."""
    changed = [(edit, edit.outline()) for edit in edits.committed(git, start, pull.head)]
    with snapshot.commit(git, pull.base) as base:
        project = Project(root, base)
        rules = Rules(base.read, load_settings(project).review.ignore, [file for _, file in changed])
        reading = read_edits(git.cwd, [edit for edit, file in changed if selects(wanted, file)], rules)
    return Change(
        description="",
        files=sorted(reading.files, key=lambda file: file.path),
        snapshot=snapshot.commit(git, pull.head),
        project=project,
        base=start,
        head=pull.head,
        messages=revisions.messages(git, start, pull.head),
        notes=reading.notes,
        skipped=reading.skipped,
    )


def _is_full_clone(git: Git) -> bool:
    """A shallow clone may give a wrong merge base, and a partial one lacks content."""
    is_partial = git.line("config", "--get-regexp", r"^remote\..*\.promisor$")
    return not is_partial and git.line("rev-parse", "--is-shallow-repository") == "false"


def _fetch_variables(remote: Remote) -> dict[str, str]:
    """Variables for git, so that the token is in no file or command line and goes to this address alone."""
    settings = {
        f"url.{remote.url}.insteadOf": remote.url,  # the longest match wins over a user's rewrite to ssh
        f"http.{remote.url}.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "60",
        "credential.helper": "",
    }
    if remote.authorization:
        settings[f"http.{remote.url}.extraHeader"] = f"Authorization: {remote.authorization}"
    variables = {name: value for name, value in os.environ.items() if name.startswith("GIT_SSL_")}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    count = str(first + len(settings))
    return variables | {"GIT_CONFIG_COUNT": count, "GIT_ALLOW_PROTOCOL": "https:http", "GIT_ASKPASS": ""}


class _ApiSnapshot(Snapshot):
    """A commit's files as the forge's API serves them, with one request for each."""

    def __init__(self, root: Path, read: Callable[[str], bytes | None], under: Callable[[str], list[str]]) -> None:
        self.root = root
        self._fetch, self._list = cache(read), cache(under)

    def _link_target(self, path: str) -> None:
        return None

    def _read(self, path: str) -> bytes | None:
        return self._fetch(path)

    def _under(self, prefix: str) -> list[str]:
        return self._list(prefix.rstrip("/"))


def _change_from_patches(forge: Forge, pull: PullRequest, root: Path, wanted: list[Wanted]) -> Change:
    listed = forge.files()
    if forge.pull_request().head != pull.head:
        raise ForgeError(f"{pull.name} got a new commit while it was read. Run the review again.")
    paths = sorted(file.path for file in listed if file.status != "deleted")
    base = _ApiSnapshot(root, partial(forge.read, pull.base), partial(forge.under, pull.base))
    head = _ApiSnapshot(root, partial(forge.read, pull.head), partial(_paths_under, paths))
    head.truncated = True  # a search of every file would use up the rate limit
    project = Project(root, base)

    pairs = [(each, FileChange(each.path, each.old_path, each.status, hunks=_hunks(each))) for each in listed]
    for each, file in pairs:
        file.binary = not each.patch and not each.changed_lines and has_binary_name(file.path)
    # Looking for "generated" headers would cost a request for each file, so such files are reviewed.
    attributes = lambda path: base.read(path) if path.endswith(".gitattributes") else None  # noqa: E731
    rules = Rules(attributes, load_settings(project).review.ignore, [file for _, file in pairs])
    chosen = [(each, file) for each, file in pairs if selects(wanted, file)]
    # Checked before reading, which replaces a notebook's hunks.
    to_read = [(each, file) for each, file in chosen if not (rules.reason(file) or file.binary)]
    cut = [file for each, file in to_read if not _has_whole_diff(each, file, base, head)]
    for file in cut:
        file.hunks = []
    reading = read_parsed([file for _, file in chosen], rules, head)
    for file in cut:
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


def _has_whole_diff(listed: PullFile, file: FileChange, base: Snapshot, head: Snapshot) -> bool:
    if listed.changed_lines or listed.patch:
        return bool(file.hunks) and file.added + file.removed == listed.changed_lines
    # A diff that is too large is listed with no changed lines, just like a rename or an empty file.
    try:
        old = b"" if file.status == "added" else base.read(file.old_path or file.path)
        new = b"" if file.status == "deleted" else head.read(file.path)
    except UsageError:
        return False
    return old is not None and old == new
