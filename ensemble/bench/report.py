"""Defines a benchmark's report, which is also its JSON output, and builds it from the trials."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pydantic import Field

from ensemble.bench.benchmark import Benchmark, Panel
from ensemble.bench.bootstrap import Difference, Shares, difference
from ensemble.bench.measures import MEASURES, PREFERRED, QUALITY, Measure
from ensemble.bench.trial import CONCATENATION, VOTE, VOTE_AND_UNCONFIRMED, Role, RowKey, Score, Trial, added
from ensemble.results import Record

AVERAGE = RowKey("baseline", "average member")
BEST = RowKey("baseline", "best member")
Scores = dict[str, Score]
"""Maps a case's id to its score."""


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
    comparisons: list[Comparison]

    @property
    def tables(self) -> list[Table]:
        return [*filter(None, [self.overall]), *self.panels]


@dataclass(frozen=True)
class _RowScores:
    """The scores behind one row. Its figures are the mean over `series`, one per panel or member that it covers."""

    key: RowKey
    series: list[Scores]

    def measure(self, measure: Measure) -> float | None:
        totals = (sum((score.counts for score in scores.values()), Counter[str]()) for scores in self.series if scores)
        values = [value for total in totals if (value := measure.of(total)) is not None]
        return fmean(values) if values else None

    def shares(self, measure: Measure) -> list[Shares]:
        assert measure.whole
        return [{c: (measure.part(s.counts), measure.whole(s.counts)) for c, s in each.items()} for each in self.series]


def build_report(bench: Benchmark, trials: Sequence[Trial]) -> Report:
    by_panel = [_entries(panel, [t for t in trials if t.panel is panel], bench) for panel in bench.panels]
    panels = [_panel_table(panel, entries, bench) for panel, entries in zip(bench.panels, by_panel, strict=True)]
    overall, comparisons = _across(by_panel, bench)
    return Report(
        kind=bench.kind,
        live=bench.live,
        cases=len(bench.cases),
        quality=QUALITY[bench.kind].name,
        problems=_problems(trials),
        notes=bench.notes,
        not_measured=bench.not_measured,
        panels=panels,
        overall=overall,
        comparisons=comparisons,
    )


def _across(by_panel: list[list[_RowScores]], bench: Benchmark) -> tuple[Table | None, list[Comparison]]:
    """Returns the table across panels and the comparisons. Live panels are ranked, and recorded ones averaged."""
    quality = QUALITY[bench.kind]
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


def _best_strategy(panel: Panel, entries: Iterable[_RowScores], quality: Measure) -> _RowScores:
    best = _best(_strategies(entries), quality)
    return _RowScores(RowKey("strategy", f"{panel.name}: {best.key.name}"), best.series)


def _entries(panel: Panel, trials: Sequence[Trial], bench: Benchmark) -> list[_RowScores]:
    def entry(key: RowKey) -> _RowScores:
        scores = {trial.case.id: trial.scores[key] for trial in trials if key in trial.scores}
        return _RowScores(key, [scores])

    members = [entry(RowKey("member", name)) for name in panel.members]
    average = _RowScores(AVERAGE, [member.series[0] for member in members])
    best = replace(_best(members, QUALITY[bench.kind]), key=BEST)
    merges = [CONCATENATION, VOTE, *([VOTE_AND_UNCONFIRMED] if bench.kind == "review" else [])]
    return [*members, average, best, *map(entry, merges), *(entry(RowKey("strategy", s)) for s in bench.strategies)]


def _pooled(by_panel: Iterable[list[_RowScores]]) -> list[_RowScores]:
    series: defaultdict[RowKey, list[Scores]] = defaultdict(list)
    for entry in (entry for entries in by_panel for entry in entries if entry.key.role != "member"):
        series[entry.key] += entry.series
    return [_RowScores(key, each) for key, each in series.items()]


def _panel_table(panel: Panel, entries: list[_RowScores], bench: Benchmark) -> Table:
    rows, members = _rows(entries, bench), entries[: len(panel.members)]
    for row, member in zip(rows, members, strict=False):
        if row.cases:
            row.unique = _unique(member.series[0], [other.series[0] for other in members if other is not member])
            row.unique_per_dollar = row.unique / (row.cost * row.cases) if row.cost else None
    best = _best(members, QUALITY[bench.kind])
    return Table(
        name=panel.name, members=panel.members, best_member=best.key.name if any(best.series) else None, rows=rows
    )


def _unique(own: Scores, others: Sequence[Scores]) -> int:
    return sum(len(own[case].found.difference(*(o[case].found for o in others if case in o))) for case in own)


def _rows(entries: Sequence[_RowScores], bench: Benchmark) -> list[Row]:
    quality, best = QUALITY[bench.kind], next(entry for entry in entries if entry.key == BEST)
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


def _row(entry: _RowScores, bench: Benchmark) -> Row:
    receipts = [score.spent for scores in entry.series for score in scores.values() if score.spent]
    total, count, cases = added(receipts), len(receipts), min(map(len, entry.series))
    return Row(
        name=entry.key.name,
        role=entry.key.role,
        cases=cases,
        failed=len(bench.cases) - cases,
        measures={measure.name: entry.measure(measure) for measure in MEASURES[bench.kind]},
        seconds=round(total.seconds / count, 3) if count else None,
        tokens=(total.input_tokens + total.output_tokens) / count if count else None,
        cost=round(total.cost / count, 9) if count and total.cost is not None else None,
    )


def _strategies(entries: Iterable[_RowScores]) -> list[_RowScores]:
    return [entry for entry in entries if entry.key.role == "strategy"]


def _best(entries: Sequence[_RowScores], quality: Measure) -> _RowScores:
    """Returns the entry of the highest quality. A tie goes to the first, which among strategies is the cheapest."""
    return max(entries, key=lambda entry: (entry.measure(quality) or 0, min(map(len, entry.series))))


def _leader_against_rest(entries: Iterable[_RowScores], quality: Measure) -> list[Comparison]:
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
