"""A pull request's change from its commits, in the user's clone or fetched into a temporary one."""

import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.forges.forge import Forge, PullRequest, Remote
from ensemble.repo import snapshot
from ensemble.repo.change.change import Change
from ensemble.repo.change.narrowing import Wanted, selects
from ensemble.repo.change.reading import read_edits
from ensemble.repo.change.rules import Rules
from ensemble.repo.git import edits, revisions
from ensemble.repo.git.command import Git, repository_at


def find_commits(forge: Forge, pull: PullRequest, root: Path, stack: ExitStack) -> tuple[Git, str]:
    """A repository that holds the commits until `stack` closes, and the merge base. The user's is only read."""
    git = repository_at(root)
    local = git if git and _is_whole(git) else None
    has_both = local and revisions.find(local, pull.base) and revisions.find(local, pull.head)
    if local and has_both and (start := local.line("merge-base", pull.base, pull.head)):
        return local, start
    start = forge.merge_base(pull)
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True))).resolve()
    Git(folder).run("init", "--quiet", "--template=")
    remote, wanted = forge.remote(), {pull.base, start, pull.head}
    Git(folder, _fetching(remote)).run("fetch", "--quiet", "--no-tags", "--depth=1", remote.url, *sorted(wanted))
    return Git(folder), start


def change_from_commits(git: Git, start: str, pull: PullRequest, root: Path, wanted: list[Wanted]) -> Change:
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


def _is_whole(git: Git) -> bool:
    """A shallow clone may give a wrong merge base, and a partial one lacks content."""
    partial = git.line("config", "--get-regexp", r"^remote\..*\.promisor$")
    return not partial and git.line("rev-parse", "--is-shallow-repository") == "false"


def _fetching(remote: Remote) -> dict[str, str]:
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
