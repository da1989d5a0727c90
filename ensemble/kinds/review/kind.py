"""How reviews are merged into one.

The engine asks for `prompt_values` when the arbiter rules on a slice, then calls `check_rulings`, `assemble` and
`problems`. The subclass in `later/kind.py` adds what earlier reviews found.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median_high
from typing import Any, get_args

from ensemble.agents.conventions import Conventions
from ensemble.common.wording import first_few
from ensemble.config import PathRule
from ensemble.kinds.review.across_slices import join_slices
from ensemble.kinds.review.dismissed_claims import Dismissal, apply_dismissals
from ensemble.kinds.review.findings import claims_by_source, combined, with_wordings
from ensemble.kinds.review.placing import place
from ensemble.kinds.review.schemas import ReviewJudgement, ReviewSynthesis
from ensemble.kinds.review.second_opinion import second_opinion
from ensemble.matching.grouping import group_findings, group_texts
from ensemble.members.dispatch import ToolFactory, together
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing, SliceMerge
from ensemble.merging.kind import Kind
from ensemble.merging.outcome import Group
from ensemble.repo.patterns import strict_spec
from ensemble.results import (
    SEVERITIES,
    STANDINGS,
    Answer,
    BaseResult,
    ChangeSummary,
    Claim,
    CodeLine,
    Excerpt,
    Finding,
    PlanCheck,
    Problem,
    ReviewResult,
    Severity,
    Skipped,
    Step,
    StepCheck,
    is_kept,
)

_STATES = get_args(StepCheck.model_fields["state"].annotation)


@dataclass(frozen=True)
class ReviewKind(Kind[ReviewResult]):
    fail_on: Severity
    dismissals: Sequence[Dismissal] = ()
    conventions: Conventions | None = None
    path_rules: Sequence[PathRule] = ()
    tools: ToolFactory | None = None
    change: ChangeSummary | None = None
    """None for reviews that were made elsewhere."""
    skipped: Sequence[Skipped] = ()
    plan: Sequence[Step | StepCheck] = ()
    """The steps that the change is checked against."""
    fail_on_missing: bool = False

    name = "review"
    result_kind = "review"
    default_strategy = "judge"
    rulings = {"synthesis": ReviewSynthesis} | dict.fromkeys(["judge", "placing", "second_opinion"], ReviewJudgement)
    unpicked = "unconfirmed"  # only a ruling clears a finding
    is_gate = True

    def group(self, claims: Sequence[Claim]) -> list[list[int]]:
        return group_findings(_findings(claims))

    def prompt_values(self, docket: Docket) -> dict[str, Any]:
        findings = {claim_id: claim for claim_id, claim in docket.claims.items() if isinstance(claim, Finding)}
        change, messages = (self.change.listing, self.change.messages) if self.change else ("", [])
        by_place = sorted(findings.items(), key=lambda pair: (pair[1].file or "", pair[1].line or 0))
        cited = [each for _, f in by_place for each in [Excerpt(file=f.file or "", code_lines=f.code_lines), *f.cited]]
        return {
            "findings": by_place,
            "ruled": {},
            "dismissed": [],
            "since": "",
            "change": change,
            "excerpts": _without_overlap([each for each in cited if each.code not in change]),
            "messages": messages,
            "conventions": self._conventions_for(findings.values()),
            "rules": self._rules_for({finding.file for finding in findings.values()}),
        }

    async def place(self, hearing: Hearing, ruled: Sequence[Group], new: Sequence[str]) -> list[Group]:
        """Add new claims to the ruled groups. To keep the call short, the arbiter sees only the code around them."""
        brief = replace(self, change=self.change and self.change.model_copy(update={"listing": ""}))
        return await place(replace(hearing, kind=brief), ruled, new)

    async def check_rulings(self, merges: Sequence[SliceMerge], answers: Sequence[Answer]) -> Sequence[SliceMerge]:
        """If the rulings and the user's dismissals together would open the gate, a second model has to agree."""
        if len(merges) > 1:
            merges = [await join_slices(merges, answers)]
        if any(finding.blocks(self.fail_on) for finding in self.merged_findings(merges, answers)):
            return merges
        return await together(second_opinion(merge, self.fail_on) for merge in merges)

    def assemble(self, common: BaseResult, merges: Sequence[SliceMerge]) -> ReviewResult:
        claims = claims_by_source(common.answers)
        beside = [f'{each.member} also wrote: "{" ".join(each.beside)}"' for each in common.answers if each.beside]
        return ReviewResult(
            **dict(common) | {"notes": list(dict.fromkeys([*common.notes, *beside]))},
            fail_on=self.fail_on,
            fail_on_missing=self.fail_on_missing,
            findings=[with_wordings(finding, claims) for finding in self.merged_findings(merges, common.answers)],
            skipped=self._unread(common),
            change=self.change,
            plan_check=_agreed_check(self.plan, common.answers) if self.plan else None,
        )

    def problems(self, result: ReviewResult) -> list[Problem]:
        if unread := [skipped.file for skipped in result.skipped if not skipped.by_rule]:
            return [Problem(f"Not fully reviewed: {first_few(unread, 5)}.", fatal=True)]
        if result.change and not result.parts and not result.needs_no_review:
            return [Problem("Every file of the change was skipped, so nothing was reviewed.", fatal=True)]
        return []

    def merged_findings(self, merges: Sequence[SliceMerge], answers: Sequence[Answer]) -> list[Finding]:
        """One finding for each group, the most important first, with the user's dismissals applied."""
        findings = [
            combined(_findings(merge.hearing.docket.all_claims[claim_id] for claim_id in group.ids)).model_copy(
                update={"standing": group.standing, "reason": group.reason, **group.written}
            )
            for merge in merges
            for group in merge.merged.groups
        ]
        for finding in (each for each in findings if each.malformed):
            finding.standing, finding.severity = "unconfirmed", finding.severity if is_kept(finding) else "low"
            if (finding.severity, self.fail_on) == ("high", "critical"):
                finding.severity = "critical"  # nobody knows how bad it is, so it must not slip through the gate
        return apply_dismissals(self.dismissals, sorted(findings, key=importance), answers, self.change)

    def _unread(self, common: BaseResult) -> list[Skipped]:
        """The skipped files, and those that too few members read."""
        named, thin = {skipped.file for skipped in self.skipped}, dict[str, Skipped]()
        for report in common.parts:
            reason = f"read by {len(report.answered)} of {len(common.members)} models, below the quorum"
            for file in report.files if len(report.answered) < common.quorum else ():
                thin.setdefault(file, Skipped(file=file, reason=reason, by_rule=False))
        return [*self.skipped, *(each for file, each in thin.items() if file not in named)]

    def _conventions_for(self, findings: Collection[Finding]) -> list[tuple[str, str]]:
        """The conventions for the files that the findings lie in or cite, if those files are known to exist."""
        if not self.conventions:
            return []
        changed = {file.path for file in self.change.files} if self.change else set()
        paths = {each.file for finding in findings for each in finding.cited}
        paths |= {each.file for each in findings if each.file and (each.code_lines or each.file in changed)}
        return [*self.conventions.general(), *self.conventions.for_review(sorted(paths))]

    def _rules_for(self, files: set[str | None]) -> list[PathRule]:
        """The path rules that match the files: all of them, if a finding names no file."""
        specs = [(strict_spec(rule.paths, "review.rules"), rule) for rule in self.path_rules]
        return [rule for spec, rule in specs if any(not file or spec.match_file(file) for file in files)]


def _findings(claims: Iterable[Claim]) -> list[Finding]:
    return [claim for claim in claims if isinstance(claim, Finding)]


def importance(finding: Finding) -> tuple[int, int, int, str, int, str]:
    rank = STANDINGS.index(finding.standing), SEVERITIES.index(finding.severity), -len(finding.members)
    return *rank, finding.file or "", finding.line or 0, finding.title


def _without_overlap(cited: list[Excerpt]) -> list[tuple[str, str]]:
    """Each excerpt's file and code, less the lines that an earlier one already shows."""
    shown: set[tuple[str, CodeLine]] = set()
    excerpts = []
    for each in cited:
        if lines := [line for line in each.code_lines if (each.file, line) not in shown]:
            excerpts.append((each.file, "\n".join(map(str, lines))))
            shown.update((each.file, line) for line in lines)
    return excerpts


def _agreed_check(plan: Sequence[Step | StepCheck], answers: Sequence[Answer]) -> PlanCheck:
    """Each member's best state for a step over all slices counts. The step gets their median, the worse on a tie."""
    checks = [answer.plan_check for answer in sorted(answers, key=lambda answer: answer.member) if answer.plan_check]
    steps = []
    for step in plan:
        said = ([each for each in check.steps if each.id == step.id] for check in checks)
        words = [min(each, key=lambda word: _STATES.index(word.state)) for each in said if each]
        state = _STATES[median_high(_STATES.index(word.state) for word in words)] if words else "missing"
        evidence = next((word.evidence for word in words if word.state == state), "No member reported on it.")
        steps.append(StepCheck(id=step.id, title=step.title, state=state, evidence=evidence))
    unplanned = [work for check in checks for work in check.unplanned if work.strip()]
    return PlanCheck(steps=steps, unplanned=[unplanned[group[0]] for group in group_texts(unplanned)])
