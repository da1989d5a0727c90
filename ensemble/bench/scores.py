"""Pools the scores of single cases into the figures of one row."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from ensemble.bench.bootstrap import Shares
from ensemble.bench.measures import Measure
from ensemble.bench.trial import RowKey, Score, added
from ensemble.members.cache import Receipt

Scores = dict[str, Score]
"""Maps a case's id to its score."""


@dataclass(frozen=True)
class RowScores:
    """The scores behind one row. Its figures are the mean over `series`, one per panel or member that it covers."""

    key: RowKey
    series: list[Scores]

    @property
    def cases(self) -> int:
        return min(map(len, self.series))

    @property
    def receipts(self) -> list[Receipt]:
        return [score.spent for scores in self.series for score in scores.values() if score.spent]

    @property
    def cost(self) -> float | None:
        """Per case, and None if unknown."""
        total = added(self.receipts).cost
        return round(total / len(self.receipts), 9) if self.receipts and total is not None else None

    def measure(self, measure: Measure) -> float | None:
        totals = (sum((score.counts for score in scores.values()), Counter[str]()) for scores in self.series if scores)
        values = [value for total in totals if (value := measure.of(total)) is not None]
        return fmean(values) if values else None

    def shares(self, measure: Measure) -> list[Shares]:
        assert measure.whole
        return [{c: (measure.part(s.counts), measure.whole(s.counts)) for c, s in each.items()} for each in self.series]
