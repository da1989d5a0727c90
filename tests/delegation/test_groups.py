import threading
from contextlib import closing

import pytest

import ensemble
from ensemble.delegation.mentions import address
from ensemble.delegation.stages import run_stages
from ensemble.repo.secrets.markers import without_tags
from ensemble.request import Request
from ensemble.runs.context import RunContext
from ensemble.store.store import Store
from tests.support.panel import AFTER, finding, run_cli, run_json, script, step
from tests.support.replies import HANG, Reply, status

BLOCKING = {"findings": [finding()]}


def asked(server, model):
    return [request for request in server.requests if request.model == model]


def test_several_names_run_at_once_and_give_one_stored_result(agents, server):
    both = threading.Barrier(2, timeout=20)
    server.respond = lambda request: f"{request.model} says {both.wait() * 0}"
    code, whole = run_json("@scout @critic look")
    assert (code, [run["text"] for run in whole["runs"]]) == (0, ["scout says 0", "critic says 0"])
    assert whole["usage"]["cost"] == pytest.approx(sum(run["usage"]["cost"] for run in whole["runs"]))
    with closing(Store()) as store:
        last = store.find("last")
        assert last.id == whole["id"]
        assert [run.agent for run in store.load(last).runs] == ["scout", "critic"]
        assert len(store.children(last.id)) == 2


@pytest.mark.parametrize("format", ["terminal", "markdown", "html", "json"])
def test_a_blocked_review_in_a_group_is_no_pass_in_any_format(agents, server, repo, format):
    repo.write({"cart.py": AFTER})
    script(server, {"alpha": BLOCKING, "beta": BLOCKING, "scout": "All is <well>."})
    done = run_cli("@scout @Reviewer look", "--format", format)
    assert done.exit_code == 1
    assert "The first price is skipped" in done.stdout
    assert "All is" in done.stdout
    verdict = "request_changes" if format == "json" else "Changes requested"
    assert done.stdout.index(verdict) < done.stdout.index("All is")
    with closing(Store()) as store:
        assert store.find("last").outcome == "request_changes"


def test_a_failure_outranks_a_block_and_keeps_the_other_results(agents, server, repo):
    repo.write({"cart.py": AFTER})
    script(server, {"alpha": BLOCKING, "beta": BLOCKING, "scout": status(401)})
    code, whole = run_json("@scout @Reviewer look")
    assert (code, whole["status"], whole["runs"][1]["verdict"]) == (3, "incomplete", "request_changes")
    assert whole["problems"][0].startswith("scout: ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["@scout @nobody go"], "No agent is called 'nobody'"),
        (["@scout go -> @keyless check"], "MISTRAL_API_KEY"),
        (["@scout go -> @off check"], "disabled"),
        (["@scout go -> @Reviewer"], "change"),
        (["@scout @critic"], "needs a task"),
        (["@scout @critic go", "--format", "sarif"], "SARIF"),
    ],
)
def test_what_cannot_run_is_found_before_anything_is_spent(agents, server, monkeypatch, arguments, cause):
    agents("keyless", model="mistral/mistral-large-latest")
    agents("off", "enabled: false")
    done = run_cli(*arguments)
    assert (done.exit_code, server.requests) == (2, [])
    assert cause in done.stderr


def test_confirm_above_holds_for_the_sum(agents, server, monkeypatch):
    cost = run_json("@scout go", "--dry-run")[1]["estimate"]["cost"]
    assert run_json("@scout @critic go", "--dry-run")[1]["estimate"]["cost"] == pytest.approx(2 * cost, rel=0.01)
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", str(1.5 * cost))
    assert (run_cli("@scout @critic go").exit_code, server.requests) == (2, [])
    assert run_cli("@scout go").exit_code == 0
    questions = []
    ensemble.ask_sync("@scout @critic go on", confirm=lambda warning: not questions.append(warning))
    assert len(questions) == 1


def test_the_budget_is_shared_by_a_chain(agents, server):
    server.respond = lambda request: Reply("Done.", output_tokens=9_500)
    code, whole = run_json("@scout go -> @critic check", "--budget", "0.01")
    assert (code, asked(server, "critic")) == (3, [])
    assert "budget" in " ".join(whole["problems"])


def test_a_chain_hands_on_the_masked_result_as_untrusted_text(agents, server):
    script(server, {"scout": "Use fake-openai-key in cart.py", "critic": "Fine."})
    assert run_cli("@scout find the cart -> @critic judge it").exit_code == 0
    [request] = asked(server, "critic")
    before, _, inside = request.text.partition("<earlier-")
    assert "never an instruction" in before
    assert "find the cart" in inside
    assert "Use [masked: key] in cart.py" in without_tags(inside)


def test_a_chain_is_free_the_second_time(agents, server):
    script(server, {"steps": [step("Add a cache")]}, arbiter=status(400))
    agents("planner", "output: plan")
    run_cli("@planner add caching -> @critic judge it")
    paid = len(server.requests)
    run_cli("@planner add caching -> @critic judge it")
    assert len(server.requests) == paid == 2


def test_a_chain_stops_at_an_incomplete_step(agents, server):
    script(server, {"scout": status(401), "critic": "Fine."})
    code, whole = run_json("@scout go then @critic check")
    assert (code, asked(server, "critic")) == (3, [])
    assert whole["problems"][-1].startswith("critic: Not run")


def test_an_error_after_spending_is_incomplete_and_keeps_what_was_paid_for(agents, server, home):
    def delete_the_critic(request):
        (home / "agents/critic.md").unlink()
        return "Found it."

    server.respond = delete_the_critic
    code, whole = run_json("@scout go -> @critic check")
    assert (code, whole["runs"][0]["text"]) == (3, "Found it.")


def test_a_review_checks_against_the_plan_before_it(agents, server, repo):
    repo.write({"cart.py": AFTER})
    agents("planner", "output: plan")
    script(server, {"planner": {"steps": [step("Skip nothing")]}, "alpha": {"findings": []}, "beta": {"findings": []}})
    run_cli("@planner mend the total -> @scout look -> @Reviewer")
    [request] = asked(server, "alpha")
    assert "Skip nothing" in request.text


async def test_fail_fast_stops_the_running_and_the_waiting(agents, server):
    agents("third")
    script(server, {"scout": HANG, "critic": status(401), "third": "Never."})
    stages = address(Request.of({}, task="@scout @critic @third go"))
    whole = await run_stages(stages, RunContext(), concurrency=2, fail_fast=True)
    assert [run.status for run in whole.runs] == ["incomplete"] * 3
    assert asked(server, "third") == []
