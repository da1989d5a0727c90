"""Builds the report from the trials: the baselines, the rows and their comparisons."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ensemble.bench.bootstrap import Shares, difference
from ensemble.bench.lineup import Lineup, Panel
from ensemble.bench.measures import MEASURES, PREFERRED, QUALITY, Measure
from ensemble.bench.report import Comparison, Report, Row, Table
from ensemble.bench.trial import CONCATENATION, VOTE, WIDE_VOTE, Entrant, Score, Trial, added

AVERAGE = Entrant("baseline", "average member")
BEST = Entrant("baseline", "best member")
Scores = dict[str, Score]
"""Maps a case's id to its score."""


@dataclass(frozen=True)
class _RowScores:
    """The scores behind one row. Its figures are the mean over `series`, one per panel or member that it covers."""

    entrant: Entrant
    series: list[Scores]

    def measure(self, measure: Measure) -> float | None:
        totals = (sum((score.counts for score in scores.values()), Counter[str]()) for scores in self.series if scores)
        values = [value for total in totals if (value := measure.of(total)) is not None]
        return fmean(values) if values else None

    def shares(self, measure: Measure) -> list[Shares]:
        assert measure.whole
        return [{c: (measure.part(s.counts), measure.whole(s.counts)) for c, s in each.items()} for each in self.series]


def build_report(lineup: Lineup, trials: Sequence[Trial]) -> Report:
    by_panel = [_entries(panel, [t for t in trials if t.panel is panel], lineup) for panel in lineup.panels]
    panels = [_panel_table(panel, entries, lineup) for panel, entries in zip(lineup.panels, by_panel, strict=True)]
    overall, comparisons = _across(by_panel, lineup)
    return Report(
        kind=lineup.kind,
        live=lineup.live,
        cases=len(lineup.cases),
        quality=QUALITY[lineup.kind].name,
        problems=_problems(trials),
        notes=lineup.notes,
        not_measured=lineup.not_measured,
        panels=panels,
        overall=overall,
        comparisons=comparisons,
    )


def _across(by_panel: list[list[_RowScores]], lineup: Lineup) -> tuple[Table | None, list[Comparison]]:
    """Returns the table across panels and the comparisons. Live panels are ranked, and recorded ones averaged."""
    quality = QUALITY[lineup.kind]
    if len(by_panel) == 1:
        return None, _leader_against_rest(by_panel[0], quality)
    leaders = [_best_strategy(panel, entries, quality) for panel, entries in zip(lineup.panels, by_panel, strict=True)]
    comparisons = _leader_against_rest(leaders, quality)
    if lineup.live:
        best = _best([entry for entries in by_panel for entry in entries if entry.entrant == BEST], quality)
        return Table(name="Each panel's best strategy", rows=_rows([best, *leaders], lineup)), comparisons
    pooled = _pooled(by_panel)
    overall = Table(name=f"Mean of {len(by_panel)} panels", rows=_rows(pooled, lineup))
    return overall, _leader_against_rest(pooled, quality) + comparisons


def _best_strategy(panel: Panel, entries: Iterable[_RowScores], quality: Measure) -> _RowScores:
    best = _best(_strategies(entries), quality)
    return _RowScores(Entrant("strategy", f"{panel.name}: {best.entrant.name}"), best.series)


def _entries(panel: Panel, trials: Sequence[Trial], lineup: Lineup) -> list[_RowScores]:
    def entry(entrant: Entrant) -> _RowScores:
        scores = {trial.case.id: trial.scores[entrant] for trial in trials if entrant in trial.scores}
        return _RowScores(entrant, [scores])

    members = [entry(Entrant("member", name)) for name in panel.members]
    average = _RowScores(AVERAGE, [member.series[0] for member in members])
    best = replace(_best(members, QUALITY[lineup.kind]), entrant=BEST)
    merges = [CONCATENATION, VOTE, *([WIDE_VOTE] if lineup.kind == "review" else [])]
    return [*members, average, best, *map(entry, merges), *(entry(Entrant("strategy", s)) for s in lineup.strategies)]


def _pooled(by_panel: Iterable[list[_RowScores]]) -> list[_RowScores]:
    series: defaultdict[Entrant, list[Scores]] = defaultdict(list)
    for entry in (entry for entries in by_panel for entry in entries if entry.entrant.role != "member"):
        series[entry.entrant] += entry.series
    return [_RowScores(entrant, each) for entrant, each in series.items()]


def _panel_table(panel: Panel, entries: list[_RowScores], lineup: Lineup) -> Table:
    rows, members = _rows(entries, lineup), entries[: len(panel.members)]
    for row, member in zip(rows, members, strict=False):
        if row.cases:
            row.unique = _unique(member.series[0], [other.series[0] for other in members if other is not member])
            row.unique_per_dollar = row.unique / (row.cost * row.cases) if row.cost else None
    best = _best(members, QUALITY[lineup.kind])
    return Table(
        name=panel.name, members=panel.members, best_member=best.entrant.name if any(best.series) else None, rows=rows
    )


def _unique(own: Scores, others: Sequence[Scores]) -> int:
    return sum(len(own[case].truths.difference(*(o[case].truths for o in others if case in o))) for case in own)


def _rows(entries: Sequence[_RowScores], lineup: Lineup) -> list[Row]:
    quality, best = QUALITY[lineup.kind], next(entry for entry in entries if entry.entrant == BEST)
    rows = [_row(entry, lineup) for entry in entries]
    for row, entry in zip(rows, entries, strict=True):
        if row.measures[quality.name] is not None and entry.series != best.series and entry.entrant != AVERAGE:
            row.versus_best = difference(entry.shares(quality), best.shares(quality))
        if row.measures.get(PREFERRED.name) is not None:
            shares = entry.shares(PREFERRED)
            row.versus_even = difference(shares, [{case: (1, 2) for case, (_, duels) in shares[0].items() if duels}])
    return rows


def _row(entry: _RowScores, lineup: Lineup) -> Row:
    receipts = [score.spent for scores in entry.series for score in scores.values() if score.spent]
    total, count, cases = added(receipts), len(receipts), min(map(len, entry.series))
    return Row(
        name=entry.entrant.name,
        role=entry.entrant.role,
        cases=cases,
        failed=len(lineup.cases) - cases,
        measures={measure.name: entry.measure(measure) for measure in MEASURES[lineup.kind]},
        seconds=round(total.seconds / count, 3) if count else None,
        tokens=(total.input_tokens + total.output_tokens) / count if count else None,
        cost=round(total.cost / count, 9) if count and total.cost is not None else None,
    )


def _strategies(entries: Iterable[_RowScores]) -> list[_RowScores]:
    return [entry for entry in entries if entry.entrant.role == "strategy"]


def _best(entries: Sequence[_RowScores], quality: Measure) -> _RowScores:
    """Returns the entry of the highest quality. A tie goes to the first, which among strategies is the cheapest."""
    return max(entries, key=lambda entry: (entry.measure(quality) or 0, min(map(len, entry.series))))


def _leader_against_rest(entries: Iterable[_RowScores], quality: Measure) -> list[Comparison]:
    rivals = [entry for entry in _strategies(entries) if entry.measure(quality) is not None]
    if not rivals:
        return []
    leader = _best(rivals, quality)
    return [
        Comparison(first=leader.entrant.name, second=rival.entrant.name, difference=gap)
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


