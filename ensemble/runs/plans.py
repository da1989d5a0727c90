"""Reads the plan that a run is given: to carry out, to check a change against, or to criticise."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from textwrap import shorten

from ensemble.common.files import read_text
from ensemble.errors import UsageError
from ensemble.importers import FreeFormError, read_answer
from ensemble.importers.templates import task_in
from ensemble.repo.secrets.mask import mask
from ensemble.request import GivenPlan
from ensemble.results import PlanResult, Step, is_kept
from ensemble.store.lookup import find_of_kind
from ensemble.store.store import Store


def given_plan(plan: PlanResult | str | Path, only: Sequence[int | str] = ()) -> GivenPlan:
    """From a result, a file, or the id of a stored run. `only` holds the numbers of the steps that are meant."""
    if isinstance(plan, PlanResult):
        given = _from_result(plan)
    elif isinstance(plan, Path) or not plan.isalnum() or Path(plan).exists():
        given = read_plan(read_text(Path(plan)), str(plan))
    else:
        given = _from_result(stored_plan(plan))
    if not (given.steps or given.unread):
        raise UsageError("The plan has no steps. Pass another plan.")
    return _narrowed(given, [str(number).strip() for number in only]) if only else given


def goal_of(plan: GivenPlan) -> str:
    """A plan's first heading, or else its first words, stand in for a task that it lacks."""
    heading = re.match(r"\s*#+[^\S\n]+(.+)", plan.text)
    return plan.task or (heading[1] if heading else shorten(plan.text.strip().partition("\n")[0], 120) or plan.origin)


def stored_plan(name: str) -> PlanResult:
    """The plan of a run, or the latest that a group or chain holds."""
    with closing(Store()) as store:
        result = store.load(find_of_kind(store, name, "plan"))
    if not (plans := [run for run in result.all_runs if isinstance(run, PlanResult)]):
        held = "a review" if result.kind == "review" else "an agent's answer"
        raise UsageError(f"Run {result.id} is {held}, not a plan. `ensemble runs list` shows the ids.")
    return plans[-1]


def _from_result(plan: PlanResult) -> GivenPlan:
    return GivenPlan(
        task=mask(plan.task),
        summary=mask(plan.summary),
        decisions=list(map(mask, plan.settled)),
        steps=_masked(plan.steps),
        risks=list(map(mask, plan.risks)),
        questions=list(map(mask, plan.questions)),
    )


def read_plan(text: str, origin: str) -> GivenPlan:
    text = re.sub(r"\r\n?", "\n", text)
    whole = GivenPlan(origin=mask(origin), text=mask(text))
    try:
        answer = read_answer("plan", "plan", text, origin)
    except FreeFormError as why:
        return whole.model_copy(update={"unread": mask(str(why))})
    lists = {"risks": list(map(mask, answer.risks)), "questions": list(map(mask, answer.questions))}
    read = {"task": mask(task_in(text)), "summary": mask(answer.summary), "steps": _masked(answer.steps), **lists}
    return whole.model_copy(update=read)


def _narrowed(plan: GivenPlan, numbers: list[str]) -> GivenPlan:
    if plan.unread:
        raise UsageError(f"{plan.origin} has no exact list of steps ({plan.unread}). Name the steps in your task.")
    known = [step.id for step in plan.steps]
    if unknown := [number for number in numbers if number not in known]:
        raise UsageError(f"The plan has no step {unknown[0]}. Its steps are {', '.join(known)}.")
    steps = [step for step in plan.steps if step.id in numbers]
    return plan.model_copy(update={"steps": steps, "other_steps": [s for s in plan.steps if s.id not in numbers]})


def _masked(steps: Sequence[Step]) -> list[Step]:
    kept = [step for step in steps if is_kept(step)]
    ids = {step.id for step in kept}
    return [
        Step(
            **step.model_dump(include={"id", "files", "new_files", "new_names", "flags"}),
            title=mask(step.title),
            detail=mask(step.detail),
            verify=mask(step.verify),
            depends_on=[need for need in step.depends_on if need in ids],
        )
        for step in kept
    ]
