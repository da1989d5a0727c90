"""The review of a pull request: reading it before the run, and posting to it after."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ensemble import limits
from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.forges.addresses import Address, find_address
from ensemble.forges.changes import read_change
from ensemble.forges.forge import Forge, ForgeError, PullRequest
from ensemble.forges.gitea import Gitea
from ensemble.forges.github import GitHub
from ensemble.forges.history import History, read_history
from ensemble.forges.posting import post_review
from ensemble.forges.replies import read_replies, reopen_withdrawn
from ensemble.repo.change.change import Change, Target
from ensemble.repo.change.narrowing import Wanted
from ensemble.repo.secrets.mask import mask
from ensemble.results import Memory, ReviewResult


@dataclass(frozen=True)
class OpenPull:
    forge: Forge
    pull: PullRequest
    change: Change
    history: History
    dismissed: dict[int, str]
    """The findings that replies dismiss, by number: who did, and why."""

    @property
    def memory(self) -> Memory | None:
        return self.history.record.memory

    def post(self, result: ReviewResult) -> ReviewResult:
        return post_review(self.forge, result, self.pull.head, self.history)


@contextmanager
def open_pull(given: str, cwd: Path, target: Target, *, posting: bool) -> Iterator[OpenPull]:
    """`given` is a number or a URL. Of the target, only the paths apply. The caller closes the change."""
    if target.options:
        raise UsageError(f"--pr and {target.options[0]} each choose what to review. Pass only one of them.")
    root = Project.at(cwd).root
    wanted = [Wanted.parse(root, cwd, path) for path in target.paths]
    with ExitStack() as stack:
        address = find_address(given, root)
        forge = stack.enter_context(closing(_forge_at(address)))
        signed_in = bool(address.server.token())
        if posting and not signed_in:
            raise ForgeError(f"--post needs a token. {address.server.token_advice}")
        pull = forge.pull_request()
        if posting:
            forge.account()  # a token that cannot say whose it is fails here, before anything is spent
        comments = forge.comments() if signed_in else []  # without a token, no comment is ours
        change = read_change(forge, pull, root, wanted, stack)
        if not change.files:
            where = f" in {', '.join(target.paths)}" if wanted else ""
            raise UsageError(f"Nothing to review: {pull.name} has no changes{where}. Check the number and the paths.")
        change.description = f"pull request {pull.name}"
        change.messages[:0] = [
            mask(text.strip())[: limits.PULL_DESCRIPTION_CHARS] for text in (pull.title, pull.body) if text
        ]
        history = read_history(comments)
        replies = read_replies(forge, comments, history)
        history.record.named = replies.named
        if history.record.memory:
            reopen_withdrawn(history.record.memory, replies)
        change.notes += replies.notes
        yield OpenPull(forge, pull, change, history, replies.dismissed)


def _forge_at(address: Address) -> Forge:
    if address.server.kind == "GitLab":
        from ensemble.forges.gitlab import GitLab  # python-gitlab is slow to load

        return GitLab(address)
    return Gitea(address) if address.server.kind == "Gitea" else GitHub(address)
