"""Lays out the HTML report's ranking, and its plots of quality against cost and time.

Positions are percentages of the plot, so that its text keeps its size on any screen.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ensemble.bench.report import AVERAGE, BEST, Report, Row, Table

_LEFT, _RIGHT, _TOP, _BOTTOM = 14, 92, 6, 86


class Ranked(NamedTuple):
    place: int
    row: Row
    quality: float


@dataclass(frozen=True)
class Plot:
    axis: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[tuple[float, float, Ranked]]


def ranking(report: Report, table: Table) -> list[Ranked]:
    # A panel's table has each member, so it needs no bars for the average and the best.
    rows = [row for row in table.rows if not (table.members and (row.role, row.name) in (AVERAGE[:2], BEST[:2]))]
    rated = [(row, quality) for row in rows if (quality := row.measures[report.quality]) is not None]
    return [Ranked(place, *each) for place, each in enumerate(sorted(rated, key=lambda each: -each[1]), 1)]


def for_ranking(report: Report, ranked: list[Ranked]) -> list[Plot]:
    """Recorded answers get no plot, since what their members took is unknown."""
    plots = [
        _plot(ranked, "cost", lambda row: row.cost, "${:g}"),
        _plot(ranked, "time", lambda row: row.seconds, "{:g} s"),
    ]
    return list(filter(None, plots)) if report.live else []


def _plot(ranked: list[Ranked], axis: str, amount: Callable[[Row], float | None], unit: str) -> Plot | None:
    known = [(spent, each) for each in ranked if (spent := amount(each.row)) is not None]
    if not any(spent for spent, _ in known):
        return None
    amounts = _ticks(max(spent for spent, _ in known))

    def x(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * value / amounts[-1], 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / 100, 1)

    marks = [(x(spent), y(each.quality), each) for spent, each in reversed(known)]
    return Plot(axis, [(x(v), unit.format(v)) for v in amounts], [(y(v), str(v)) for v in range(0, 101, 25)], marks)


def _ticks(largest: float) -> list[float]:
    """Returns round values from zero that reach `largest` in at most four steps."""
    magnitude = 10 ** math.floor(math.log10(largest / 4))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if 4 * magnitude * factor >= largest)
    return [step * number for number in range(math.ceil(largest / step) + 1)]
