"""Runs that go on after their command has ended. Started as a program, this module is the worker of one."""

import asyncio
import os
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, cast

from ensemble.common.network import use_system_settings
from ensemble.delegation.stages import admit, run_stages
from ensemble.errors import UsageError
from ensemble.events import Event
from ensemble.kinds import find_kind
from ensemble.request import Request, RunRecord
from ensemble.runs.context import RunContext
from ensemble.runs.prepare import resolve_agent
from ensemble.runs.recording import note_failure, register, stored_request
from ensemble.runs.stopping import until_signalled
from ensemble.store.store import Store

# Each is ignored or 0 on the system that lacks it. With no console at all, Windows would open one for every git call.
_DETACHED = sum(getattr(subprocess, name, 0) for name in ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP"))


def prefers_background(request: Request) -> bool:
    """Whether every agent's file asks for it. Never for a review, whose exit code may be a gate."""
    agents = (resolve_agent(each)[0] for stage in request.as_stages for each in stage)
    with suppress(UsageError):  # the run itself reports it
        return all(agent.background and not find_kind(agent.output).reads_change for agent in agents)
    return False


def start_in_background(request: Request, context: RunContext, *, yes: bool = False) -> str:
    """Make the checks of a run's start here, then hand it to a worker. Returns the id once that has read the change.

    The worker can ask nobody. With `yes`, it agrees to costs that could not be foreseen, such as a delegation's.
    """
    agents = admit(request.as_stages, context)
    with closing(Store()) as store:
        register(store, request, context, RunRecord(), agent=agents, title=request.task)
        try:
            worker = subprocess.Popen(
                # -P keeps the working folder, which is not trusted, off the import path.
                [sys.executable, "-P", "-m", __name__, context.run_id, *["--yes"] * yes],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                creationflags=_DETACHED,
            )
        except OSError as error:
            store.delete([context.run_id])
            raise UsageError(f"Cannot start a background process: {error}. Run without --background.") from error
        store.hand_over(context.run_id, worker.pid)
    with cast(IO[bytes], worker.stdout) as until_read:
        until_read.read()
    return context.run_id


def _let_starter_go(event: Event) -> None:
    """Ends the pipe that the starter waits on. A run's first event comes after its change is read."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _work(run_id: str, *, yes: bool) -> None:
    with closing(Store()) as store:
        request, _ = stored_request(store, store.find(run_id))
        context = RunContext(_let_starter_go, confirm=lambda warning: yes, run_id=run_id, cost_approved=True)
        work = run_stages(request.as_stages, context, concurrency=request.at_once, fail_fast=request.fail_fast)
        try:
            asyncio.run(until_signalled(work))
        except Exception as error:
            if store.find(run_id).state == "running":  # it failed while it was being set up
                note_failure(store, run_id, error)


if __name__ == "__main__":
    use_system_settings()
    _work(sys.argv[1], yes="--yes" in sys.argv)
