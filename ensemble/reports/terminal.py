"""The terminal report."""

import textwrap
from collections.abc import Sequence

from ensemble.common.wording import count
from ensemble.reports import proofs, spending, words
from ensemble.reports.page import Page
from ensemble.reports.text import one_line, plain
from ensemble.results import Claim, Decision, Finding, PlanResult, Result, ReviewResult, Step, TextResult, is_kept

SEVERITY_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "blue"}
VERDICT_STYLES = {"approve": "green", "request_changes": "red", "incomplete": "red"}
STATE_STYLES = {"done": "green", "partial": "yellow", "missing": "red", "chosen": "green", "open": "yellow"}
MARK_STYLES = {"+": "green", "-": "red"}
FINDING_MARK_STYLES = {"blocking": "bold red", "new": "blue", "disputed": "yellow", "reproduced": "bold"}
FILES_ON_SCREEN = 10
LABEL = 10
"""The width of the column that holds a severity or a field's name."""


def report(result: Result, color: bool, width: int) -> str:
    page = Page(color, width)
    alarm(page, result)
    if isinstance(result, ReviewResult):
        _review(page, result)
    elif isinstance(result, PlanResult):
        _plan(page, result)
    elif result.runs:
        _group(page, result)
    else:
        _text(page, result)
        _patches(page, result)
        if color:  # a pipe gets only the answer
            _footer(page, result)
    return str(page)


def alarm(page: Page, result: Result) -> None:
    if title := words.alarm(result):
        style = "red" if result.status == "incomplete" else "yellow"
        page.title(title, f"bold {style}")
        for problem in words.problems(result):
            page.title(problem, "", lead="! ", lead_style=style)
        page.gap()


def finding(page: Page, found: Finding, marks: Sequence[str] = (), *, with_code: bool = True) -> None:
    page.title(words.numbered(found), lead=found.severity.ljust(LABEL), lead_style=SEVERITY_STYLES[found.severity])
    where = [(words.place(found), "cyan"), *((mark, FINDING_MARK_STYLES.get(mark, "")) for mark in marks)]
    page.rows(*where, (words.credit(found), "dim"), indent=LABEL)
    page.gap()
    if with_code:
        _code(page, found)
    page.prose(found.detail, indent=LABEL)
    page.gap()
    field(page, "Fix", found.fix)
    _exhibit(page, words.SUGGESTION, found.suggestion, "green")
    _paths(page, "Cause", [words.cause(found)] if found.caused_by else [])
    _paths(page, "Also at", [words.place(other) for other in found.also_at])
    field(page, "Ruling", found.reason, "yellow" if found.dispute else "")
    _other_voices(page, found)
    _cautions(page, found)
    _proof(page, found)
    page.gap()


def _proof(page: Page, found: Finding) -> None:
    if found.proof:
        field(page, "Proof", proofs.outcome(found.proof), "bold" if found.proof.reproduced else "yellow")
        for label, text, language in proofs.exhibits(found.proof):
            _exhibit(page, label, text, wrap=language != "sh")  # a command is there to be copied


def _exhibit(page: Page, label: str, text: str, style: str = "", *, wrap: bool = True) -> None:
    if text:
        page.title(f"{label}:", "dim", indent=LABEL)
    for line in textwrap.dedent(plain(text).expandtabs(4)).splitlines():
        if wrap:
            page.code(line, style, gutter=" " * (LABEL + 2))
        else:
            page.lines.append(" " * (LABEL + 2) + line)


def step(page: Page, label: str, planned: Step, *, merged: bool = True) -> None:
    page.title(planned.title, lead=f"{one_line(label)}. ".rjust(LABEL), lead_style="bold blue")
    page.prose(planned.detail, indent=LABEL)
    _paths(page, "Files", [file + " (new)" * (file in planned.new_files) for file in planned.files])
    field(page, "After", ", ".join(planned.depends_on))
    field(page, "Verify", planned.verify)
    if merged:
        field(page, "From", words.who(planned.sources), "dim")
    if merged and planned.standing != "confirmed":
        field(page, "Caution", f"Unconfirmed: {planned.reason or 'not ruled on'}", "yellow")
    _cautions(page, planned)
    page.gap()


def _verdict(page: Page, result: ReviewResult, remark: str = "") -> None:
    page.row((words.headline(result), f"bold {VERDICT_STYLES.get(result.verdict, 'yellow')}"), (remark, "yellow"))


def _review(page: Page, result: ReviewResult) -> None:
    _verdict(page, result)
    page.prose(words.tally(result))
    page.prose(words.plan_gap(result), "yellow")
    for line in words.scope(result):
        page.prose(line, "dim")
    for title, findings in words.by_standing(result.findings).items():
        page.heading(title)
        for found in findings:
            (finding if is_kept(found) else _brief_finding)(page, found, words.marks(found, result))
    if result.fixed:
        page.heading(words.FIXED)
    for found in result.fixed:
        page.title(words.numbered(found), "", lead="fixed".ljust(LABEL), lead_style="green")
        page.rows((words.place(found), "cyan"), indent=LABEL)
        page.prose(found.reason, "dim", indent=LABEL)
    _plan_check(page, result)
    _skipped(page, result)
    _patches(page, result)
    _footer(page, result)
    if result.findings and page.color:
        _verdict(page, result, words.alarm(result))  # again, since the top has scrolled away


def _skipped(page: Page, result: ReviewResult) -> None:
    if result.skipped:
        page.heading(f"Not reviewed ({count(len(result.skipped), 'file')})")
    for reason, files in words.skipped_groups(result.skipped).items():
        page.prose(reason, lead="• ")
        if page.color and (more := len(files[FILES_ON_SCREEN:])):
            files[FILES_ON_SCREEN:] = [f"and {more:,} more, named by --format markdown"]
        for file in files:
            page.row((file, "dim"), indent=2)


def _brief_finding(page: Page, found: Finding, marks: Sequence[str]) -> None:
    page.title(words.numbered(found), "", lead=found.severity.ljust(LABEL), lead_style="dim")
    page.rows((words.place(found), "cyan"), (words.joined([*marks, words.who(found.sources)]), "dim"), indent=LABEL)
    if found.reason:
        page.title(found.reason, "dim", indent=LABEL)
    _other_voices(page, found, "dim")


def _other_voices(page: Page, found: Finding, style: str = "") -> None:
    for label, text in words.other_voices(found):
        field(page, label, one_line(text), style)


def _code(page: Page, found: Finding) -> None:
    lines = words.shown_code(found)
    texts = textwrap.dedent("\n".join(plain(line.text).replace("\n", " ").expandtabs(4) for line in lines))
    for line, text in zip(lines, texts.split("\n"), strict=False):
        quoted = not line.number or not found.line or found.line <= line.number <= (found.end_line or found.line)
        style = MARK_STYLES.get(line.mark, "") if quoted else "dim"
        gutter, blank = (f"{number:>{LABEL - 3}} │ " for number in (line.number or "", ""))
        page.code(f"{line.mark} {text}", style, gutter=gutter, blank=blank)
    page.gap()


def _plan_check(page: Page, result: ReviewResult) -> None:
    if not (check := result.plan_check):
        return
    if check.steps:
        page.heading("Against the plan")
    for item in check.steps:
        page.title(f"{item.id} {item.title}", "", lead=item.state.ljust(LABEL), lead_style=STATE_STYLES[item.state])
        page.prose(item.evidence, "dim", indent=LABEL)
    page.section("Not in the plan", check.unplanned)


def _plan(page: Page, result: PlanResult) -> None:
    page.title(textwrap.shorten(f"{words.headline(result)}: {result.task[:400]}", 200, placeholder=" …").rstrip(":"))
    _revision(page, result)
    page.prose(result.summary)
    for title, objections in words.by_standing(result.objections).items():
        page.heading(f"Objections: {title.lower()}")
        for each in objections:
            finding(page, each)
    if result.decisions:
        page.heading("Decisions")
        for number, decision in enumerate(result.decisions, 1):
            _decision(page, number, decision)
        if command := words.overrule_command(result):
            page.row(("To overrule:", "dim"), (command, "dim"))
    if steps := words.working_steps(result):
        page.heading("Steps")
    for label, planned in steps:
        step(page, label, planned)
    page.section("Risks", result.risks)
    _questions(page, result)
    for title, items in words.plan_lists(result).items():
        page.section(title, items)
    _patches(page, result)
    _footer(page, result)


def _revision(page: Page, result: PlanResult) -> None:
    if result.revision:
        page.heading(words.changes_heading(result))
        page.prose(result.revision.wish, lead="You asked: ")
        for change in words.plan_changes(result):
            page.title(change, "", lead="• ", lead_style="dim")
        page.heading("The plan")


def _questions(page: Page, result: PlanResult) -> None:
    if result.open_questions:
        page.heading("Open questions")
        for question in result.open_questions:
            page.title(question.title, "", lead=f"{question.number}. ".rjust(LABEL), lead_style="bold blue")
            field(page, "Assumed", question.assumed)
        if command := words.answer_command(result):
            page.gap()
            page.row(("To answer:", "dim"), (command, "dim"))


def _decision(page: Page, number: int, decision: Decision) -> None:
    page.title(decision.topic, lead=f"{number}. ".rjust(LABEL), lead_style="bold blue")
    for index, option in enumerate(decision.options):
        state = words.option_state(decision, index)
        lead, style = _label("" if state == "not chosen" else state) + f"{index + 1}) ", STATE_STYLES.get(state, "dim")
        page.prose(words.credited(option.summary, option.sources), lead=lead, lead_style=style)
    field(page, "Why", decision.reason)
    page.gap()


def _text(page: Page, result: TextResult) -> None:
    if page.color:
        page.prose(result.text)
        page.section("Dropped in the merge", words.left_out(result.claims))
    else:
        page.lines.append(plain(result.text))


def _group(page: Page, result: TextResult) -> None:
    _overview(page, result)
    for run in result.runs:
        page.heading(run.agent)
        page.lines.append(report(run, page.color, page.width))
    if result.text:
        page.heading(result.agent)
        _text(page, result)
    _patches(page, result)
    if page.color:
        page.gap()
        _overview(page, result)  # again, since the top has scrolled away
        page.prose(spending.group_total(result), "dim")


def _overview(page: Page, result: TextResult) -> None:
    for run in result.runs:
        page.row((words.ending(run), "red" if run.exit_code else "green" if run.status == "complete" else "yellow"))


def _patches(page: Page, result: Result) -> None:
    for member in result.members:
        if member.patch:
            page.heading(f"Patch by {member.name}")
            lines = plain(member.patch).splitlines()
            page.lines.append("\n".join(page.paint(line, MARK_STYLES.get(line[:1], "")) for line in lines))
            if member.patch != plain(member.patch).rstrip() + "\n":
                page.prose("Line ends or unsafe characters were changed above. --format json has the exact patch.")


def _footer(page: Page, result: Result) -> None:
    page.section("Notes", result.notes)
    page.gap()
    columns = [list(map(one_line, column)) for column in zip(*spending.usage_table(result), strict=True)]
    if sum(max(map(len, column)) + 2 for column in columns) - 2 > page.width:
        columns = [column for column in columns if column[0] != "Model"]
    padded = [_aligned(column) for column in columns]
    page.lines += [page.paint("  ".join(row).rstrip(), "dim") for row in zip(*padded, strict=True)]
    page.gap()
    page.prose(words.provenance(result), "dim")
    commands = words.next_commands(result)
    for label, command in commands.items():
        page.rows((f"{label}:".ljust(max(map(len, commands)) + 1), "dim"), (command, "dim"))


def _aligned(column: list[str]) -> list[str]:
    pad = str.rjust if spending.is_numeric(column[0]) else str.ljust
    return [pad(value, max(map(len, column))) for value in column]


def _label(name: str) -> str:
    return f"{name}  ".rjust(LABEL)


def field(page: Page, name: str, text: str, style: str = "") -> None:
    page.prose(text, style, lead=_label(name))


def _paths(page: Page, name: str, paths: list[str]) -> None:
    if paths:
        page.title(", ".join(paths), "cyan", lead=_label(name), lead_style="dim")


def _cautions(page: Page, claim: Claim) -> None:
    for caution in words.cautions(claim):
        field(page, "Caution", caution, "yellow")
