"""Counts the hits and misses of one answer to one case, and defines the figures made from those counts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from ensemble.bench.cases import Case, Labels
from ensemble.results import Claim, Decision, Source

Counts = Counter[str]


@dataclass(frozen=True)
class Measure:
    """A figure of the report: a share in percent if it has a `whole`, and else a count."""

    name: str
    heading: str
    meaning: str
    part: Callable[[Counts], float]
    whole: Callable[[Counts], float] | None = None

    def of(self, counts: Counts) -> float | None:
        if self.whole is None:
            return self.part(counts)
        return 100 * self.part(counts) / self.whole(counts) if self.whole(counts) else None


F1 = Measure(
    "f1",
    "F1",
    "Precision and recall in one figure: 100 is every known bug and nothing else.",
    lambda c: 2 * c["hits"],
    lambda c: c["hits"] + c["noise"] + c["known"],
)
PRECISION = Measure(
    "precision",
    "Precision",
    "The share of the findings that hit a known bug for the first time.",
    lambda c: c["hits"],
    lambda c: c["hits"] + c["noise"],
)
RECALL = Measure(
    "recall", "Recall", "The share of the known bugs that were found.", lambda c: c["hits"], lambda c: c["known"]
)
DUPLICATES = Measure("duplicates", "Duplicates", "Findings or steps that repeat another.", lambda c: c["duplicates"])
FALSE_ALARMS = Measure(
    "false_alarms",
    "False alarms",
    "The share of the changes with no known bug that got a finding.",
    lambda c: c["alarmed"],
    lambda c: c["clean"],
)
OTHER_FINDINGS = Measure(
    "other_findings",
    "Other findings",
    "Findings that match no known bug. They may be true, so they lower no score.",
    lambda c: c["noise"] - c["duplicates"],
)
COVERAGE = Measure(
    "coverage",
    "Coverage",
    "Vital steps kept and conflicts surfaced, as one share.",
    lambda c: c["kept"] + c["surfaced"],
    lambda c: c["vital"] + c["conflicts"],
)
VITAL_KEPT = Measure(
    "vital_kept",
    "Vital kept",
    "The share kept of the vital steps that only one plan had.",
    lambda c: c["kept"],
    lambda c: c["vital"],
)
CONFLICTS = Measure(
    "conflicts_surfaced",
    "Conflicts surfaced",
    "The share of the either/or choices that are shown as decisions.",
    lambda c: c["surfaced"],
    lambda c: c["conflicts"],
)
STEPS_LOST = Measure(
    "steps_lost",
    "Steps lost",
    "Proposed work that no kept step covers, even if dropped for a reason.",
    lambda c: c["lost"],
)
PREFERRED = Measure(
    "preferred",
    "Preferred",
    "How often a blind grader prefers this plan to a member's. 50 is even.",
    lambda c: c["won"],
    lambda c: c["possible"],
)

# Rows are compared by the first measure of a list.
OF_REVIEWS = [F1, PRECISION, RECALL, DUPLICATES, FALSE_ALARMS]
OF_MINED_REVIEWS = [replace(RECALL, heading="Known bugs caught"), OTHER_FINDINGS, DUPLICATES, FALSE_ALARMS]
OF_LABELLED_PLANS = [COVERAGE, VITAL_KEPT, CONFLICTS, STEPS_LOST, DUPLICATES, PREFERRED]
OF_GRADED_PLANS = [PREFERRED]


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
