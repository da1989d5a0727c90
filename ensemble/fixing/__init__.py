"""`ensemble fix`: mends a review's findings in the working tree, or applies a patch from an agent's run.

`propose` works out the whole change and touches nothing. `apply` then writes it, and never commits.
"""

from contextlib import closing
from pathlib import Path

from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.fixing.findings import mend_findings
from ensemble.fixing.fixes import Fixes
from ensemble.fixing.member_patch import member_patch
from ensemble.request import Request
from ensemble.results import Result, ReviewResult
from ensemble.runs.context import RunContext
from ensemble.runs.recording import stored_request
from ensemble.store.run import Run
from ensemble.store.store import Store


async def propose(
    name: str, numbers: list[int], member: str | None, request: Request, context: RunContext, *, dry_run: bool
) -> Fixes:
    with closing(Store()) as store:
        run = _last_with_work(store, request.cwd) if name.strip().lower() == "last" else store.find(name)
        result, (first, record) = store.load(run), stored_request(store, run)
    root = Path(run.folder)
    if not root.is_dir():
        raise UsageError(f"Run {run.id} worked in {root}, which is gone. Put it back, or review the code where it is.")
    if isinstance(result, ReviewResult) and not member:
        request = request.model_copy(update={"cwd": first.cwd if first.cwd.is_dir() else root, "narrow": first.narrow})
        return await mend_findings(result, numbers, record, request, context, dry_run=dry_run)
    if isinstance(result, ReviewResult) and not any(seat.patch for seat in result.members):
        raise UsageError(f"--member chooses an agent's patch, and run {result.id} is a review. Leave --member out.")
    return member_patch(result, member, numbers, root)


def _last_with_work(store: Store, cwd: Path) -> Run:
    """The newest review or run with a patch. Only this project's: a fix must not land in a tree that is not in view."""
    folder = str(Project.at(cwd).root)
    for run in store.runs():
        own = run.folder == folder and run.state != "running" and store.has_result(run)
        if own and _has_work(store.load(run)):
            return run
    raise UsageError("This project has no stored review, and no run with a patch. Run `ensemble review` first.")


def _has_work(result: Result) -> bool:
    return isinstance(result, ReviewResult) or any(member.patch for member in result.members)
