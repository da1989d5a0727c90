"""The Markdown report. Functions yield blocks, which are joined by blank lines."""

import base64
from collections.abc import Iterable, Iterator, Sequence

from ensemble.common.wording import count
from ensemble.reports import proofs, spending, words
from ensemble.reports.text import block, cell, code_block, code_span, defused, folded, inline, language_of, plain
from ensemble.results import Claim, Decision, Finding, PlanResult, Result, ReviewResult, Step, TextResult, is_kept

Blocks = Iterator[str]


def report(result: Result) -> str:
    if isinstance(result, ReviewResult):
        body = _review(result)
    elif isinstance(result, PlanResult):
        body = _plan(result)
    else:
        body = _group(result) if result.runs else _text(result)
    return document([alarm(result), *body])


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


def finding(found: Finding, marks: Sequence[str] = ()) -> Blocks:
    yield f"### {inline(words.numbered(found))}"
    where = code_span(words.place(found)) if found.file else ""
    yield words.joined([f"**{found.severity}**", where, *map(mark, marks), inline(words.credit(found))])
    if lines := words.shown_code(found):
        digits = max(len(str(line.number or "")) for line in lines)
        yield code_block("\n".join(f"{sign} {number or '':>{digits}}  {text}" for number, sign, text in lines), "diff")
    yield detail(found)
    yield labelled("Fix", found.fix)
    if found.suggestion:
        yield f"**{words.SUGGESTION}:**"
        yield code_block(found.suggestion, language_of(found.file))
    voices = [f"{label}: {inline(text)}" for label, text in words.other_voices(found)]
    cause = f"Cause: {code_span(words.cause(found))}" if found.caused_by else ""
    ruling = found.reason and f"Ruling: {inline(found.reason)}"
    yield bullets([cause, also_at(found), ruling, *voices, *cautions(found)])
    yield from proof(found)


def mark(word: str) -> str:
    return f"**{word}**" if word == "blocking" else word


def proof(found: Finding) -> Blocks:
    if found.proof:
        yield f"**Proof:** {inline(proofs.outcome(found.proof))}"
        for label, text, language in proofs.exhibits(found.proof):
            yield f"{inline(label)}:"
            yield code_block(text, language)


def also_at(found: Finding) -> str:
    return "Also at: " + ", ".join(code_span(words.place(other)) for other in found.also_at) if found.also_at else ""


def step_files(planned: Step) -> str:
    return ", ".join(code_span(file) + " (new)" * (file in planned.new_files) for file in planned.files)


def step(label: str, planned: Step, *, merged: bool = True) -> Blocks:
    yield f"### {inline(f'{label}. {planned.title}')}"
    yield detail(planned)
    files = step_files(planned)
    several_lines = "\n" in planned.verify.strip()
    facts = {
        "Files": files,
        "Depends on": inline(", ".join(planned.depends_on)),
        "Verify": "" if several_lines else inline(planned.verify),
        "Proposed by": inline(words.who(planned.sources)) if merged else "",
        "Unconfirmed": inline(planned.reason or "not ruled on") if merged and planned.standing != "confirmed" else "",
    }
    yield bullets([*(f"{name}: {value}" for name, value in facts.items() if value), *cautions(planned)])
    yield labelled("Verify", planned.verify) if several_lines else ""


def _patches(result: Result) -> Blocks:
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
    for title, findings in words.by_standing(result.findings).items():
        body = "\n\n".join(text for found in findings for text in finding(found, words.marks(found, result)) if text)
        yield f"## {title}\n\n{body}" if is_kept(findings[0]) else folded(title, body)
    yield from section(words.FIXED, words.fixed(result))
    if (check := result.plan_check) and check.steps:
        yield "## Against the plan"
        rows = [[cell(f"{item.id} {item.title}"), item.state, cell(item.evidence)] for item in check.steps]
        yield table([["Step", "State", "Evidence"], *rows])
    yield from section("Not in the plan", check.unplanned if check else [])
    if groups := words.skipped_groups(result.skipped):
        title = f"Not reviewed ({count(len(result.skipped), 'file')})"
        body = bullets(f"{inline(reason)}: {', '.join(map(code_span, files))}" for reason, files in groups.items())
        yield folded(title, body) if len(result.skipped) > 10 else f"## {title}\n\n{body}"
    yield from _footer(result)


def _plan(result: PlanResult) -> Blocks:
    yield f"# {words.headline(result)}"
    if result.revision:
        yield f"## {inline(words.changes_heading(result))}"
        yield labelled("You asked", result.revision.wish)
        yield bullets(map(inline, words.plan_changes(result)))
        yield "## The plan"
    yield labelled("Task", result.task)
    yield block(result.summary)
    for title, objections in words.by_standing(result.objections).items():
        yield f"## Objections: {title.lower()}"
        yield from (text for each in objections for text in finding(each))
    yield "## Decisions" if result.decisions else ""
    for number, decision in enumerate(result.decisions, 1):
        yield from _decision(number, decision)
    if steps := words.working_steps(result):
        yield "## Steps"
        for label, planned in steps:
            yield from step(label, planned)
    yield from section("Risks", result.risks)
    yield "## Open questions" if result.open_questions else ""
    yield bullets(f"**{each.number}.** {inline(each.text)}" for each in result.open_questions)
    for title, items in words.plan_lists(result).items():
        yield from section(title, items)
    yield from _footer(result)
    if command := words.revise_command(result):
        overrule = f", or overrule a decision with {code_span(words.overrule_command(result))}"
        yield f"The plan's owner can revise it with {code_span(command)}{overrule if result.decisions else ''}."


def _decision(number: int, decision: Decision) -> Blocks:
    yield f"### Decision {number}: {inline(decision.topic)}"
    options = []
    for index, option in enumerate(decision.options):
        state = words.option_state(decision, index).capitalize()
        label = "**Chosen:**" if state == "Chosen" else f"{state}:"
        options.append(f"{index + 1}. {label} {inline(words.credited(option.summary, option.sources))}")
    yield "\n".join(options)
    yield labelled("Why", decision.reason)


def _text(result: TextResult) -> Blocks:
    yield block(result.text, headings=True)
    yield from _patches(result)
    yield from section("Dropped in the merge", words.left_out(result.claims))


def _group(result: TextResult) -> Blocks:
    yield bullets(inline(words.ending(run)) for run in result.runs)
    yield from _text(result)
    for run in result.runs:
        yield f"---\n\n# {inline(run.agent)}"
        yield report(run).rstrip("\n")
    yield f"---\n\n{inline(spending.group_total(result))}"


def _footer(result: Result) -> Blocks:
    yield from _patches(result)
    yield from section("Notes", result.notes)
    yield "---"
    if rows := spending.usage_table(result):
        rules = ["--:" if spending.is_numeric(column) else "---" for column in rows[0]]
        yield table([[cell(value) for value in row] for row in rows], rules)
    yield inline(words.provenance(result))


def detail(claim: Claim) -> str:
    return code_block(claim.detail) if claim.malformed and claim.detail else block(claim.detail)


def cautions(claim: Claim) -> list[str]:
    return [f"Caution: {inline(caution)}" for caution in words.cautions(claim)]


def labelled(label: str, text: str) -> str:
    body = block(text)
    return body and f"**{label}:**" + ("\n\n" if "\n" in body else " ") + body
