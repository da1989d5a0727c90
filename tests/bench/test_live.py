import json
import re
from collections import Counter

import pytest

from ensemble.store.store import Store
from tests.support.panel import run_cli
from tests.support.replies import Reply, ToolCall, status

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
    assert re.search(r"3 cases, 1 panel: about \d+ calls, estimated cost \$0\.\d+", dry.stderr)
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


def test_a_tie_goes_to_the_cheapest_and_names_its_model(bench, cases):
    cases.write_text(json.dumps({"cases": [{"id": f"c{n}", "diff": "0.diff", "bugs": [BUG]} for n in range(6)]}))
    chosen = bench(cases, *PANEL, "--strategy=judge").report["recommendation"]
    assert (chosen["config"], chosen["more_cases"]) == ("models: [openai/alpha]\nstrategy: vote\n", 24)
    assert "against cost" in bench(cases, *PANEL, "--strategy=judge", format="html").stdout


def test_members_see_nothing_later_than_the_commit_through_any_tool(bench, cases, server, repo):
    repo.commit({"pay.py": "share = total\n"})
    faulty = repo.commit({"pay.py": "share = total / len(people)\n"}, "Split the bill")
    fix = repo.commit({"pay.py": "HINDSIGHT\n", "AGENTS.md": "HINDSIGHT"}, f"HINDSIGHT\n\nRegression from {faulty}")
    repo.git("tag", "release")
    repo.write({"pay.py": "HINDSIGHT, not committed\n", "notes.py": "HINDSIGHT"})
    repo.git("add", "pay.py")
    cases.write_text(json.dumps({"repository": str(repo.root), "cases": [{"commit": faulty, "bugs": [BUG]}]}))
    revisions = ["", "HEAD", "main", "release", fix, f"{faulty}..main", "main:pay.py", ":/Regression", "@{0}"]
    calls = [("git", {"command": c, "rev": rev}) for c in ("log", "show", "diff") for rev in revisions]
    calls += [("git", {"command": "blame", "rev": rev, "path": "pay.py"}) for rev in revisions]
    calls += [("git", {"command": "diff", "staged": True}), ("grep", {"pattern": "HIND."})]
    calls += [("read", {"path": path}) for path in ("pay.py", "notes.py", "AGENTS.md")]
    turns = iter([Reply(tool_calls=[ToolCall(*call) for call in calls[n : n + 15]]) for n in range(0, len(calls), 15)])
    server.respond = lambda request: next(turns, {"findings": []})
    assert bench(cases, "-m", "openai/alpha", "--strategy=vote").exit_code == 0
    assert server.requests[-1].text.count("Split the bill") > 2
    assert "HINDSIGHT" not in server.requests[-1].text


def test_a_benchmark_never_continues_an_earlier_review(bench, cases, server, repo):
    repo.commit({"pay.py": "share = total\n"})
    commit = repo.commit({"pay.py": "share = total / len(people)\n"})
    assert run_cli("review", "--commit", commit, *PANEL).exit_code == 1
    server.respond = lambda request: {"findings": []}
    repo.write({"ours.yaml": json.dumps({"cases": [{"commit": commit, "bugs": [BUG]}]})})
    asked = len(server.requests)
    rows = bench("ours.yaml", "-m", "openai/beta", "-m", "openai/delta", "--strategy=judge").rows
    assert (rows["judge"]["measures"]["recall"], rows["vote + unconfirmed"]["measures"]["recall"]) == (0, 0)
    assert not any(FINDING["title"] in request.text for request in server.requests[asked:])


def test_live_plans_are_graded_blind_and_can_be_recorded(bench, cases, server):
    def respond(request):
        if request.model != "grader":
            return {"summary": "A plan.", "steps": [{"id": "1", "title": titles[request.model]}]}
        first, second = request.text.partition("The first plan:")[2].split("The second plan:")
        return {"better": ("second", "neither", "first")[1 + ("Redis" in first) - ("Redis" in second)]}

    titles, server.respond = {"alpha": "Count in Redis", "beta": "Write tests", "gamma": "Add a flag"}, respond
    cases.write_text("cases:\n  - task: Limit the rate of requests\n")
    assert "--grader" in bench(cases, *PANEL).stderr
    done = bench(cases, *PANEL, "--strategy=vote", "--grader=openai/grader", "--record=plans.jsonl")
    again = bench("plans.jsonl", "--grader=openai/grader")
    for rows in (done.rows, again.rows):
        assert [round(rows[name]["measures"]["preferred"]) for name in ("alpha", "beta", "vote")] == [83, 33, 83]
    assert not any(re.search("alpha|vote", r.text) for r in server.requests if r.model == "grader")
