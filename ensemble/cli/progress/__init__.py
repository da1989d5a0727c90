"""Shows on stderr what a run is doing: a live area on a terminal, a few plain lines elsewhere."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ensemble.common.wording import duration
from ensemble.events import Event, Listener, Notice, Progress, Ruled, Started
from ensemble.reports import spending, words
from ensemble.reports.early import ruled_lines
from ensemble.reports.text import plain


@contextmanager
def show_progress() -> Iterator[Listener]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield PlainLines()
        return
    from ensemble.cli.progress.live import LiveArea

    area = LiveArea()
    try:
        yield area
    finally:
        area.close()


class PlainLines:
    """One line when a run starts, when its merge starts, and when a model finishes or fails; and early rulings."""

    def __init__(self) -> None:
        self._runs: dict[str, Started] = {}
        self._said: set[tuple[str, ...]] = set()

    def __call__(self, event: Event) -> None:
        if line := self._line(event):
            with suppress(OSError):  # a closed log must not end a run that is being paid for
                print(plain(line), file=sys.stderr, flush=True)

    def _line(self, event: Event) -> str:
        match event:
            case Notice():
                return event.text
            case Started():
                self._runs[event.run_id] = event
                slices = f", in {event.parts} slices" if event.parts > 1 else ""
                asking = f"{event.agent}: asking {', '.join(event.members)}{slices} (run {event.run_id})"
                return asking if event.members else ""
            case Ruled():
                return "  " + "\n    ".join(ruled_lines(event))
            case Progress() if self._is_news(event):
                change = (event.run_id, event.role, event.report.name, event.state)
                if change not in self._said:
                    self._said.add(change)
                    return self._seat_line(event)
        return ""

    def _is_news(self, event: Progress) -> bool:
        if event.role == "member":
            return event.state != "working"
        # Slices are merged as they become ready, so such a merge is "done" many times.
        run = self._runs.get(event.run_id)
        return event.state != "done" or not run or run.parts == 1

    def _seat_line(self, event: Progress) -> str:
        seat = event.report
        run = f"run {event.run_id}, " if len(self._runs) > 1 else ""
        role = "" if event.role == "member" else f"{event.role} by "
        name = f"  {run}{role}{seat.name}"
        if event.state == "working":
            return f"{name}: started"
        if event.state == "failed":
            return f"{name}: failed: {event.detail or seat.error or 'no answer'}"
        return f"{name}: {words.joined(['done', duration(seat.seconds), spending.spent(seat)])}"
