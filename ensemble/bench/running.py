"""A whole benchmark: the estimate, then every panel on every case, under one budget."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble.bench.cases import Case
from ensemble.bench.grader import Grader
from ensemble.bench.lineup import Lineup, Panel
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


def estimate(lineup: Lineup) -> list[Usage]:
    """The calls ahead. Every change is read here, so that a bad case stops the benchmark before it spends."""
    calls = []
    with _nowhere() as nowhere:
        for case in lineup.cases:
            try:
                calls += [call for panel in lineup.panels for call in _calls_ahead(case, panel, lineup, nowhere)]
            except UsageError as error:
                raise UsageError(f"{case.origin}: {error}") from error
    return calls


def models_used(lineup: Lineup) -> list[Model]:
    asked = lineup.panels if lineup.live or lineup.strategies else []
    return [*(model for panel in asked for model in panel.models), *filter(None, [lineup.arbiter, lineup.grader])]


async def run_trials(lineup: Lineup, budget: Budget, jobs: int, done: Callable[[list[Trial]], None]) -> list[Trial]:
    """`done` gets each case's trials as they end. The estimate is taken as agreed to."""
    context = RunContext(confirm=lambda warning: True, stored=False, budget=budget)
    slots, prompts = asyncio.Semaphore(jobs), Prompts()

    async def run_case(case: Case) -> list[Trial]:
        trials = [Trial(case, panel, lineup, context, grader) for panel in lineup.panels]
        async with slots:
            for trial in trials:  # in turn, so that a model on two panels answers once
                await trial.hold(nowhere)
        done(trials)
        return trials

    with _nowhere() as nowhere, closing(open_store(context)) as store:
        cache = Cache(store, fresh=lineup.fresh)
        dispatcher = Dispatcher(context.run_id, lineup.settings, prompts, Gateway(prompts, budget), cache, ignore)
        grader = Grader(lineup.grader, dispatcher) if lineup.grader else None
        return [trial for trials in await together(map(run_case, lineup.cases)) for trial in trials]


def answered_cases(trials: Iterable[Trial]) -> list[Case]:
    """The live cases that every member answered, with the answers and labels of all panels."""
    cases = []
    for _, group in groupby(trials, key=lambda trial: trial.case.id):
        held = list(group)
        if all(len(trial.answers) == len(trial.panel.members) for trial in held):
            answers = {member: answer for trial in held for member, answer in trial.answers.items()}
            labels = {source: bugs for trial in held for source, bugs in trial.labels.items()}
            cases.append(replace(held[0].case, answers=answers, labels=labels))
    return cases


@contextmanager
def _nowhere() -> Iterator[Path]:
    """An empty folder, in which a run sees no repository, rules or dismissals."""
    with TemporaryDirectory(prefix="ensemble-bench-") as name:
        folder = Path(name).resolve()
        if Project.at(folder).root != folder:
            raise UsageError(f"The temporary folder {folder.parent} is in a repository. Set TMPDIR to one outside it.")
        yield folder


def _calls_ahead(case: Case, panel: Panel, lineup: Lineup, nowhere: Path) -> list[Usage]:
    """Merges are counted even where the cache holds them, which is known only once the members have answered."""
    calls, slices = [], [0]
    request = request_for(case, panel, lineup, nowhere)
    if request.target.options:
        ahead = preview(request, RunContext())
        calls, slices = [ahead.estimate] if lineup.live else [], [each.tokens for each in ahead.slices]
    answers = [answer for member, answer in (case.answers or {}).items() if member in panel.members]
    said = sum(estimate_tokens(answer.model_dump_json(exclude_defaults=True)) for answer in answers)
    said = said or _LIVE_ANSWER_TOKENS * len(panel.members)
    for strategy in lineup.strategies:
        for tokens in slices:
            calls += estimate_merge(strategy, lineup.arbiter, panel.models, tokens + said)
    if lineup.grader:
        # Each merged plan, the vote and the concatenation too, meets each member's plan in both orders.
        each_member = 2 * (len(lineup.strategies) + 2) if case.kind == "plan" else 1
        calls += [estimate_call(lineup.grader, said)] * each_member * len(panel.members)
    return calls
