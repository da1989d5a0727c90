import json

import pytest

from ensemble.errors import UsageError
from ensemble.reports import render
from ensemble.results import ChangedFile, ChangeSummary, Finding, PlanResult, Problem, ReviewResult

CHANGE = ChangeSummary(description="", files=[ChangedFile(path="a.py", patch="@@ -8,2 +3 @@\n kept\n-gone\n")])


def entries(result):
    return json.loads(render(result, "codequality"))


def test_each_finding_but_a_dismissed_one_has_what_gitlab_requires():
    findings = [
        Finding(title="Blocks", file="a.py", line=3, quote="kept", severity="high"),
        Finding(title="Same line", file="a.py", line=3, quote="kept"),
        Finding(title="Removed", file="a.py", line=9, side="old", severity="high", standing="minor"),
        Finding(title="Nowhere\x1b[31m", severity="low"),
        Finding(title="Wrong", standing="dismissed"),
    ]
    found = entries(ReviewResult(findings=findings, change=CHANGE))
    assert [(each["description"], each["severity"], each["location"]["lines"]["begin"]) for each in found] == [
        ("1. Blocks · blocking", "blocker", 3),
        ("2. Same line", "minor", 3),
        ("3. Removed", "info", 4),
        ("4. Nowhere", "info", 1),
    ]
    assert len({each["fingerprint"] for each in found}) == 4
    assert all(each["check_name"] and each["location"]["path"] == "a.py" for each in found)


def test_only_a_complete_clean_review_is_empty():
    clean = ReviewResult(change=CHANGE)
    (entry,) = entries(clean.with_problems([Problem("A member failed.", fatal=True)]))
    assert (entries(clean), entry["severity"]) == ([], "blocker") and "A member failed." in entry["description"]


def test_a_plan_has_no_such_report():
    with pytest.raises(UsageError, match="reviews only"):
        render(PlanResult(), "codequality")
