"""The request that revises a stored plan."""

from collections.abc import Mapping

from ensemble.agents.agent import PLANNER
from ensemble.errors import UsageError
from ensemble.repo.secrets.mask import mask
from ensemble.request import Options, Request
from ensemble.runs.merges import prepare_stored
from ensemble.runs.plans import stored_plan
from ensemble.runs.prepare import Prepared
from ensemble.runs.recording import read_run


def prepared_if_merge(request: Request) -> Request | Prepared:
    """Prepare a revision by the arbiter alone from the stored answers. Any other request is returned as it is."""
    return request if request.agent else prepare_stored(request.revises, request)


def revision_request(
    run_id: str,
    wish: str,
    options: Options,
    *,
    answers: Mapping[int, str] | None = None,
    choose: Mapping[int, int] | None = None,
    replan: bool = False,
) -> Request:
    """The request that revises a stored plan. With `replan` the whole panel is asked, else only the arbiter."""
    plan, request = stored_plan(run_id), Request.of(options, task=wish)
    answered = {number: mask(text.strip()) for number, text in (answers or {}).items() if text.strip()}
    if not (request.task or answered or choose or replan):
        raise UsageError(f'Say what should change, such as: ensemble runs revise {plan.id} "drop step 4".')
    if not plan.kept_steps:
        raise UsageError(f"Run {plan.id} has no steps to revise. `ensemble runs resume {plan.id}` tries it again.")
    asked = {"task": plan.task, "revises": plan.id, "wish": request.task, "answers": answered, "choose": choose or {}}
    request = request.model_copy(update=asked)
    if not replan:
        return request
    _, first, record = read_run(plan.id)
    flags: dict[str, object] = {
        name: first.flags[name] for name in ("arbiter", "timeout", "quorum") if name in first.flags
    }
    if record.seated and not request.overrides_models:
        flags["models"] = record.seated
    agent = PLANNER if plan.agent == "merge" else plan.agent
    return request.model_copy(
        update={"agent": agent, "cwd": first.cwd, "narrow": first.narrow, "flags": flags | request.flags}
    )
