"""A second merge hides nothing that the first run lacked."""

import pytest

from tests.support.panel import SEATS, confirm_by_title, finding, run_json, script, small_change
from tests.support.replies import ToolCall, status


@pytest.mark.parametrize("options", [[], ["--strategy", "vote"]])
def test_a_main_agent_whose_delegate_did_not_run_stays_incomplete(repo, server, options):
    repo.commit({"a.py": "x = 1\n"})
    nothing_to_review = ToolCall("delegate", {"tasks": [{"agent": "Reviewer", "task": "Review."}]})
    server.respond = lambda request: "All good." if request.tool_results else nothing_to_review
    code, first = run_json("ask", "review this", "-m", "openai/alpha")
    assert code == 3
    for _ in range(2):
        code, again = run_json("runs", "merge", *options)
        assert (code, again["problems"]) == (3, first["problems"])


def test_a_review_below_the_quorum_stays_incomplete_and_says_so_once(repo, server):
    small_change(repo)
    script(server, {"alpha": {"findings": []}, "beta": status(401), "gamma": status(401)})
    first = run_json("review", *SEATS)[1]
    code, again = run_json("runs", "merge")
    assert (code, again["problems"]) == (3, first["problems"])


def test_the_earlier_notes_are_kept(repo, server):
    repo.commit({".ensemble/config.yaml": "fail_on: critical\n"})
    small_change(repo)
    script(server, {"findings": [finding()]})
    notes = run_json("review", *SEATS)[1]["notes"]
    assert notes and run_json("runs", "merge")[1]["notes"][: len(notes)] == notes


def test_the_members_take_over_from_an_arbiter_that_fails(repo, server):
    small_change(repo)
    script(server, {"findings": [finding()]}, lambda r: status(401) if r.model == "delta" else confirm_by_title(r))
    run_json("review", *SEATS, "--strategy", "vote")
    code, again = run_json("runs", "merge", "--strategy", "judge", "--arbiter", "openai/delta")
    assert [seat["status"] for seat in again["mergers"]] == ["failed", "ok"]
    assert (code, again["status"], again["findings"][0]["reason"]) == (1, "degraded", "True.")


def test_an_arbiter_needs_no_key_of_the_members(repo, server, monkeypatch):
    small_change(repo)
    script(server, {"findings": [finding()]})
    run_json("review", "-m", "anthropic/alpha", "-m", "anthropic/beta")
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    code, again = run_json("runs", "merge", "--arbiter", "openai/delta")
    assert (code, [seat["name"] for seat in again["mergers"]]) == (1, ["delta"])
