"""Starts each run in its own thread, so that it holds up neither the protocol nor other runs."""

import asyncio
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble import limits
from ensemble.errors import StoppedError, UsageError
from ensemble.mcp import stored
from ensemble.mcp.tools import AskArguments, PlanArguments, ReviseArguments, StartArguments
from ensemble.results import Result
from ensemble.store.store import new_run_id

if TYPE_CHECKING:
    from ensemble.request import Options, Request

_HANDSHAKE_SECONDS = 0.3
_CLOSING_SECONDS = 5


@dataclass
class ServerRun:
    folder: Path
    id: str = field(default_factory=new_run_id)
    outcome: Future[Result] = field(default_factory=Future)
    """Set only once the run has cleaned up and stored how it ended."""
    stopping: bool = False


class Worker:
    def __init__(self, options: "Options") -> None:
        self.jobs: dict[str, ServerRun] = {}
        """Oldest first. A job stays until a client has been told how it ended."""
        self._options = options
        self._warming = threading.Timer(_HANDSHAKE_SECONDS, _warm_up)
        self._warming.start()

    def stats(self, folder: Path) -> str:
        """What each model has added to the project's reviews, as JSON without the long lists of findings."""
        self._warming.join()
        from ensemble import api

        found = asyncio.run(api.stats(cwd=folder))
        return found.model_dump_json(exclude={"models": {"__all__": {"missed_without"}}})

    def start(self, call: StartArguments, folder: Path) -> ServerRun:
        running = [job.id for job in self.jobs.values() if not job.outcome.done()]
        if len(running) >= limits.MCP_RUNS_AT_ONCE:
            raise UsageError(f"{len(running)} runs are going already. Fetch or stop one: {', '.join(running)}.")
        job = ServerRun(folder)
        self.jobs[job.id] = job
        threading.Thread(target=asyncio.run, args=[self._perform(job, call)]).start()
        return job

    def close(self) -> None:
        for job in self.jobs.values():
            job.stopping = True
        wait([job.outcome for job in self.jobs.values()], _CLOSING_SECONDS)

    async def _perform(self, job: ServerRun, call: StartArguments) -> None:
        self._warming.join()  # threads that import the same packages can see them half made
        try:
            from ensemble import api

            async with api.stopping_when(lambda: job.stopping, StoppedError("It was stopped.")):
                result = await api.run(_request(call, job.folder, self._options), self._options, run_id=job.id)
        except BaseException as error:
            job.outcome.set_exception(error)
        else:
            job.outcome.set_result(result)


def _request(call: StartArguments, folder: Path, given: "Options") -> "Request":
    """Turn a tool's arguments into a request. `given` holds the options that the user started the server with."""
    from ensemble import api

    options: Options = {**given, "cwd": folder, "strategy": call.strategy or given.get("strategy")}
    if isinstance(call, PlanArguments):
        request = api.plan_request(call.task, options, api.read_plan(call.draft, "the draft") if call.draft else None)
    elif isinstance(call, ReviseArguments):
        answers = {each.question: each.answer for each in call.answers}
        choose, run_id = {each.decision: each.option for each in call.choose}, stored.plan(call.run, folder).id
        request = api.revision_request(run_id, call.wish, options, answers=answers, choose=choose, replan=call.replan)
    elif isinstance(call, AskArguments) and call.run:
        return api.question_request(stored.find(call.run, folder).id, call.task, options)
    elif isinstance(call, AskArguments):
        plan = stored.plan(call.plan, folder) if call.plan else None
        request = api.ask_request(call.task, options, agent=call.agent, plan=plan, steps=call.steps)
    else:
        # Models fill arguments that they do not mean with an empty value.
        change = {name: value or None for name, value in call.model_dump(include={"base", "commit", "diff"}).items()}
        change |= {"uncommitted": call.uncommitted, "staged": call.staged}
        paths, plan = list(filter(None, call.paths)), stored.plan(call.plan, folder) if call.plan else None
        request = api.review_request(
            paths,
            change,
            options,
            focus=call.focus,
            plan=plan,
            fail_on_missing=call.fail_on_missing,
            pr=call.pr or None,
        )
    for each in chain([request], *request.stages):
        each.narrow = False  # as if the command had been typed in that folder
    return request


def _warm_up() -> None:
    """Import the engine after the handshake, which must be quick, and before the first call."""
    import_module("ensemble.api")
    from ensemble.models.gateway import preload

    preload()
