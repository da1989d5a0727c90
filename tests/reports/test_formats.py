import base64
import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from pydantic import BaseModel

from ensemble.common.files import shipped
from ensemble.errors import UsageError
from ensemble.forges import comments
from ensemble.reports import FORMATS, REVIEW_FORMATS, render, render_answers
from ensemble.results import (
    Answer,
    CodeLine,
    Excerpt,
    Finding,
    MemberReport,
    ReviewResult,
    Skipped,
    TextResult,
    parse_result,
)
from tests.reports import samples
from tests.reports.samples import later_review, lose, plan, review, text
from tests.support.panel import AFTER, BEFORE, SEATS, run_cli

READABLE = ["terminal", "markdown", "html"]
EVERYTHING = [
    (make, format)
    for make in (review, plan, text)
    for format in FORMATS
    if (format not in REVIEW_FORMATS or make is review) and (format != "tasks" or make is plan)
]
HOSTILE = "\x1b[2J\x9b\u202e\n::error::x ##[error] <img src=x> ![a](http://x.test) </details>\n# Forged\n```"


def shown(result, format):
    """The report without the page's head and script."""
    return render(result, format).split("<main>")[-1].split("</main>")[0]


def in_order(report, *phrases):
    return re.search(".*".join(map(re.escape, phrases)), report, re.S)


def poisoned(value):
    """A copy with hostile text at the end of every free string."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        free = [name for name in fields if "Literal" not in str(fields[name].annotation)]
        return value.model_copy(update={name: poisoned(getattr(value, name)) for name in free})
    if isinstance(value, CodeLine):
        return value._replace(text=value.text + HOSTILE)
    if isinstance(value, list):
        return [poisoned(item) for item in value]
    return value + HOSTILE if isinstance(value, str) else value


@pytest.mark.parametrize(("make", "format"), EVERYTHING)
def test_a_lost_member_is_named_before_anything_else(make, format):
    report = shown(lose(make(), "gamma"), format)
    assert "gamma gave no answer" in report[:700]
    assert not re.search("unanimous|agree", report)


@pytest.mark.parametrize("format", READABLE)
def test_an_incomplete_review_never_looks_like_a_pass(format):
    report = shown(lose(review(findings=[]), "beta", "gamma", status="incomplete"), format)
    assert "Incomplete run: 1 of 3 models answered" in re.sub("<.*?>", "", report).strip().splitlines()[0]
    assert not re.search("approve|no findings", report, re.I)


@pytest.mark.parametrize("format", READABLE)
def test_a_review_leads_with_its_verdict_and_loses_nothing(format):
    result = review(plan_check=samples.plan_check())
    report = shown(result, format)
    assert in_order(report, "Changes requested", "idempotency key (missing)", result.findings[0].title)
    expected = [
        "4be14be14be1",
        "c90dc90dc90d",
        "7f3a9c21",
        "uv.lock",
        "4,096",
        "812",
        "$0.0119",
        "Removes the order lock",
    ]
    expected += ["billing/refunds.py:42-45", "if receipt.ok:", "No test covers", "api/routes.py:16"]
    expected += [phrase for finding in result.findings for phrase in (finding.title[:30], finding.reason)]
    assert [phrase for phrase in expected if phrase not in report] == []


@pytest.mark.parametrize("format", READABLE)
def test_a_plan_leads_with_its_decisions(format):
    phrases = ["Where counters live", "In Redis", "alpha, beta", "Four workers", "Add a token bucket", "api/limits.py"]
    phrases += ["step_1", "round trip", "internal keys", "Keep counters in memory (gamma): Belongs to"]
    assert in_order(shown(plan(), format), *phrases)


def test_a_plan_in_markdown_reads_cleanly_as_raw_text():
    assert not re.search(r"[<\\]|&\w+;", render(plan()))


@pytest.mark.parametrize("format", READABLE)
def test_an_unknown_cost_is_not_zero(format):
    result = review()
    result.members[0].cost = result.usage.cost = None
    assert shown(result, format).count("unknown") >= 2


@pytest.mark.parametrize("format", READABLE)
def test_a_merge_of_files_shows_no_empty_tables(format):
    report = shown(ReviewResult(members=[MemberReport(name="a", model="")], findings=[Finding(title="Bare")]), format)
    assert "Bare" in report
    assert not re.search(r"Seat|\$|None|The change", report)


@pytest.mark.parametrize("format", READABLE)
def test_every_skipped_file_is_named_and_unread_ones_come_first(format):
    skipped = [Skipped(file=f"vendor/{number}.js", reason="vendored") for number in range(50)]
    report = shown(review(skipped=[*skipped, Skipped(file="huge.py", reason="too long", by_rule=False)]), format)
    assert in_order(report, "Not read", "huge.py", *(item.file for item in skipped))


@pytest.mark.parametrize(("make", "format"), EVERYTHING)
def test_no_field_can_act_in_a_terminal_or_a_log(make, format):
    result = lose(make(notes=["note"]), "gamma")
    result = poisoned(result.model_copy(update={"plan_check": samples.plan_check()}) if make is review else result)
    answers = [] if format in [*REVIEW_FORMATS, "tasks"] else [render_answers(result, format, width=150)]
    for report in [render(result, format), *answers]:
        assert not re.search(r"[\x1b\x9b\u202e]|^\s*::error|##\[", report, re.M)
        page = MarkdownIt().enable("table").render(report) if format in ("markdown", "tasks") else report
        if format in ("markdown", "tasks", "html"):
            assert "<img" not in page
            assert page.count("<details") == page.count("</details")
            assert make is text or not re.search(r"<h\d>Forged", page)


def test_json_keeps_every_value_but_the_diff():
    result = poisoned(review())
    loaded = json.loads(render(result, "json"))
    states = [(each.pop("blocking"), each.pop("new")) for each in loaded["findings"]]
    assert states == [(True, True)] * 2 + [(False, True)] * 3
    assert loaded["findings"] == [finding.model_dump(exclude={"code_lines"}) for finding in result.findings]
    assert (loaded["schema"], loaded["verdict"]) == (1, "request_changes")
    assert set(loaded["change"]["files"][0]) == {"path", "old_path", "added", "removed"}
    assert "listing" not in loaded["change"]


def test_a_json_report_reads_back_with_its_code():
    lines = [CodeLine(7, " ", "  8 +a"), CodeLine(8, "-", ""), CodeLine(8, "+", "-b\f")]
    found = Finding(title="t", code_lines=lines, cited=[Excerpt(file="a.py", code_lines=lines)])
    result = review(findings=[found], answers=[Answer(member="alpha", findings=[found])])
    report = render(result, "json")
    assert json.loads(report)["findings"][0]["code"] == "7    8 +a\n8 -\n8 +-b\f"
    assert "code_lines" not in report + render_answers(result, "json")
    assert parse_result(report).findings == parse_result(result.model_dump_json()).findings == [found]


def test_json_needs_no_heavy_import():
    code = "import sys, ensemble.reports as r, ensemble.results as m\n"
    code += "r.render(m.TextResult(), 'json'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "jinja2", "markdown_it"} & set(loaded)


def test_a_piped_answer_is_only_the_answer():
    answer = "# Title\n\n" + "Use List<T>. " * 30 + "\n\n\tcode"
    assert render(text(text=answer), "terminal").split() == answer.split()
    assert render(text(text="a\n\n\tb  \nc"), "terminal") == "a\n\n\tb  \nc\n"
    assert "Too slow" in render(text(), "terminal", color=True)


@pytest.mark.parametrize("patch", [samples.PATCH, samples.PATCH + " a\r\n", samples.PATCH + "+##[error]\x1b\n"])
def test_a_patch_survives_markdown_and_json(patch):
    result = text()
    result.members[0].patch = patch
    fence = [token for token in MarkdownIt().parse(render(result)) if token.type == "fence"][-1]
    assert (base64.b64decode(fence.content).decode() if fence.info == "base64" else fence.content) == patch
    assert json.loads(render(result, "json"))["members"][0]["patch"] == patch


@pytest.mark.parametrize("make", [review, plan, text])
@pytest.mark.parametrize("width", [80, 140])
def test_the_terminal_report_fits_the_screen(make, width):
    report = render(make(), "terminal", color=True, width=width)
    assert "\x1b[" in report
    assert max(map(len, re.sub(r"\x1b\[[\d;]+m", "", report).splitlines())) <= width


@pytest.mark.parametrize("color", [True, False])
def test_long_code_breaks_between_words_and_stays_out_of_the_gutter(color):
    line = "receipt = self.gateway.refund(order.charge_id, amount, idempotency_key=order.refund_key, retries=three)"
    line += "+self.gateway.client.session.adapters.default.pool.connections.first.socket.options.timeout"
    found = Finding(title="t", code_lines=[CodeLine(7, "+", line)], suggestion=line, detail=f"```\n{line}\n```")
    report = re.sub(r"\x1b\[[\d;]+m", "", render(review(findings=[found]), "terminal", color=color, width=80))
    assert max(map(len, report.splitlines())) <= 80
    assert [report.count(word) for word in ("idempotency_key", "connections", "adapters", "timeout")] == [3] * 4
    assert re.search(r"^ +7 │ \+ receipt.*\n {8}│ +↪ ", report, re.M)


@pytest.mark.parametrize(("file", "language"), [("a.py", "python"), ("Makefile", "make"), ("a.suggestion", "text")])
def test_suggested_code_says_what_it_is(file, language):
    result = review(findings=[Finding(title="t", file=file, suggestion="x = 1")])
    assert f"**Suggested code:**\n\n```{language}\nx = 1" in render(result)
    assert in_order(render(result, "terminal"), "Suggested code:", "x = 1")


@pytest.mark.parametrize("format", [*READABLE, "sarif", "codequality", "summary"])
def test_each_finding_shows_its_number_its_state_and_its_proof(format):
    result = later_review()
    report = comments.summary(result, 60_000) if format == "summary" else shown(result, format)
    new, old = ("Finding 7", "Finding 2") if format == "sarif" else ("7. A refund", "2. Two refunds")
    assert in_order(report, new, "blocking", "new", "reproduced", old, "blocking", "still open", "disputed")
    assert "The test fails on the change" in report
    if format != "codequality":  # each of its entries is an open issue
        assert all(phrase in report for phrase in ("Refunds can be negative", "in 2 slices", "api/routes.py:15"))


def test_an_inline_comment_shows_the_state_and_the_proof():
    result = later_review()
    comment = comments.inline_comment(result.findings[0], result, 60_000, "")
    assert in_order(comment, "Finding 7", "blocking", "new", "reproduced", "pytest tests/test_refused.py")


def test_only_what_blocks_is_marked_so():
    result = review(fail_on="critical")
    assert render(result).count("**blocking**") == render(result, "terminal").count("  blocking") == 1


@pytest.mark.parametrize("format", READABLE)
def test_the_header_names_the_repository_and_the_commit(repo, server, format):
    repo.commit({"cart.py": BEFORE})
    repo.commit({"cart.py": AFTER}, message="Skip the deposit\n\nIt is no price.")
    report = run_cli("review", "--commit", "HEAD", *SEATS, "--format", format).stdout
    assert in_order(report.replace("\\", ""), f"{repo.root.name} · ", "“Skip the deposit”")


def test_long_titles_and_paths_stay_on_one_line_when_piped():
    title, path = "a very long title " * 10 + "ends", "deep-folder/" * 15 + "my file.py"
    report = render(review(findings=[Finding(title=title, file=path, line=3)]), "terminal", width=80)
    assert title in report
    assert f"{path}:3" in report


def test_wrapping_cannot_make_a_workflow_command():
    finding = Finding(title="t", detail="word " * 13 + "::error::forged")
    assert not re.search(r"^\s*::error", render(review(findings=[finding]), "terminal", width=80), re.M)


def test_answers_stand_side_by_side_only_where_they_fit():
    assert re.match("alpha.*beta.*gamma", render_answers(plan(), "terminal", width=140))
    assert in_order(render_answers(plan(), "terminal", width=80), "alpha ·", "\nbeta ·", "\ngamma ·")
    assert "| alpha | beta | gamma |" in render_answers(plan())


@pytest.mark.parametrize("make", [review, plan, text])
@pytest.mark.parametrize("format", ["terminal", "markdown", "json"])
def test_one_members_answer_is_in_its_own_words(make, format):
    report = render_answers(make(), format, member="beta")
    assert "As beta put it" in report
    assert "As alpha put it" not in report


def test_a_wrong_request_names_the_way_forward():
    with pytest.raises(UsageError, match="reviews only"):
        render(plan(), "sarif")
    with pytest.raises(UsageError, match="Did you mean 'markdown'"):
        render(plan(), "markdwn")
    with pytest.raises(UsageError, match="Did you mean 'beta'"):
        render_answers(plan(), member="betta")


@pytest.mark.parametrize("make", [review, plan, text])
def test_the_manual_names_every_json_key(make):
    manual = (shipped("docs") / "reference/reports.md").read_text(encoding="utf-8")
    report = json.loads(render(make(), "json"))
    keys = {
        *report,
        *(key for name in ("members", "findings", "steps") for item in report.get(name, []) for key in item),
    }
    assert {key for key in keys if f"`{key}`" not in manual} == set()


@pytest.mark.parametrize("format", READABLE)
def test_a_new_kind_that_extends_text_prints_as_text(format):
    class Summary(TextResult):
        kind: str = "summary"

    result = Summary(**{**dict(text()), "kind": "summary"})
    assert render(result, format) == render(text(), format)
    assert render_answers(result, format) == render_answers(text(), format)
