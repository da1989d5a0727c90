import re

import pytest

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.mcp.pages import page_of
from ensemble.results import Finding, ReviewResult, Skipped, TextResult
from tests.reports.samples import later_review


def all_pages(result):
    pages = [page_of(result, 1, Prompts())]
    while "For the rest" in pages[-1]:
        pages.append(page_of(result, len(pages) + 1, Prompts()))
    assert max(len(page.encode()) for page in pages) <= limits.MCP_PAGE_BYTES
    return pages


@pytest.mark.parametrize("unit", ["語", "語 ", "語\n", "語\n\n# A\n"])
def test_a_long_answer_loses_no_character(unit):
    count = 3 * limits.MCP_PAGE_BYTES // len(unit.encode())
    pages = all_pages(TextResult(id="ab12", text=unit * count))
    assert "".join(pages).count("語") == count


@pytest.mark.parametrize("in_a_group", [False, True])
def test_an_unconfirmed_blocker_comes_before_confirmed_nits(in_a_group):
    nits = [Finding(title=f"Nit {n}", detail="<x" * 5000, severity="low", standing="confirmed") for n in range(20)]
    blocker = Finding(title="Anyone can log in", severity="critical")
    review = ReviewResult(id="ab12", findings=[*nits, blocker], skipped=[Skipped(file="a.lock", reason="lock file")])
    first = all_pages(TextResult(id="cd34", runs=[review]) if in_a_group else review)[0]
    assert "request_changes (not a pass)" in first.splitlines()[0]
    assert re.search(r"^- .*", first, re.MULTILINE)[0].endswith("Anyone can log in")
    assert "Not reviewed: 1 file: lock file" in first


def test_a_flood_of_problems_does_not_push_the_verdict_off_the_page():
    review = ReviewResult(id="ab12", status="incomplete", problems=[f"Part {n} failed. " * 9 for n in range(500)])
    pages = all_pages(review)
    assert "# Review incomplete" in pages[0]
    assert all("incomplete (not a pass)" in page.splitlines()[0] for page in pages)


def test_the_overview_has_each_findings_state_and_what_was_fixed():
    review = later_review()
    review.notes = ["A long note. " * 5_000]
    first = all_pages(review)[0]
    for phrase in ("blocking · new · reproduced", "still open · disputed", "6. Refunds can be negative", "2 slices"):
        assert phrase in first
