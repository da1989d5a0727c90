import subprocess
import sys

import pytest

from ensemble.errors import UsageError
from ensemble.importers import FreeFormError, read_answer
from ensemble.reports import render
from ensemble.results import Decision, Finding, MemberReport, Option, PlanResult, ReviewResult, Skipped, Source, Step
from tests.reports.samples import later_review

BY = [Source(member="x", index=0)]
SEATS = [MemberReport(name="x", model="m", calls=1), MemberReport(name="y", model="m", status="failed", error="404")]
FINDINGS = [
    Finding(
        title="Summary of `List<T>` and <T> is wrong",
        detail="First.\n\n1. one\n2. two",
        file="Á b/c.py",
        line=3,
        end_line=4,
        severity="critical",
        standing="confirmed",
        code="3 +x = 1",
        fix="Count again.",
        sources=BY,
    ),
    Finding(title="Error handling", severity="high", sources=BY),
    Finding(title="Odd name", file="b.py", line=9, severity="low", standing="minor", reason="Style.", sources=BY),
    Finding(title="Race", file="Makefile", line=1, severity="high", standing="dismissed", reason="Locked.", sources=BY),
]
STEPS = [
    Step(id="1", title="Add a limit", detail="- one\n- two", files=["a.py", "bin/run"], new_files=["a.py"], sources=BY),
    Step(id="2", title="Risks", depends_on=["1"], verify="Run it.", standing="confirmed", sources=BY),
]


def fields(claims, names):
    return [claim.model_dump(include=set(names.split())) for claim in claims]


@pytest.mark.parametrize("format", ["json", "markdown", "sarif"])
def test_a_review_reads_back(format):
    skipped = [Skipped(file="a.lock", reason="generated")]
    review = ReviewResult(findings=FINDINGS, members=SEATS, status="degraded", skipped=skipped, notes=["A note."])
    review.fixed = [Finding(title="Mended", number=9, file="c.py", severity="high", sources=BY)]
    findings = read_answer("review", "a", render(review, format), "a").findings
    assert fields(findings, "title severity") == fields(FINDINGS, "title severity")
    assert fields(findings[:1], "file line end_line") == fields(FINDINGS[:1], "file line end_line")
    assert fields(findings[2:], "file line standing reason") == fields(FINDINGS[2:], "file line standing reason")
    assert format == "sarif" or fields(findings, "detail fix") == fields(FINDINGS, "detail fix")


@pytest.mark.parametrize("format", ["json", "markdown", "sarif"])
def test_a_clean_review_stays_clean_and_an_incomplete_one_is_refused(format):
    clean = ReviewResult(members=SEATS, status="degraded", skipped=[Skipped(file="a.lock", reason="generated")])
    assert read_answer("review", "a", render(clean, format), "a").findings == []
    with pytest.raises(UsageError, match="did not finish"):
        read_answer("review", "a", render(ReviewResult(status="incomplete", findings=FINDINGS), format), "a")


@pytest.mark.parametrize("format", ["json", "markdown"])
def test_a_plan_reads_back(format):
    decision = Decision(topic="Store", options=[Option(summary="Redis"), Option(summary="Memory")], chosen=0)
    plan = PlanResult(
        task="Limit", steps=STEPS, decisions=[decision], risks=["Slow."], questions=["Why?"], members=SEATS
    )
    answer = read_answer("plan", "a", render(plan, format), "a")
    names = "id title detail files new_files depends_on verify"
    assert fields(answer.steps, names) == fields(STEPS, names)
    assert (answer.risks, answer.questions) == (["Slow."], ["Why?"])


@pytest.mark.parametrize(
    "edit", [lambda text: f"{text}\nThe query leaks.\n", lambda text: text.replace("### 4. Race", "")]
)
def test_an_edited_report_is_not_exact(edit):
    with pytest.raises(FreeFormError):
        read_answer("review", "a", edit(render(ReviewResult(findings=FINDINGS, members=SEATS), "markdown")), "a")


def test_json_needs_neither_litellm_nor_the_markdown_parser():
    code = (
        "import sys, ensemble.importers as i; i.read_answer('review', 'a', '[]', 'a');"
        "sys.exit('litellm' in sys.modules or 'markdown_it' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_proof_and_a_cause_do_not_run_into_the_ruling():
    review = later_review()
    findings = read_answer("review", "a", render(review), "a").findings
    assert fields(findings, "title detail fix") == fields(review.findings, "title detail fix")
    assert not any("pytest" in each.reason or "Cause" in each.suggestion for each in findings)
