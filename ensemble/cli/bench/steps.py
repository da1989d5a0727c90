"""What `ensemble bench` tells and asks on stderr before and while it runs."""

import asyncio
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click

from ensemble import api
from ensemble.bench.benchmark import Benchmark
from ensemble.bench.cases import from_folder
from ensemble.bench.mining.cases import cases_file, mine
from ensemble.bench.recorded import recorded_line
from ensemble.bench.report import Report, build_report
from ensemble.bench.running import answered_cases, estimate, models_used, run_trials
from ensemble.bench.trial import Trial
from ensemble.cli.invocation import ask_on_terminal
from ensemble.cli.output import Output
from ensemble.cli.progress import PlainLines
from ensemble.common.project import Project
from ensemble.common.wording import count, money
from ensemble.errors import UsageError
from ensemble.events import Notice
from ensemble.models.budget import Budget
from ensemble.reports.text import one_line
from ensemble.request import Options
from ensemble.results import Usage


def mine_cases(since: datetime | None, output: Output) -> None:
    root, folder = Project.at(Path.cwd()).root, (output.file or Path("-")).resolve().parent
    cases = mine(root, since)
    output.write(cases_file(cases, None if Project.at(folder).root == root else from_folder(root, folder)))
    found = Counter(case.mined for case in cases)
    click.echo(
        f"{count(len(cases), 'case')}: {found['message']} named by their fix, {found['blame']} by blame"
        f" (less sure), {found['clean']} likely clean. Read them, then run `ensemble bench {output.file or 'FILE'}`.",
        err=True,
    )


def recording_output(file: Path | None, bench: Benchmark) -> Output | None:
    if file is None:
        return None
    if not bench.live:
        raise UsageError("--record saves live answers, and these are recorded already. Pass -m or a cases .yaml.")
    seats = {seat for panel in bench.panels for seat in zip(panel.members, panel.models, strict=True)}
    if len(dict(seats)) < len(seats):
        raise UsageError("Two panels seat different models under one name. Record each panel in a file of its own.")
    return Output.take({"format": "json", "output": file})


def announce(bench: Benchmark, *, agreed: bool) -> None:
    """Print the estimate, and raise UsageError if it is more than the user allows."""
    calls, tell = estimate(bench), PlainLines()
    total = Usage.total(calls)
    size = f"{count(len(bench.cases), 'case')}, {count(len(bench.panels), 'panel')}"
    cost = f"about {count(total.calls, 'call')}, estimated cost {money(total.cost)}"
    tell(Notice(f"{size}: {cost if total.calls else 'no model call ahead'}."))
    options: Options = {"on_event": tell, "confirm": lambda warning: agreed or ask_on_terminal(warning)}
    api.check_cost(calls, models_used(bench), bench.settings, options)


def measure(bench: Benchmark, jobs: int, recording: Output | None) -> Report:
    budget = Budget(bench.settings.budget)
    with _progress(bench, budget) as done:
        trials = asyncio.run(run_trials(bench, budget, jobs, done))
    if recording:
        recording.write("".join(recorded_line(case, recording.file or Path("-")) for case in answered_cases(trials)))
    return build_report(bench, trials)


@contextmanager
def _progress(bench: Benchmark, budget: Budget) -> Iterator[Callable[[list[Trial]], None]]:
    """Show a progress bar on a terminal. Elsewhere, print a line for each case if models are called."""
    models, tell, numbers = models_used(bench), PlainLines(), itertools.count(1)
    on_screen = sys.stderr.isatty()
    priced = models and all(model.input_price is not None for model in models)

    def done(trials: list[Trial]) -> None:
        spent = [f"{money(budget.spent)} spent"] if priced else []
        state = ", ".join([*spent, *dict.fromkeys(what for trial in trials for what in trial.problems)])
        bar.update(1, one_line(state)[:40])
        if models and not on_screen:
            tell(Notice(one_line(f"[{next(numbers)}/{len(bench.cases)}] {trials[0].case.id}  {state}")))

    ids = [case.id for case in bench.cases]
    bar = click.progressbar(ids, show_pos=True, width=20, file=sys.stderr, hidden=not on_screen)
    bar.item_show_func = lambda state: state
    with bar:
        yield done
