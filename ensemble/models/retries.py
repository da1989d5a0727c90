"""When to ask again, and how long to wait. The only retry layer: litellm's own is off."""

import asyncio
import random
import time
from collections.abc import Callable

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential, wait_random

from ensemble.errors import Cause, ModelError

_ATTEMPTS: dict[Cause, int] = {"rate_limit": 6, "server": 3, "connection": 3, "timeout": 2}
_NOTES = {"rate_limit": "rate limited", "server": "server error", "connection": "no connection", "timeout": "timed out"}
_LONGEST_WAIT = 120
BACKOFF = wait_exponential(0.5) + wait_random(0, 0.25)
RATE_BACKOFF = wait_exponential(2) + wait_random(0, 1)


class Retries:
    """Shared by all calls to one model: when one of them is rate limited, the others hold back too."""

    def __init__(self) -> None:
        self._resume_at = 0.0

    async def hold_back(self) -> None:
        while (wait := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(wait * random.uniform(1, 1.2))

    def attempts(self, note: Callable[[str], None]) -> AsyncRetrying:
        def before_sleep(state: RetryCallState) -> None:
            cause = _error(state).cause
            if cause == "rate_limit":
                self._resume_at = max(self._resume_at, time.monotonic() + state.upcoming_sleep)
            note(f"{_NOTES[cause]}, retrying in {max(1, round(state.upcoming_sleep))} s")

        return AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, ModelError) and error.cause in _ATTEMPTS),
            wait=_wait,
            stop=_stop,
            before_sleep=before_sleep,
            reraise=True,
        )


def _wait(state: RetryCallState) -> float:
    error = _error(state)
    if error.retry_after is not None:
        return error.retry_after * random.uniform(1, 1.1)
    return (RATE_BACKOFF if error.cause == "rate_limit" else BACKOFF)(state)


def _stop(state: RetryCallState) -> bool:
    error = _error(state)
    return state.attempt_number >= _ATTEMPTS[error.cause] or (error.retry_after or 0) > _LONGEST_WAIT


def _error(state: RetryCallState) -> ModelError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ModelError)
    return error
