"""The Markdown report. Functions yield blocks, which are joined by blank lines."""

import base64
from collections.abc import Iterable, Iterator

from ensemble.reports import groups, spending, words
from ensemble.reports.text import block, cell, code_block, code_span, defused, folded, inline, plain
from ensemble.results import (
    Claim,
    Decision,
    Finding,
    PlanCheck,
    PlanResult,
    Result,
    ReviewResult,
    Step,
    TextResult,
    is_kept,
)

Blocks = Iterator[str]


def report(result: Result) -> str:
    if result.kind == "text":
        return document([alarm(result), *(_group(result) if result.runs else _text(result))])
    body = _review(result) if result.kind == "review" else _plan(result)
    return document([alarm(result), *body, *section("Notes", result.notes), *_footer(result)])


def document(blocks: Iterable[str]) -> str:
    return defused("\n\n".join(filter(None, blocks))) + "\n"


def alarm(result: Result) -> str:
    if not (title := words.alarm(result)):
        return ""
    return "\n".join([f"> **{inline(title)}**", *(f"> - {inline(problem)}" for problem in words.problems(result))])


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items if item)


def section(title: str, items: list[str], level: int = 2) -> Blocks:
    if items:
        yield f"{'#' * level} {title}"
        yield bullets(map(inline, items))


def table(rows: list[list[str]], rules: Iterable[str] = ()) -> str:
    """The cells are Markdown; the first row is the header."""
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, list(rules) or ["---"] * len(header), *body])


def finding(found: Finding) -> Blocks:
    yield f"### {inline(found.title)}"
    where = code_span(words.place(found)) if found.file else ""
    yield words.joined([f"**{found.severity}**", where, inline(words.credit(found))])
    if lines := words.code_lines(found):
        digits = max(len(line.number) for line in lines)
        yield code_block("\n".join(f"{line.mark} {line.number:>{digits}}  {line.text}" for line in lines), "diff")
    yield _detail(found)
    yield _labelled("Fix", found.fix)
    if found.suggestion:
        yield "**Suggested code:**"
        yield code_block(found.suggestion)
    also = ", ".join(code_span(words.place(other)) for other in found.also_at)
    ruling = found.reason and f"Ruling: {inline(found.reason)}"
    yield bullets([also and f"Also at: {also}", ruling, *other_voices(found), *_cautions(found)])


def other_voices(found: Finding) -> list[str]:
    return [f"{label}: {inline(text)}" for label, text in words.other_voices(found)]


def step(label: str, planned: Step, *, merged: bool = True) -> Blocks:
    yield f"### {inline(f'{label}. {planned.title}')}"
    yield _detail(planned)
    files = ", ".join(code_span(file) + " (new)" * (file in planned.new_files) for file in planned.files)
    several_lines = "\n" in planned.verify.strip()
    facts = {
        "Files": files,
        "Depends on": inline(", ".join(planned.depends_on)),
        "Verify": "" if several_lines else inline(planned.verify),
        "Proposed by": inline(words.who(planned.sources)) if merged else "",
        "Unconfirmed": inline(planned.reason or "not ruled on") if merged and planned.standing != "confirmed" else "",
    }
    yield bullets([*(f"{name}: {value}" for name, value in facts.items() if value), *_cautions(planned)])
    yield _labelled("Verify", planned.verify) if several_lines else ""


def patches(result: Result) -> Blocks:
    for member in result.members:
        if not member.patch:
            continue
        yield f"## Patch by {inline(member.name)}"
        yield (shown := code_block(member.patch, "diff"))
        if member.patch.removesuffix("\n") not in shown or plain(member.patch) != member.patch:
            yield "Line ends or unsafe characters were changed above. The exact patch, for `base64 -d | git apply`:"
            yield code_block(base64.encodebytes(member.patch.encode(errors="surrogateescape")).decode(), "base64")


def _review(result: ReviewResult) -> Blocks:
    yield f"# {words.headline(result)}"
    yield words.tally(result)
    yield inline(words.plan_gap(result))
    yield inline(words.joined(words.scope(result)))
    for standing, findings in words.by_standing(result.findings).items():
        title = f"{standing.capitalize()} ({len(findings):,})"
        body = "\n\n".join(part for found in findings for part in finding(found) if part)
        yield f"## {title}\n\n{body}" if is_kept(findings[0]) else folded(title, body)
    if result.plan_check:
        yield from plan_check(result.plan_check)
    if groups := words.skipped_groups(result.skipped):
        title = f"Not reviewed ({words.count(len(result.skipped), 'file')})"
        body = bullets(f"{inline(reason)}: {', '.join(map(code_span, files))}" for reason, files in groups.items())
        yield folded(title, body) if len(result.skipped) > 10 else f"## {title}\n\n{body}"
    yield from patches(result)


def plan_check(check: PlanCheck) -> Blocks:
    if check.steps:
        yield "## Against the plan"
        rows = [[cell(f"{item.id} {item.title}"), item.state, cell(item.evidence)] for item in check.steps]
        yield table([["Step", "State", "Evidence"], *rows])
    yield from section("Not in the plan", check.unplanned)


def _plan(result: PlanResult) -> Blocks:
    yield f"# {words.headline(result)}"
    yield _labelled("Task", result.task)
    yield block(result.summary)
    if result.decisions:
        yield "## Decisions"
        for number, decision in enumerate(result.decisions, 1):
            yield from _decision(number, decision)
    if steps := words.working_steps(result):
        yield "## Steps"
        for label, planned in steps:
            yield from step(label, planned)
    yield from section("Risks", result.risks)
    yield from section("Open questions", result.questions)
    yield from _left_out("Left out", words.left_out(result.steps))
    yield from patches(result)


def _decision(number: int, decision: Decision) -> Blocks:
    yield f"### Decision {number}: {inline(decision.topic)}"
    options = []
    for index, option in enumerate(decision.options):
        state = words.option_state(decision, index).capitalize()
        label = "**Chosen:**" if state == "Chosen" else f"{state}:"
        options.append(f"{index + 1}. {label} {inline(words.held(option.summary, option.sources))}")
    yield "\n".join(options)
    yield _labelled("Why", decision.reason)


def _text(result: TextResult) -> Blocks:
    yield block(result.text, headings=True)
    yield from patches(result)
    yield from _left_out("Dropped in the merge", words.left_out(result.claims))


def _group(result: TextResult) -> Blocks:
    yield bullets(inline(line) for _, line in groups.overview(result))
    yield from _text(result)
    for run in result.runs:
        yield f"---\n\n# {inline(run.agent)}"
        yield report(run).rstrip("\n")
    yield f"---\n\n{inline(groups.total(result))}"


def _left_out(title: str, claims: list[Claim]) -> Blocks:
    yield from section(title, [words.dropped(claim) for claim in claims])


def _footer(result: Result) -> Blocks:
    yield "---"
    if rows := spending.usage_table(result):
        rules = ["--:" if spending.is_numeric(column) else "---" for column in rows[0]]
        yield table([[cell(value) for value in row] for row in rows], rules)
    yield inline(words.provenance(result))
    if result.kind == "plan" and result.decisions and (command := words.overrule_command(result)):
        yield f"The plan's owner can overrule a decision with {code_span(command)}."


def _detail(claim: Claim) -> str:
    return code_block(claim.detail) if claim.malformed and claim.detail else block(claim.detail)


def _cautions(claim: Claim) -> list[str]:
    return [f"Caution: {inline(caution)}" for caution in words.cautions(claim)]


def _labelled(label: str, text: str) -> str:
    body = block(text)
    return body and f"**{label}:**" + ("\n\n" if "\n" in body else " ") + body
