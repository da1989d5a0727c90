"""The wording that all report formats share. It is plain text, which each format escapes in its own way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ensemble.common.wording import count
from ensemble.results import (
    STANDINGS,
    Claim,
    CodeLine,
    Decision,
    Finding,
    Opinion,
    Place,
    PlanResult,
    Result,
    ReviewResult,
    Skipped,
    Source,
    Step,
    Wording,
    is_kept,
)

VERDICTS = {
    "approve": "Approved",
    "comment": "Comments, none blocking",
    "request_changes": "Changes requested",
    "incomplete": "Review incomplete",
    "skipped": "Review skipped",
}
FIXED = "Fixed since the last review"
SUGGESTION = "Suggested code"
_SHOWN_AROUND = 3


def alarm(result: Result) -> str:
    """The warning that heads the report of a degraded or incomplete run. Empty for a complete one."""
    failed = [member.name for member in result.members if member.status == "failed"]
    if result.status == "complete" and not result.problems and not failed:
        return ""
    label = "Incomplete" if result.status == "incomplete" else "Degraded"
    if not failed:
        return f"{label} run"
    seats = len(result.members)
    if any(name in each.answered for each in result.parts for name in failed):
        whole = f"{seats - len(failed)} of {count(seats, 'model')} answered every slice"
        return f"{label} run: {whole}; {', '.join(failed)} did not"
    return f"{label} run: {seats - len(failed)} of {count(seats, 'model')} answered; {', '.join(failed)} failed"


def problems(result: Result) -> list[str]:
    return result.problems or [f"{member.name}: {member.error}" for member in result.members if member.error]


def headline(result: Result) -> str:
    if isinstance(result, ReviewResult) or result.outcome == "request_changes":  # a group may hold a review
        return VERDICTS[result.outcome]
    if isinstance(result, PlanResult) and result.revision and result.status != "incomplete":
        return "Plan, revised"
    noun = "Plan" if isinstance(result, PlanResult) else "Answer"
    return f"{noun} incomplete" if result.status == "incomplete" else noun


def ending(run: Result) -> str:
    """One line on how an agent of a group, a chain or a delegation ended."""
    outcome = "Incomplete" if run.status == "incomplete" else VERDICTS.get(run.outcome, "Done")
    return f"{run.agent}: {outcome}" + (" (degraded)" if run.status == "degraded" else "")


def tally(result: ReviewResult) -> str:
    """One or two sentences that explain the verdict."""
    standings = Counter(finding.standing for finding in result.findings)
    found = ", ".join(f"{standings[standing]:,} {standing}" for standing in STANDINGS if standings[standing])
    found = ", ".join(filter(None, [found, f"{len(result.fixed):,} fixed" if result.fixed else ""]))
    if result.status == "incomplete":
        return "The change has not been cleared." + (f" Found so far: {found}." if found else "")
    if result.verdict == "skipped":
        return "Only lock files, ignored paths or notebook outputs changed, so no model was asked."
    if not found:
        return "No findings from the models that answered." if alarm(result) else "No findings."
    blocking = sum(finding.blocks(result.fail_on) for finding in result.findings)
    threshold = result.fail_on if result.fail_on == "critical" else f"{result.fail_on} or above"
    return f"Findings: {found}." + (f"\nBlocking: {blocking:,} ({threshold})." if blocking else "")


def plan_gap(result: ReviewResult) -> str:
    """The steps of the plan that the change does not finish, to be shown beside the verdict."""
    steps = result.plan_check.steps if result.plan_check else []
    gaps = [f"{step.title or step.id} ({step.state})" for step in steps if step.state != "done"]
    done = f"Plan: {len(steps) - len(gaps)} of {count(len(steps), 'step')} done."
    return f"{done} Not done: {'; '.join(gaps)}." if gaps else ""


def scope(result: ReviewResult) -> list[str]:
    """What was reviewed: the repository, the description, the size and the commits."""
    if not (change := result.change):
        return []
    commits = [f"{end} {commit[:12]}" for end, commit in (("base", change.base), ("head", change.head)) if commit]
    added, removed = sum(file.added for file in change.files), sum(file.removed for file in change.files)
    size = f"{count(len(change.files), 'file')}, +{added:,} -{removed:,}" if change.files else ""
    subject = f"“{change.subject}”" if change.subject else ""
    lines = [[change.repository, change.description, size, sliced(result)], [*commits, subject]]
    return list(filter(None, map(joined, lines)))


def sliced(result: ReviewResult) -> str:
    return f"reviewed in {count(len(result.parts), 'slice')}" if len(result.parts) > 1 else ""


def provenance(result: Result) -> str:
    """The report's last line: the run, its agent, who answered and how the answers were merged."""
    answered = {answer.member for answer in result.answers}
    asked = [] if isinstance(result, ReviewResult) and result.continues and not result.parts else result.members
    names = ", ".join(member.name for member in asked if member.status == "ok" or member.name in answered)
    merged = f"merged by {result.strategy}" if result.strategy and len(result.answers or asked) > 1 else ""
    return joined([result.id and f"Run {result.id}", result.agent, names and f"answers from {names}", merged])


def joined(pieces: Iterable[str]) -> str:
    return " · ".join(filter(None, pieces))


def who(sources: Iterable[Source]) -> str:
    return ", ".join(dict.fromkeys(source.member for source in sources))


def credited(text: str, sources: Sequence[Source]) -> str:
    return f"{text} ({who(sources)})" if sources else text


def place(where: Finding | Place | Wording) -> str:
    if not where.file or not where.line:
        return where.file or ""
    end = where.end_line if isinstance(where, Finding) else None
    return f"{where.file}:{where.line}" + (f"-{end}" if end and end > where.line else "")


def numbered(finding: Finding) -> str:
    return f"{finding.number}. {finding.title}" if finding.number else finding.title


def marks(finding: Finding, result: ReviewResult) -> list[str]:
    """Whether a finding blocks, is new or still open in a later review, is disputed, and was reproduced."""
    applies = {
        "blocking": finding.blocks(result.fail_on),
        "new": result.continues and result.is_new(finding),
        "still open": is_kept(finding) and not result.is_new(finding),
        "disputed": finding.dispute,
        "reproduced": finding.reproduced,
        "not reproduced": finding.proof and not finding.reproduced,
    }
    return [mark for mark, holds in applies.items() if holds]


def marked(finding: Finding, result: ReviewResult) -> str:
    return joined([numbered(finding), *marks(finding, result)])


def cause(finding: Finding) -> str:
    """The changed line that breaks the code of a finding outside the change."""
    line = finding.caused_by
    return f"{line.file}:{line.line}{' (removed)' * (line.side == 'old')}" if line else ""


def fixed(result: ReviewResult) -> list[str]:
    """One line for each finding that was just ruled fixed."""
    return [joined([numbered(each), place(each), each.reason]) for each in result.fixed]


def credit(finding: Finding) -> str:
    """Who reported a finding and how sure they were, with a remark if it is about removed code."""
    raised = f"raised by {who(finding.sources)}" if finding.sources else ""
    confidence = f"{finding.confidence} confidence" if finding.confidence else ""
    return joined(["removed code" if finding.side == "old" else "", raised, confidence])


def other_voices(finding: Finding) -> list[tuple[str, str]]:
    """A (label, text) pair for each side of a dispute, and for each other member's wording of the finding."""
    dispute = finding.dispute
    sides = [("Arbiter", _opinion(dispute.arbiter)), ("Second", _opinion(dispute.second))] if dispute else []
    return sides + [("Also", _wording(each)) for each in finding.also_said]


def _opinion(opinion: Opinion) -> str:
    ruling = ", ".join(filter(None, [opinion.ruling, opinion.severity])) or "no ruling"
    return joined([opinion.by, ruling, opinion.reason])


def _wording(said: Wording) -> str:
    if said.alike:
        return f"{said.title} ({said.member})"
    about = ", ".join(filter(None, [said.member, said.severity, place(said)]))
    return joined([f"{said.title} ({about})", said.detail, said.fix and f"Fix: {said.fix}"])


def cautions(claim: Claim) -> list[str]:
    return [*claim.flags, *(["The answer did not fit the schema and is shown as it came."] if claim.malformed else [])]


def shown_code(finding: Finding) -> list[CodeLine]:
    """The few lines around a finding that reports show, or its bare quote where that matched nothing."""
    if not (lines := finding.code_lines):
        return [CodeLine(None, " ", line) for line in finding.quote.splitlines()]
    numbers = {finding.line, finding.end_line} - {None}
    other_side = "+" if finding.side == "old" else "-"
    at = [index for index, line in enumerate(lines) if line.number in numbers and line.mark != other_side]
    return lines[max(0, at[0] - _SHOWN_AROUND) : at[-1] + _SHOWN_AROUND + 1] if at else lines


def by_standing(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """The findings under a heading for each standing, such as "Confirmed (2)"."""
    groups = {standing: [found for found in findings if found.standing == standing] for standing in STANDINGS}
    return {f"{standing.capitalize()} ({len(group):,})": group for standing, group in groups.items() if group}


def labelled(steps: Iterable[Step]) -> list[tuple[str, Step]]:
    """Each step with its label: its id, or else its number."""
    return [(step.id or str(number), step) for number, step in enumerate(steps, 1)]


def working_steps(result: PlanResult) -> list[tuple[str, Step]]:
    return labelled(filter(is_kept, result.steps))


def left_out(claims: Iterable[Claim]) -> list[str]:
    """One line for each claim that the merge left out: what, whose and why."""
    dropped = [claim for claim in claims if not is_kept(claim)]
    return [f"{credited(claim.title, claim.sources)}: {claim.reason or claim.standing}" for claim in dropped]


def plan_lists(result: PlanResult) -> dict[str, list[str]]:
    """The lists that follow a plan's open questions, by title."""
    answered = [f"{each.title} {each.answer}" for each in result.remarks if each.answer]
    remarks = [each.model_copy(update={"title": f"{each.kind.capitalize()}: {each.title}"}) for each in result.remarks]
    dropped = left_out([*result.steps, *(each for each in remarks if not each.answer)])
    return {"Answered": answered, "Left out": dropped}


def plan_changes(result: PlanResult) -> list[str]:
    """What a revision changed, one line each. Empty for a first plan."""
    if not (revision := result.revision):
        return []
    lines = [
        f"{f'{each.part.capitalize()} {each.id}'.strip()} {each.how}: {joined([each.title, each.detail])}"
        for each in revision.changes
    ]
    return lines or ["Nothing."]


def changes_heading(result: PlanResult) -> str:
    of = result.revision and result.revision.of
    return f"What changed since run {of}" if of else "What changed in your plan"


def option_state(decision: Decision, index: int) -> str:
    return "open" if decision.chosen is None else "chosen" if decision.chosen == index else "not chosen"


def overrule_command(result: PlanResult) -> str:
    return f"ensemble runs revise {result.id} --choose DECISION=OPTION" if result.id else ""


def revise_command(result: PlanResult) -> str:
    return f'ensemble runs revise {result.id} "WISH"' if result.id and result.kept_steps else ""


def answer_command(result: PlanResult) -> str:
    return f'ensemble runs revise {result.id} --answer {result.open_questions[0].number}="TEXT"' if result.id else ""


def next_commands(result: Result) -> dict[str, str]:
    """What a user can do next with a stored plan, or with a review's open findings, by label."""
    if result.id and isinstance(result, PlanResult) and result.kept_steps:
        return {
            "To revise": revise_command(result),
            "To hand over": f"ensemble runs show {result.id} --format tasks",
        }
    if result.id and isinstance(result, ReviewResult) and any(map(is_kept, result.findings)):
        return {
            "To fix": f"ensemble fix {result.id}",
            "To ask": f'ensemble runs ask {result.id} "QUESTION"',
            "To dismiss": f'ensemble runs dismiss {result.id} NUMBER --reason "TEXT"',
        }
    return {}


def skipped_groups(skipped: Iterable[Skipped]) -> dict[str, list[str]]:
    """File names by reason; files that should have been read come first."""
    groups = defaultdict(list)
    for item in sorted(skipped, key=lambda item: item.by_rule):
        groups[item.reason if item.by_rule else f"Not read: {item.reason}"].append(item.file)
    return groups
