"""`ensemble runs`: the group, and the commands that read the store."""

import sys
import time
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ensemble.cli import completion
from ensemble.cli.options import (
    limit_options,
    listing_format,
    models_option,
    output_options,
    read_task,
    run_and_words,
    run_argument,
    task_file_option,
)
from ensemble.cli.output import Output, aligned, echo_json
from ensemble.cli.runs import dismiss, revise
from ensemble.cli.runs.control import clear, merge, resume, stop, wait
from ensemble.cli.runs.stats import stats
from ensemble.common.wording import money
from ensemble.reports import kind_for, render_answers
from ensemble.reports.text import one_line
from ensemble.store.lookup import find_of_kind
from ensemble.store.run import Run
from ensemble.store.store import POLL_SECONDS, Store

_SCREENFUL = 25
_OUTCOME_CHARS = 24
_LAST_LOG_LINES = 8


@click.group(commands=[merge, revise.command, resume, wait, stop, clear, stats, dismiss.command])
def command() -> None:
    """Show, ask about, revise, resume or stop stored runs.

    RUN is an id, the start of one, or `last`: this project's newest run of the kind that is needed.
    """


@command.command("list")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), help=f"Default: {_SCREENFUL} on a terminal, else all.")
@listing_format
def list_runs(limit: int | None, form: str) -> None:
    """List the runs, newest first."""
    limit = limit or (_SCREENFUL if form == "terminal" and sys.stdout.isatty() else None)
    with closing(Store()) as store:
        found = store.runs(limit + 1 if limit else -1)
    if form == "json":
        echo_json([_as_data(run) for run in found[:limit]])
    elif found:
        click.echo("\n".join(_table(found[:limit])))
    else:
        click.echo("No run is stored yet.", err=True)
    if limit and len(found) > limit:
        click.echo("There are older runs. Raise --limit to see them.", err=True)


@command.command()
@run_argument
@click.option("--member", metavar="NAME", help="Only this member's own answer.")
@click.option("--answers", is_flag=True, help="The members' own answers, side by side.")
@output_options
def show(run: str, member: str | None, answers: bool, **options: Any) -> None:
    """Print a run's result, in any format."""
    output = Output.take(options)
    with closing(Store()) as store:
        result = store.load(find_of_kind(store, run, kind_for(output.format)))
    if answers or member:
        output.write(render_answers(result, output.format, member=member, **output.style))
    else:
        output.show(result)


@command.command()
@click.argument("run", shell_complete=completion.runs)
@click.argument("question", nargs=-1)
@task_file_option
@models_option("The model that answers. Default: the one that ruled in RUN.")
@limit_options
@output_options
def ask(run: str, question: tuple[str, ...], file: Path | None, **options: Any) -> None:
    """Answer a question from a run and its repository: "Why is 2 a problem?"."""
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    run, question = run_and_words(run, question)
    call = Invocation(options)
    call.perform(api.question_request(run, read_task(question, file), call.options))


@command.command()
@run_argument
@listing_format
def status(run: str, form: str) -> None:
    """Say whether a run is running, completed, failed or cancelled."""
    with closing(Store()) as store:
        found = store.find(run)
        children, log = store.children(found.id), store.logs(found.id)[-_LAST_LOG_LINES:]
    if form == "json":
        echo_json(_as_data(found) | {"runs": [_as_data(child) for child in children]})
    else:
        click.echo("\n".join(_status_lines(found, children, log)))


@command.command()
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
def logs(run: str, follow: bool) -> None:
    """Print what a run has done so far."""
    with closing(Store()) as store:
        run_id, shown = store.find(run).id, 0
        while True:
            # The state is read first, so that no line is written between the last look and the end.
            running = store.find(run_id).state == "running"
            entries = store.logs(run_id, skip=shown)
            click.echo("".join(f"{_log_line(*entry)}\n" for entry in entries), nl=False)
            shown += len(entries)
            if not (follow and running):
                return
            time.sleep(POLL_SECONDS)


def _as_data(run: Run) -> dict[str, object]:
    times = {"created": run.created, "ended": run.ended}
    written = {name: at and _local(at).isoformat(timespec="seconds") for name, at in times.items()}
    return run._asdict() | written | {"seconds": run.seconds}


def _table(runs: Sequence[Run]) -> list[str]:
    rows = [
        [
            run.id,
            f"{_local(run.created):%Y-%m-%d %H:%M}",
            run.agent,
            run.state,
            _brief(run.outcome),
            _cost(run),
            run.title,
        ]
        for run in runs
    ]
    return aligned([["RUN", "STARTED", "AGENT", "STATE", "OUTCOME", "COST", "TASK"], *rows])


def _status_lines(run: Run, children: Sequence[Run], log: Sequence[tuple[float, str]]) -> list[str]:
    fields = {
        "Agent": run.agent,
        "Task": run.title,
        "Project": run.folder,
        "Group": run.parent,
        "Started": f"{_local(run.created):%Y-%m-%d %H:%M:%S}",
        "Time": run.seconds and f"{run.seconds:.1f} s",
        "Cost": _cost(run),
    }
    lines = [one_line(f"Run {run.id}: {run.state}{f' ({run.outcome})' if run.outcome else ''}")]
    lines += aligned([[name, value] for name, value in fields.items() if value])
    if children:
        lines += ["", *_table(children)]
    if log:
        lines += ["", *(_log_line(*entry) for entry in log)]
    return lines


def _log_line(at: float, text: str) -> str:
    return f"{_local(at):%H:%M:%S}  {one_line(text)}"


def _local(at: float) -> datetime:
    return datetime.fromtimestamp(at).astimezone()


def _cost(run: Run) -> str:
    return "" if run.cost is None else money(run.cost)


def _brief(text: str) -> str:
    return text if len(text) <= _OUTCOME_CHARS else f"{text[: _OUTCOME_CHARS - 1]}…"
