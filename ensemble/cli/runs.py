"""`ensemble runs`: the group, and the commands that read the store."""

import json
import sys
import time
from contextlib import closing
from typing import Any

import click

from ensemble.cli import dismiss, runs_again, runs_control
from ensemble.cli.columns import listing_format
from ensemble.cli.options import output_options, run_argument
from ensemble.cli.output import Output
from ensemble.cli.runs_display import as_data, log_line, status_lines, table
from ensemble.store.store import POLL_SECONDS, Store

_SCREENFUL = 25
_LAST_LOG_LINES = 8


@click.group(
    commands=[
        *(runs_again.merge, runs_again.resume),
        *(runs_control.wait, runs_control.stop, runs_control.clear),
        dismiss.command,
    ]
)
def command() -> None:
    """Show, merge again, resume or stop stored runs.

    RUN is an id, the start of one, or `last`: the newest run of this project. It is `last` by default.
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
        _print([json.dumps([as_data(run) for run in found[:limit]], indent=2)])
    elif found:
        _print(table(found[:limit]))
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
    from ensemble.reports import render_answers

    output = Output.take(options)
    with closing(Store()) as store:
        result = store.load(store.find(run))
    if answers or member:
        output.write(render_answers(result, output.format, member=member, **output.style))
    else:
        output.show(result)


@command.command()
@run_argument
@listing_format
def status(run: str, form: str) -> None:
    """Say whether a run is running, completed, failed or cancelled."""
    with closing(Store()) as store:
        found = store.find(run)
        children, log = store.children(found.id), store.logs(found.id)[-_LAST_LOG_LINES:]
    if form == "json":
        _print([json.dumps(as_data(found) | {"runs": [as_data(child) for child in children]}, indent=2)])
    else:
        _print(status_lines(found, children, log))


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
            _print([log_line(*entry) for entry in entries])
            shown += len(entries)
            if not (follow and running):
                return
            time.sleep(POLL_SECONDS)


def _print(lines: list[str]) -> None:
    click.echo("".join(f"{line}\n" for line in lines), nl=False)
