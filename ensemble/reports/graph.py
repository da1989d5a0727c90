"""Lays a plan's steps out from left to right, each in the column after the last step that it needs."""

import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from ensemble import limits
from ensemble.results import Step

BOX_WIDTH, BOX_HEIGHT, LANE_HEIGHT = 200, 68, 4
COLUMN_GAP, ROW_GAP = 48, 16


@dataclass(eq=False)
class Slot:
    """A place in a column: a step's box, or a thin lane in which arrows pass the column without crossing a box."""

    column: int
    inputs: list["Slot"]
    number: int = 0
    label: str = ""
    step: Step | None = None
    y: int = 0
    lane: "Slot | None" = field(default=None, repr=False)

    @property
    def x(self) -> int:
        return self.column * (BOX_WIDTH + COLUMN_GAP)

    @property
    def height(self) -> int:
        return BOX_HEIGHT if self.step else LANE_HEIGHT

    @property
    def middle(self) -> int:
        return self.y + self.height // 2

    @property
    def caption(self) -> list[str]:
        return textwrap.wrap(self.step.title if self.step else "", 24, max_lines=2, placeholder="…")

    @property
    def arrows(self) -> list[str]:
        bend, onward = self.x - COLUMN_GAP // 2, "" if self.step else f"h{BOX_WIDTH}"
        return [
            f"M{self.x - COLUMN_GAP} {start.middle}C{bend} {start.middle} {bend} {self.middle} {self.x} {self.middle}"
            + onward
            for start in self.inputs
        ]


@dataclass
class Graph:
    slots: list[Slot]
    width: int
    height: int
    box_width: int = BOX_WIDTH


def layout(steps: list[tuple[str, Step]]) -> Graph | None:
    """`steps` are labelled and in working order. None where there is no dependency, or too many steps to read."""
    if len(steps) > limits.GRAPH_STEPS:
        return None
    columns = _columns(steps)
    if len(columns) < 2:
        return None
    height = max(map(_height, columns))
    slots = [slot for column in columns for slot in column]
    # Placing each slot near its neighbours, forwards, backwards and forwards again, untangles most arrows.
    inputs = {slot: slot.inputs for slot in slots}
    followers: dict[Slot, list[Slot]] = {slot: [] for slot in slots}
    for slot in slots:
        for source in slot.inputs:
            followers[source].append(slot)
    for sweep, neighbours in ((columns, inputs), (columns[::-1], followers), (columns, inputs)):
        for column in sweep:
            _arrange(column, neighbours, height)
    return Graph(slots, columns[-1][0].x + BOX_WIDTH, height)


def _height(column: list[Slot]) -> int:
    return sum(slot.height + ROW_GAP for slot in column) - ROW_GAP


def _arrange(column: list[Slot], neighbours: dict[Slot, list[Slot]], height: int) -> None:
    column.sort(key=lambda slot: fmean(other.middle for other in neighbours[slot] or [slot]))
    y = (height - _height(column)) // 2
    for slot in column:
        slot.y, y = y, y + slot.height + ROW_GAP


def _columns(steps: list[tuple[str, Step]]) -> list[list[Slot]]:
    columns: dict[int, list[Slot]] = defaultdict(list)
    boxes: dict[str, Slot] = {}
    earlier: dict[str, set[str]] = {}

    def extended_to(slot: Slot, column: int) -> Slot:
        while slot.column < column:
            if not slot.lane:
                slot.lane = Slot(slot.column + 1, [slot])
                columns[slot.lane.column].append(slot.lane)
            slot = slot.lane
        return slot

    for number, (label, step) in enumerate(steps, 1):
        needs = [name for name in dict.fromkeys(step.depends_on) if name in boxes]
        implied = {name for need in needs for name in earlier[need]}
        earlier[label] = implied | set(needs)
        column = max((boxes[need].column + 1 for need in needs), default=0)
        inputs = [extended_to(boxes[need], column - 1) for need in needs if need not in implied]
        boxes[label] = Slot(column, inputs, number, label, step)
        columns[column].append(boxes[label])
    return [columns[index] for index in range(len(columns))]
