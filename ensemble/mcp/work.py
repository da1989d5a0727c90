"""From a tool's arguments to the engine. Imported after the handshake."""

from pathlib import Path
from typing import cast

from ensemble.agents.agent import PLANNER, REVIEWER
from ensemble.delegation.mentions import address
from ensemble.delegation.stages import run_stages
from ensemble.errors import UsageError
from ensemble.mcp import stored
from ensemble.mcp.tools import Ask, Plan, Review, Start
from ensemble.request import Options, Request, target_of
from ensemble.results import Result, Step
from ensemble.runs.context import RunContext
from ensemble.runs.pipeline import run
from ensemble.runs.plans import planned_steps


async def perform(call: Start, folder: Path, given: Options, run_id: str) -> Result:
    """`given` holds the options that the user started the server with."""
    options = cast(Options, {**given, "cwd": folder, "strategy": call.strategy or given.get("strategy")})
    request = _request(call, folder, options)
    request.narrow = False  # as if the command had been typed in that folder
    context = RunContext(confirm=options.get("confirm"), run_id=run_id)
    return await (run_stages(address(request), context) if isinstance(call, Ask) else run(request, context))


def _request(call: Start, folder: Path, options: Options) -> Request:
    if not isinstance(call, Review):
        return Request.of(options, agent=PLANNER if isinstance(call, Plan) else call.agent, task=call.task)
    # Models fill arguments that they do not mean with an empty value.
    revisions = {"staged": call.staged, "base": call.base or None, "commit": call.commit or None}
    return Request.of(
        options,
        agent=REVIEWER,
        task=call.focus,
        target=target_of(
            list(filter(None, call.paths)), diff=call.diff or None, uncommitted=call.uncommitted, **revisions
        ),
        plan=_steps(call.plan, folder) if call.plan else [],
        pr=str(call.pr) if call.pr else None,
    )


def _steps(run_id: str, folder: Path) -> list[Step]:
    result = stored.result_of(stored.find(run_id, folder))
    if result is None or result.kind != "plan":
        raise UsageError(f"Run {run_id} holds no plan. Pass the id that the `plan` tool gave.")
    return planned_steps(result)
