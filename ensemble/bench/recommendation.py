"""Finds the cheapest panel and strategy that is within noise of the best, and how many cases that takes to know."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from ensemble.bench.benchmark import Benchmark, Panel
from ensemble.bench.bootstrap import FEWEST_CASES, Difference, difference
from ensemble.bench.scores import RowScores
from ensemble.bench.trial import VOTE, VOTE_AND_UNCONFIRMED
from ensemble.common.wording import count, money
from ensemble.merging.strategies import calls_of
from ensemble.results import Record

MARGIN = 10
"""A tie counts once its interval reaches no more than this many points to either side."""
CASES_FOR_A_TIE = 30
"""Two rows that agree on n cases may still differ on 3 in n, so the margin takes at least this many."""


class Recommendation(Record):
    sentence: str
    members: list[str] = []
    strategy: str | None = None
    config: str = ""
    """Lines for config.yaml; empty where there are too few cases to choose."""
    more_cases: int = 0


@dataclass(frozen=True)
class _Candidate:
    panel: Panel
    scores: RowScores

    @property
    def members(self) -> list[str]:
        key = self.scores.key
        return [key.name] if key.role == "member" else list(key.subset or self.panel.members)

    @property
    def strategy(self) -> str:
        key = self.scores.key
        return VOTE.name if key.role == "member" or key.name == VOTE_AND_UNCONFIRMED.name else key.name

    @property
    def calls(self) -> int:
        merge = calls_of(self.strategy)
        return len(self.members) * (1 + merge.each_member) + merge.arbiter

    def __str__(self) -> str:
        members = "+".join(self.members)
        return f"{members} alone" if len(self.members) == 1 else f"{members} with {self.scores.key.name}"


def recommend(bench: Benchmark, by_panel: Sequence[Sequence[RowScores]]) -> Recommendation:
    """Rows that finished under half as many cases as the fullest one are not chosen, as they may have had easy ones."""
    quality = bench.quality
    rows = [_Candidate(panel, each) for panel, scores in zip(bench.panels, by_panel, strict=True) for each in scores]
    rows = [row for row in rows if row.scores.key.role != "baseline" and row.scores.measure(quality) is not None]
    if not rows:
        return Recommendation(sentence=f"No row has a figure for {quality.heading}, so none can be recommended.")
    cases = max(row.scores.cases for row in rows)
    if cases < FEWEST_CASES:
        more = CASES_FOR_A_TIE - cases
        sentence = f"With {count(cases, 'case')}, there are too few to choose a panel: it would take about {more} more."
        return Recommendation(sentence=sentence, more_cases=more)

    def score(row: _Candidate) -> float:
        return row.scores.measure(quality) or 0

    def gap(row: _Candidate, rival: _Candidate) -> Difference | None:
        return difference(row.scores.shares(quality), rival.scores.shares(quality))

    priced = bench.live and all(row.scores.cost is not None for row in rows) and any(row.scores.cost for row in rows)
    rows = [row for row in rows if 2 * row.scores.cases > cases]
    rows.sort(key=lambda row: (row.scores.cost if priced else 0, row.calls, -score(row)))
    best = max(rows, key=score)
    chosen = next(row for row in rows if (found := gap(row, best)) and found.within_noise)
    dearer = [row for row in rows[rows.index(chosen) + 1 :] if priced or row.calls > chosen.calls]
    more = _more_cases(gap(chosen, max(dearer, key=score))) if dearer else 0

    figures = f"{quality.heading} {score(chosen):.1f}" + (f", {money(chosen.scores.cost)} a case" if priced else "")
    cheapest = "cheapest choice" if priced else "choice with the fewest model calls"
    rival = "and scores best itself" if chosen is best else f"which is {best} at {score(best):.1f}"
    doubt = f"; but {cases} cases are too few to be sure, and it would take about {more} more" if more else ""
    return Recommendation(
        sentence=f"{chosen} ({figures}) is the {cheapest} that is within noise of the best, {rival}{doubt}.",
        members=chosen.members,
        strategy=chosen.strategy,
        config=_config(chosen, bench),
        more_cases=more,
    )


def _more_cases(gap: Difference | None) -> int:
    """An interval narrows with the square root of the number of cases."""
    if gap is None or gap.low is None or gap.high is None or not gap.within_noise:
        return 0
    needed = math.ceil(gap.cases * ((gap.high - gap.low) / 2 / MARGIN) ** 2)
    return max(0, max(needed, CASES_FOR_A_TIE) - gap.cases)


def _config(chosen: _Candidate, bench: Benchmark) -> str:
    panel, models = chosen.panel, chosen.members
    if bench.live:
        models = [panel.models[panel.members.index(member)].name for member in models]
    lines: dict[str, object] = {"models": models, "strategy": chosen.strategy}
    if calls_of(chosen.strategy).arbiter:
        lines["arbiter"] = (bench.arbiter or panel.models[0]).name
    note = "" if bench.live else "# Put the models that gave these answers in place of their names.\n"
    return note + yaml.safe_dump(lines, default_flow_style=None, sort_keys=False, width=200)
