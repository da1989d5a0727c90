"""Lays out the plots of quality against cost and time for the HTML report."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ensemble.bench.report import AVERAGE, BEST, Report, Row, Table

WIDTH, HEIGHT = 560, 340
LEFT, RIGHT, TOP, BOTTOM = 36, 366, 14, 296
_LABEL_HEIGHT = 15
_LABEL_CHARS = 23


@dataclass
class Mark:
    row: Row
    quality: float
    x: float | None
    """None where the amount is unknown, which is drawn as a level line."""
    y: float
    label_y: float = 0

    @property
    def label(self) -> str:
        name, half = self.row.name, _LABEL_CHARS // 2
        return name if len(name) <= _LABEL_CHARS else f"{name[:half]}…{name[-half:]}"


@dataclass(frozen=True)
class Plot:
    axis: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[Mark]


def for_table(report: Report, table: Table) -> list[Plot]:
    what = "per case" if report.live else "of the merge, per case"
    # A panel's plot shows each member, so it needs no marks for the average and the best.
    rows = [row for row in table.rows if not (table.members and (row.role, row.name) in (AVERAGE, BEST))]
    rated = [(row, quality) for row in rows if (quality := row.measures[report.quality]) is not None]
    return [
        _plot(rated, f"Cost {what}", lambda row: row.cost, "${:g}"),
        _plot(rated, f"Time {what}", lambda row: row.seconds, "{:g} s"),
    ]


def _plot(rated: list[tuple[Row, float]], axis: str, amount: Callable[[Row], float | None], unit: str) -> Plot:
    amounts = _ticks(max((amount(row) or 0 for row, _ in rated), default=0))
    qualities = _ticks(max([10, *(quality for _, quality in rated)]))

    def x(value: float) -> float:
        return round(LEFT + 12 + (RIGHT - LEFT - 24) * value / (amounts[-1] or 1), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / qualities[-1], 1)

    marks = [Mark(row, q, None if (spent := amount(row)) is None else x(spent), y(q)) for row, q in rated]
    _spread_labels(marks)
    return Plot(axis, [(x(v), unit.format(v)) for v in amounts], [(y(v), f"{v:g}") for v in qualities], marks)


def _ticks(largest: float) -> list[float]:
    """Returns round values from zero that reach `largest` in at most five steps."""
    if not largest:
        return [0]
    magnitude = 10 ** math.floor(math.log10(largest / 5))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if 5 * magnitude * factor >= largest)
    return [step * number for number in range(math.ceil(largest / step) + 1)]


def _spread_labels(marks: list[Mark]) -> None:
    """Moves the labels apart, each as near to its mark's height as the others and the frame allow."""
    downward = sorted(marks, key=lambda mark: mark.y)
    free = -math.inf
    for mark in downward:
        mark.label_y = max(mark.y, free)
        free = mark.label_y + _LABEL_HEIGHT
    free = BOTTOM
    for mark in reversed(downward):
        mark.label_y = min(mark.label_y, free)
        free = mark.label_y - _LABEL_HEIGHT
