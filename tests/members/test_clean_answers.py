"""An answer is clean only when it is that and nothing else, and only a review with nothing open is approved."""

import json

import pytest

from ensemble.members import cache
from tests.support.panel import SEATS, finding, ids_by_title, run_cli, run_json, script, small_change, step
from tests.support.replies import ToolCall, cut_off
from tests.support.wires import responses

CLEAN = '{"findings": []}'
BUG = finding("Anyone can run commands", severity="critical")
FOUND = json.dumps({"findings": [BUG]})
NIT = json.dumps({"findings": [finding("A name is unclear", severity="low")]})
PROSE = "There is a critical SQL injection in total."
ALONE = ["-m", "openai/alpha", "--strategy", "vote"]
DOUBTFUL = [
    f"I could not review this change: it is too long.\n```json\n{CLEAN}\n```",
    f"{CLEAN}\nThe diff seems truncated.",
    f"Je n'ai pas pu lire ce code. {CLEAN}",
    '{"findings": [], "summary": "Unable to review", "verdict": "request_changes"}',
    '{"findings": [], "reviewed": false}',
    '{"findings": [], "notes": ["The first price is skipped"]}',
    f'{{"findings": [{json.dumps(BUG)}], "findings": []}}',
    f"{PROSE}\n{CLEAN}",
    PROSE,
]
REASONING = [f"<think>I might say {CLEAN} but", f"So {CLEAN} it is?</think>", f"<thinking>{CLEAN}</thinking>"]


@pytest.fixture(autouse=True)
def change(repo):
    small_change(repo)


def then(first, repair):
    return lambda request: repair if "could not be used" in request.text else first


def titles(result):
    return [each["title"] for each in result["findings"]]


@pytest.mark.parametrize(
    "answer",
    [
        CLEAN,
        f"```json\n{CLEAN}\n```\n",
        f"<think>Is it critical? {FOUND} No.</think>\n{CLEAN}",
        f"Is it critical? {FOUND} No.\n</think>\n```\n{CLEAN}\n```",
        '{"findings": [], "error": null}',
    ],
)
def test_a_bare_empty_list_is_clean_and_cached(server, answer):
    script(server, answer)
    for _ in range(2):
        code, result = run_json("review", *ALONE)
        assert (code, result["verdict"], result["status"], len(server.requests)) == (0, "approve", "complete", 1)


@pytest.mark.parametrize(
    ("first", "repair"), [*((each, each) for each in DOUBTFUL + REASONING), *((each, CLEAN) for each in DOUBTFUL)]
)
def test_a_doubtful_answer_neither_passes_nor_is_cached(server, first, repair):
    script(server, then(first, repair))
    code, doubted = run_json("review", *ALONE)
    assert code in (1, 3)
    script(server, CLEAN)
    _, result = run_json("review", *ALONE)
    # Asking again clears a mere failure, but not words that may name a defect.
    claimed = any(each["severity"] != "low" for each in doubted["findings"])
    assert (result["verdict"], result["members"][0]["reused"]) == ("request_changes" if claimed else "approve", 0)


@pytest.mark.parametrize(("words", "verdict"), [("It is too long for me.", "approve"), (PROSE, "request_changes")])
def test_a_later_review_forgets_a_failure_but_not_a_claim(server, words, verdict):
    script(server, words)
    run_json("review", *ALONE)
    script(server, CLEAN)
    assert run_json("review", *ALONE)[1]["verdict"] == verdict


@pytest.mark.parametrize("answer", [f"Perhaps {CLEAN}</think>{FOUND}", f'{FOUND[:-3]}, "fix": "</think>"}}]}}'])
def test_the_answer_is_what_follows_the_reasoning(server, answer):
    script(server, answer)
    assert (titles(run_json("review", *ALONE)[1]), len(server.requests)) == ([BUG["title"]], 1)


def test_reasoning_is_no_text_answer(server):
    script(server, "<think>Let me see")
    assert run_json("ask", "@Fast Context Why?", *ALONE)[0] == 3


@pytest.mark.parametrize("repair", [CLEAN, NIT, PROSE, '{"error": "no"}', cut_off()])
@pytest.mark.parametrize("first", [PROSE, f"{PROSE}\n{NIT}", json.dumps({"findings": [{"what": PROSE}]})])
def test_what_a_repair_loses_stays_in_the_report_and_the_store_and_blocks(server, first, repair):
    script(server, {"alpha": then(first, repair), "beta": CLEAN, "gamma": CLEAN})
    code, result = run_json("review", *SEATS)
    assert {each["standing"] for each in result["findings"] if PROSE in each["detail"]} == {"unconfirmed"}
    assert code == 1
    assert PROSE in run_cli("runs", "show", "--format", "markdown").stdout


@pytest.mark.parametrize("first", [{"findings": [BUG, {"line": 2}]}, {"findings": [BUG | {"file": ["a", "b"]}]}])
def test_a_repair_cannot_lower_a_severity(server, first):
    script(server, then(first, {"findings": [BUG | {"severity": "low"}]}))
    assert run_json("review", *ALONE)[0] == 1


def test_a_faithful_repair_leaves_nothing_over(server):
    script(server, then(PROSE, {"findings": [finding(PROSE, severity="critical")]}))
    _, result = run_json("review", *ALONE)
    assert (titles(result), result["status"]) == ([PROSE], "complete")


def test_an_apology_beside_findings_does_not_count_as_a_review(server):
    script(server, f"I was unable to read most of it.\n{NIT}")
    code, result = run_json("review", *ALONE)
    assert (code, titles(result)) == (3, ["A name is unclear"])


def test_the_words_of_a_failed_member_are_shown_and_do_not_block(server):
    script(server, {"alpha": "It looks fine to me.", "beta": CLEAN, "gamma": CLEAN})
    code, result = run_json("review", *SEATS)
    assert (code, result["status"], result["verdict"]) == (0, "degraded", "comment")
    assert result["findings"][0]["detail"] == "It looks fine to me."


UNSIGNED = ["Jeder Besucher kann hier beliebige Befehle ausführen.", "任何访问者都可以在这里执行任意命令。"]


@pytest.mark.parametrize(("word", "code"), [("confirmed", 1), ("dismissed", 0)])
@pytest.mark.parametrize("json_beside", ["", CLEAN, NIT])
@pytest.mark.parametrize("words", UNSIGNED)
def test_the_arbiter_rates_prose_in_any_language_and_cannot_remove_it(server, words, json_beside, word, code):
    def arbiter(request):
        rulings = [(ids, word if words in title else "minor") for title, ids in ids_by_title(request).items()]
        return {"groups": [{"ids": ids, "ruling": said, "severity": "high", "reason": "So."} for ids, said in rulings]}

    script(server, {"alpha": CLEAN, "beta": f"{words}\n{json_beside}", "gamma": CLEAN}, arbiter)
    exit_code, result = run_json("review", *SEATS)
    assert (exit_code, [each["standing"] for each in result["findings"] if words in each["detail"]]) == (
        code,
        ["unconfirmed"],
    )


def test_an_arbiter_need_not_rule_on_leftover_words(server):
    script(server, {"alpha": CLEAN, "beta": "It looks fine to me.", "gamma": CLEAN}, {"groups": []})
    code, result = run_json("review", *SEATS)
    assert (code, [(seat["status"], seat["calls"]) for seat in result["mergers"]]) == (0, [("ok", 1)])


def test_a_few_words_beside_findings_are_quoted_and_cost_no_call(server):
    script(server, f"{NIT}\nAnyone can pay nothing.")
    for _ in range(2):
        _, result = run_json("review", *ALONE)
        assert ("Anyone can pay nothing." in str(result["notes"]), len(server.requests)) == (True, 1)


@pytest.mark.parametrize(("final", "code"), [([FOUND], 1), ([CLEAN], 0), ([], 3)])
def test_commentary_is_never_the_answer(server, monkeypatch, final, code):
    def with_commentary(request, reply, answer=responses.answer):
        body = answer(request, reply)
        (item,) = body["output"]
        later = [item | {"phase": "final_answer", "content": [item["content"][0] | {"text": text}]} for text in final]
        return body | {"output": [item | {"phase": "commentary"}, *later]}

    monkeypatch.setattr(responses, "answer", with_commentary)
    script(server, CLEAN)
    assert run_json("review", "-m", "openai/responses/alpha", "--strategy", "vote")[0] == code


def test_answers_of_the_first_cache_format_are_not_reused(server, monkeypatch):
    script(server, CLEAN)
    with monkeypatch.context() as earlier:
        key = cache.cache_key
        earlier.setattr(cache, "cache_key", lambda *parts: key(*parts[-2:]))
        _, old = run_json("review", *ALONE)
    script(server, FOUND)
    assert run_json("review", *ALONE)[0] == 1
    assert run_json("runs", "show", old["id"])[1]["verdict"] == "approve"


def ruling(request, word):
    return json.dumps({"groups": [{"ids": ids_by_title(request)[BUG["title"]], "ruling": word, "reason": "Checked."}]})


@pytest.mark.parametrize(
    "arbiter",
    [
        lambda request: f"<think>{ruling(request, 'dismissed')}",
        lambda request: f"{ruling(request, 'dismissed')} Or rather {ruling(request, 'confirmed')}",
        lambda request: f"I could not check these. {ruling(request, 'dismissed')}",
        lambda request: then("A1, B1 or C1 is real.", ruling(request, "dismissed"))(request),
    ],
)
def test_a_doubtful_ruling_clears_nothing(server, arbiter):
    script(server, {"alpha": FOUND, "beta": CLEAN, "gamma": CLEAN}, arbiter)
    assert run_json("review", *SEATS)[0] == 1


def test_a_repair_cannot_lose_a_step_of_a_plan(server):
    script(server, then("First migrate the orders table.", {"steps": [step("Write docs")]}))
    _, result = run_json("plan", "Limit the rate", *ALONE)
    assert [each["standing"] for each in result["steps"] if "orders table" in each["detail"]] == ["unconfirmed"]


@pytest.mark.parametrize("last", ["All done.", ToolCall("list")])
def test_an_agent_stopped_at_its_turn_limit_is_incomplete_and_its_files_are_listed(server, monkeypatch, last):
    def agent(request):
        write = ToolCall("write", {"path": f"part{len(request.tool_results)}.txt", "content": "x"})
        return write if request.tools else last

    monkeypatch.setenv("ENSEMBLE_MAX_TURNS", "3")
    script(server, agent)
    code, result = run_json("ask", "@General Write five files", "--allow-write", "-m", "openai/alpha")
    assert (code, result["status"]) == (3, "incomplete")
    assert any("turn limit" in each and "It wrote part0.txt, part1.txt." in each for each in result["problems"])


def test_an_open_finding_is_not_approved(server):
    script(server, {"alpha": NIT, "beta": CLEAN, "gamma": CLEAN})
    code, result = run_json("review", *SEATS, "--strategy", "vote")
    assert (code, result["findings"][0]["standing"], result["verdict"]) == (0, "unconfirmed", "comment")
    assert "Approved" not in run_cli("runs", "show").stdout


@pytest.mark.parametrize(("state", "verdict"), [("done", "approve"), ("partial", "comment"), ("missing", "comment")])
def test_an_unfinished_plan_is_not_approved(server, tmp_path, state, verdict):
    (plan := tmp_path / "plan.json").write_text(json.dumps({"steps": [step("Add a limit")]}))
    script(server, {"findings": [], "steps": [{"id": "1", "state": state}], "unplanned": []})
    assert run_json("review", "--plan", plan, *ALONE)[1]["verdict"] == verdict
    assert ("Approved" in run_cli("runs", "show").stdout) == (verdict == "approve")
