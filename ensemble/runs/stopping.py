"""Ending a run from outside. It is cancelled, not killed, so that its commands end and its paid answers are kept."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from ensemble.errors import SignalledError, StoppedError
from ensemble.store.store import POLL_SECONDS

T = TypeVar("T")
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


@asynccontextmanager
async def stopping_when(requested: Callable[[], bool], error: StoppedError) -> AsyncIterator[None]:
    """Cancel the block, and nothing around it, once `requested` is true; then raise the error."""

    async def watch() -> None:
        while not requested():
            await asyncio.sleep(POLL_SECONDS)
        deadline.reschedule(0)

    if requested():
        raise error
    deadline, watcher = asyncio.timeout(None), asyncio.create_task(watch())
    try:
        async with deadline:
            yield
    except TimeoutError:
        if deadline.expired():
            raise error from None
        raise
    finally:
        watcher.cancel()


async def until_signalled(work: Awaitable[T]) -> T:
    """For a process that does one job: SIGTERM and a closed terminal stop it as Ctrl-C does."""
    received: list[int] = []
    asyncio.get_running_loop().set_exception_handler(partial(_report_unless_interrupted, asyncio.current_task()))
    with ExitStack() as stack:
        for each in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(each) == signal.SIG_DFL:  # nohup's choice stands
                stack.callback(signal.signal, each, signal.signal(each, lambda number, _: received.append(number)))
        async with stopping_when(lambda: bool(received), SignalledError("Stopped by a signal.")):
            return await work


def _report_unless_interrupted(main: Any, loop: asyncio.AbstractEventLoop, trouble: dict[str, Any]) -> None:
    """A second Ctrl-C is raised in whichever task is running, and asyncio would print what it left unfinished."""
    if not main.cancelling():
        loop.default_exception_handler(trouble)
