"""The plan that `review --plan` checks a change against."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ensemble.common.files import read_text
from ensemble.errors import UsageError
from ensemble.importers import FreeFormError, read_answer
from ensemble.repo.secrets.mask import mask
from ensemble.results import PlanResult, Step, is_kept
from ensemble.store.store import Store


def planned_steps(plan: PlanResult | str | Path) -> list[Step]:
    """From a result, a file, or the id of a stored run.

    A file of no exact form gives one malformed step that holds its text, until the arbiter has read it.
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


def _masked(steps: Sequence[Step]) -> list[Step]:
    return [
        Step(id=step.id, title=mask(step.title), detail=mask(step.detail), files=step.files)
        for step in steps
        if is_kept(step)
    ]
