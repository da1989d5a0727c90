"""Notices when only one member is still working, and is slow enough that ruling without it is worth a call."""

import asyncio
from collections.abc import Callable, Iterable

SLOW_FACTOR = 1.25
"""A member is slow once it has taken this many times as long as the fastest. Until then it may be about to finish."""
SLOW_SECONDS = 1.0
_SETTLING_SECONDS = 0.05  # for answers that came in together, but are read one after the other


class SlowMemberWatch:
    """Calls `on_slow` with the member's name, at most once."""

    def __init__(self, members: Iterable[str], on_slow: Callable[[str], None]) -> None:
        self._working, self._on_slow = set(members), on_slow
        self._loop = asyncio.get_running_loop()
        self._called_at: dict[str, float] = {}
        self._seconds: list[float] = []
        self._timer: asyncio.TimerHandle | None = None

    def called(self, member: str) -> None:
        """Note that the member's model was called. One that answers from the cache never counts as slow."""
        self._called_at[member] = self._loop.time()
        self._set_timer()

    def ended(self, member: str, *, answered: bool) -> None:
        self._working.remove(member)
        if answered and member in self._called_at:
            self._seconds.append(self._loop.time() - self._called_at[member])
        self._set_timer()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _set_timer(self) -> None:
        self.close()
        if len(self._working) == 1 and (last := next(iter(self._working))) in self._called_at:
            slow_at = self._called_at[last] + max(SLOW_SECONDS, SLOW_FACTOR * min(self._seconds, default=0))
            self._timer = self._loop.call_at(max(slow_at, self._loop.time() + _SETTLING_SECONDS), self._on_slow, last)
