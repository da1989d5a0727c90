"""Estimates a benchmark's cost, and runs every panel on every case under one budget."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble.bench.benchmark import Benchmark, Panel
from ensemble.bench.cases import Case
from ensemble.bench.grading import Grader
from ensemble.bench.measures import PREFERRED
from ensemble.bench.trial import Trial, request_for
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.errors import UsageError
from ensemble.events import ignore
from ensemble.members.cache import Cache
from ensemble.members.dispatch import Dispatcher, together
from ensemble.models.budget import Budget
from ensemble.models.calls import Model, estimate_tokens
from ensemble.models.gateway import Gateway
from ensemble.results import Usage
from ensemble.runs.context import RunContext
from ensemble.runs.estimate import estimate_call, estimate_merge
from ensemble.runs.pipeline import preview
from ensemble.runs.recording import open_store

_LIVE_ANSWER_TOKENS = 1_000


def estimate(bench: Benchmark) -> list[Usage]:
    """Estimates the calls ahead. It reads every change, so a bad case stops the benchmark before it spends."""
    calls = []
    with _empty_folder() as empty_folder:
        for case in bench.cases:
            try:
                calls += [call for panel in bench.panels for call in _calls_ahead(case, panel, bench, empty_folder)]
            except UsageError as error:
                raise UsageError(f"{case.origin}: {error}") from error
    return calls


def models_used(bench: Benchmark) -> list[Model]:
    asked = bench.panels if bench.live or bench.strategies else []
    return [*(model for panel in asked for model in panel.models), *filter(None, [bench.arbiter, bench.grader])]


async def run_trials(bench: Benchmark, budget: Budget, jobs: int, done: Callable[[list[Trial]], None]) -> list[Trial]:
    """Runs all trials without asking about the cost again, and passes each case's trials to `done` as they end."""
    context = RunContext(confirm=lambda warning: True, stored=False, budget=budget)
    slots, prompts = asyncio.Semaphore(jobs), Prompts()

    async def run_case(case: Case) -> list[Trial]:
        trials = [Trial(case, panel, bench, context, grader) for panel in bench.panels]
        async with slots:
            for trial in trials:  # in turn, so that a model on two panels answers once
                await trial.run(empty_folder)
        done(trials)
        return trials

    with _empty_folder() as empty_folder, closing(open_store(context)) as store:
        cache = Cache(store, fresh=bench.fresh)
        dispatcher = Dispatcher(context.run_id, bench.settings, prompts, Gateway(prompts, budget), cache, ignore)
        grader = Grader(bench.grader, dispatcher) if bench.grader else None
        return [trial for trials in await together(map(run_case, bench.cases)) for trial in trials]


def answered_cases(trials: Iterable[Trial]) -> list[Case]:
    """Returns the live cases that every member answered, with the answers and labels of all panels."""
    cases = []
    for _, group in groupby(trials, key=lambda trial: trial.case.id):
        of_case = list(group)
        if all(len(trial.answers) == len(trial.panel.members) for trial in of_case):
            answers = {member: answer for trial in of_case for member, answer in trial.answers.items()}
            labels = {source: bugs for trial in of_case for source, bugs in trial.labels.items()}
            cases.append(replace(of_case[0].case, answers=answers, labels=labels))
    return cases


@contextmanager
def _empty_folder() -> Iterator[Path]:
    """Makes an empty folder, in which a run sees no repository, rules or dismissals."""
    with TemporaryDirectory(prefix="ensemble-bench-") as name:
        folder = Path(name).resolve()
        if Project.at(folder).root != folder:
            raise UsageError(f"The temporary folder {folder.parent} is in a repository. Set TMPDIR to one outside it.")
        yield folder


def _calls_ahead(case: Case, panel: Panel, bench: Benchmark, empty_folder: Path) -> list[Usage]:
    """Estimates one trial. Cached merges count too, as a cache hit is known only once the members have answered."""
    calls, slices = [], [0]
    request = request_for(case, panel, bench, empty_folder)
    if bench.live or request.target.options:
        ahead = preview(request)
        calls, slices = [ahead.estimate] if bench.live else [], [each.tokens for each in ahead.slices]
    answers = [answer for member, answer in (case.answers or {}).items() if member in panel.members]
    said = sum(estimate_tokens(answer.model_dump_json(exclude_defaults=True)) for answer in answers)
    said = said or _LIVE_ANSWER_TOKENS * len(panel.members)
    for strategy in bench.strategies:
        for tokens in slices:
            calls += estimate_merge(strategy, bench.arbiter, panel.models, tokens + said)
    if bench.grader:
        # Each merged plan, the vote and the concatenation too, meets each member's plan in both orders.
        each_member = 2 * (len(bench.strategies) + 2) if case.kind == "plan" else 1
        each_member += len(panel.members) - 1 if bench.quality is PREFERRED else 0
        calls += [estimate_call(bench.grader, said)] * each_member * len(panel.members)
    return calls
