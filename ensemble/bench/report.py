"""Defines a benchmark's report, which is also its JSON output, and builds it from the trials."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import Field, InstanceOf

from ensemble.bench.benchmark import Benchmark, Panel
from ensemble.bench.bootstrap import Difference, difference
from ensemble.bench.measures import PREFERRED, Measure
from ensemble.bench.recommendation import Recommendation, recommend
from ensemble.bench.scores import RowScores, Scores
from ensemble.bench.trial import CONCATENATION, JUDGE, VOTE, VOTE_AND_UNCONFIRMED, Role, RowKey, Trial, added
from ensemble.results import Record

AVERAGE = RowKey("baseline", "average member")
BEST = RowKey("baseline", "best member")


class Row(Record):
    """One member, baseline or strategy. Time, tokens and cost are per case, and None if unknown."""

    name: str
    role: Role
    cases: int
    failed: int
    """The cases on which it gave no result of its own. They are not in its figures."""
    measures: dict[str, float | None]
    seconds: float | None
    tokens: float | None
    cost: float | None
    unique: int | None = None
    """A member's known bugs or vital steps that no other member had."""
    unique_per_dollar: float | None = None
    versus_best: Difference | None = None
    versus_even: Difference | None = None
    """The grader's preference, less the 50% of an even match."""


class Table(Record):
    name: str
    members: list[str] = []
    best_member: str | None = None
    rows: list[Row]


class Comparison(Record):
    first: str
    second: str
    difference: Difference


class Report(Record):
    version: int = Field(1, alias="schema")
    kind: str
    live: bool
    cases: int
    quality: str
    """The measure by which rows are compared."""
    problems: list[str]
    notes: list[str]
    not_measured: dict[str, str]
    panels: list[Table]
    overall: Table | None
    """The table across panels, if there are several."""
    subsets: list[Table]
    """For each panel, the smaller ones that its members can form."""
    comparisons: list[Comparison]
    recommendation: Recommendation
    measures: list[InstanceOf[Measure]] = Field(exclude=True)

    @property
    def tables(self) -> list[Table]:
        return [*filter(None, [self.overall]), *self.panels, *self.subsets]


def build_report(bench: Benchmark, trials: Sequence[Trial]) -> Report:
    everything = [_entries(panel, [t for t in trials if t.panel is panel], bench) for panel in bench.panels]
    by_panel = [[entry for entry in entries if not entry.key.subset] for entries in everything]
    panels = [_panel_table(panel, entries, bench) for panel, entries in zip(bench.panels, by_panel, strict=True)]
    overall, comparisons = _across(by_panel, bench)
    return Report(
        kind=bench.kind,
        live=bench.live,
        cases=len(bench.cases),
        quality=bench.quality.name,
        problems=_problems(trials),
        notes=bench.notes,
        not_measured=bench.not_measured,
        panels=panels,
        overall=overall,
        subsets=[
            Table(
                name=f"Smaller panels of {panel.name}",
                rows=_rows([e for e in entries if e.key.subset or e.key == BEST], bench),
            )
            for panel, entries in zip(bench.panels, everything, strict=True)
            if bench.subsets(panel)
        ],
        comparisons=comparisons,
        recommendation=recommend(bench, everything),
        measures=bench.measures,
    )


def _across(by_panel: list[list[RowScores]], bench: Benchmark) -> tuple[Table | None, list[Comparison]]:
    """Returns the table across panels and the comparisons. Live panels are ranked, and recorded ones averaged."""
    quality = bench.quality
    if len(by_panel) == 1:
        return None, _leader_against_rest(by_panel[0], quality)
    leaders = [_best_strategy(panel, entries, quality) for panel, entries in zip(bench.panels, by_panel, strict=True)]
    comparisons = _leader_against_rest(leaders, quality)
    if bench.live:
        best = _best([entry for entries in by_panel for entry in entries if entry.key == BEST], quality)
        return Table(name="Each panel's best strategy", rows=_rows([best, *leaders], bench)), comparisons
    pooled = _pooled(by_panel)
    overall = Table(name=f"Mean of {len(by_panel)} panels", rows=_rows(pooled, bench))
    return overall, _leader_against_rest(pooled, quality) + comparisons


def _best_strategy(panel: Panel, entries: Iterable[RowScores], quality: Measure) -> RowScores:
    best = _best(_strategies(entries), quality)
    return RowScores(RowKey("strategy", f"{panel.name}: {best.key.name}"), best.series)


def _entries(panel: Panel, trials: Sequence[Trial], bench: Benchmark) -> list[RowScores]:
    def entry(key: RowKey) -> RowScores:
        scores = {trial.case.id: trial.scores[key] for trial in trials if key in trial.scores}
        return RowScores(key, [scores])

    members = [entry(RowKey("member", name)) for name in panel.members]
    average = RowScores(AVERAGE, [member.series[0] for member in members])
    best = replace(_best(members, bench.quality), key=BEST)
    votes = [VOTE, VOTE_AND_UNCONFIRMED] if bench.kind == "review" else [VOTE]
    merges = [CONCATENATION, *votes, *(RowKey("strategy", name) for name in bench.strategies)]
    free = [*votes, JUDGE] if bench.kind == "review" and JUDGE in merges else votes
    smaller = [key._replace(subset=subset) for subset in bench.subsets(panel) for key in free]
    return [*members, average, best, *map(entry, [*merges, *smaller])]


def _pooled(by_panel: Iterable[list[RowScores]]) -> list[RowScores]:
    series: defaultdict[RowKey, list[Scores]] = defaultdict(list)
    for entry in (entry for entries in by_panel for entry in entries if entry.key.role != "member"):
        series[entry.key] += entry.series
    return [RowScores(key, each) for key, each in series.items()]


def _panel_table(panel: Panel, entries: list[RowScores], bench: Benchmark) -> Table:
    rows, members = _rows(entries, bench), entries[: len(panel.members)]
    for row, member in zip(rows, members, strict=False):
        if row.cases:
            row.unique = _unique(member.series[0], [other.series[0] for other in members if other is not member])
            row.unique_per_dollar = row.unique / (row.cost * row.cases) if row.cost else None
    best = _best(members, bench.quality)
    return Table(
        name=panel.name, members=panel.members, best_member=best.key.name if any(best.series) else None, rows=rows
    )


def _unique(own: Scores, others: Sequence[Scores]) -> int:
    return sum(len(own[case].found.difference(*(o[case].found for o in others if case in o))) for case in own)


def _rows(entries: Sequence[RowScores], bench: Benchmark) -> list[Row]:
    quality, best = bench.quality, next(entry for entry in entries if entry.key == BEST)
    rows = [_row(entry, bench) for entry in entries]
    for row, entry in zip(rows, entries, strict=True):
        if row.measures[quality.name] is not None and entry.series != best.series and entry.key != AVERAGE:
            row.versus_best = difference(entry.shares(quality), best.shares(quality))
        if row.measures.get(PREFERRED.name) is not None:
            shares = entry.shares(PREFERRED)
            row.versus_even = difference(
                shares, [{case: (1, 2) for case, (_, possible) in shares[0].items() if possible}]
            )
    return rows


def _row(entry: RowScores, bench: Benchmark) -> Row:
    total, count, cases, subset = added(entry.receipts), len(entry.receipts), entry.cases, entry.key.subset
    return Row(
        name=f"{'+'.join(subset)}: {entry.key.name}" if subset else entry.key.name,
        role=entry.key.role,
        cases=cases,
        failed=len(bench.cases) - cases,
        measures={measure.name: entry.measure(measure) for measure in bench.measures},
        seconds=round(total.seconds / count, 3) if count else None,
        tokens=(total.input_tokens + total.output_tokens) / count if count else None,
        cost=entry.cost,
    )


def _strategies(entries: Iterable[RowScores]) -> list[RowScores]:
    return [entry for entry in entries if entry.key.role == "strategy"]


def _best(entries: Sequence[RowScores], quality: Measure) -> RowScores:
    """Returns the entry of the highest quality. A tie goes to the first, which among strategies is the cheapest."""
    return max(entries, key=lambda entry: (entry.measure(quality) or 0, entry.cases))


def _leader_against_rest(entries: Iterable[RowScores], quality: Measure) -> list[Comparison]:
    rivals = [entry for entry in _strategies(entries) if entry.measure(quality) is not None]
    if not rivals:
        return []
    leader = _best(rivals, quality)
    return [
        Comparison(first=leader.key.name, second=rival.key.name, difference=gap)
        for rival in rivals
        if rival is not leader and (gap := difference(leader.shares(quality), rival.shares(quality)))
    ]


def _problems(trials: Iterable[Trial]) -> list[str]:
    """Returns one line for each member or strategy that failed, with its first cause."""
    cases: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for trial in trials:
        for what, cause in trial.problems.items():
            cases[what].setdefault(trial.case.id, cause)
    return [
        f"{what} on {len(causes)} of the cases, such as {case}: {cause}"
        for what, causes in cases.items()
        for case, cause in list(causes.items())[:1]
    ]
