"""The commands that act on a run: `ensemble runs wait`, `stop`, `clear`, `merge` and `resume`."""

import math
import sys
import time
from contextlib import closing
from typing import Any, NoReturn

import click

from ensemble.cli import EXIT_INCOMPLETE, EXIT_INTERRUPTED
from ensemble.cli.options import (
    choices_in,
    choose_option,
    fail_on_option,
    if_declined,
    limit_options,
    model_options,
    output_options,
    pick_option,
    run_argument,
    yes_option,
)
from ensemble.cli.output import Output
from ensemble.common.wording import count
from ensemble.errors import UsageError
from ensemble.reports.text import one_line
from ensemble.store.run import Run
from ensemble.store.store import POLL_SECONDS, Store

_STOP_SECONDS = 30


@click.command()
@run_argument
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Then give up with 3; the run goes on.")
@output_options
def wait(run: str, timeout: float | None, **options: Any) -> None:
    """Wait for a run, print its result, and exit with its code."""
    output = Output.take(options)
    with closing(Store()) as store:
        found = _once_ended(store, store.find(run), math.inf if timeout is None else timeout)
        if found.state == "running" or not store.has_result(found):
            _leave(found.why_no_result, EXIT_INCOMPLETE)
        result = store.load(found)
    output.show(result)
    sys.exit(result.exit_code)


@click.command()
@run_argument
def stop(run: str) -> None:
    """Cancel a run. The answers that it has paid for are kept."""
    with closing(Store()) as store:
        found = store.find(run)
        if found.state == "running":
            store.request_stop(found.id)
            found = _once_ended(store, found, _STOP_SECONDS)
    if found.state == "running":
        _leave(f"Run {found.id} was asked to stop, but its process ({found.pid}) does not respond.", EXIT_INCOMPLETE)
    elif found.state == "cancelled":
        click.echo(f"Run {found.id} is cancelled. `ensemble runs resume {found.id}` goes on with it.")
    else:
        click.echo(f"Run {found.id} has {found.state} already.")


@click.command()
@click.argument("names", nargs=-1, metavar="[RUN]...")
@click.option("--cache", is_flag=True, help="Remove the cached answers instead, which are then paid for again.")
@click.option("--all", "everything", is_flag=True, help="Remove every ended run and the cache.")
@yes_option
def clear(names: tuple[str, ...], cache: bool, everything: bool, yes: bool) -> None:
    """Remove the runs that are named, or all that have ended."""
    if names and (cache or everything):
        raise UsageError("Runs share the cache, so --cache and --all take no RUN. Pass one or the other.")
    with closing(Store()) as store:
        if names:
            removing = _named_and_their_children(store, names)
        else:
            removing = {run.id for run in store.runs() if run.state != "running" and (everything or not cache)}
        answers = store.count_answers() if cache or everything else 0
        counts = {"run": len(removing), "cached answer": answers}
        what = " and ".join(count(number, noun) for noun, number in counts.items() if number)
        if what and not (names or yes):
            with if_declined("Nothing was removed. Pass --yes to remove without being asked."):
                click.confirm(f"Remove {what}?", abort=True, err=True)
        store.delete(removing, answers=bool(answers))
    click.echo(f"Removed {what}." if what else "There is nothing to remove.")


def _named_and_their_children(store: Store, names: tuple[str, ...]) -> set[str]:
    runs = [each for run in map(store.find, names) for each in (run, *store.children(run.id))]
    if running := next((run for run in runs if run.state == "running"), None):
        raise UsageError(f"Run {running.id} is still running. Stop it first: `ensemble runs stop {running.id}`.")
    return {run.id for run in runs}


def _once_ended(store: Store, run: Run, seconds: float) -> Run:
    """Wait until the run ends or the time is up, and return it as it is then."""
    deadline = time.monotonic() + seconds
    try:
        while run.state == "running" and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            run = store.find(run.id)
    except KeyboardInterrupt:
        _leave(f"No longer waiting for run {run.id}.", EXIT_INTERRUPTED)
    return run


def _leave(message: str, code: int) -> NoReturn:
    click.echo(one_line(message), err=True)
    sys.exit(code)


@click.command()
@run_argument
@pick_option
@choose_option
@fail_on_option
@model_options
@output_options
def merge(run: str, pick: str | None, choose: tuple[str, ...], **options: Any) -> None:
    """Merge a run's answers anew, without asking its members again."""
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    call, choices = Invocation(options), choices_in(choose)
    sys.exit(
        call.run(lambda given: api.merge_again(run, pick=pick, choose=choices, format=call.output.format, **given))
    )


@click.command()
@run_argument
@limit_options
@output_options
def resume(run: str, **options: Any) -> None:
    """Do a run again, paying only for the answers that are missing."""
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    call = Invocation(options)
    sys.exit(call.run(lambda options: api.resume(run, options, call.output.format)))
