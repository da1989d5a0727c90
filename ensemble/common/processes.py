"""Running a child process with limits, so that nothing it starts outlives it."""

import asyncio
import os
import signal
import sys
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

# Descendants inherit this variable, which still identifies them after their parent has gone.
_FAMILY = "ENSEMBLE_CHILD_"
_DRAIN_SECONDS = 1
_MEMORY_CHECK_SECONDS = 0.25
NON_ASCII = bytes(range(128, 256))


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool
    cut: bool
    """A stream was longer than the limit; its beginning and its end are kept."""


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes,
    timeout: float | None,
    max_output: int,
    max_memory: int | None = None,
) -> Finished:
    """Run to the end, keeping at most `max_output` bytes of each stream. Raises OSError if it cannot start.

    On exit, timeout or cancellation, the child and all its descendants are ended. So they are when together they
    hold more than `max_memory` bytes.
    """
    family = _FAMILY + uuid.uuid4().hex.upper()
    # A session of its own takes the terminal away, so that a password prompt fails instead of waiting.
    transport, child = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Child(max_output), *argv, cwd=cwd, env={**env, family: "1"}, start_new_session=True
    )
    watcher = asyncio.create_task(_limit_memory(transport.get_pid(), family, max_memory)) if max_memory else None
    try:
        if isinstance(pipe := transport.get_pipe_transport(0), asyncio.WriteTransport):
            pipe.write(stdin)
            pipe.close()
        timed_out = not await _within(timeout, child.exited)
    finally:
        if watcher:
            watcher.cancel()
        try:
            _end_family(transport.get_pid() if transport.get_returncode() is None else None, family)
            if sys.platform != "win32":  # an orphan that cleared its environment is still in the group
                with suppress(OSError):
                    os.killpg(transport.get_pid(), signal.SIGKILL)
            await _within(_DRAIN_SECONDS, child.closed)
        finally:
            transport.close()
    code = transport.get_returncode()
    return Finished(-1 if code is None else code, child.kept(1), child.kept(2), timed_out, bool(child.cut))


class _Child(asyncio.SubprocessProtocol):
    """Collects a child's output. Unlike asyncio's streams, it sees the exit while a background job holds the pipes."""

    def __init__(self, limit: int) -> None:
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self._output = {1: bytearray(), 2: bytearray()}
        self.cut: set[int] = set()
        self._limit = limit

    def pipe_data_received(self, fd: int, data: bytes | bytearray) -> None:
        kept = self._output[fd]
        kept += data
        if (excess := len(kept) - self._limit) > 0:
            del kept[self._limit // 2 : self._limit // 2 + excess]
            self.cut.add(fd)

    def kept(self, fd: int) -> bytes:
        data, middle = bytes(self._output[fd]), self._limit // 2
        # Half a character at the seam would make the whole stream look like another encoding.
        return data[:middle].rstrip(NON_ASCII) + data[middle:].lstrip(NON_ASCII) if fd in self.cut else data

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def _within(seconds: float | None, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def _limit_memory(pid: int, family: str, limit: int) -> None:
    while await asyncio.to_thread(_memory_held, pid) <= limit:
        await asyncio.sleep(_MEMORY_CHECK_SECONDS)
    _end_family(pid, family)


def _memory_held(pid: int) -> int:
    held = 0
    with suppress(psutil.Error):
        for process in [parent := psutil.Process(pid), *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                held += process.memory_info().rss
    return held


def _end_family(pid: int | None, family: str) -> None:
    """Kill a process and its descendants. All are suspended first, so that none can start another meanwhile."""
    frozen: set[psutil.Process] = set()
    while found := _descendants(pid, family) - frozen:
        for process in found:
            with suppress(psutil.Error):
                process.suspend()
        frozen |= found
    for process in frozen:
        with suppress(psutil.Error):
            process.kill()


def _descendants(pid: int | None, family: str) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process not in found and (process.pid == pid or family in process.environ()):
                found |= {process, *process.children(recursive=True)}
    return found
