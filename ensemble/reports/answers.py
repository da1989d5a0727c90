"""The members' own answers, side by side, as they were before the merge."""

from collections.abc import Iterator
from itertools import zip_longest

from ensemble.common.wording import count
from ensemble.errors import UsageError, did_you_mean
from ensemble.reports import REVIEW_FORMATS, Format, data, markdown, render, terminal, words
from ensemble.reports.page import Page
from ensemble.reports.text import block, cell, code_span, inline
from ensemble.results import Answer, Result

NARROWEST_COLUMN = 44
GUTTER = 3
_CLAIM_NOUNS = {"review": "finding", "plan": "step"}


def report(result: Result, format: Format, member: str | None, color: bool, width: int) -> str:
    answers = [answer for answer in result.answers if member in (None, answer.member)]
    if member and not answers:
        names = [answer.member for answer in result.answers]
        raise UsageError(
            f"This run has no answer by '{member}'. {did_you_mean(member, names) if names else ''}".strip()
        )
    if format in REVIEW_FORMATS:
        name = REVIEW_FORMATS[format]
        raise UsageError(f"{name} holds the merged review only. Use markdown, json or html for the members' answers.")
    if format == "tasks":
        raise UsageError("The tasks format holds the merged plan only. Use markdown, json or html for the answers.")
    if format == "html":
        return render(result, "html")
    if format == "json":
        head = result.model_dump(include={"version", "id", "kind", "status", "problems"})
        return data.dumps(head | {"answers": [answer.model_dump(exclude=data.STORED_ONLY) for answer in answers]})
    if format == "markdown":
        return markdown.document(_markdown(result, answers))
    return _terminal(result, answers, color, width)


def _heading(answer: Answer, result: Result) -> str:
    noun = "objection" if result.kind == "plan" and not answer.steps else _CLAIM_NOUNS.get(result.kind)
    return words.joined([answer.member, count(len(answer.claims), noun) if noun else ""])


def _markdown(result: Result, answers: list[Answer]) -> Iterator[str]:
    yield markdown.alarm(result)
    yield "# Answers before the merge"
    if len(answers) > 1 and result.kind in _CLAIM_NOUNS:
        titles = [[cell(answer.member), *(cell(claim.title) for claim in answer.claims)] for answer in answers]
        yield markdown.table([list(row) for row in zip_longest(*titles, fillvalue="")])
    for answer in answers:
        yield f"## {inline(_heading(answer, result))}"
        yield block(answer.summary)
        for found in answer.findings:
            yield from markdown.finding(found)
        for label, step in words.labelled(answer.steps):
            yield from markdown.step(label, step, merged=False)
        yield from (block(text.detail or text.title) for text in answer.texts)
        yield from markdown.section("Risks", answer.risks, level=3)
        yield from markdown.section("Open questions", answer.asked, level=3)
    yield result.id and f"Run {code_span(result.id)}"


def _terminal(result: Result, answers: list[Answer], color: bool, width: int) -> str:
    page = Page(color, width)
    terminal.alarm(page, result)
    column_width = (width + GUTTER) // max(len(answers), 1) - GUTTER
    if len(answers) > 1 and column_width >= NARROWEST_COLUMN:
        # Titles wrap only on a coloured page. `_side_by_side` removes the colour if it is not wanted.
        columns = [_answer(Page(True, column_width), answer, result) for answer in answers]
        page.lines += _side_by_side(columns, color, width)
    else:
        for answer in answers:
            _answer(page, answer, result)
    page.gap()
    page.prose(words.joined([result.id and f"Run {result.id}", "answers before the merge"]), "dim")
    return str(page)


def _answer(page: Page, answer: Answer, result: Result) -> Page:
    page.heading(_heading(answer, result))
    page.prose(answer.summary)
    page.gap()
    for found in answer.findings:
        terminal.finding(page, found, with_code=page.width >= 80)
    for label, step in words.labelled(answer.steps):
        terminal.step(page, label, step, merged=False)
    for text in answer.texts:
        page.prose(text.detail or text.title)
    for label, items in (("Risk", answer.risks), ("Question", answer.asked)):
        for item in items:
            terminal.field(page, label, item)
    return page


def _side_by_side(pages: list[Page], color: bool, width: int) -> list[str]:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table.grid(*(Column(overflow="fold", ratio=1) for _ in pages), padding=(0, GUTTER, 0, 0), expand=True)
    grid.add_row(*(Text.from_ansi(str(page)) for page in pages))
    console = Console(width=width, height=1, force_terminal=color, color_system="standard" if color else None)
    with console.capture() as output:
        console.print(grid)
    return output.get().splitlines()
