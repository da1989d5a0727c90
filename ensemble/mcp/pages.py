"""A result in pages that fit a client's context. Each says how the run ended, and where the rest is."""

from collections.abc import Iterator

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.common.wording import count
from ensemble.errors import UsageError
from ensemble.reports import Format, markdown, render, words
from ensemble.reports.text import code_span, inline, one_line
from ensemble.results import SEVERITIES, STANDINGS, Finding, Result, ReviewResult, is_kept

_BODY = limits.MCP_PAGE_BYTES - 1_500  # the rest is for the lines around it
_LINE_BYTES = 400
_DETAIL_BYTES = 800


def page_of(result: Result, page: int, prompts: Prompts, format: Format = "markdown") -> str:
    bodies = list(_split(render(result, format)))
    reviews = [run for run in result.all_runs if run.kind == "review"]
    if len(bodies) > 1 and reviews:
        bodies.insert(0, _overview(result, reviews, prompts))
    if page > len(bodies):
        raise UsageError(f"Run {result.id} has {count(len(bodies), 'page')}. Ask for one of those.")
    place = {"run": result.id, "page": page, "pages": len(bodies)}
    state = {"outcome": result.outcome, "failed": result.exit_code != 0, "alarm": _line(words.alarm(result))}
    heading = prompts.render("mcp/replies", say="heading", **place, **state)
    more = prompts.render("mcp/replies", say="more", **place) if page < len(bodies) else ""
    return "\n\n".join(filter(None, [heading, bodies[page - 1].strip("\n"), more]))


def clipped(text: str, size: int) -> str:
    """Cut the text to at most `size` bytes."""
    data = text.encode(errors="replace")
    return text if len(data) <= size else data[: size - 3].decode(errors="ignore") + "…"


def _split(text: str) -> Iterator[str]:
    """Split the text into pages: before a heading where one is near, else after a line."""
    data, start = text.encode(), 0
    while len(data) - start > _BODY:
        window = data[start : start + _BODY].decode(errors="ignore")
        ends = (window.rfind(seam, len(window) // 2) + 1 for seam in ("\n#", "\n", " "))
        body = window[: next(filter(None, ends), len(window))]
        yield body
        start += len(body.encode())
    yield data[start:].decode()


def _overview(result: Result, reviews: list[ReviewResult], prompts: Prompts) -> str:
    """A first page with the blocking findings on top, as the report itself may hold them on a later page."""
    ranked = [(review, found) for review in reviews for found in review.findings]
    ranked.sort(key=lambda each: (not each[1].blocks(each[0].fail_on), *_rank(each[1])))
    verdicts = "\n\n".join(filter(None, (line for review in reviews for line in _verdict(review))))
    head = [clipped(markdown.alarm(result), _BODY // 4), clipped(verdicts, _BODY // 4)]
    room = _BODY - len("".join(head).encode())
    entries = []
    for review, found in ranked:
        entry = _entry(found, review, in_full=room > _BODY // 2)
        if (room := room - len(entry.encode()) - 1) < 0:
            break
        entries.append(entry)
    count = prompts.render("mcp/replies", say="overview", shown=len(entries), findings=len(ranked))
    return "\n\n".join(filter(None, [*head, count, "\n".join(entries)]))


def _rank(found: Finding) -> tuple[int, ...]:
    standing = STANDINGS.index(found.standing)
    return 0 if is_kept(found) else standing, SEVERITIES.index(found.severity), standing, -len(found.members)


def _verdict(review: ReviewResult) -> list[str]:
    skipped = [f"{count(len(files), 'file')}: {why}" for why, files in words.skipped_groups(review.skipped).items()]
    lines = [words.plan_gap(review), words.joined(words.scope(review)), "; ".join(skipped)]
    gap, scope, unread, fixed = map(_line, [*lines, "; ".join(map(words.numbered, review.fixed))])
    lists = [fixed and f"{words.FIXED}: {fixed}", unread and f"Not reviewed: {unread}"]
    return [f"# {words.headline(review)}", words.tally(review), gap, scope, *lists]


def _entry(found: Finding, review: ReviewResult, *, in_full: bool) -> str:
    where = code_span(clipped(words.place(found), _LINE_BYTES)) if found.file else ""
    title = words.joined(
        [f"**{found.severity}**, {found.standing}", *words.marks(found, review), where, _line(words.numbered(found))]
    )
    details = [found.detail, found.fix and f"Fix: {found.fix}"] if in_full and is_kept(found) else []
    return "\n  ".join([f"- {title}", *(_line(text, _DETAIL_BYTES) for text in details if text)])


def _line(text: str, size: int = _LINE_BYTES) -> str:
    return clipped(inline(clipped(one_line(text), size)), size)
