"""One panel on one case: the members answer once, and every strategy merges those answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from ensemble.agents.agent import REVIEWER
from ensemble.bench.cases import Case, Labels
from ensemble.bench.grader import Grader, GraderError, Plan
from ensemble.bench.labelling import label_findings
from ensemble.bench.lineup import Lineup, Panel
from ensemble.bench.measures import Counts, count_plan, count_review
from ensemble.kinds.review.kind import ReviewKind
from ensemble.members.cache import Receipt
from ensemble.members.dispatch import Seat, together
from ensemble.members.tool_loop import Question
from ensemble.repo.change.change import Target
from ensemble.request import Request, RunRecord, target_of
from ensemble.results import Answer, Claim, Decision, PlanResult, Result, ReviewResult, Source, Usage, is_kept
from ensemble.runs.context import RunContext
from ensemble.runs.merges import prepare_again, prepare_imported
from ensemble.runs.pipeline import run
from ensemble.runs.prepare import prepare

Role = Literal["member", "baseline", "strategy"]


class Entrant(NamedTuple):
    role: Role
    name: str


CONCATENATION = Entrant("baseline", "concatenation")
VOTE = Entrant("strategy", "vote")
WIDE_VOTE = Entrant("strategy", "vote + unconfirmed")


@dataclass
class Score:
    counts: Counts
    spent: Receipt | None
    """None where it was not recorded."""
    truths: set[int | Source]
    """The known bugs or vital steps in it."""
    shown: Plan


class Bill:
    """What a run's answers took when they were first given, so that the cache changes no figure."""

    def __init__(self) -> None:
        self._items: list[tuple[str, str, Receipt]] = []

    def __call__(self, seat: Seat, question: Question[Any], receipt: Receipt) -> None:
        self._items.append((seat.name, question.system, receipt))

    def total(self, member: str | None = None) -> Receipt:
        """Questions with the same instructions are one round, and are asked at once."""
        rounds: defaultdict[str, list[Receipt]] = defaultdict(list)
        for name, instructions, receipt in self._items:
            if member in (None, name):
                rounds[instructions].append(receipt)
        usage = Usage.total([receipt for each in rounds.values() for receipt in each])
        return Receipt(**dict(usage), seconds=sum(max(r.seconds for r in each) for each in rounds.values()))


def added(receipts: Sequence[Receipt]) -> Receipt:
    return Receipt(**dict(Usage.total(receipts)), seconds=sum(receipt.seconds for receipt in receipts))


def request_for(case: Case, panel: Panel, lineup: Lineup, nowhere: Path) -> Request:
    """Only a commit gets its repository. Today's files would show a diff's reviewers the fixes, or the labels."""
    shown = lineup.live or lineup.strategies  # a vote on recorded answers needs no change
    return Request(
        agent=REVIEWER,
        task=case.task,
        cwd=case.file.resolve().parent if case.commit else nowhere,
        target=target_of([], diff=case.diff, commit=case.commit) if shown else Target(),
        flags=lineup.flags(panel, "vote"),
        fresh=lineup.fresh,
    )


@dataclass
class Trial:
    case: Case
    panel: Panel
    lineup: Lineup
    context: RunContext
    grader: Grader | None
    scores: dict[Entrant, Score] = field(default_factory=dict)
    """Holds no entry for a member or a strategy that failed."""
    problems: dict[str, str] = field(default_factory=dict)
    """What went wrong, and why."""
    answers: dict[str, Answer] = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)

    async def hold(self, nowhere: Path) -> None:
        request, bill = request_for(self.case, self.panel, self.lineup, nowhere), Bill()
        voted = await self._vote(request, bill, nowhere)
        self.problems = {f"{report.name} failed": report.error for report in voted.members if report.error}
        try:
            await self._score_members(voted, bill)
            if _has_quorum(voted):
                await self._score_merges(voted, request, bill.total())
            elif not self.problems:
                self.problems["Nothing was merged"] = " ".join(voted.problems)
            if self.grader and self.case.kind == "plan":
                await self._compare_plans(self.grader)
        except GraderError as error:
            self.problems["The grader failed"] = str(error)

    async def _vote(self, request: Request, bill: Bill, nowhere: Path) -> Result:
        recorded = self.case.answers
        if recorded is None:
            return await run(request, replace(self.context, meter=bill))
        answers = [recorded.get(member) or Answer(member=member) for member in self.panel.members]
        grounded_already = Request(task=request.task, cwd=nowhere, flags=request.flags)
        voted = await run(prepare_imported(self.case.kind, answers, grounded_already), self.context)
        if isinstance(voted, ReviewResult) and request.target.options:
            with closing(prepare(request)) as prepared:
                return voted.model_copy(update={"change": cast(ReviewKind, prepared.job.panel.kind).change})
        return voted

    async def _score_members(self, voted: Result, bill: Bill) -> None:
        self.labels = await self._labels(voted.answers) if self.lineup.live else self.case.labels
        failed = {report.name for report in voted.members if report.error}
        self.answers = {answer.member: answer for answer in voted.answers if answer.member not in failed}
        for member, answer in self.answers.items():
            self._score(Entrant("member", member), answer.claims, bill.total(member) if self.lineup.live else None)

    async def _labels(self, answers: Iterable[Answer]) -> Labels:
        labels = {}
        for findings in (answer.findings for answer in answers):
            bugs = self.case.bugs
            found = await self.grader.label(bugs, findings) if self.grader else label_findings(bugs, findings)
            labels.update({finding.sources[0]: each for finding, each in zip(findings, found, strict=True)})
        return labels

    async def _score_merges(self, voted: Result, first: Request, answering: Receipt) -> None:
        self._score(CONCATENATION, [claim for answer in voted.answers for claim in answer.claims], answering)
        self._score_result(VOTE, voted, answering)
        if isinstance(voted, ReviewResult):
            self._score(WIDE_VOTE, list(filter(is_kept, voted.findings)), answering)
        models = self.panel.models
        sound = [m for m, name in zip(models, self.panel.members, strict=False) if name in self.answers]
        merging = replace(self.panel, models=sound if self.lineup.live and sound else models)
        # One after another, as `pick` and `council` share a question that is then paid for once.
        for strategy in self.lineup.strategies:
            request, bill = first.model_copy(update={"flags": self.lineup.flags(merging, strategy)}), Bill()
            result = await run(prepare_again(voted, RunRecord(), request), replace(self.context, meter=bill))
            if cause := _failure(result, voted):
                self.problems[f"The merge by {strategy} failed"] = cause
            else:
                self._score_result(Entrant("strategy", strategy), result, added([answering, bill.total()]))

    def _score_result(self, entrant: Entrant, result: Result, spent: Receipt) -> None:
        if isinstance(result, PlanResult):
            self._score(entrant, list(filter(is_kept, result.steps)), spent, result.decisions)
        elif isinstance(result, ReviewResult):
            self._score(entrant, [finding for finding in result.findings if finding.standing == "confirmed"], spent)

    def _score(
        self, entrant: Entrant, claims: Sequence[Claim], spent: Receipt | None, decisions: Sequence[Decision] = ()
    ) -> None:
        sources = {source for claim in claims for source in claim.sources}
        truths: set[int | Source] = {bug for source in sources for bug in self.labels.get(source, ())}
        truths.update(sources & self.case.plan_labels.vital)
        if self.case.kind == "review":
            counts = count_review(self.case, self.labels, claims)
        else:
            proposed = {step.sources[0] for answer in self.answers.values() for step in answer.steps}
            counts = count_plan(self.case, proposed, claims, decisions)
        self.scores[entrant] = Score(counts, spent, truths, (claims, decisions))

    async def _compare_plans(self, grader: Grader) -> None:
        rivals = [score.shown for entrant, score in self.scores.items() if entrant.role == "member" and score.shown[0]]
        for entrant, score in self.scores.items():
            if entrant.role != "member":
                duels = await together(grader.duel(self.case.task, score.shown, rival) for rival in rivals)
                score.counts.update(sum(duels, Counter[str]()))


def _has_quorum(result: Result) -> bool:
    return bool(result.parts) and all(len(part.answered) >= result.quorum for part in result.parts)


def _failure(result: Result, voted: Result) -> str | None:
    """Also where another model took over: that is not the merge that was asked for."""
    errors = [report.error for report in result.mergers if report.error]
    if result.fell_back:
        errors += reversed([problem for problem in result.problems if problem not in voted.problems])
    return next(iter(errors), None)
