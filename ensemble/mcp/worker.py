"""Each run has a thread and an event loop, so that its git and parsing hold up neither the protocol nor other runs."""

import asyncio
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble import limits
from ensemble.errors import StoppedError, UsageError
from ensemble.mcp.tools import Start
from ensemble.results import Result
from ensemble.runs.stopping import stopping_when
from ensemble.store.store import new_run_id

if TYPE_CHECKING:
    from ensemble.request import Options

_HANDSHAKE_SECONDS = 0.3
_CLOSING_SECONDS = 5


@dataclass
class Job:
    folder: Path
    id: str = field(default_factory=new_run_id)
    outcome: Future[Result] = field(default_factory=Future)
    """Set only once the run has cleaned up and stored how it ended."""
    stopping: bool = False


class Worker:
    def __init__(self, options: "Options") -> None:
        self.jobs: dict[str, Job] = {}
        """Oldest first. A job stays until a client has been told how it ended."""
        self._options = options
        self._warming = threading.Timer(_HANDSHAKE_SECONDS, _warm_up)
        self._warming.start()

    def start(self, call: Start, folder: Path) -> Job:
        running = [job.id for job in self.jobs.values() if not job.outcome.done()]
        if len(running) >= limits.MCP_RUNS_AT_ONCE:
            raise UsageError(f"{len(running)} runs are going already. Fetch or stop one: {', '.join(running)}.")
        job = Job(folder)
        self.jobs[job.id] = job
        threading.Thread(target=asyncio.run, args=[self._perform(job, call)]).start()
        return job

    def close(self) -> None:
        for job in self.jobs.values():
            job.stopping = True
        wait([job.outcome for job in self.jobs.values()], _CLOSING_SECONDS)

    async def _perform(self, job: Job, call: Start) -> None:
        self._warming.join()  # threads that import the same packages can see them half made
        try:
            from ensemble.mcp import work

            async with stopping_when(lambda: job.stopping, StoppedError("It was stopped.")):
                result = await work.perform(call, job.folder, self._options, job.id)
        except BaseException as error:
            job.outcome.set_exception(error)
        else:
            job.outcome.set_result(result)


def _warm_up() -> None:
    import_module("ensemble.mcp.work")
    from ensemble.models.gateway import preload

    preload()
