"""One tool call: start a run or find it, wait for a while, and say how it stands."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcp.types import CallToolResult, TextContent

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.errors import EnsembleError, StoppedError
from ensemble.mcp import stored
from ensemble.mcp.pages import clipped, page_of
from ensemble.mcp.tools import Arguments, FetchArguments, StatsArguments, StopArguments
from ensemble.mcp.worker import ServerRun, Worker
from ensemble.repo.secrets.mask import mask
from ensemble.reports.text import one_line, plain
from ensemble.results import Result
from ensemble.store.store import POLL_SECONDS

_HEARTBEAT_SECONDS = 5
_LINES_AT_ONCE = 20
_LINE_BYTES = 300


@dataclass
class ToolCallHandler:
    worker: Worker
    folder: Path
    prompts: Prompts
    report: Callable[[float, None, str], Awaitable[None]]
    deadline: float
    """When to answer at the latest, by time.monotonic."""
    latest: str = ""
    as_tasks: bool = False
    _read: int = 0
    _reported: int = 0
    _reported_at: float = 0

    async def answer(self, arguments: Arguments) -> CallToolResult:
        if isinstance(arguments, StatsArguments):
            found = await asyncio.to_thread(self.worker.stats, self.folder)
            return _reply(clipped(found, limits.MCP_PAGE_BYTES), failed=False)
        if not isinstance(arguments, FetchArguments | StopArguments):
            return await self._follow_own(self.worker.start(arguments, self.folder), page=1)
        run_id = await self._identify(arguments.run.strip().lower())
        if isinstance(arguments, StopArguments):
            return await self._stop(run_id)
        self.deadline = self.deadline if arguments.wait else 0
        self.as_tasks = arguments.tasks
        if job := self.worker.jobs.get(run_id):
            return await self._follow_own(job, arguments.page)
        return await self._follow_stored(run_id, arguments.page)

    async def _identify(self, name: str) -> str:
        """Find the id of the named run. One that is still being set up is not in the store yet."""
        own = [job for job in self.worker.jobs.values() if job.folder == self.folder]
        named = [job for job in own if job.id == name or (name == "last" and not job.outcome.done())]
        return named[-1].id if named else (await asyncio.to_thread(stored.find, name, self.folder)).id

    async def _follow_own(self, job: ServerRun, page: int) -> CallToolResult:
        try:
            ended = await self._wait(job.id)
        except asyncio.CancelledError:
            job.stopping = True
            raise
        if not ended:
            return self._say("running", job.id)
        self.worker.jobs.pop(job.id, None)
        if isinstance(error := job.outcome.exception(), StoppedError):
            return self._say("no_result", job.id, cause=str(error), failed=True)
        return await self._show(job.outcome.result(), page)

    async def _follow_stored(self, run_id: str, page: int) -> CallToolResult:
        if not await self._wait(run_id):
            return self._say("running", run_id)
        run = await asyncio.to_thread(stored.find, run_id, self.folder)
        if result := await asyncio.to_thread(stored.result_of, run):
            return await self._show(result, page)
        cause = "its result could not be saved" if run.state == "completed" else run.outcome
        return self._say("no_result", run_id, cause=clipped(one_line(cause), _LINE_BYTES), failed=True)

    async def _stop(self, run_id: str) -> CallToolResult:
        if await self._ended(run_id):
            return self._say("ended", run_id)
        if job := self.worker.jobs.get(run_id):
            job.stopping = True
        else:
            await asyncio.to_thread(stored.request_stop, run_id)
        return self._say("stopped" if await self._wait(run_id) else "running", run_id)

    async def _wait(self, run_id: str) -> bool:
        """Send the run's log as progress until it ends or time is up. Returns whether it ended."""
        job = self.worker.jobs.get(run_id)
        woken, loop = asyncio.Event(), asyncio.get_running_loop()
        if job:
            job.outcome.add_done_callback(lambda _: loop.call_soon_threadsafe(woken.set))
        while True:
            ended = job.outcome.done() if job else await self._ended(run_id)
            await self._report(run_id)
            if ended or time.monotonic() >= self.deadline:
                return ended
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), POLL_SECONDS)

    async def _ended(self, run_id: str) -> bool:
        if job := self.worker.jobs.get(run_id):
            return job.outcome.done()
        return (await asyncio.to_thread(stored.find, run_id, self.folder)).state != "running"

    async def _report(self, run_id: str) -> None:
        lines = await asyncio.to_thread(stored.log, run_id, self._read)
        self._read += len(lines)
        if not lines and time.monotonic() - self._reported_at > _HEARTBEAT_SECONDS:
            lines = [self.latest or f"Setting up run {run_id}"]
        for line in lines[-_LINES_AT_ONCE:]:
            self.latest = clipped(one_line(line), _LINE_BYTES)
            self._reported, self._reported_at = self._reported + 1, time.monotonic()
            await self.report(self._reported, None, self.latest)

    async def _show(self, result: Result, page: int) -> CallToolResult:
        text = await asyncio.to_thread(page_of, result, page, self.prompts, "tasks" if self.as_tasks else "markdown")
        return _reply(text, failed=result.status == "incomplete")

    def _say(self, say: str, run_id: str, *, cause: str = "", failed: bool = False) -> CallToolResult:
        return _reply(self.prompts.render("mcp/replies", say=say, run=run_id, cause=cause, latest=self.latest), failed)


def error_reply(error: Exception, prompts: Prompts) -> CallToolResult:
    cause = str(error) if isinstance(error, EnsembleError) else f"Unexpected {error!r}. Run `ensemble doctor`."
    cause = clipped(plain(mask(cause)), limits.MCP_PAGE_BYTES // 4)
    return _reply(prompts.render("mcp/replies", say="error", cause=cause), failed=True)


def _reply(text: str, failed: bool) -> CallToolResult:
    """A reply in text alone, as some clients show the model structured content in place of the text."""
    return CallToolResult(content=[TextContent(text=text)], is_error=failed)
