"""Sets up the proofs of one review, before anything is spent."""

from collections.abc import Callable
from contextlib import ExitStack

from ensemble.config import Settings
from ensemble.errors import UsageError
from ensemble.kinds.review.proof.checking import Checker
from ensemble.kinds.review.proof.copies import Runner
from ensemble.repo.change.change import Change
from ensemble.repo.git.command import Git
from ensemble.repo.snapshot import StoredSnapshot, commit
from ensemble.request import Request
from ensemble.tools.sandbox import Sandbox

UNCONFINED = "There is no sandbox here, so the tests run with your own rights, as --allow-shell allows."


def checker_for(
    change: Change, request: Request, settings: Settings, may_read: Callable[[str], bool], stack: ExitStack
) -> Checker:
    try:
        sandbox = Sandbox.of(change.project.root, optional=request.permissions.shell)
    except UsageError as error:
        risk = "--prove runs code that others wrote. To run it with your own rights, also pass --allow-shell."
        raise UsageError(f"{error} {risk}") from error
    base = None if change.before is change.snapshot else change.before
    if not base and change.base and isinstance(change.snapshot, StoredSnapshot):  # a pull request
        base = stack.enter_context(commit(Git(change.snapshot.root), change.base))
    return Checker(change, base, Runner(sandbox, min(settings.proof_timeout, settings.timeout), may_read))
