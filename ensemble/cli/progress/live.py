"""The live area on a terminal: a line for each seat, and the findings that have come in."""

import time
from bisect import insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import Console, Group, RenderableType
from rich.constrain import Constrain
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from ensemble.common.wording import count, duration
from ensemble.events import Answered, Event, Notice, Progress, Ruled, Started
from ensemble.reports import spending, words
from ensemble.reports.terminal import SEVERITY_STYLES
from ensemble.reports.text import one_line, plain
from ensemble.results import SEVERITIES, Finding, is_kept

FINDINGS_SHOWN = 8
ENDINGS = {"done": Text("✓", "green"), "failed": Text("✗", "red")}


@dataclass
class SeatRow:
    spinner: Spinner
    latest: Progress | None = None
    since: float = 0.0

    @property
    def state(self) -> str:
        return self.latest.state if self.latest else "waiting"

    def cells(self, name: str) -> list[RenderableType]:
        if not self.latest:
            return ["·", Text(name), Text(self.state, "dim")]
        report = self.latest.report
        seconds = time.monotonic() - self.since if self.state == "working" else report.seconds
        detail = self.latest.detail or (report.error if self.state == "failed" else "")
        return [
            ENDINGS.get(self.state, self.spinner),
            Text(name),
            Text(self.state, "red" if self.state == "failed" else "dim"),
            duration(seconds),
            Text(one_line(words.joined([spending.spent(report), detail or ""])), "dim"),
        ]


@dataclass
class RunView:
    started: Started
    seats: dict[str, SeatRow] = field(default_factory=dict)
    findings: list[tuple[str, Finding]] = field(default_factory=list)
    """Those not yet ruled on, each after its member's name."""
    ruled: list[Finding] = field(default_factory=list)

    @property
    def busy(self) -> bool:
        return any(seat.state not in ENDINGS for seat in list(self.seats.values()))

    def seat(self, name: str) -> SeatRow:
        return self.seats.setdefault(one_line(name), SeatRow(Spinner("dots", style=self.started.color or "cyan")))

    def update(self, event: Progress) -> None:
        name = one_line(event.report.name if event.role == "member" else f"{event.role}: {event.report.name}")
        if name not in self.seats:  # a stand-in takes over its seat's row
            self.seats = {
                name if row.latest and row.latest.report is event.report else old: row
                for old, row in self.seats.items()
            }
        seat = self.seat(name)
        seat.latest, seat.since = event, seat.since or time.monotonic()

    def add_rulings(self, event: Ruled) -> None:
        self.findings = [(by, f) for by, f in self.findings if f.part != event.part or by == event.waiting_for]
        self.ruled = [*self.ruled, *event.findings]

    def lines(self) -> Iterator[RenderableType]:
        slices = count(self.started.parts, "slice") if self.started.parts > 1 else ""
        agent = Text(one_line(self.started.agent) or "Merge", f"bold {self.started.color or 'cyan'}")
        yield Text.assemble(agent, (f"  {words.joined([f'run {self.started.run_id}', slices])}", "dim"))
        table = _grid(Column(), Column(max_width=32), Column(width=7), Column(justify="right", min_width=6))
        for name, seat in list(self.seats.items()):
            table.add_row(*seat.cells(name))
        yield table
        if self.ruled:
            kept = sorted(((f.standing, f) for f in self.ruled if is_kept(f)), key=_severity_rank)
            counts = f"{count(len(kept), 'open finding')}, {len(self.ruled) - len(kept)} set aside"
            yield Text(f"\nRuled so far: {counts}", "dim")
            yield _findings(kept)
        if self.findings:
            yield Text(f"\n{count(len(self.findings), 'finding')} so far, not yet ruled on", "dim")
            yield _findings(self.findings)


class LiveArea:
    """Draws events while a model is busy, and then clears itself, so that the user can be asked questions."""

    def __init__(self) -> None:
        self._runs: dict[str, RunView] = {}
        self._console = Console(stderr=True)
        self._live: Live | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case Notice():
                self._console.print(Text(plain(event.text)), soft_wrap=True)
            case Started():
                run = self._runs[event.run_id] = RunView(event)
                for name in event.members:
                    run.seat(name)
            case Progress() if event.run_id in self._runs:
                self._runs[event.run_id].update(event)
            case Ruled() if event.run_id in self._runs:
                self._runs[event.run_id].add_rulings(event)
            case Answered() if event.run_id in self._runs:
                for found in event.answer.findings:
                    insort(self._runs[event.run_id].findings, (event.answer.member, found), key=_severity_rank)
        if not any(run.busy for run in self._runs.values()):
            self.close()
        elif not self._live:
            self._live = Live(self, console=self._console, transient=True, redirect_stdout=False, refresh_per_second=8)
            self._live.start(refresh=True)

    def __rich__(self) -> Constrain:
        # Drawn from rich's own thread while events arrive, hence the copies.
        lines = Group(*(line for run in list(self._runs.values()) if run.busy for line in run.lines()))
        # An echoed ^C would wrap after a full line, and the area's first line would then not be erased.
        return Constrain(lines, self._console.width - len("^C "))

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _findings(labelled: Sequence[tuple[str, Finding]]) -> Table:
    table = _grid(Column(width=8))
    for label, found in labelled[:FINDINGS_SHOWN]:
        where = one_line(words.joined([words.place(found), label]))
        title = Text.assemble(one_line(found.title), (f"  {where}", "dim"))
        table.add_row(Text(found.severity, SEVERITY_STYLES[found.severity]), title)
    return table


def _severity_rank(entry: tuple[str, Finding]) -> int:
    return SEVERITIES.index(entry[1].severity)


def _grid(*columns: Column) -> Table:
    """Rows of one line each, whose last column takes the room that is left."""
    table = Table.grid(*columns, Column(ratio=1), padding=(0, 2, 0, 0), expand=True)
    for column in table.columns:
        column.no_wrap = True
    return table
