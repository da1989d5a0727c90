"""How reviews are merged into one."""

from collections.abc import Iterable, Sequence
from statistics import median_high
from typing import Any, get_args

from ensemble.kinds.review.schemas import ReviewJudgement, ReviewSynthesis
from ensemble.matching.grouping import group_findings, group_texts, repeated_findings, same_place
from ensemble.merging.docket import Docket
from ensemble.merging.kind import Kind, PartMerge
from ensemble.results import (
    SEVERITIES,
    STANDINGS,
    Answer,
    Claim,
    Excerpt,
    Finding,
    Place,
    PlanCheck,
    ReviewResult,
    StepCheck,
)

_STATES = get_args(StepCheck.model_fields["state"].annotation)


class ReviewKind(Kind[ReviewResult]):
    name = "review"
    default_strategy = "judge"
    rulings = {"judge": ReviewJudgement, "synthesis": ReviewSynthesis, "second_opinion": ReviewJudgement}
    unpicked = "unconfirmed"  # only a ruling clears a finding
    checks_lone_answer = True

    def group(self, claims: Sequence[Claim]) -> list[list[int]]:
        return group_findings(_findings(claims))

    def prompt_values(self, result: ReviewResult, docket: Docket) -> dict[str, Any]:
        findings = {claim_id: claim for claim_id, claim in docket.claims.items() if isinstance(claim, Finding)}
        change, messages = (result.change.listing, result.change.messages) if result.change else ("", [])
        by_place = sorted(findings.items(), key=lambda pair: (pair[1].file or "", pair[1].line or 0))
        cited = [each for _, f in by_place for each in [Excerpt(file=f.file or "", code=f.code), *f.cited]]
        excerpts = _without_overlap([each for each in cited if each.code not in change])
        return {"findings": by_place, "change": change, "excerpts": excerpts, "messages": messages}

    def assemble(self, result: ReviewResult, merges: Sequence[PartMerge]) -> None:
        findings = [
            combined(_findings(docket.all_claims[claim_id] for claim_id in group.ids)).model_copy(
                update={"standing": group.standing, "reason": group.reason, **group.written}
            )
            for docket, merged in merges
            for group in merged.groups
        ]
        for finding in findings:
            if finding.malformed and (finding.severity, result.fail_on) == ("high", "critical"):
                finding.severity = "critical"  # nobody knows how bad it is, so it must not slip through the gate
        if len(merges) > 1:
            findings = _joined_across_parts(findings)
        result.findings = sorted(findings, key=_importance)
        if result.plan_check:
            result.plan_check = _agreed_check(result.plan_check, result.answers)


def _findings(claims: Iterable[Claim]) -> list[Finding]:
    return [claim for claim in claims if isinstance(claim, Finding)]


def _importance(finding: Finding) -> tuple[int, int, int, str, int, str]:
    rank = STANDINGS.index(finding.standing), SEVERITIES.index(finding.severity), -len(finding.members)
    return *rank, finding.file or "", finding.line or 0, finding.title


def combined(findings: Sequence[Finding]) -> Finding:
    """The first one's words, with the sources, the places and the worst severity of all."""
    first = findings[0]
    located = (
        first if first.code else next((f for f in findings if f.code), next((f for f in findings if f.file), first))
    )
    places = [Place(file=located.file or "", line=located.line)]
    for finding in findings:
        trusted = finding.file and (finding.code or not located.code)
        own = [Place(file=finding.file or "", line=finding.line)] if trusted else []
        places += [new for new in [*own, *finding.also_at] if not any(same_place(new, place) for place in places)]
    return located.model_copy(
        update={
            **first.model_dump(include={"title", "detail", "fix", "confidence", "standing", "reason"}),
            "severity": min((finding.severity for finding in findings), key=SEVERITIES.index),
            "sources": [source for finding in findings for source in finding.sources],
            "also_at": places[1:],
        }
    )


def _joined_across_parts(findings: list[Finding]) -> list[Finding]:
    """Only findings that stand alike are joined, so that no ruling changes."""
    joined = []
    for standing in STANDINGS:
        alike = [f for f in findings if f.standing == standing and not (f.malformed or f.dispute)]
        joined += [combined([alike[index] for index in group]) for group in repeated_findings(alike)]
    return joined + [finding for finding in findings if finding.malformed or finding.dispute]


def _without_overlap(cited: list[Excerpt]) -> list[tuple[str, str]]:
    """Each excerpt's file and code, less the lines that an earlier one already shows."""
    shown: set[tuple[str, str]] = set()
    excerpts = []
    for each in cited:
        if lines := [line for line in each.code.split("\n") if (each.file, line) not in shown]:
            excerpts.append((each.file, "\n".join(lines)))
            shown.update((each.file, line) for line in lines)
    return excerpts


def _agreed_check(plan: PlanCheck, answers: Sequence[Answer]) -> PlanCheck:
    """A member's word on a step is its best over all slices; the step gets the members' median, the worse on a tie."""
    checks = [answer.plan_check for answer in sorted(answers, key=lambda answer: answer.member) if answer.plan_check]
    steps = []
    for step in plan.steps:
        said = ([each for each in check.steps if each.id == step.id] for check in checks)
        words = [min(each, key=lambda word: _STATES.index(word.state)) for each in said if each]
        state = _STATES[median_high(_STATES.index(word.state) for word in words)] if words else "missing"
        evidence = next((word.evidence for word in words if word.state == state), "No member reported on it.")
        steps.append(StepCheck(id=step.id, title=step.title, state=state, evidence=evidence))
    unplanned = [work for check in checks for work in check.unplanned if work.strip()]
    return PlanCheck(steps=steps, unplanned=[unplanned[group[0]] for group in group_texts(unplanned)])
