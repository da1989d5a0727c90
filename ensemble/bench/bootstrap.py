"""Tests whether a difference is more than the luck of which cases were chosen, by a paired bootstrap."""

import random
from collections.abc import Mapping, Sequence
from statistics import fmean, quantiles

from ensemble.results import Record

Shares = Mapping[str, tuple[float, float]]
"""Maps each case to its numerator and denominator. Both are summed over the cases before dividing."""

RESAMPLES = 1_000
SEED = 0
FEWEST_CASES = 6
"""With fewer cases, even a win in every case happens by chance more often than once in twenty times."""


class Difference(Record):
    """A difference in percentage points, with its 95% interval, over the cases that both sides finished."""

    points: float
    low: float | None = None
    high: float | None = None
    within_noise: bool = True
    cases: int


def difference(ours: Sequence[Shares], theirs: Sequence[Shares]) -> Difference | None:
    """Returns the mean of our shares less the mean of theirs. Each resample draws the same cases for both."""
    cases = sorted(set.intersection(*(set(shares) for shares in [*ours, *theirs])))
    if not cases:
        return None
    # As complex numbers, a part and its whole are added up in one pass.
    sides = [[[complex(*shares[case]) for case in cases] for shares in side] for side in (ours, theirs)]

    def gap(drawn: Sequence[int]) -> float:
        totals = ([sum(map(column.__getitem__, drawn), 0j) for column in side] for side in sides)
        first, second = (fmean(total.real / total.imag if total.imag else 0 for total in side) for side in totals)
        return round(100 * (first - second), 9)

    everything = range(len(cases))
    if len(cases) < FEWEST_CASES:
        return Difference(points=gap(everything), cases=len(cases))
    draw = random.Random(SEED).choices
    low, *_, high = quantiles([gap(draw(everything, k=len(cases))) for _ in range(RESAMPLES)], n=40)
    return Difference(points=gap(everything), low=low, high=high, within_noise=low <= 0 <= high, cases=len(cases))
