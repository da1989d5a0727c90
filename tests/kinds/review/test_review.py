import json
import os
import threading
from dataclasses import replace

import pytest

import ensemble
from tests.support.panel import MODELS, SEATS, finding, ids_by_title, is_merge, run_cli, run_json, script, small_change
from tests.support.replies import Reply, ToolCall, cut_off, status

pytestmark = pytest.mark.usefixtures("change")

FOUND = {"findings": [finding()]}
CLEAN = {"findings": []}


def ruling(word, **more):
    return lambda request: {
        "groups": [{"ids": ids, "ruling": word, "reason": "Why.", **more} for ids in ids_by_title(request).values()]
    }


def test_members_work_at_once_and_alone_and_one_call_merges(server):
    all_asked = threading.Barrier(3, timeout=20)
    script(server, lambda request: (all_asked.wait(), FOUND)[1])
    code, result = run_json("review", *SEATS)
    assert (code, result["status"], result["verdict"], result["strategy"]) == (
        1,
        "complete",
        "request_changes",
        "judge",
    )
    (merged,) = result["findings"]
    assert sorted(source["member"] for source in merged["sources"]) == ["alpha", "beta", "gamma"]
    assert [is_merge(request) for request in server.requests] == [False, False, False, True]
    assert server.requests[-1].model == "alpha"
    assert not any(name in server.requests[-1].text for name in ("alpha", "beta", "gamma"))


# Away from OpenAI's own host, litellm takes the Responses API only for a model that is sent a reasoning effort.
@pytest.mark.parametrize(("panel", "gpt_wire"), [([], "openai"), (["--panel", "classic"], "responses")])
def test_three_vendors_with_their_tool_loops(server, panel, gpt_wire):
    script(server, lambda request: FOUND if request.tool_results else ToolCall("read", {"path": "cart.py"}))
    code, result = run_json("review", *panel)
    assert (code, result["status"], len(result["findings"][0]["sources"])) == (1, "complete", 3)
    assert {request.wire for request in server.requests} == {"gemini", "anthropic", gpt_wire}
    assert all("def mean" in request.tool_results[0] for request in server.requests if request.tool_results)
    assert result["usage"]["cost"] == pytest.approx(sum(seat["cost"] for seat in result["members"] + result["mergers"]))


def test_a_clean_change_is_approved_without_a_merge_call(server):
    script(server, CLEAN)
    code, result = run_json("review", *SEATS)
    assert (code, result["verdict"], len(server.requests)) == (0, "approve", 3)


@pytest.mark.parametrize(
    ("word", "severity", "gate", "code", "verdict"),
    [
        ("confirmed", "medium", "high", 0, "comment"),
        ("confirmed", "medium", "MEDIUM", 1, "request_changes"),
        ("minor", "high", "low", 0, "approve"),
        ("dismissed", "critical", "low", 0, "approve"),
    ],
)
def test_the_ruling_and_the_gate_decide(server, word, severity, gate, code, verdict):
    script(server, FOUND, ruling(word, severity=severity))
    exit_code, result = run_json("review", *SEATS, "--fail-on", gate)
    assert (exit_code, result["verdict"], result["findings"][0]["standing"]) == (code, verdict, word)


def test_the_first_prompt_holds_context_commits_rules_and_focus(server, repo):
    rules = "review:\n  rules:\n    - {paths: '*.py', instructions: Money is in cents.}\n"
    repo.commit({"AGENTS.md": "Never use floats.", ".ensemble/config.yaml": rules, "cart.py": "kept = 1\nold = 2\n"})
    repo.git("switch", "-qc", "topic")
    repo.commit({"cart.py": "kept = 1\nnew = 3\n"}, "Speed up the cart")
    script(server, CLEAN)
    done = run_cli("ask", "@Reviewer check the locking", *SEATS)
    assert "Reviewing branch topic against main" in done.stderr
    wanted = [
        "1  kept = 1\n2 -old = 2\n2 +new = 3",
        "Speed up the cart",
        "Never use floats.",
        "in cents",
        "the locking",
    ]
    assert all(text in server.requests[0].text for text in wanted)


def test_tools_read_the_snapshot_under_review(server, repo):
    repo.git("add", "-A")
    repo.write({"cart.py": "not staged\n"})
    script(server, lambda request: CLEAN if request.tool_results else ToolCall("read", {"path": "cart.py"}))
    run_json("review", "--staged", "-m", "openai/alpha")
    assert "prices[1:]" in server.requests[-1].tool_results[0]


def test_a_diff_from_stdin(server, repo):
    script(server, FOUND)
    code, result = run_json("review", "--diff", "-", *SEATS, stdin=repo.git("diff"))
    assert (code, result["findings"][0]["line"]) == (1, 2)


def test_one_model_takes_several_seats(server):
    script(server, FOUND)
    _, result = run_json("review", "-m", "openai/alpha", "-m", "openai/alpha", "--strategy", "vote")
    assert [member["name"] for member in result["members"]] == ["alpha", "alpha#2"]
    assert (len(server.requests), result["findings"][0]["standing"]) == (2, "confirmed")


@pytest.mark.parametrize(("lost", "code", "state"), [(["beta"], 0, "degraded"), (["beta", "gamma"], 3, "incomplete")])
def test_the_quorum(server, lost, code, state):
    script(server, lambda request: status(401) if request.model in lost else CLEAN)
    exit_code, result = run_json("review", *SEATS)
    assert (exit_code, result["status"]) == (code, state)
    assert result["problems"][0].startswith(f"Only {3 - len(lost)} of 3 models answered")


def test_the_next_member_takes_over_the_merge_and_then_vote(server):
    script(server, FOUND, lambda request: status(400) if request.model == "alpha" else ruling("minor")(request))
    code, result = run_json("review", *SEATS)
    assert (code, result["status"], [seat["status"] for seat in result["mergers"][:2]]) == (
        0,
        "degraded",
        ["failed", "ok"],
    )

    script(server, FOUND, status(400))
    code, result = run_json("review", *SEATS, "--fresh")
    assert (code, result["findings"][0]["standing"]) == (1, "confirmed")
    assert "merged by vote" in result["problems"][-1]


def test_what_the_arbiter_forgets_repeats_or_invents_is_accounted_for(server):
    def careless(request):
        ids = ids_by_title(request)
        twice = [{"ids": ids["Twice"], "ruling": word} for word in ("dismissed", "minor")]
        return {"groups": [*twice, {"ids": ["Z9"], "ruling": "confirmed"}]}

    script(server, {"findings": [finding("Twice"), finding("Forgotten")]}, careless)
    code, result = run_json("review", "-m", "openai/alpha")
    assert [(f["title"], f["standing"]) for f in result["findings"]] == [
        ("Forgotten", "unconfirmed"),
        ("Twice", "minor"),
    ]
    assert code == 1


def test_a_malformed_answer_is_asked_for_once_more(server):
    script(server, lambda request: FOUND if "could not be used" in request.text else "I have some worries.")
    code, result = run_json("review", "-m", "openai/alpha", "--strategy", "vote")
    assert (code, result["status"], len(server.requests)) == (1, "complete", 2)


def test_an_item_that_stays_malformed_blocks(server):
    script(server, {"findings": [{"problem": "Data is lost"}, finding(severity="low")]})
    code, result = run_json("review", "-m", "openai/alpha")
    kept = next(f for f in result["findings"] if f["malformed"])
    assert (code, kept["standing"], kept["sources"]) == (1, "unconfirmed", [{"member": "alpha", "index": 0}])
    assert "Data is lost" in kept["detail"]
    assert run_json("runs", "merge", "--fail-on", "critical")[0] == 1


def test_a_second_answer_cannot_drop_the_findings_of_the_first(server):
    first = {"findings": [finding(severity="dreadful")]}
    script(server, lambda request: CLEAN if "could not be used" in request.text else first)
    code, result = run_json("review", "-m", "openai/alpha")
    assert (code, result["findings"][0]["title"]) == (1, "The first price is skipped")


def unfinished(entry):
    return cut_off(f'{{"findings": [{json.dumps(entry)}, {{"file": "ca')


def test_nor_can_one_that_is_cut_off(server):
    first = {"bugs": [finding("One"), finding("Two")]}
    script(server, lambda request: unfinished(finding("One")) if "could not be used" in request.text else first)
    code, result = run_json("review", "-m", "openai/alpha", "--strategy", "vote")
    assert (code, "Two" in json.dumps(result["findings"])) == (3, True)


def test_an_answer_that_the_budget_cut_off_keeps_its_whole_entries_and_no_key(server, home):
    (home / "config.yaml").write_text("model_settings:\n  openai/alpha: {input_price: 0.001, output_price: 10}\n")
    reply = unfinished(finding(detail=f"It holds {os.environ['OPENAI_API_KEY']}."))
    script(server, lambda request: replace(reply, output_tokens=request.body["max_tokens"]))
    code, result = run_json("review", "-m", "openai/alpha", "--strategy", "vote", "--budget", "0.04")
    assert (code, len(result["findings"]), "--budget" in result["members"][0]["error"]) == (3, 1, True)
    assert os.environ["OPENAI_API_KEY"] not in json.dumps(result)


def test_an_endless_tool_loop_ends_at_the_turn_limit(server, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_MAX_TURNS", "3")
    script(server, ToolCall("list"))
    code, result = run_json("review", "-m", "openai/alpha")
    assert (code, len(server.requests), server.requests[-1].tools) == (3, 3, [])
    assert "turn limit" in result["members"][0]["error"]


def test_a_member_whose_prompt_was_cut_is_heard_but_not_counted(server, repo):
    repo.write({"big.py": "".join(f"value_{n} = compute({n}, offset={n * 7})\n" for n in range(900))})
    script(server, Reply(FOUND, input_tokens=2051))
    code, result = run_json("review", "-m", "openai/alpha", "--strategy", "vote")
    assert (code, result["members"][0]["status"], len(result["findings"])) == (3, "failed", 1)


def test_a_change_with_every_file_skipped_is_not_approved(server, repo):
    repo.commit()
    repo.write({"app.min.js": "{}\n"})
    code, result = run_json("review", *SEATS)
    assert (code, result["skipped"][0]["file"], server.requests) == (3, "app.min.js", [])


def test_a_tiny_model_never_approves(server):
    script(server, CLEAN)
    code, result = run_json("review", "-m", "openai/SmolLM2-135M-Instruct")
    assert (code, result["verdict"]) == (3, "incomplete")
    assert "too small to trust" in result["problems"][0]


def test_one_cause_at_several_places_is_one_finding(server):
    elsewhere = finding(line=6, quote="total(prices) / len(prices)", file="other.py")
    far = finding(file="lib.py", quote="", line=40)
    script(server, {"alpha": FOUND, "beta": {"findings": [elsewhere]}, "gamma": {"findings": [far]}})
    (merged,) = run_json("review", *SEATS)[1]["findings"]
    assert len(merged["sources"]) == 3


def test_a_change_is_checked_against_a_plan(server, tmp_path):
    (tmp_path / "plan.md").write_text("1. Sum the prices\n2. Add a test\n")

    def checked(second):
        steps = [{"id": "1", "state": "done"}, {"id": "2", "state": second, "evidence": "No test file."}]
        return {**CLEAN, "steps": steps, "unplanned": ["Skips a price"]}

    script(server, {"alpha": checked("missing"), "beta": checked("missing"), "gamma": checked("done")})
    check = run_json("review", *SEATS, "--plan", tmp_path / "plan.md")[1]["plan_check"]
    assert [(s["title"], s["state"]) for s in check["steps"]] == [("Sum the prices", "done"), ("Add a test", "missing")]
    assert check["unplanned"] == ["Skips a price"]


async def test_the_api_and_its_blocking_twin_agree_inside_a_running_loop(server):
    script(server, FOUND)
    first, second = await ensemble.review(models=MODELS), ensemble.review_sync(models=MODELS)
    assert first.findings == second.findings != []
    assert "cart.py:2" in ensemble.render(first, "markdown")


def test_a_misspelt_option_is_named():
    with pytest.raises(ensemble.UsageError, match="Did you mean 'models'"):
        ensemble.review_sync(model=MODELS)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--strategy", "jugde"], "Did you mean 'judge'"),
        (["--fail-on", "bad"], "fail_on"),
        (["--timeout", "0"], "timeout"),
        (["--panel", "fast"], "-m and --panel"),
        (["-o", "missing/out.md"], "Cannot write"),
        (["--budget", "1"], "price of openai/alpha"),
    ],
)
def test_bad_usage_spends_nothing(server, args, cause):
    done = run_cli("review", *SEATS, *args)
    assert (done.exit_code, done.stdout, server.requests) == (2, "", [])
    assert cause in done.stderr


def test_a_repair_cannot_swap_out_a_sound_finding(server, repo):
    def member(request):
        if "could not be used" in request.text:
            return {"findings": [finding("A nit", severity="low"), finding("Another nit", severity="low")]}
        return {"findings": [finding(), {"line": 2}]}

    small_change(repo)
    script(server, member)
    code, result = run_json("review", *SEATS[:2], "--strategy", "vote")
    sound = {each["title"] for each in result["findings"] if not each["malformed"]}
    assert (code, sound, len(result["findings"])) == (1, {finding()["title"], "A nit", "Another nit"}, 4)


def test_an_imported_finding_that_cannot_be_read_blocks(repo):
    repo.write({"a.json": '{"findings": [{"what": "Money is lost"}, {"title": "A nit"}]}', "b.json": "[]"})
    code, result = run_json("merge", "review", "a.json", "b.json", "--strategy", "vote")
    assert (code, [each["severity"] for each in result["findings"]]) == (1, ["high", "medium"])
