import json
import re
from collections import Counter

import pytest

from ensemble.store.store import Store
from tests.support.replies import Reply, status

PANEL = ["-m", "openai/alpha", "-m", "openai/beta", "-m", "openai/gamma"]
DIFF = "--- a/pay.py\n+++ b/pay.py\n@@ -1 +1 @@\n-share = total\n+share = total / len(people{})\n"
BUG = "The share divides by zero when the list of people is empty."
FINDING = {"file": "pay.py", "line": 1, "title": "Divides by zero for an empty list of people", "severity": "high"}


def is_member(request):
    return "quote" in json.dumps(request.schema)


def answer(request):
    if not is_member(request):
        ids = re.findall(r"^id: (\w+)", request.text, re.MULTILINE)
        entry = {"ids": ids, "sources": ids, "title": FINDING["title"], "ruling": "confirmed", "severity": "high"}
        merged = {"ranking": ["A"], "groups": [entry], "findings": [entry]}
        return {name: value for name, value in merged.items() if name in request.schema["properties"]}
    return Reply({"findings": [FINDING] if request.model == "alpha" else []}, input_tokens=2000, output_tokens=1000)


@pytest.fixture
def cases(tmp_path, server, home):
    server.respond = answer
    prices = {f"openai/{name}": {"input_price": 1, "output_price": 8} for name in ("alpha", "beta", "gamma")}
    (home / "config.yaml").write_text(json.dumps({"model_settings": prices}))
    bugs = [{"description": BUG, "file": "pay.py", "line": 1}]
    for number in range(3):
        (tmp_path / f"{number}.diff").write_text(DIFF.format(number))
    (tmp_path / "cases.yaml").write_text(json.dumps({"cases": [{"diff": f"{n}.diff", "bugs": bugs} for n in range(3)]}))
    return tmp_path / "cases.yaml"


def test_members_answer_once_for_all_strategies_and_panels(bench, cases, server):
    done = bench(cases, *PANEL, "--panel=openai/alpha,openai/beta", "--solo=openai/alpha")
    assert done.exit_code == 0
    assert Counter(r.model for r in server.requests if is_member(r)) == {"alpha": 9, "beta": 3, "gamma": 3}
    assert {"judge", "synthesis", "vote", "council", "pick"} <= done.rows.keys()
    alpha = done.rows["alpha"]
    assert (alpha["measures"]["f1"], alpha["cost"], alpha["unique_per_dollar"]) == pytest.approx((100, 0.01, 100))
    assert done.rows["judge"]["cost"] > done.rows["vote"]["cost"] == pytest.approx(0.03)
    assert [each["first"] for each in done.report["comparisons"]] == ["alpha+beta+gamma: vote + unconfirmed"] * 2
    assert not any(BUG in request.text for request in server.requests)


def test_a_rerun_is_free_reports_the_same_and_lists_no_runs(bench, cases, server):
    first, asked = bench(cases, *PANEL).report, len(server.requests)
    assert bench(cases, *PANEL).report == first
    assert len(server.requests) == asked
    assert Store().runs() == []


def test_one_budget_holds_over_all_cases_and_a_rerun_goes_on(bench, cases, server):
    short = bench(cases, *PANEL, "--strategy=vote", "--budget=0.05")
    assert short.exit_code == 3
    assert 0 < len(server.requests) <= 5
    assert "budget" in short.report["problems"][0]
    whole = bench(cases, *PANEL, "--strategy=vote")
    assert (whole.exit_code, len(server.requests), whole.rows["vote"]["cost"]) == (0, 9, pytest.approx(0.03))


def test_the_estimate_of_the_whole_benchmark_needs_consent(bench, cases, server, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", "0.15")
    refused, dry = bench(cases, *PANEL, "--strategy=vote"), bench(cases, *PANEL, "--strategy=vote", "--dry-run")
    assert (refused.exit_code, dry.exit_code, server.requests) == (2, 0, [])
    assert "about 9 calls" in dry.stderr
    assert bench(cases, *PANEL, "--strategy=vote", "--yes").exit_code == 0


def test_an_unknown_price_is_not_zero(bench, cases):
    row = bench(cases, "-m", "openai/delta", "--strategy=vote").rows["delta"]
    assert (row["cost"], row["unique_per_dollar"]) == (None, None)


def test_below_the_quorum_nothing_is_scored_as_a_merge(bench, cases, server):
    server.respond = lambda request: answer(request) if request.model == "alpha" else status(401)
    done = bench(cases, *PANEL)
    assert done.exit_code == 3
    assert [done.rows[name]["failed"] for name in ("alpha", "beta", "vote", "judge")] == [0, 3, 3, 3]
    assert "Incomplete" in bench(cases, *PANEL, format="html").stdout


def test_a_diff_sees_nothing_of_the_current_repository(bench, cases, server, repo):
    repo.commit({"AGENTS.md": "HOUSE RULE", ".ensemble/config.yaml": "panels: {ours: [openai/alpha, openai/beta]}"})
    assert bench(cases, "--panel=ours", "--strategy=judge").exit_code == 0
    assert not any("HOUSE RULE" in request.text for request in server.requests)


def test_a_commit_is_reviewed_in_its_repository(bench, cases, server, repo):
    repo.commit({"AGENTS.md": "HOUSE RULE", "pay.py": "share = total\n"})
    repo.commit({"pay.py": "share = total / len(people)\n"})
    repo.git("tag", "0123456")
    repo.write({"ours.yml": f"Cases:\r\n  - commit: 0123456\r\n    bugs:\r\n      - {BUG}\r\n".encode("utf-16")})
    assert bench("ours.yml", *PANEL, "--strategy=judge").rows["alpha"]["measures"]["recall"] == 100
    assert "HOUSE RULE" in server.requests[0].text


def test_recorded_live_answers_score_the_same(bench, cases):
    live = bench(cases, *PANEL, "--strategy=vote", "--record=saved.jsonl").rows
    again = bench("saved.jsonl").rows
    assert {name: row["measures"] for name, row in again.items()} == {n: row["measures"] for n, row in live.items()}


def test_a_grader_can_match_the_findings(bench, cases, server):
    no_match = {"matches": [{"finding": 1, "bugs": []}]}
    server.respond = lambda request: no_match if request.model == "grader" else answer(request)
    assert bench(cases, *PANEL, "--strategy=vote", "--grader=openai/grader").rows["alpha"]["measures"]["f1"] == 0


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("{diff: gone.diff, bugs: []}", "gone.diff"),
        ("{diff: 1.diff}", "bugs"),
        ("{diff: 1.diff, commit: abc, bugs: []}", "either"),
        ("{diff: 1.diff, bug: []}", "Did you mean 'bugs'"),
        ("{diff: 0.diff, bugs: []}", "already"),
        ("{commit: abc, bugs: []}", "git repository"),
    ],
)
def test_a_bad_case_is_named_before_anything_is_spent(bench, cases, server, entry, complaint):
    cases.write_text(f"cases:\n  - {{diff: 0.diff, bugs: []}}\n  - {entry}\n")
    done = bench(cases, *PANEL)
    assert (done.exit_code, server.requests) == (2, [])
    assert "cases.yaml, line 3" in done.stderr
    assert complaint in done.stderr
