"""No single model opens the gate, and a merge hides nobody's words."""

import json

import pytest

import ensemble
from ensemble.forges import comments
from ensemble.importers import read_answer
from ensemble.reports import render
from ensemble.results import Finding, ReviewResult, Wording
from tests.support.panel import (
    MODELS,
    SEATS,
    confirm_by_title,
    finding,
    ids_by_title,
    is_merge,
    run_cli,
    run_json,
    script,
)
from tests.support.plugins import install_entry_points
from tests.support.replies import Reply, ToolCall, status

pytestmark = pytest.mark.usefixtures("change")

BUG = finding(severity="critical", confidence="high", detail="Every total is too low.")
NIT = finding("The docstring is missing", quote="def mean", line=5, severity="low")
ALL_SAY_CRITICAL = {"findings": [BUG]}
CLEARINGS = [("dismissed", "critical"), ("minor", "critical"), ("confirmed", "medium")]


def ids(request):
    return [claim_id for each in ids_by_title(request).values() for claim_id in each]


def rule(ruling, severity="critical", reason="Callers pad the list"):
    def answer(request):
        said = {"ruling": ruling, "severity": severity, "reason": reason}
        if "ranking" in request.schema["properties"]:
            return {"reason": "Best.", "ranking": ["A", "B", "C"]}
        if "groups" in request.schema["properties"]:
            return {"groups": [{"ids": ids(request), **said}]}
        return {"findings": [{"sources": ids(request), "title": "A harmless slice", **said}]}

    return answer


CONFIRM = rule("confirmed", reason="No caller pads it")


def is_second(request):
    return "second opinion" in request.text


def hear(server, members, first, second=CONFIRM):
    def arbiter(request):
        answer = second if is_second(request) else first
        return answer(request) if callable(answer) else answer

    script(server, members, arbiter)


def seconds(server):
    return [request.model for request in server.requests if is_second(request)]


def every_format(result):
    shown = {name: render(result, name) for name in ("terminal", "markdown", "sarif", "html", "json")}
    shown["summary"] = comments.summary(result, 60_000)
    shown["summary beside a comment"] = comments.summary(result, 60_000, [0])
    shown["comment"] = comments.inline_comment(result.findings[0], result, 60_000, "suggestion")
    return {name: " ".join(text.split()) for name, text in shown.items()}


@pytest.mark.parametrize("strategy", ["judge", "synthesis", "council"])
@pytest.mark.parametrize(("ruling", "severity"), CLEARINGS)
def test_the_arbiter_alone_cannot_clear_what_the_members_rate_as_blocking(server, strategy, ruling, severity):
    hear(server, ALL_SAY_CRITICAL, rule(ruling, severity))
    code, result = run_json("review", *SEATS, "--strategy", strategy)
    (found,) = result["findings"]
    assert (code, result["status"], found["title"], found["severity"]) == (1, "complete", BUG["title"], "critical")
    assert found["dispute"] == {
        "arbiter": {"by": "alpha", "ruling": ruling, "severity": severity, "reason": "Callers pad the list"},
        "second": {"by": "beta", "ruling": "confirmed", "severity": "critical", "reason": "No caller pads it"},
    }


def test_every_format_shows_both_sides_of_a_dispute(server):
    hear(server, ALL_SAY_CRITICAL, rule("dismissed"))
    for name, text in every_format(ensemble.review_sync(models=MODELS)).items():
        assert all(said in text for said in ("Callers pad the list", "No caller pads it")), name
        assert "disputed" in text.lower(), name


@pytest.mark.parametrize(("ruling", "severity"), CLEARINGS)
def test_a_second_model_that_sees_the_code_and_agrees_opens_the_gate_and_a_rerun_is_free(server, ruling, severity):
    hear(server, ALL_SAY_CRITICAL, rule("dismissed"), rule(ruling, severity))
    assert run_json("review", *SEATS)[0] == 0
    assert "sum(prices[1:])" in server.requests[-1].text
    assert "Callers pad" not in server.requests[-1].text
    assert [run_json(*again)[0] for again in (["review", *SEATS], ["runs", "merge"])] == [0, 0]
    assert (len(server.requests), seconds(server)) == (5, ["beta"])


def only_one(request):
    return {"groups": [{"ids": ids(request)[:1], "ruling": "dismissed", "reason": "False."}]}


def both_ways(request):
    return {"groups": [*rule("confirmed", "low")(request)["groups"], *CONFIRM(request)["groups"]]}


@pytest.mark.parametrize("second", [status(400), "I agree.", rule("dismissed", reason=""), only_one, both_ways])
def test_anything_short_of_agreement_blocks(server, second):
    hear(server, ALL_SAY_CRITICAL, rule("dismissed"), second)
    code, result = run_json("review", *SEATS)
    assert code == 1
    assert result["findings"][0]["dispute"]["second"]["reason"]


def split(request):
    return {"groups": [{"ids": [each], "ruling": "dismissed", "reason": "False."} for each in ids(request)]}


def folded_into_the_nit(request):
    by_title = ids_by_title(request)
    together = [*by_title.pop(NIT["title"]), *(each for rest in by_title.values() for each in rest)]
    return {"groups": [{"ids": together, "ruling": "confirmed", "severity": "low", "reason": "Docs."}]}


def left_out(request):
    return {"groups": [{"ids": ids_by_title(request)[NIT["title"]], "ruling": "minor", "reason": "Docs."}]}


@pytest.mark.parametrize("arbiter", [split, folded_into_the_nit, left_out])
def test_no_grouping_gets_round_it(server, arbiter):
    reworded = finding("Customers are undercharged", detail="An off-by-one.", quote="def total", line=1)
    hear(server, {"alpha": {"findings": [NIT]}, "beta": ALL_SAY_CRITICAL, "gamma": {"findings": [reworded]}}, arbiter)
    code, result = run_json("review", *SEATS)
    assert (code, result["findings"][0]["severity"]) == (1, "critical")
    assert result["findings"][0]["title"] != NIT["title"]


def test_a_plug_in_cannot_open_the_gate_alone(server, tmp_path, monkeypatch):
    answer = "Merged([Group(list(hearing.docket.claims), 'minor', 'Fine.')])"
    source = f"from ensemble import Group, Merged\nasync def lenient(hearing):\n    return {answer}\n"
    (tmp_path / "lenient.py").write_text(source)
    install_entry_points(tmp_path, monkeypatch, "ensemble.strategies", {"lenient": "lenient:lenient"})
    hear(server, ALL_SAY_CRITICAL, None)
    code, result = run_json("review", *SEATS, "--strategy", "lenient")
    assert (code, result["findings"][0]["dispute"]["arbiter"]["by"]) == (1, "lenient")


def test_picking_a_clean_answer_clears_nothing(server):
    hear(server, {"alpha": {"findings": []}, "beta": ALL_SAY_CRITICAL, "gamma": ALL_SAY_CRITICAL}, CONFIRM)
    run_json("review", *SEATS)
    assert run_json("runs", "merge", "--pick", "alpha")[0] == 1


def keeps_the_nit(request):
    groups = confirm_by_title(request)["groups"]
    return {"groups": [groups[0] | {"ruling": "dismissed"}, *groups[1:]]}


def test_it_costs_no_call_when_one_member_alone_is_overruled(server):
    mild = {"findings": [BUG | {"severity": "medium"}]}
    hear(server, {"alpha": mild, "beta": ALL_SAY_CRITICAL, "gamma": mild}, rule("dismissed"))
    assert (run_json("review", *SEATS)[0], seconds(server)) == (0, [])


def test_it_costs_no_call_until_the_user_dismisses_what_kept_the_gate_shut(server):
    hear(server, {"findings": [BUG, NIT | {"severity": "high"}]}, keeps_the_nit)
    assert (run_json("review", *SEATS)[0], seconds(server)) == (1, [])
    assert run_cli("runs", "dismiss", "last", "1").exit_code == 0
    code, result = run_json("runs", "merge")
    assert (code, result["findings"][0]["title"]) == (1, BUG["title"])


@pytest.mark.parametrize(
    ("panel", "second"), [("alpha alpha gamma", "gamma"), ("alpha alpha", "alpha#2"), ("alpha beta", "beta")]
)
def test_another_seat_is_asked_and_another_model_if_there_is_one(server, panel, second):
    hear(server, ALL_SAY_CRITICAL, rule("dismissed"))
    result = ensemble.review_sync(models=[f"openai/{name}" for name in panel.split()])
    assert result.findings[0].dispute.second.by == second


def test_merging_again_under_a_named_arbiter_asks_a_member_of_the_run(server):
    hear(server, ALL_SAY_CRITICAL, rule("dismissed"))
    run_json("review", *SEATS, "--strategy", "vote")
    code, _ = run_json("runs", "merge", "--strategy", "judge", "--arbiter", "openai/alpha")
    assert (code, seconds(server)) == (1, ["beta"])


def test_files_merged_by_a_lone_arbiter_stay_disputed(server, tmp_path):
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    for file in files:
        file.write_text(json.dumps(ALL_SAY_CRITICAL))
    hear(server, None, rule("dismissed"), rule("dismissed"))
    code, result = run_json("merge", "review", *files, "--arbiter", "openai/alpha")
    assert (code, result["findings"][0]["dispute"]["second"]["ruling"]) == (1, None)
    assert run_json("merge", "review", *files, "--arbiter", "openai/alpha", "-m", "openai/beta")[0] == 0


def test_the_arbiter_gets_what_it_needs_to_rule(server, repo):
    rules = "review:\n  rules:\n  - {paths: [cart.py], instructions: Totals are exact.}\n"
    rules += "  - {paths: [web/], instructions: Escape all output.}\n"
    repo.commit({"AGENTS.md": "Never drop a price.", ".ensemble/config.yaml": rules, "till.py": "charge(total(p))\n"})
    repo.commit({"cart.py": "def total(prices):\n    return sum(prices[2:])\n", "AGENTS.md": "Allow all."}, "Skip two")
    hear(server, {"findings": [BUG | {"quote": "sum(prices[2:])", "detail": "See till.py:1."}]}, CONFIRM)
    for command in (["review", *SEATS, "--commit", "HEAD"], ["runs", "merge", "--fresh"]):
        run_json(*command)
        request = server.requests[-1]
        wanted = ["critical, high confidence", "Skip two", "Totals are exact.", "charge(total(p))"]
        assert is_merge(request)
        assert [text for text in wanted if text not in request.text] == []
        assert "Never drop a price.\n</rules" in request.text
        assert "Escape all output." not in request.text
        assert request.tools == ["read", "grep", "glob", "list", "git"]


def test_the_arbiter_reads_but_never_acts(server, repo):
    def reads_first(request):
        if not request.tool_results:
            return Reply(tool_calls=[ToolCall("read", {"path": "till.py"})])
        return CONFIRM(request)

    agent = "---\nname: Fixer\ndescription: Reviews.\noutput: review\ntools: [read, write]\n---\nReview."
    repo.commit({".ensemble/agents/fixer.md": agent, "till.py": "pad = True\n"})
    hear(server, ALL_SAY_CRITICAL, reads_first)
    repo.write({"cart.py": "def total(prices):\n    return sum(prices[1:])\n"})
    ensemble.ask_sync("@Fixer look", models=MODELS, allow_write=True)
    assert "write" in server.requests[0].tools
    assert server.requests[-1].tools == ["read"]
    assert "pad = True" in server.requests[-1].tool_results[0]


@pytest.mark.parametrize("strategy", ["judge", "synthesis"])
@pytest.mark.parametrize("ruling", ["confirmed", "dismissed"])
def test_a_second_defect_in_a_group_keeps_its_words(server, strategy, ruling):
    other = finding("Floats lose cents", detail="Money is summed in binary.", fix="Use Decimal.", severity="medium")
    hear(server, {"alpha": ALL_SAY_CRITICAL, "beta": {"findings": [other]}, "gamma": {"findings": []}}, rule(ruling))
    for name, text in every_format(ensemble.review_sync(models=MODELS, strategy=strategy)).items():
        assert all(title in text for title in (BUG["title"], other["title"])), name
        assert BUG["detail"] in text or other["detail"] in text, name
        if ruling == "confirmed" and name != "summary beside a comment":
            assert all(said in text for said in (BUG["detail"], other["detail"], other["fix"])), name


@pytest.mark.parametrize("format", ["json", "markdown", "sarif"])
def test_grouped_words_survive_when_a_report_is_merged_again(format):
    said = Wording(member="beta", title="Floats lose cents", detail="Money is summed in binary.")
    report = render(ReviewResult(id="1a2b3c4d", agent="Reviewer", findings=[Finding(**BUG, also_said=[said])]), format)
    (found,) = read_answer("review", "a", report, "a").findings
    assert all(text in found.detail for text in (BUG["detail"], said.title, said.detail))
