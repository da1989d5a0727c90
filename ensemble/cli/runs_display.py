"""Stored runs as lines of text and as JSON."""

from collections.abc import Sequence
from datetime import datetime

from ensemble.cli.columns import aligned
from ensemble.reports.text import one_line
from ensemble.store.run import Run

_OUTCOME_CHARS = 24


def as_data(run: Run) -> dict[str, object]:
    times = {"created": run.created, "ended": run.ended}
    written = {name: at and _local(at).isoformat(timespec="seconds") for name, at in times.items()}
    return run._asdict() | written | {"seconds": run.seconds}


def table(runs: Sequence[Run]) -> list[str]:
    rows = [
        [run.id, f"{_local(run.created):%Y-%m-%d %H:%M}", run.agent, run.state, _brief(run.outcome), run.title]
        for run in runs
    ]
    return aligned([["RUN", "STARTED", "AGENT", "STATE", "OUTCOME", "TASK"], *rows])


def status_lines(run: Run, children: Sequence[Run], log: Sequence[tuple[float, str]]) -> list[str]:
    fields = {
        "Agent": run.agent,
        "Task": run.title,
        "Project": run.folder,
        "Group": run.parent,
        "Started": f"{_local(run.created):%Y-%m-%d %H:%M:%S}",
        "Time": run.seconds and f"{run.seconds:.1f} s",
    }
    lines = [one_line(f"Run {run.id}: {run.state}{f' ({run.outcome})' if run.outcome else ''}")]
    lines += aligned([[name, value] for name, value in fields.items() if value])
    if children:
        lines += ["", *table(children)]
    if log:
        lines += ["", *(log_line(*entry) for entry in log)]
    return lines


def log_line(at: float, text: str) -> str:
    return f"{_local(at):%H:%M:%S}  {one_line(text)}"


def _local(at: float) -> datetime:
    return datetime.fromtimestamp(at).astimezone()


def _brief(text: str) -> str:
    return text if len(text) <= _OUTCOME_CHARS else f"{text[: _OUTCOME_CHARS - 1]}…"
