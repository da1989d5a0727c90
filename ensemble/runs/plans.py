"""The plan that `review --plan` checks a change against."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ensemble.common.files import read_text
from ensemble.errors import UsageError
from ensemble.importers import FreeFormError, read_answer
from ensemble.importers.free_text import Extraction, FreeText
from ensemble.kinds.review.assignment import ReviewAssignment
from ensemble.members.dispatch import Dispatcher
from ensemble.merging.kind import Assignment
from ensemble.models.calls import Model
from ensemble.repo.secrets.mask import mask
from ensemble.reports.words import count
from ensemble.results import PlanResult, Step, is_kept
from ensemble.store.store import Store


def planned_steps(plan: PlanResult | str | Path) -> list[Step]:
    """From a result, a file, or the id of a stored run.

    A file of no exact form gives one malformed step that holds its text, until `read_plan` replaces it.
    """
    if isinstance(plan, PlanResult):
        steps = plan.steps
    elif isinstance(plan, Path) or not plan.isalnum() or Path(plan).exists():
        text = read_text(Path(plan))
        try:
            steps = read_answer("plan", "plan", text, str(plan)).steps
        except FreeFormError as why:
            return [Step(id="1", title=mask(str(plan)), detail=mask(text), reason=mask(str(why)), malformed=True)]
    else:
        with closing(Store()) as store:
            result = store.load(store.find(plan))
        if not isinstance(result, PlanResult):
            raise UsageError(f"Run {result.id} is a {result.kind}, not a plan. `ensemble runs list` shows the ids.")
        steps = result.steps
    if not any(map(is_kept, steps)):
        raise UsageError("The plan has no steps to check the change against. Pass another --plan.")
    return _masked(steps)


def plan_notes(steps: Sequence[Step]) -> list[str]:
    if text := _free_text(steps):
        return [text.notice]
    return [f"Read {count(len(steps), 'step')} from the plan."] if steps else []


def unread_plan(assignment: Assignment[Any, Any]) -> FreeText | None:
    return _free_text(assignment.plan) if isinstance(assignment, ReviewAssignment) else None


async def read_plan(
    assignment: Assignment[Any, Any], dispatcher: Dispatcher, models: Sequence[Model]
) -> list[Extraction]:
    """Have a free-form plan read, if the assignment has one. Where that gives no steps, the members get its text."""
    if not (isinstance(assignment, ReviewAssignment) and (text := _free_text(assignment.plan))):
        return []
    read = await text.read(dispatcher, models)
    if read.answer.steps:
        assignment.use_plan(_masked(read.answer.steps))
    assignment.result.notes += read.notes
    if read.problem:
        assignment.result.degrade(read.problem, "incomplete")
    return [read]


def _free_text(steps: Sequence[Step]) -> FreeText | None:
    return next(
        (FreeText("plan", "plan", step.title, step.detail, step.reason) for step in steps if step.malformed), None
    )


def _masked(steps: Sequence[Step]) -> list[Step]:
    return [
        Step(id=step.id, title=mask(step.title), detail=mask(step.detail), files=step.files)
        for step in steps
        if is_kept(step)
    ]
