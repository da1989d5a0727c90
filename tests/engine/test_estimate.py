import pytest

from tests.support.panel import SEATS, finding, run_cli, run_json, script
from tests.support.replies import Reply

pytestmark = pytest.mark.usefixtures("change")

CLEAN = {"findings": []}


def test_a_dry_run_shows_the_very_prompts_and_calls_nothing(server):
    code, preview = run_json("review", "--dry-run")
    assert (code, server.requests, preview["slices"][0]["files"], preview["estimate"]["calls"]) == (
        0,
        [],
        ["cart.py"],
        3 * 2 + 2,
    )
    assert preview["estimate"]["cost"] > 0
    script(server, CLEAN)
    run_json("review")
    assert preview["slices"][0]["prompt"] in server.requests[0].text
    assert "Estimate, without what is cached: 0 calls" in run_cli("review", "--dry-run").stdout


def test_a_costly_run_is_refused_until_it_is_allowed_and_a_cached_one_is_not(server, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", "0.01")
    script(server, CLEAN)
    refused = run_cli("review")
    assert (refused.exit_code, server.requests) == (2, [])
    assert "--yes" in refused.stderr
    assert [run_cli("review", *flags).exit_code for flags in (["--yes"], [])] == [0, 0]


def test_a_projects_own_budget_does_not_lift_the_question(server, repo, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", "0.01")
    repo.write({".ensemble/config.yaml": "budget: 1000\n"})
    assert (run_cli("review").exit_code, server.requests) == (2, [])


def test_an_unknown_price_is_said_and_is_not_zero(server):
    script(server, CLEAN)
    assert "price of openai/alpha" in run_cli("review", *SEATS).stderr
    assert run_json("review", *SEATS, "--fresh")[1]["members"][0]["cost"] is None


def test_the_budget_counts_repairs_and_the_merge(server, home):
    prices = "".join(f"  openai/{name}: {{input_price: 10, output_price: 10}}\n" for name in ("alpha", "beta", "gamma"))
    (home / "config.yaml").write_text(f"model_settings:\n{prices}")

    def costly(request):
        answer = {"findings": [finding()]} if "could not be used" in request.text else "Prose."
        return Reply(answer, output_tokens=request.body["max_tokens"])

    script(server, costly)
    code, result = run_json("review", *SEATS, "--budget", "0.15")
    assert 0 < result["usage"]["cost"] <= 0.15
    assert code != 0
    assert "budget" in " ".join(result["problems"])


def test_the_estimate_counts_tool_turns_for_an_agent_that_has_tools(server, repo):
    header = "---\nname: {}\ndescription: Answers.\ntools: {}\n---\nAnswer."
    repo.write({f".ensemble/agents/{n}.md": header.format(n, tools) for n, tools in [("aa", "[]"), ("bb", "read")]})
    bare, reading = (run_json("ask", f"@{name} why?", "--dry-run")[1]["estimate"] for name in ("aa", "bb"))
    assert (bare["calls"], reading["calls"]) == (1, 2)
    assert reading["input_tokens"] >= 3 * bare["input_tokens"]


def test_the_list_of_runs_shows_what_each_cost(server):
    script(server, CLEAN)
    cost = run_json("review")[1]["usage"]["cost"]
    assert [run["cost"] for run in run_json("runs", "list")[1]] == [pytest.approx(cost)]
    assert f"${cost:.4f}" in run_cli("runs", "list").stdout
