"""Lays a plan's steps out from top to bottom, each in the row below the last step that it needs."""

import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from ensemble import limits
from ensemble.results import Step

BOX_WIDTH, BOX_HEIGHT, LANE_WIDTH = 220, 66, 4
ROW_GAP, SLOT_GAP = 32, 16


@dataclass(eq=False)
class Slot:
    """A place in a row: a step's box, or a thin lane in which arrows pass the row without crossing a box."""

    row: int
    inputs: list["Slot"]
    number: int = 0
    label: str = ""
    step: Step | None = None
    x: int = 0
    lane: "Slot | None" = field(default=None, repr=False)

    @property
    def y(self) -> int:
        return self.row * (BOX_HEIGHT + ROW_GAP)

    @property
    def width(self) -> int:
        return BOX_WIDTH if self.step else LANE_WIDTH

    @property
    def middle(self) -> int:
        return self.x + self.width // 2

    @property
    def caption(self) -> list[str]:
        return textwrap.wrap(self.step.title if self.step else "", 27, max_lines=2, placeholder="…")

    @property
    def arrows(self) -> list[str]:
        top, bend = self.y - ROW_GAP, self.y - ROW_GAP // 2
        end = f"{self.middle} {bend} {self.middle} {self.y - 6}v{6 if self.step else 6 + BOX_HEIGHT}"
        return [f"M{start.middle} {top}C{start.middle} {bend} {end}" for start in self.inputs]


@dataclass
class Graph:
    slots: list[Slot]
    width: int
    height: int
    box_height: int = BOX_HEIGHT


def layout(steps: list[tuple[str, Step]]) -> Graph | None:
    """Lay out the steps' dependencies as a graph. None if there are none, or too many steps to read."""
    if len(steps) > limits.GRAPH_STEPS:
        return None
    rows = _rows(steps)
    if len(rows) < 2:
        return None
    width = max(map(_width, rows))
    slots = [slot for row in rows for slot in row]
    # Placing each slot near its neighbours, forwards, backwards and forwards again, untangles most arrows.
    inputs = {slot: slot.inputs for slot in slots}
    followers: dict[Slot, list[Slot]] = {slot: [] for slot in slots}
    for slot in slots:
        for source in slot.inputs:
            followers[source].append(slot)
    for sweep, neighbours in ((rows, inputs), (rows[::-1], followers), (rows, inputs)):
        for row in sweep:
            _arrange(row, neighbours, width)
    return Graph(slots, width, rows[-1][0].y + BOX_HEIGHT)


def _width(row: list[Slot]) -> int:
    return sum(slot.width + SLOT_GAP for slot in row) - SLOT_GAP


def _arrange(row: list[Slot], neighbours: dict[Slot, list[Slot]], width: int) -> None:
    row.sort(key=lambda slot: fmean(other.middle for other in neighbours[slot] or [slot]))
    x = (width - _width(row)) // 2
    for slot in row:
        slot.x, x = x, x + slot.width + SLOT_GAP


def _rows(steps: list[tuple[str, Step]]) -> list[list[Slot]]:
    rows: dict[int, list[Slot]] = defaultdict(list)
    boxes: dict[str, Slot] = {}
    earlier: dict[str, set[str]] = {}

    def extended_to(slot: Slot, row: int) -> Slot:
        while slot.row < row:
            if not slot.lane:
                slot.lane = Slot(slot.row + 1, [slot])
                rows[slot.lane.row].append(slot.lane)
            slot = slot.lane
        return slot

    for number, (label, step) in enumerate(steps, 1):
        needs = [name for name in dict.fromkeys(step.depends_on) if name in boxes]
        implied = {name for need in needs for name in earlier[need]}
        earlier[label] = implied | set(needs)
        row = max((boxes[need].row + 1 for need in needs), default=0)
        inputs = [extended_to(boxes[need], row - 1) for need in needs if need not in implied]
        boxes[label] = Slot(row, inputs, number, label, step)
        rows[row].append(boxes[label])
    return [rows[index] for index in range(len(rows))]
