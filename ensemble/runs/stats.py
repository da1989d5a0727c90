"""Tells from stored reviews what each model has added, and at what cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.kinds.review.dismissals import team_dismissals
from ensemble.kinds.review.dismissed_claims import Dismissal, apply_dismissals
from ensemble.kinds.review.findings import claims_by_source
from ensemble.results import SEVERITIES, Finding, MemberReport, Record, ReviewResult, Severity, Usage
from ensemble.store.store import Store


class Missed(Record):
    title: str
    severity: Severity
    file: str | None
    line: int | None
    run: str


class ModelStats(Record):
    model: str
    reviews: int
    """Those in which it was called, rather than answered from the cache."""
    raised: int
    confirmed: int
    dismissed: int
    """By people, not by an arbiter."""
    fixed: int
    alone: int
    missed_without: list[Missed]
    """What it raised alone that was confirmed or fixed, and that nobody dismissed. The most serious come first."""
    cost: float | None
    """In all, as a member."""
    seconds: float | None
    """Per review."""


class Stats(Record):
    project: str | None
    """None for all projects together."""
    reviews: int
    findings: int
    merge_cost: float | None
    models: list[ModelStats]


class _Claim(NamedTuple):
    """What stays the same about a member's claim when its answer is merged again, or comes from the cache."""

    folder: str
    model: str
    file: str | None
    line: int | None
    title: str


class _Ledger:
    """Follows each claim through the reviews that repeat it. The last ruling on it stands."""

    def __init__(self) -> None:
        self._latest: dict[_Claim, tuple[str, int]] = {}
        self._claims: defaultdict[tuple[str, int], set[_Claim]] = defaultdict(set)
        self._findings: dict[tuple[str, int], Finding] = {}
        self.fixed: set[_Claim] = set()
        self.dismissed: set[_Claim] = set()

    def add(self, review: ReviewResult, folder: str, dismissals: Sequence[Dismissal]) -> None:
        models = {report.name: _model(report) for report in review.members}
        by_source = claims_by_source(review.answers)
        claims = {
            source: _Claim(folder, models.get(source.member, source.member), claim.file, claim.line, claim.title)
            for source, claim in by_source.items()
        }
        for finding in [*review.findings, *review.fixed]:
            key = _key(finding)
            self._findings[key] = finding
            self._claims[key] |= {claims[source] for source in finding.sources if source in claims}
            self._latest |= dict.fromkeys(self._claims[key], key)
        replied = [each.finding for each in review.memory.findings if each.reply] if review.memory else []
        self.fixed.update(*(self._claims[_key(finding)] for finding in review.fixed))
        self.dismissed.update(*(self._claims[_key(finding)] for finding in replied))
        # A finding is dismissed after its review, so the stored result does not show it.
        said = [claim.model_copy() for claim in by_source.values()]
        ruled = apply_dismissals(dismissals, said, review.answers, review.change)
        self.dismissed |= {claims[each.sources[0]] for each in ruled if each.standing == "dismissed"}

    def findings(self) -> list[tuple[Finding, set[_Claim]]]:
        grouped = defaultdict(set)
        for claim, key in self._latest.items():
            grouped[key].add(claim)
        return [(self._findings[key], claims) for key, claims in grouped.items()]


def review_stats(cwd: Path | None) -> Stats:
    """Covers the project at `cwd`, or all projects if it is None."""
    project = str(Project.at(cwd).root) if cwd else None
    ledger, dismissals_in = _Ledger(), cache(_dismissals)
    reports: defaultdict[str, list[list[MemberReport]]] = defaultdict(list)
    mergers: list[MemberReport] = []
    reviews = 0
    for folder, review in _stored_reviews(project):
        ledger.add(review, folder, dismissals_in(folder))
        for model in dict.fromkeys(map(_model, review.members)):
            reports[model].append([report for report in review.members if _model(report) == model])
        mergers += review.mergers
        reviews += 1
    return Stats(
        project=project,
        reviews=reviews,
        findings=len(ledger.findings()),
        merge_cost=Usage.total(mergers).cost,
        models=[_model_stats(model, reports[model], ledger) for model in sorted(reports)],
    )


def _model_stats(model: str, seats_by_review: list[list[MemberReport]], ledger: _Ledger) -> ModelStats:
    raised = [(finding, claims) for finding, claims in ledger.findings() if any(c.model == model for c in claims)]
    alone = [(finding, claims) for finding, claims in raised if all(c.model == model for c in claims)]
    missed = [
        Missed(**finding.model_dump(include=set(Missed.model_fields)), run=finding.since)
        for finding, claims in alone
        if (finding.standing == "confirmed" or claims & ledger.fixed) and not claims & ledger.dismissed
    ]
    called = [seats for seats in seats_by_review if any(seat.calls for seat in seats)]
    return ModelStats(
        model=model,
        reviews=len(called),
        raised=len(raised),
        confirmed=sum(finding.standing == "confirmed" for finding, _ in raised),
        dismissed=sum(bool(claims & ledger.dismissed) for _, claims in raised),
        fixed=sum(bool(claims & ledger.fixed) for _, claims in raised),
        alone=len(alone),
        missed_without=sorted(missed, key=lambda each: SEVERITIES.index(each.severity)),
        cost=Usage.total([seat for seats in called for seat in seats]).cost if called else None,
        seconds=round(fmean(max(seat.seconds for seat in seats) for seats in called), 3) if called else None,
    )


def _stored_reviews(project: str | None) -> Iterator[tuple[str, ReviewResult]]:
    """Yields each review with its project's folder, oldest first."""
    with closing(Store()) as store:
        for run in reversed(store.runs()):
            with suppress(UsageError):  # it has no result
                if project in (None, run.folder) and isinstance(result := store.load(run), ReviewResult):
                    yield run.folder, result


def _dismissals(folder: str) -> list[Dismissal]:
    return team_dismissals(Project.at(Path(folder))) if Path(folder).is_dir() else []


def _key(finding: Finding) -> tuple[str, int]:
    return finding.since, finding.number


def _model(report: MemberReport) -> str:
    """The model's id, or the member's name for an answer that was made elsewhere."""
    return report.model or report.name
