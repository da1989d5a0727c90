"""What proofs mean for a review: no model dismisses or lowers a finding that was reproduced. The user still may."""

from collections.abc import Sequence

from ensemble.kinds.review.dismissed_claims import Dismissal, apply_dismissals
from ensemble.kinds.review.findings import claims_by_source
from ensemble.kinds.review.later.code import is_gone
from ensemble.kinds.review.later.tracking import compact
from ensemble.results import SEVERITIES, STANDINGS, Finding, ReviewResult, Tracked, gravest, is_kept

STILL_FAILS = "It was ruled fixed, but its test still fails."
UNTESTED = "It was ruled fixed, but its code still stands. Review with --prove to have its test decide."
UPHELD = "A test reproduces it, which outweighs any model's ruling."


def to_prove(result: ReviewResult, dismissals: Sequence[Dismissal]) -> list[Finding]:
    """The findings that block, then those that would but for the arbiter, each at the severity that blocks."""
    claims, blocking, overruled = claims_by_source(result.answers), [], []
    for finding in result.findings:
        if finding.malformed or finding.reproduced:
            continue
        rated = gravest([finding.severity, *(claims[each].severity for each in finding.sources if each in claims)])
        as_raised = finding.model_copy(update={"standing": "unconfirmed", "severity": rated})
        if finding.blocks(result.fail_on):
            blocking.append(finding)
        elif as_raised.blocks(result.fail_on) and not _declined(as_raised, result, dismissals):
            overruled.append(as_raised)
    return [*blocking, *overruled]


def with_proofs(result: ReviewResult, proven: Sequence[Finding]) -> ReviewResult:
    """The result, in which the findings with these numbers have their proofs."""
    by_number = {finding.number: finding for finding in proven}
    findings = [upheld(each, by_number[each.number]) if each.number in by_number else each for each in result.findings]
    findings.sort(key=lambda each: (STANDINGS.index(each.standing), SEVERITIES.index(each.severity)))
    memory = result.memory and result.memory.model_copy(deep=True)
    for tracked in memory.findings if memory else ():
        if own := by_number.get(tracked.finding.number):
            tracked.finding = upheld(tracked.finding, own)
            tracked.cleared_by = [] if tracked.finding.reproduced else tracked.cleared_by
    return result.model_copy(update={"findings": findings, "memory": memory})


def without_tests(result: ReviewResult) -> ReviewResult:
    """For a review that runs no test: a model's word does not clear a reproduced finding whose code still stands."""
    return not_fixed(result, [each for each in result.fixed if each.reproduced and not is_gone(each)], UNTESTED)


def not_fixed(result: ReviewResult, failing: Sequence[Finding], reason: str = STILL_FAILS) -> ReviewResult:
    """Reopens findings that were ruled fixed."""
    reopened = [each.model_copy(update={"reason": reason}) for each in failing]
    memory = result.memory and result.memory.model_copy(deep=True)
    if memory:
        others = [each for each in memory.findings if each.finding.number not in {f.number for f in failing}]
        memory.findings = [*others, *(compact(Tracked(finding=each), file_hash="") for each in reopened)]
    fixed = [each for each in result.fixed if each not in failing]
    return result.model_copy(update={"findings": [*reopened, *result.findings], "fixed": fixed, "memory": memory})


def keeping_proofs(result: ReviewResult, earlier: ReviewResult, dismissals: Sequence[Dismissal]) -> ReviewResult:
    """A new merge of the answers in `earlier`. Each proof goes to the finding that holds the claim it was made for."""
    settled = {each.number for each in earlier.fixed}
    result = not_fixed(
        result, [each for each in result.fixed if each.reproduced and each.number not in settled], UPHELD
    )
    proven = sorted(earlier.findings, key=lambda each: each.reproduced)
    homes = [
        each.model_copy(update={"number": finding.number})
        for each in proven
        for finding in result.findings
        if each.proof and each.sources and each.sources[0].index >= 0  # an earlier review's finding keeps its own
        if each.sources[0] in finding.sources and not _declined(finding, result, dismissals)
    ]
    return with_proofs(result, homes)


def upheld(finding: Finding, proven: Finding) -> Finding:
    """The finding with the proof of `proven`. If that reproduces it, it is confirmed, and no less severe."""
    if not proven.reproduced:
        return finding.model_copy(update={"proof": proven.proof})
    severity = gravest([finding.severity, proven.severity])
    reason = finding.reason if (finding.standing, finding.severity) == ("confirmed", severity) else UPHELD
    ruling = {"standing": "confirmed", "severity": severity, "reason": reason, "dispute": None}
    return finding.model_copy(update={"proof": proven.proof, **ruling})


def _declined(finding: Finding, result: ReviewResult, dismissals: Sequence[Dismissal]) -> bool:
    if result.memory and any(each.reply and each.finding.number == finding.number for each in result.memory.findings):
        return True
    reopened = finding.model_copy(update={"standing": "unconfirmed"})
    return not any(map(is_kept, apply_dismissals(dismissals, [reopened], result.answers, result.change)))
