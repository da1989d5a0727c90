"""What one agent is told of another's result."""

from collections.abc import Sequence

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.repo.change.change import Target
from ensemble.repo.secrets.mask import mask
from ensemble.reports import render
from ensemble.request import Request
from ensemble.results import Result
from ensemble.runs.plans import given_plan


def following(
    request: Request, reads_change: bool, previous: Sequence[Result], chain: Result, prompts: Prompts
) -> list[Request]:
    """The request as the next step of a chain. It knows the goal and the latest plan. A review runs once per patch."""
    plan = next((run for run in reversed(chain.all_runs) if run.kind == "plan" and run.kept_steps), None)
    known = {
        "earlier": [*request.earlier, *hand_over(previous, prompts)],
        "goal": "" if request.task == chain.task else chain.task,
        "plan": given_plan(plan) if plan else request.plan,
    }
    request = request.model_copy(update=known)
    if not reads_change:
        return [request]
    return [
        request.model_copy(update={"target": Target(diff=patch.encode())}).noting(
            f"This reviews the patch by {author}."
        )
        for author, patch in _patches(chain)
    ] or [request]


def _patches(chain: Result) -> list[tuple[str, str]]:
    """The members' patches in a chain. They are not in the user's tree, so a review must be given them."""
    return [
        (f"{run.agent} ({member.name})", member.patch)
        for run in chain.all_runs
        for member in run.members
        if member.patch and run.kind != "review"
    ]


def hand_over(results: Sequence[Result], prompts: Prompts, room: int = limits.HANDOVER_CHARS) -> list[str]:
    room //= len(results)
    return [
        prompts.render("main/handover", agent=result.agent, task=result.task, report=gist(result), room=room)
        for result in results
    ]


def gist(result: Result) -> str:
    """The result as masked text, without times or ids, so that the next agent's answer can come from the cache."""
    return mask(render(_timeless(result), "terminal", width=limits.HANDOVER_CHARS))


def _timeless(result: Result) -> Result:
    members = [member.model_copy(update={"calls": 0, "reused": 0, "seconds": 0}) for member in result.members]
    update = {"id": "", "seconds": 0, "notes": [], "members": members, "mergers": []}
    if result.kind == "text":
        update["runs"] = [_timeless(run) for run in result.runs]
    return result.model_copy(update=update)
