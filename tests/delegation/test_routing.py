import threading

import pytest

from ensemble import limits
from ensemble.models.calls import estimate_tokens
from tests.support.panel import AFTER, finding, run_cli, run_json, script
from tests.support.replies import Reply, ToolCall, status


def delegate(*names):
    return ToolCall("delegate", {"tasks": [{"agent": name, "task": f"Work, {name}."} for name in names]})


def main_calls(*turns):
    return lambda request: turns[len(request.tool_results)] if len(request.tool_results) < len(turns) else "All good."


def test_the_main_agent_may_answer_itself_and_knows_who_can_run(agents, server):
    agents("keyless", model="mistral/mistral-large-latest")
    agents("off", "enabled: false")
    result = run_json("ask", "hello")[1]
    [request] = server.requests
    assert (result["agent"], result["text"], request.model) == ("Main", "OK", "main")
    assert "delegate" in request.tools
    assert "scout (text): Knows about scout." in request.text
    assert "keyless" not in request.text
    assert "Knows about off" not in request.text


def test_delegates_run_at_once_cannot_delegate_and_count_in_the_cost(agents, server):
    both = threading.Barrier(2, timeout=20)

    def meet(request):
        both.wait()
        return f"By {request.model}." if request.tool_results else delegate("scout")

    script(server, {"main": main_calls(delegate("scout", "critic")), "scout": meet, "critic": meet})
    code, result = run_json("ask", "look", "--allow-web")
    assert (code, [run["text"] for run in result["runs"]]) == (0, ["By scout.", "By critic."])
    assert all("not available" in each.tool_results[0] for each in server.requests[3:5])
    assert not {"delegate", "write", "bash"} & {tool for each in server.requests[1:5] for tool in each.tools}
    assert "By critic." in server.requests[-1].tool_results[0]
    assert result["usage"]["calls"] == len(server.requests) == 6
    costs = [result["members"][0]["cost"], *(run["usage"]["cost"] for run in result["runs"])]
    assert result["usage"]["cost"] == pytest.approx(sum(costs))


@pytest.mark.parametrize(("answer", "code"), [({"findings": [finding()]}, 1), (status(401), 3)])
def test_the_main_agent_cannot_talk_a_review_away(agents, server, repo, answer, code):
    repo.write({"cart.py": AFTER})
    script(server, {"main": main_calls(delegate("Reviewer")), "alpha": answer, "beta": answer})
    done = run_cli("ask", "review this")
    assert done.exit_code == code
    assert done.stdout.startswith("Reviewer: Changes requested" if code == 1 else "Incomplete")
    assert "All good." in done.stdout


def test_a_review_that_could_not_start_is_no_pass(agents, server):
    script(server, {"main": main_calls(delegate("Reviewer"))})
    code, result = run_json("ask", "review this")
    assert code == 3
    assert result["problems"][0].startswith("Reviewer did not run")


@pytest.mark.parametrize("slip", [delegate("scout", "nobody"), delegate("ensemble:Main"), ToolCall("delegate")])
def test_a_bad_call_runs_nothing_and_can_be_mended(agents, server, slip):
    script(server, {"main": main_calls(slip, delegate("scout")), "scout": "Found."})
    code, result = run_json("ask", "look")
    assert server.requests[1].tool_results[0].startswith("Nothing ran")
    assert (code, len(result["runs"])) == (0, 1)


def test_the_main_agents_clock_stops_while_it_waits(agents, server):
    slow = Reply("Found.", delay=0.8)
    script(server, {"main": main_calls(delegate("scout"), delegate("critic")), "scout": slow, "critic": slow})
    run_cli("@General warm up")
    code, result = run_json("ask", "look", "--timeout", "1.5")
    assert (code, result["text"]) == (0, "All good.")


def test_delegates_share_the_budget(agents, server):
    script(server, {"main": Reply(tool_calls=[delegate("scout")], output_tokens=9_000), "scout": "Found."})
    code, result = run_json("ask", "look", "--budget", "0.01")
    assert (code, [request.model for request in server.requests]) == (3, ["main"])
    assert "budget" in result["runs"][0]["problems"][-1]


def test_confirm_above_holds_for_all_delegations_together(agents, server, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", str(1.9 * run_json("@scout go", "--dry-run")[1]["estimate"]["cost"]))
    script(server, {"main": main_calls(delegate("scout"), delegate("critic")), "scout": "Found."})
    code, result = run_json("ask", "look")
    assert (code, [run["agent"] for run in result["runs"]]) == (3, ["scout"])
    assert "confirm_above" in result["problems"][0]


def test_of_a_thousand_agents_those_that_match_are_listed(agents, server, repo):
    def file(number):
        job = "Tunes zeppelin engines." if number == 999 else "Looks after one more part of the system. " * 5
        return f"---\nname: agent-{number}\ndescription: {job}\n---\nWork."

    repo.write({f".claude/agents/{number}.md": file(number) for number in range(1000)})
    system = run_json("ask", "my zeppelin is slow", "--dry-run")[1]["system"]
    assert "agent-999 (text)" in system
    assert "Reviewer (review)" in system
    assert estimate_tokens(system) < limits.ROSTER_TOKENS + 1_000
