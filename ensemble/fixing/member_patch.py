"""Chooses the patch that a member of an agent's run made in its worktree."""

from pathlib import Path

from ensemble.errors import UsageError
from ensemble.fixing.fixes import Fixes, git_apply
from ensemble.repo.git.command import GitError
from ensemble.repo.secrets.mask import mask
from ensemble.results import Result


def member_patch(result: Result, member: str | None, numbers: list[int], root: Path) -> Fixes:
    """The patch of an agent's run. Where several members made one, `member` or one number says whose."""
    made = [(run.agent, seat) for run in result.all_runs for seat in run.members if seat.patch]
    if not made:
        raise UsageError(f"Run {result.id} has no findings and no patch. `ensemble runs list` shows the other runs.")
    chosen = [
        seat
        for number, (agent, seat) in enumerate(made, 1)
        if member in (None, seat.name, agent) and numbers in ([], [number])
    ]
    if len(chosen) != 1:
        listing = "".join(f"\n{number:>3}  {agent}: {seat.name}" for number, (agent, seat) in enumerate(made, 1))
        raise UsageError(f"Choose one patch, with `ensemble fix {result.id} NUMBER` or --member NAME:{listing}")
    patch = chosen[0].patch or ""
    if chosen[0].patch_problem:
        raise UsageError(f"{chosen[0].name}: {chosen[0].patch_problem} `ensemble runs show {result.id}` shows it.")
    try:
        git_apply(root, patch, "--check")
    except GitError as error:
        raise UsageError(f"The patch is applied already, or its lines have changed since. {error}") from error
    return Fixes(result.id, root, mask(patch), patch=patch)
