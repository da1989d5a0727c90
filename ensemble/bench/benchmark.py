"""Turns a benchmark's files and options into its cases, panels and strategies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, combinations, cycle, islice
from pathlib import Path
from typing import Any

from ensemble import limits
from ensemble.bench.cases import Case, PlanLabels, read_changes
from ensemble.bench.measures import OF_GRADED_PLANS, OF_LABELLED_PLANS, OF_MINED_REVIEWS, OF_REVIEWS, PREFERRED, Measure
from ensemble.bench.recorded import read_recorded
from ensemble.common.project import Project
from ensemble.config import Settings, load_settings
from ensemble.errors import UsageError, did_you_mean
from ensemble.members.dispatch import seat_members
from ensemble.merging.strategies import BUILT_IN, find_strategy
from ensemble.models.calls import Model
from ensemble.models.panels import choose_named, choose_panel
from ensemble.runs.prepare import choose_arbiter, trust_notices

SUITE = Path(__file__).parent / "suite"
_SUITE_NOTE = "The suite's changes and known bugs are model-written and model-labelled."
_RECORDED_SUITE_NOTE = (
    "The answers of hunks, narrow and eager are by one strong model, each under a handicap,"
    " and those of small by SmolLM2-135M-Instruct."
    " All are model-labelled. They test the merges, and say nothing about which provider to choose."
)
_SEATS = 3
_ALL_SUBSETS_UP_TO = 5
_SHARED_SETTINGS = {"arbiter", "timeout", "quorum", "max_turns", "concurrency", "model_settings"}


@dataclass(frozen=True)
class BenchOptions:
    """The options of `ensemble bench`."""

    files: Sequence[Path] = ()
    models: Sequence[str] = ()
    panels: Sequence[str] = ()
    reviewers: Sequence[str] = ()
    solo: str | None = None
    strategies: Sequence[str] = ()
    arbiter: str | None = None
    grader: str | None = None
    timeout: float | None = None
    budget: float | None = None
    fresh: bool = False


@dataclass(frozen=True)
class Panel:
    name: str
    members: list[str]
    models: list[Model]
    """The members of a live panel; for recorded answers, the models that merge them."""


@dataclass
class Benchmark:
    cases: list[Case]
    settings: Settings
    fresh: bool
    panels: list[Panel] = field(default_factory=list)
    strategies: list[str] = field(default_factory=list)
    """The strategies besides `vote`, which is always measured."""
    arbiter: Model | None = None
    grader: Model | None = None
    notes: list[str] = field(default_factory=list)
    not_measured: dict[str, str] = field(default_factory=dict)
    """Maps each strategy that is left out to the option that would measure it."""

    @property
    def live(self) -> bool:
        return self.cases[0].answers is None

    @property
    def kind(self) -> str:
        return self.cases[0].kind

    @cached_property
    def measures(self) -> list[Measure]:
        if self.kind == "review":
            return OF_MINED_REVIEWS if any(case.mined for case in self.cases) else OF_REVIEWS
        labelled = any(case.plan_labels != PlanLabels() for case in self.cases)
        return OF_GRADED_PLANS if self.grader and not labelled else OF_LABELLED_PLANS

    @property
    def quality(self) -> Measure:
        return self.measures[0]

    def subsets(self, panel: Panel) -> list[tuple[str, ...]]:
        """Returns the smaller panels that can be scored for free. A grader would have to be paid for each."""
        size = len(panel.members)
        largest = 1 if self.quality is PREFERRED else size - 1 if size <= _ALL_SUBSETS_UP_TO else 2
        return [subset for seats in range(2, largest + 1) for subset in combinations(panel.members, seats)]

    def flags(self, panel: Panel, strategy: str) -> dict[str, Any]:
        """Returns the settings to pass to each run, since most runs happen outside the user's project."""
        shared = self.settings.model_dump(include=_SHARED_SETTINGS, exclude_unset=True)
        return shared | {"models": [model.name for model in panel.models], "strategy": strategy}


def set_up_benchmark(options: BenchOptions, project: Project) -> Benchmark:
    live = bool(options.models or options.panels or options.solo) and not options.reviewers
    cases = _read_cases(options.files or [SUITE / ("cases.yaml" if live else "answers.jsonl")])
    flags = {name: getattr(options, name) for name in ("arbiter", "timeout", "budget")}
    bench = Benchmark(cases, load_settings(project, flags), options.fresh)
    if not options.files:
        bench.notes += [_SUITE_NOTE] if live else [f"{_SUITE_NOTE} {_RECORDED_SUITE_NOTE}"]
    bench.notes += trust_notices(bench.settings)
    named = list(dict.fromkeys(name.strip().lower() for name in options.strategies))
    for name in named:
        find_strategy(name)
    bench.strategies = [name for name in named or BUILT_IN if name != "vote"]
    if bench.live:
        _add_live_panels(bench, options, project)
    else:
        _add_recorded_panels(bench, options)
    if bench.strategies:
        bench.arbiter = choose_arbiter(bench.settings)
    if options.grader:
        if bench.kind == "review" and not bench.live:
            raise UsageError("Recorded reviews carry their labels, so a grader has nothing to do. Drop --grader.")
        bench.grader = choose_named([options.grader], bench.settings, trusted=True).models[0]
    elif bench.kind == "plan" and bench.live:
        raise UsageError("Live plans have no labels, so a model has to compare them. Add --grader MODEL.")
    return bench


def _read_cases(files: Sequence[Path]) -> list[Case]:
    cases: dict[str, Case] = {}
    for file in files:
        found = read_changes(file) if file.suffix.lower() in (".yaml", ".yml") else read_recorded(file)
        if not found:
            raise UsageError(f"{file} holds no cases. Add one, as `docs/reference/benchmarks.md` describes.")
        for case in found:
            first = next(iter(cases.values()), case)
            if (case.kind, case.answers is None) != (first.kind, first.answers is None):
                raise UsageError(f"{case.origin}: not the same sort of case as at {first.origin}. Run them apart.")
            if case.id in cases:
                raise UsageError(f"{case.origin}: '{case.id}' is already at {cases[case.id].origin}. Rename one.")
            cases[case.id] = case
        if len(cases) > limits.BENCH_CASES:
            raise UsageError(f"There are more cases than the limit of {limits.BENCH_CASES:,}. Split them.")
    return list(cases.values())


def _add_live_panels(bench: Benchmark, options: BenchOptions, project: Project) -> None:
    if options.reviewers:
        raise UsageError("--reviewers chooses among recorded answers. Choose live members with -m or --panel.")
    asked = [{"models": list(options.models)}] if options.models else []
    choices: list[dict[str, Any]] = [*asked, *({"models" if "," in name else "panel": name} for name in options.panels)]
    for flags in choices or ([] if options.solo else [{}]):
        choice = choose_panel(load_settings(project, flags))
        models = [replace(model, stand_ins=()) for model in choice.models]  # a score belongs to the model it names
        bench.panels.append(_live_panel(models, flags.get("panel")))
        bench.notes += filter(None, [choice.note])
    if options.solo:
        seats = max([len(panel.members) for panel in bench.panels], default=_SEATS)
        models = choose_named([options.solo] * seats, bench.settings, trusted=True).models
        bench.panels.append(_live_panel(models, f"{len(models)} × {seat_members(models)[0].name}"))
    bench.panels = list({(panel.name, *panel.models): panel for panel in bench.panels}.values())
    if len({panel.name for panel in bench.panels}) < len(bench.panels):
        bench.panels = [replace(panel, name="+".join(m.name for m in panel.models)) for panel in bench.panels]


def _live_panel(models: list[Model], name: str | None) -> Panel:
    members = [seat.name for seat in seat_members(models)]
    return Panel(name or "+".join(members), members, models)


def _add_recorded_panels(bench: Benchmark, options: BenchOptions) -> None:
    if options.panels or options.solo:
        raise UsageError(
            "--panel and --solo ask live models, and these answers are recorded."
            " Choose among them with --reviewers a,b,c, and the model that merges with --arbiter."
        )
    known = sorted({member for case in bench.cases for member in case.answers or {}})
    if not known:
        raise UsageError(f"{bench.cases[0].file} holds no answers. Record some with --record.")
    groups = [_named_reviewers(names, known) for names in options.reviewers] or _default_panels(known)
    if len(groups) > 1 and not options.reviewers:
        bench.notes.append(f"The {len(known)} reviewers are dealt into panels by name. Choose others with --reviewers.")
    models = _merging_models(bench, options)
    bench.panels = list({frozenset(group): Panel("+".join(group), group, models) for group in groups}.values())
    for member in sorted(set(chain.from_iterable(groups))):
        if missing := sum(member not in (case.answers or {}) for case in bench.cases):
            bench.notes.append(f"{member} is missing from {missing} of the cases, and counts as saying nothing there.")


def _merging_models(bench: Benchmark, options: BenchOptions) -> list[Model]:
    """Chooses the models that merge recorded answers. Only an option brings one in, never a key that is merely set."""
    settings, models = bench.settings, []
    if options.models:
        models = choose_named(options.models, settings, trusted=True).models
    elif bench.strategies and (options.arbiter or options.strategies):
        arbiter = choose_arbiter(settings)
        models = [arbiter] if arbiter else choose_panel(settings).models
    if not models:
        bench.not_measured = dict.fromkeys(bench.strategies, "add --arbiter MODEL")
    if len(models) < 2 and "council" in bench.strategies:
        bench.not_measured["council"] = "add -m MODEL for each of two or more voters"
    bench.strategies = [name for name in bench.strategies if name not in bench.not_measured]
    return models


def _named_reviewers(names: str, known: Sequence[str]) -> list[str]:
    spelling = {name.lower(): name for name in known} | {name: name for name in known}
    members = []
    for name in map(str.strip, re.split("[,+]", names)):
        if not (member := spelling.get(name) or spelling.get(name.lower())):
            raise UsageError(f"No answers by '{name}' are recorded. {did_you_mean(name, known)}")
        members.append(member)
    return list(dict.fromkeys(members))


def _default_panels(known: list[str]) -> list[list[str]]:
    """Deals the reviewers into panels of three, and fills up the last panel with the first reviewers."""
    if len(known) <= _SEATS + 1:
        return [known]
    return [list(islice(cycle(known), start, start + _SEATS)) for start in range(0, len(known), _SEATS)]
