"""Runs one panel on one case: the members answer once, and every strategy merges those answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from ensemble.agents.agent import PLANNER, REVIEWER
from ensemble.bench.benchmark import Benchmark, Panel
from ensemble.bench.cases import Case, Labels
from ensemble.bench.grading import Grader, GraderError, PlanContent, label_findings
from ensemble.bench.measures import PREFERRED, Counts, count_plan, count_review
from ensemble.kinds.review.grounding import QuoteLocator
from ensemble.kinds.review.kind import ReviewKind
from ensemble.members.cache import Receipt
from ensemble.members.dispatch import Seat, together
from ensemble.members.tool_loop import Question
from ensemble.repo.change.change import Target, load_change
from ensemble.repo.change.skipping import triage
from ensemble.request import Request, RunRecord, target_of
from ensemble.results import Answer, Claim, Decision, PlanResult, Result, ReviewResult, Source, Usage, is_kept
from ensemble.runs.context import RunContext
from ensemble.runs.merges import prepare_again, prepare_imported
from ensemble.runs.pipeline import run
from ensemble.runs.prepare import prepare
from ensemble.tools.grants import Grant
from ensemble.tools.toolset import readable

Role = Literal["member", "baseline", "strategy"]


class RowKey(NamedTuple):
    role: Role
    name: str
    subset: tuple[str, ...] = ()
    """The members, if they are fewer than the whole panel."""


CONCATENATION = RowKey("baseline", "concatenation")
VOTE = RowKey("strategy", "vote")
VOTE_AND_UNCONFIRMED = RowKey("strategy", "vote + unconfirmed")
JUDGE = RowKey("strategy", "judge")


@dataclass
class Score:
    counts: Counts
    spent: Receipt | None
    """None if it was not recorded."""
    found: set[int | Source]
    """The known bugs or vital steps that the answer has."""
    shown: PlanContent


class Meter:
    """Collects what a run's answers took when they were first given, so that the cache changes no figure."""

    def __init__(self) -> None:
        self._items: list[tuple[str, str, Receipt]] = []

    def __call__(self, seat: Seat, question: Question[Any], receipt: Receipt) -> None:
        self._items.append((seat.name, question.system, receipt))

    def total(self, members: Sequence[str] = ()) -> Receipt:
        """Adds up the receipts. Questions with the same instructions ran at once, so only the slowest adds time."""
        rounds: defaultdict[str, list[Receipt]] = defaultdict(list)
        for name, instructions, receipt in self._items:
            if not members or name in members:
                rounds[instructions].append(receipt)
        usage = Usage.total([receipt for each in rounds.values() for receipt in each])
        return Receipt(**dict(usage), seconds=sum(max(r.seconds for r in each) for each in rounds.values()))


def added(receipts: Sequence[Receipt]) -> Receipt:
    return Receipt(**dict(Usage.total(receipts)), seconds=sum(receipt.seconds for receipt in receipts))


def request_for(case: Case, panel: Panel, bench: Benchmark, empty_folder: Path) -> Request:
    """Builds a case's request. A diff runs in an empty folder, since today's files could show the fixes or labels."""
    shown = bench.live or bench.strategies  # a vote on recorded answers needs no change
    return Request(
        agent=REVIEWER if case.kind == "review" else PLANNER,
        task=case.task,
        cwd=case.folder if case.commit or (bench.live and case.task) else empty_folder,
        target=target_of([], diff=case.diff, commit=case.commit) if shown else Target(),
        flags=bench.flags(panel, "vote"),
        fresh=bench.fresh,
    )


@dataclass
class Trial:
    case: Case
    panel: Panel
    bench: Benchmark
    context: RunContext
    grader: Grader | None
    scores: dict[RowKey, Score] = field(default_factory=dict)
    """Holds no entry for a member or a strategy that failed."""
    problems: dict[str, str] = field(default_factory=dict)
    """Maps what went wrong to its cause."""
    answers: dict[str, Answer] = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)

    async def run(self, empty_folder: Path) -> None:
        request, meter = request_for(self.case, self.panel, self.bench, empty_folder), Meter()
        voted = await self._vote(request, meter, empty_folder)
        self.problems = {f"{report.name} failed": report.error for report in voted.members if report.error}
        try:
            await self._score_members(voted, meter)
            if _has_quorum(voted):
                await self._score_merges(voted, request, meter, empty_folder)
            elif not self.problems:
                self.problems["Nothing was merged"] = " ".join(voted.problems)
            if self.grader and self.case.kind == "plan":
                await self._compare_plans(self.grader)
        except GraderError as error:
            self.problems["The grader failed"] = str(error)

    async def _vote(self, request: Request, meter: Meter, empty_folder: Path) -> Result:
        recorded = self.case.answers
        if recorded is None:
            return await run(request, replace(self.context, meter=meter))
        answers = [recorded.get(member) or Answer(member=member) for member in self.panel.members]
        voted = await self._vote_on(answers, empty_folder)
        return _checked_against_change(voted, request) if request.target.options else voted

    async def _vote_on(self, answers: Sequence[Answer], empty_folder: Path) -> Result:
        request = Request(task=self.case.task, cwd=empty_folder, flags=self.bench.flags(self.panel, "vote"))
        return await run(prepare_imported(self.case.kind, answers, request), self.context)

    async def _score_members(self, voted: Result, meter: Meter) -> None:
        self.labels = await self._labels(voted.answers) if self.bench.live else self.case.labels
        failed = {report.name for report in voted.members if report.error}
        self.answers = {answer.member: answer for answer in voted.answers if answer.member not in failed}
        for member, answer in self.answers.items():
            self._score(RowKey("member", member), answer.claims, meter.total([member]) if self.bench.live else None)

    async def _labels(self, answers: Iterable[Answer]) -> Labels:
        labels = {}
        for findings in (answer.findings for answer in answers):
            bugs = self.case.bugs
            found = await self.grader.label(bugs, findings) if self.grader else label_findings(bugs, findings)
            labels.update({finding.sources[0]: each for finding, each in zip(findings, found, strict=True)})
        return labels

    async def _score_merges(self, voted: Result, first: Request, members: Meter, empty_folder: Path) -> None:
        answering = members.total()
        subsets = [subset for subset in self.bench.subsets(self.panel) if self.answers.keys() >= set(subset)]
        self._score(CONCATENATION, [claim for answer in voted.answers for claim in answer.claims], answering)
        self._score_vote((), voted, answering)
        for subset in subsets:
            smaller = await self._vote_on([self.answers[member] for member in subset], empty_folder)
            self._score_vote(subset, smaller, members.total(subset))
        models = self.panel.models
        sound = [m for m, name in zip(models, self.panel.members, strict=False) if name in self.answers]
        merging = replace(self.panel, models=sound if self.bench.live and sound else models)
        # One after another, as `pick` and `council` share a question that is then paid for once.
        for strategy in self.bench.strategies:
            request, meter = first.model_copy(update={"flags": self.bench.flags(merging, strategy)}), Meter()
            result = await run(prepare_again(voted, RunRecord(), request), replace(self.context, meter=meter))
            if cause := _failure(result, voted):
                self.problems[f"The merge by {strategy} failed"] = cause
                continue
            self._score_result(RowKey("strategy", strategy), result, added([answering, meter.total()]))
            if strategy == JUDGE.name and isinstance(result, ReviewResult):
                for subset in subsets:
                    spent = added([members.total(subset), meter.total()])
                    self._score_result(JUDGE._replace(subset=subset), _raised_by(subset, result), spent)

    def _score_vote(self, subset: tuple[str, ...], voted: Result, spent: Receipt) -> None:
        self._score_result(VOTE._replace(subset=subset), voted, spent)
        if isinstance(voted, ReviewResult):
            self._score(VOTE_AND_UNCONFIRMED._replace(subset=subset), list(filter(is_kept, voted.findings)), spent)

    def _score_result(self, key: RowKey, result: Result, spent: Receipt) -> None:
        if isinstance(result, PlanResult):
            self._score(key, list(filter(is_kept, result.steps)), spent, result.decisions)
        elif isinstance(result, ReviewResult):
            self._score(key, [finding for finding in result.findings if finding.standing == "confirmed"], spent)

    def _score(
        self, key: RowKey, claims: Sequence[Claim], spent: Receipt | None, decisions: Sequence[Decision] = ()
    ) -> None:
        sources = {source for claim in claims for source in claim.sources}
        found: set[int | Source] = {bug for source in sources for bug in self.labels.get(source, ())}
        found.update(sources & self.case.plan_labels.vital)
        if self.case.kind == "review":
            counts = count_review(self.case, self.labels, claims)
        else:
            proposed = {step.sources[0] for answer in self.answers.values() for step in answer.steps}
            counts = count_plan(self.case, proposed, claims, decisions)
        self.scores[key] = Score(counts, spent, found, (claims, decisions))

    async def _compare_plans(self, grader: Grader) -> None:
        rivals = [score.shown for key, score in self.scores.items() if key.role == "member" and score.shown[0]]
        for key, score in self.scores.items():
            if not key.subset and (key.role != "member" or self.bench.quality is PREFERRED):
                points = await together(grader.compare(self.case.task, score.shown, rival) for rival in rivals)
                score.counts.update(sum(points, Counter[str]()))


def _checked_against_change(voted: Result, request: Request) -> Result:
    """Gives recorded findings their code and their checks, so that the arbiter sees what it would in a review."""
    answers = [answer.model_copy(deep=True) for answer in voted.answers]
    with closing(prepare(request)) as prepared, closing(load_change(request.cwd, request.target)) as change:
        files, _ = triage(change, prepared.settings.review.ignore)
        locator = QuoteLocator(files, files, change.snapshot, readable(change.snapshot, Grant(), prepared.prompts, ""))
        for finding in (finding for answer in answers for finding in answer.findings):
            locator.check(finding)
        summary = cast(ReviewKind, prepared.job.panel.kind).change
        return voted.model_copy(update={"change": summary, "answers": answers})


def _raised_by(subset: Sequence[str], result: ReviewResult) -> ReviewResult:
    """Keeps the rulings on these members' claims. A judge rules on each claim, so this estimates their own merge."""
    own = ((each, [source for source in each.sources if source.member in subset]) for each in result.findings)
    findings = [each.model_copy(update={"sources": sources}) for each, sources in own if sources]
    return result.model_copy(update={"findings": findings})


def _has_quorum(result: Result) -> bool:
    return bool(result.parts) and all(len(part.answered) >= result.quorum for part in result.parts)


def _failure(result: Result, voted: Result) -> str | None:
    """Returns why a merge failed, if it did. A merge that another model took over counts as failed."""
    errors = [report.error for report in result.mergers if report.error]
    if result.fell_back:
        errors += reversed([problem for problem in result.problems if problem not in voted.problems])
    return next(iter(errors), None)
