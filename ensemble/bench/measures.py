"""Counts the hits and misses of one answer to one case, and defines the figures made from those counts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from ensemble.bench.cases import Case, Labels
from ensemble.results import Claim, Decision, Source

Counts = Counter[str]


@dataclass(frozen=True)
class Measure:
    """A figure of the report: a share in percent if it has a `whole`, and else a count."""

    name: str
    heading: str
    part: Callable[[Counts], float]
    whole: Callable[[Counts], float] | None = None

    def of(self, counts: Counts) -> float | None:
        if self.whole is None:
            return self.part(counts)
        return 100 * self.part(counts) / self.whole(counts) if self.whole(counts) else None


F1 = Measure("f1", "F1", lambda c: 2 * c["hits"], lambda c: c["hits"] + c["noise"] + c["known"])
COVERAGE = Measure("coverage", "Coverage", lambda c: c["kept"] + c["surfaced"], lambda c: c["vital"] + c["conflicts"])
PREFERRED = Measure("preferred", "Preferred", lambda c: c["won"], lambda c: c["possible"])
QUALITY = {"review": F1, "plan": COVERAGE}
MEASURES = {
    "review": [
        F1,
        Measure("precision", "Precision", lambda c: c["hits"], lambda c: c["hits"] + c["noise"]),
        Measure("recall", "Recall", lambda c: c["hits"], lambda c: c["known"]),
        Measure("duplicates", "Duplicates", lambda c: c["duplicates"]),
        Measure("false_alarms", "False alarms", lambda c: c["alarmed"], lambda c: c["clean"]),
    ],
    "plan": [
        COVERAGE,
        Measure("vital_kept", "Vital kept", lambda c: c["kept"], lambda c: c["vital"]),
        Measure("conflicts_surfaced", "Conflicts surfaced", lambda c: c["surfaced"], lambda c: c["conflicts"]),
        Measure("steps_lost", "Steps lost", lambda c: c["lost"]),
        Measure("duplicates", "Duplicates", lambda c: c["duplicates"]),
        PREFERRED,
    ],
}


def count_review(case: Case, labels: Labels, reported: Sequence[Claim]) -> Counts:
    """Counts hits, noise and duplicates. A merged finding has the labels of its first source, whose words it shows."""
    clean = not case.bugs
    counts = Counter(known=len(case.bugs), clean=int(clean), alarmed=int(clean and bool(reported)))
    hit: set[int] = set()
    for finding in reported:
        bugs = labels[finding.sources[0]] if finding.sources else frozenset()
        counts.update(hits=len(bugs - hit), noise=int(bugs <= hit), duplicates=int(bool(bugs) and bugs <= hit))
        hit |= bugs
    return counts


def count_plan(case: Case, proposed: set[Source], kept: Sequence[Claim], decisions: Sequence[Decision]) -> Counts:
    """Counts what a plan kept and lost. Labels count only for `proposed`, the steps of this panel's plans."""
    labels, cited = case.plan_labels, {source for step in kept for source in step.sources}
    conflicts = [options for options in labels.conflicts if sum(bool(option & proposed) for option in options) > 1]
    contested = set(chain.from_iterable(chain.from_iterable(conflicts)))
    grouped = set(chain.from_iterable(labels.same))
    work = [*(group for group in labels.same if group & proposed), *({step} for step in proposed - grouped)]
    return Counter(
        vital=len(labels.vital & proposed),
        kept=len(labels.vital & cited),
        conflicts=len(conflicts),
        surfaced=sum(any(_opposes(decision, options) for decision in decisions) for options in conflicts),
        lost=sum(not piece & (cited | contested) for piece in work),
        duplicates=sum(_repeats(group, kept) for group in labels.same),
    )


def _opposes(decision: Decision, labelled: Sequence[set[Source]]) -> bool:
    """Tells whether a decision sets two options of the labelled conflict against each other."""
    pairs = {
        (shown, meant)
        for shown, option in enumerate(decision.options)
        for meant, steps in enumerate(labelled)
        if steps.intersection(option.sources)
    }
    return any(a[0] != b[0] and a[1] != b[1] for a in pairs for b in pairs)


def _repeats(same: set[Source], kept: Sequence[Claim]) -> int:
    """Counts the kept steps for one piece of work, beyond the most that any one plan split it into."""
    finest_split = max(Counter(source.member for source in same).values(), default=0)
    return max(0, sum(bool(step.sources) and step.sources[0] in same for step in kept) - finest_split)
