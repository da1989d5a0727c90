"""A hard cap on spending: every attempt sets its worst case aside before it is sent."""

import asyncio
import math
from bisect import bisect_right
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ensemble.errors import ModelError

_SHARE = 1 / 3
"""The share of the free budget that one call may reserve, so that a call that hangs leaves enough for the others."""


@dataclass
class Reservation:
    max_tokens: int
    cost: float
    """The worst case, until the caller sets the real cost. A cancelled call thus counts as fully spent."""


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.spent = 0.0
        self._held: list[Reservation] = []
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, price: Callable[[int], float], least: int, most: int) -> AsyncIterator[Reservation]:
        """Reserves money for a reply of `least` to `most` tokens. `price` gives the cost for a reply's length."""
        while (tokens := self._grant(price, least, most)) is None:
            self._settled.clear()
            await self._settled.wait()
        reservation = Reservation(tokens, price(tokens))
        self._held.append(reservation)
        try:
            yield reservation
        finally:
            self._held = [other for other in self._held if other is not reservation]
            self.spent += reservation.cost
            self._settled.set()

    def _grant(self, price: Callable[[int], float], least: int, most: int) -> int | None:
        """Returns the reply's token limit, or None to wait for running calls, which usually cost less than reserved."""
        left = max(0.0, self.limit - self.spent)
        if price(least) > left:
            raise ModelError(
                "budget",
                f"The budget of ${self.limit:g} has ${left:.4f} left and the next call could cost "
                f"${price(least):.4f}. Raise --budget; answers already paid for are kept.",
            )
        free = max(0.0, left - sum(reservation.cost for reservation in self._held))
        comfortable = max(least, most // 4)
        if price(comfortable) <= free:
            return max(comfortable, _affordable(price, most, free * _SHARE))
        return None if self._held else _affordable(price, most, free)


def _affordable(price: Callable[[int], float], most: int, dollars: float) -> int:
    return most if price(most) <= dollars else bisect_right(range(most), dollars, key=price) - 1
