"""When to ask again, and how long to wait. The only retry layer: litellm's own is off."""

import asyncio
import random
import time
from collections.abc import Callable

from tenacity import AsyncRetrying, RetryCallState, wait_exponential, wait_random

from ensemble.errors import Cause, ModelError

_ATTEMPTS: dict[Cause, int] = {
    "rate_limit": 6,
    "overloaded": 6,
    "server": 3,
    "connection": 3,
    "stalled": 3,
    "timeout": 2,
}
_NOTES = {"rate_limit": "rate limited", "server": "server error", "connection": "no connection", "timeout": "timed out"}
_BUSY = ("rate_limit", "overloaded")
_LONGEST_WAIT = 120
BACKOFF = wait_exponential(0.5) + wait_random(0, 0.25)
RATE_BACKOFF = wait_exponential(2, max=32) + wait_random(0, 1)
"""For a busy model: the five waits add up to about a minute."""


class Retries:
    """Shared by all calls to one model: when one of them finds it busy, the others hold back too."""

    def __init__(self) -> None:
        self._resume_at = 0.0
        self.answers = 0

    async def hold_back(self) -> None:
        while (wait := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(wait * random.uniform(1, 1.2))

    def attempts(self, note: Callable[[str], None], waiting: Callable[[str], None]) -> AsyncRetrying:
        """`note` hears of every retry. `waiting` is told why, when the model is busy and the wait may be long."""
        answers_before = self.answers

        def should_retry(state: RetryCallState) -> bool:
            error = state.outcome and state.outcome.exception()
            if not isinstance(error, ModelError):
                return False
            # Under a low rate limit the calls of a run take turns, and losing a turn to another is no failure.
            lost_turns = self.answers - answers_before if error.cause == "rate_limit" else 0
            attempts = _ATTEMPTS.get(error.cause, 1) + lost_turns
            return state.attempt_number < attempts and (error.retry_after or 0) <= _LONGEST_WAIT

        def before_sleep(state: RetryCallState) -> None:
            cause = _error(state).cause
            why = _NOTES.get(cause, cause)
            if cause in _BUSY:
                waiting(why)
                self._resume_at = max(self._resume_at, time.monotonic() + state.upcoming_sleep)
            note(f"{why}, retrying in {max(1, round(state.upcoming_sleep))} s")

        return AsyncRetrying(retry=should_retry, wait=_wait, before_sleep=before_sleep)


def _wait(state: RetryCallState) -> float:
    error = _error(state)
    if error.retry_after is not None:
        return error.retry_after * random.uniform(1, 1.1)
    return (RATE_BACKOFF if error.cause in _BUSY else BACKOFF)(state)


def _error(state: RetryCallState) -> ModelError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ModelError)
    return error
