"""Writes a benchmark's report as terminal text, Markdown, JSON or one HTML page."""

from collections import defaultdict
from collections.abc import Iterator

from jinja2 import PackageLoader

from ensemble.bench import plots
from ensemble.bench.bootstrap import Difference
from ensemble.bench.measures import Measure
from ensemble.bench.report import BEST, Report, Row, Table
from ensemble.common.wording import count, duration, money
from ensemble.reports import html, markdown
from ensemble.reports.page import Page
from ensemble.reports.text import cell, code_block, inline, one_line

_ROLE_STYLES = {"member": "dim", "baseline": "", "strategy": "cyan"}
_TERMS = {
    "Against best member": "The difference in points, with its 95% interval. It is within noise if that holds zero.",
    "Against even": "The same for the grader's preference, against an even match.",
    "Unique": "Known bugs or vital steps that only this member had.",
    "Unique per $": "The same, for each dollar that the member cost.",
    "Failed": "Cases on which the row gave no result. They are not in its figures.",
    "concatenation": "All that the members said, with no merge.",
    "vote": "Alike claims are joined without a model. A finding counts if two members raised it.",
    "vote + unconfirmed": "The same merge, counting also what only one member raised.",
    "judge": "An arbiter groups the claims and rules on each.",
    "synthesis": "An arbiter writes the answer anew from the claims.",
    "council": "The members rank each other's answers, and then an arbiter writes the answer anew.",
    "pick": "An arbiter takes one member's answer whole.",
}


def render(report: Report, format: str, *, color: bool = False, width: int = 100) -> str:
    if format == "json":
        return report.model_dump_json(indent=2, ensure_ascii=True) + "\n"
    if format == "html":
        template = html.environment(PackageLoader("ensemble.bench")).get_template("bench.html")
        helpers = {"cells": _cells, "is_numeric": _is_numeric, "closing_lists": _closing_lists}
        words = {"title": _title(report), "quality": report.measures[0].heading, "glossary": _glossary(report)}
        return template.render(report=report, plots=plots, **words, **helpers)
    if format == "markdown":
        return markdown.document(_markdown(report))
    return _terminal(report, Page(color, width))


def _title(report: Report) -> str:
    answers = "live" if report.live else "recorded"
    return f"Benchmark: {answers} {report.kind}s, {count(report.cases, 'case')}"


def _cells(report: Report, table: Table) -> list[list[str]]:
    """Returns a table's header and rows as text, without empty columns."""
    first, *measures = report.measures
    paid = any(row.tokens for row in table.rows)
    lines = [
        {
            "": f"{row.name} ({table.best_member})"
            if (row.role, row.name) == BEST[:2] and table.best_member
            else row.name,
            first.heading: _figure(row, first),
            "Against best member": _gap(row.versus_best),
            **{measure.heading: _figure(row, measure) for measure in measures},
            "Against even": _gap(row.versus_even),
            "Unique": "" if row.unique is None else str(row.unique),
            **(_spending(row, report) if paid else {}),
            "Failed": f"{row.failed} of {report.cases}" if row.failed else "",
        }
        for row in table.rows
    ]
    columns = [column for column in lines[0] if any(line[column] for line in lines)]
    return [columns, *([line[column] for column in columns] for line in lines)]


def _glossary(report: Report) -> dict[str, str]:
    """Explains the columns and the rows that the tables show."""
    tables = [_cells(report, table) for table in report.tables]
    shown = {text for lines in tables for text in [*lines[0], *(line[0] for line in lines)]}
    terms = {measure.heading: measure.meaning for measure in report.measures} | _TERMS
    return {term: meaning for term, meaning in terms.items() if term in shown}


def _is_numeric(column: str) -> bool:
    return bool(column) and not column.startswith("Against")


def _gap(difference: Difference | None) -> str:
    if difference is None:
        return ""
    if difference.low is None or difference.high is None:
        return f"{difference.points:+.1f}, within noise (too few cases)"
    noise = " within noise" if difference.within_noise else ""
    return f"{difference.points:+.1f} [{difference.low:+.1f}, {difference.high:+.1f}]{noise}"


def _closing_lists(report: Report) -> dict[str, list[str]]:
    """Returns the lists that follow the tables, by heading."""
    by_remedy = defaultdict(list)
    for strategy, remedy in report.not_measured.items():
        by_remedy[remedy].append(strategy)
    quality = report.measures[0].heading
    spending = "Time, tokens and cost are per case."
    if not report.live:
        spending = "What the members took is not recorded: time, tokens and cost are per case, for the merge alone."
    comparisons = [f"{each.first} against {each.second}: {_gap(each.difference)}" for each in report.comparisons]
    estimated = any(row.name.endswith(": judge") for table in report.subsets for row in table.rows)
    estimate = "A smaller panel's judge is an estimate: the whole panel's rulings on its claims, at that merge's cost."
    return {
        "The leader against the rest": comparisons,
        "Not measured": [f"{', '.join(strategies)}: {remedy}" for remedy, strategies in by_remedy.items()],
        "Notes": [
            *report.notes,
            f"Differences are in points of {quality}, with a 95% paired bootstrap interval over the cases.",
            "The best member and the leader are chosen in hindsight.",
            spending,
            *([estimate] if estimated else []),
        ],
    }


def _figure(row: Row, measure: Measure) -> str:
    value = row.measures[measure.name]
    if value is None:
        return ""
    return f"{value:.1f}" if measure.whole else f"{round(value, 1):g}"


def _spending(row: Row, report: Report) -> dict[str, str]:
    per_dollar = ""
    if row.unique is not None and report.live:
        known = row.unique_per_dollar is not None
        per_dollar = f"{row.unique_per_dollar:,.1f}" if known else "unknown" if row.cost is None else "free"
    return {
        "Unique per $": per_dollar,
        "Time": "" if row.seconds is None else duration(row.seconds),
        "Tokens": "" if row.tokens is None else f"{row.tokens:,.0f}",
        "Cost" if report.live else "Cost of the merge": "" if row.tokens is None else money(row.cost),
    }


def _markdown(report: Report) -> Iterator[str]:
    yield f"# {_title(report)}"
    yield from markdown.section("Incomplete", report.problems)
    for table in report.tables:
        lines = _cells(report, table)
        rules = ["---:" if _is_numeric(column) else "---" for column in lines[0]]
        yield f"## {inline(table.name)}"
        yield markdown.table([list(map(cell, line)) for line in lines], rules)
    for title, items in _closing_lists(report).items():
        yield from markdown.section(title, items)
    yield from ["## Recommendation", inline(report.recommendation.sentence)]
    if config := report.recommendation.config:
        yield code_block(config.rstrip(), "yaml")


def _terminal(report: Report, page: Page) -> str:
    page.title(_title(report))
    page.section("Incomplete", report.problems)
    for table in report.tables:
        page.heading(table.name)
        styles = ["bold", *(_ROLE_STYLES[row.role] for row in table.rows)]
        for block in _blocks(_cells(report, table), page.width):
            page.gap()
            page.lines += map(page.paint, block, styles)
    for title, items in _closing_lists(report).items():
        page.section(title, items)
    page.heading("Recommendation")
    page.title(report.recommendation.sentence)
    page.gap()
    for line in report.recommendation.config.splitlines():
        page.row((line, "cyan"), indent=2)
    return str(page)


def _blocks(lines: list[list[str]], width: int) -> list[list[str]]:
    """Aligns a table's lines. Columns that do not fit go into a further block, which repeats the rows' names."""
    names, *columns = (_aligned(list(map(one_line, column))) for column in zip(*lines, strict=True))
    blocks = [names]
    for column in columns:
        if blocks[-1] is not names and len(blocks[-1][0]) + 2 + len(column[0]) > width:
            blocks.append(names)
        blocks[-1] = [f"{line}  {text}" for line, text in zip(blocks[-1], column, strict=True)]
    return [[line.rstrip() for line in block] for block in blocks]


def _aligned(column: list[str]) -> list[str]:
    width = max(map(len, column))
    return [text.rjust(width) if _is_numeric(column[0]) else text.ljust(width) for text in column]
