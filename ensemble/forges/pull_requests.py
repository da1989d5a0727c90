"""The review of a pull request: reading it before the run, and posting to it after."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ensemble import limits
from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.forges.addresses import find_address
from ensemble.forges.changes import read_change
from ensemble.forges.forge import Forge, PullRequest
from ensemble.forges.github import GitHub
from ensemble.forges.posting import post_review
from ensemble.repo.change.change import Change, Target
from ensemble.repo.change.narrowing import Wanted
from ensemble.repo.secrets.mask import mask
from ensemble.results import ReviewResult


@dataclass(frozen=True)
class OpenPull:
    forge: Forge
    pull: PullRequest
    change: Change

    def post(self, result: ReviewResult) -> ReviewResult:
        return post_review(self.forge, result, self.pull.head)


@contextmanager
def open_pull(given: str, cwd: Path, target: Target, *, posting: bool) -> Iterator[OpenPull]:
    """`given` is a number or a URL. Of the target, only the paths apply. The caller closes the change."""
    if target.options:
        raise UsageError(f"--pr and {target.options[0]} each choose what to review. Pass only one of them.")
    root = Project.at(cwd).root
    wanted = [Wanted.parse(root, cwd, path) for path in target.paths]
    with ExitStack() as stack:
        forge = stack.enter_context(closing(GitHub(find_address(given, root))))
        if posting:
            forge.check_can_post()
        pull = forge.pull_request()
        change = read_change(forge, pull, root, wanted, stack)
        if not change.files:
            where = f" in {', '.join(target.paths)}" if wanted else ""
            raise UsageError(f"Nothing to review: {pull.name} has no changes{where}. Check the number and the paths.")
        change.description = f"pull request {pull.name}"
        change.messages[:0] = [
            mask(text.strip())[: limits.PULL_DESCRIPTION_CHARS] for text in (pull.title, pull.body) if text
        ]
        yield OpenPull(forge, pull, change)
