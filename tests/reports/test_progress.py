import subprocess
import sys

import pytest
from rich.console import Console

from ensemble.cli.progress import show_progress
from ensemble.cli.progress.live import FINDINGS_SHOWN, LiveArea
from ensemble.events import Answered, Notice, Progress, Started
from ensemble.results import Answer, Finding, MemberReport

ALPHA = MemberReport(name="alpha", model="m", calls=1, input_tokens=1000, output_tokens=200, cost=None, seconds=2)
BETA = MemberReport(name="beta", model="m", status="failed", error="bad\x1b[2J key")
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


def started(run_id="r1"):
    return Started(run_id, "Reviewer", "#f97316", ["alpha", "beta"], 40)


@pytest.fixture
def terminal(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda self: True, raising=False)
    return capsys


def test_a_log_gets_a_few_lines_however_many_slices_there_are(capsys):
    with show_progress() as listen:
        listen(Notice("Reviewing\n::error::x"))
        listen(started())
        for _ in range(40):
            listen(Progress("r1", "member", ALPHA, "working"))
            listen(Progress("r1", "merge", ALPHA, "working"))
            listen(Progress("r1", "merge", ALPHA, "done"))
        listen(Progress("r1", "member", ALPHA, "done"))
        listen(Progress("r1", "member", BETA, "failed"))
    out, err = capsys.readouterr()
    assert out == ""
    assert err.splitlines() == [
        "Reviewing",
        ": :error::x",
        "Reviewer: asking alpha, beta, in 40 slices (run r1)",
        "  merge by alpha: started",
        "  alpha: done · 2.0s · 1,200 tokens · cost unknown",
        "  beta: failed: bad key",
    ]


def test_a_log_needs_no_rich():
    code = "import sys, ensemble.cli.progress as p\nwith p.show_progress(): print('rich' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_the_live_area_waits_for_a_run_and_gives_the_cursor_back(terminal):
    with pytest.raises(KeyboardInterrupt), show_progress() as listen:
        listen(Notice("Costs [bold]$2"))
        assert terminal.readouterr().err == "Costs [bold]$2\n"
        listen(started())
        raise KeyboardInterrupt
    out, err = terminal.readouterr()
    assert out == ""
    assert err.rindex(HIDE_CURSOR) < err.rindex(SHOW_CURSOR)


def test_the_live_area_shows_each_run_and_the_gravest_findings_so_far():
    findings = [Finding(title=f"nit {number}", severity="low") for number in range(50)]
    findings.append(Finding(title="[red]Data loss", severity="critical"))
    area = LiveArea()
    for event in (started(), started("r2"), Progress("r1", "member", ALPHA, "done")):
        area(event)
    area(Answered("r1", Answer(member="alpha", findings=findings)))
    area.close()
    console = Console(width=80, force_terminal=False)
    with console.capture() as capture:
        console.print(area)
    screen = capture.get()
    for phrase in (
        "run r1",
        "run r2",
        "1,200 tokens · cost unknown",
        "51 findings so far, not yet ruled on",
        "[red]Data",
    ):
        assert phrase in screen
    assert screen.count("nit") == FINDINGS_SHOWN - 1
