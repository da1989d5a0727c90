"""Doing a stored request again. The cache supplies every answer that has been paid for."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from ensemble.agents.main import MAIN
from ensemble.delegation.stages import run_stages
from ensemble.errors import UsageError
from ensemble.request import Request
from ensemble.results import Result
from ensemble.runs.context import RunContext
from ensemble.runs.recording import stored_request
from ensemble.store.store import Store


async def resume(name: str, flags: Mapping[str, Any], context: RunContext) -> Result:
    """Run a stored request again. `flags` replace the stored ones, such as the timeout that it failed on.

    An unfinished run goes on under its own id. A completed one is done as a new run, so that its result stays.
    """
    with closing(Store()) as store:
        found = store.find(name)
        if found.state == "running":
            raise UsageError(found.why_no_result)
        request, record = stored_request(store, found)
        _check_resumable(found.id, request)
        children = [stored_request(store, child) for child in store.children(found.id)]
        if found.state != "completed":
            store.withdraw_stop(found.id)
            context = replace(context, run_id=found.id)
    seated = {asked.agent: recorded.seated for asked, recorded in [(request, record), *children]}
    stages = [[_again(each, seated.get(each.agent, []), flags) for each in stage] for stage in request.as_stages]
    return await run_stages(stages, context, concurrency=request.at_once, fail_fast=request.fail_fast)


def _check_resumable(run_id: str, request: Request) -> None:
    if not request.agent:
        raise UsageError(
            f"Run {run_id} is a merge, which cannot be resumed. Give its `ensemble merge`, `runs merge` or"
            " `runs revise` command again: what it has paid for is kept."
        )
    if not request.cwd.is_dir():
        raise UsageError(f"Run {run_id} worked in {request.cwd}, which is gone. Put it back, or start a new run.")


def _again(request: Request, seated: list[str], flags: Mapping[str, Any]) -> Request:
    """The request with the models that it had, whatever the keys and settings would choose now."""
    again = {**request.flags, **flags}
    if seated and request.agent == MAIN.handle:  # `models` would also bind the agents that it delegates to
        again["main_model"] = seated[0]
    elif seated:
        again["models"] = seated
    return request.model_copy(update={"flags": again, "fresh": False})
