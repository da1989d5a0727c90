"""Questions about a stored run."""

import pytest

import ensemble
from tests.support.later import review
from tests.support.panel import finding, run_cli, run_json, small_change
from tests.support.replies import Reply, ToolCall


@pytest.fixture
def run(repo, server):
    small_change(repo)
    _, result = review(server, {"findings": [finding(detail="Element zero is left out.")]})
    server.requests.clear()
    read = Reply(tool_calls=[ToolCall("read", {"path": "cart.py"})])
    server.respond = lambda request: "The total is too low." if request.tool_results else read
    return result["id"]


def test_the_model_that_ruled_answers_from_the_run_and_its_repository(run, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run_cli("runs", "ask", run, "Why is 1 a problem?")
    assert (done.exit_code, done.stdout.strip()) == (0, "The total is too low.")
    first, second = server.requests
    assert first.model == "alpha" and not {"edit", "write", "bash"} & set(first.tools)
    assert all(text in first.text for text in ("Why is 1", "1. The first price", "Element zero", "+    return sum"))
    assert "def mean" in second.tool_results[0]


def test_the_run_stays_the_last_one(run):
    assert run_cli("runs", "ask", "Why is 1 a problem?", "-m", "openai/beta").exit_code == 0
    assert run_json("runs", "show", "last")[1]["id"] == run


def test_the_chat_remembers_an_answer_for_the_next_question(run, server):
    done = run_cli("chat", stdin=f"/ask {run} why is 1 a problem?\n/ask and the fix?\n")
    assert done.stdout.count("The total is too low.") == 2
    assert all(text in server.requests[-1].text for text in ("why is 1", "too low", "Element zero", "and the fix?"))


def test_the_api_asks_too(run):
    assert ensemble.ask_about_sync(run, "Why?").text == "The total is too low."


def test_a_missing_question_or_run_is_refused(run, server):
    for args, cause in [((run, " "), "no question"), (("ffffffff", "Why?"), "no run")]:
        done = run_cli("runs", "ask", *args)
        assert (done.exit_code, cause in done.stderr, server.requests) == (2, True, [])
