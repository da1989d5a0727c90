import json
import subprocess
import sys
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ensemble
from ensemble.merging.accounting import account
from ensemble.merging.docket import Docket
from ensemble.merging.outcome import Group, Merged
from ensemble.results import STANDINGS, Answer, Finding, Source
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

pytestmark = pytest.mark.usefixtures("change")

REVIEWS = {
    "alpha": {"findings": [finding(), finding("Empty carts divide by zero", quote="len(prices)", severity="low")]},
    "beta": {"findings": [finding()]},
    "gamma": {"findings": [finding("Docstring missing", quote="def mean", severity="low")]},
}


def arbiter(request):
    wanted, ids = request.schema["properties"], ids_by_title(request)
    if "ranking" in wanted:
        best = ids["Empty carts divide by zero"][0][0]
        return {"reason": "Finds most.", "ranking": [best, *sorted(set("ABC") - {best})]}
    if "groups" in wanted:
        return confirm_by_title(request)
    dropped = [{"ids": ids.pop("Docstring missing"), "reason": "Style."}]
    return {
        "findings": [{"sources": i, "title": f"New: {t}", "severity": "high"} for t, i in ids.items()],
        "dropped": dropped,
    }


@pytest.mark.parametrize(
    ("strategy", "calls"), [("vote", 0), ("judge", 1), ("synthesis", 1), ("pick", 1), ("council", 4)]
)
def test_each_strategy_keeps_every_finding_whatever_the_order_of_the_members(server, strategy, calls):
    script(server, REVIEWS, arbiter)
    results = [
        ensemble.review_sync(models=order, strategy=strategy, arbiter="openai/beta") for order in permutations(MODELS)
    ]
    assert all(result.findings == results[0].findings and result.status == "complete" for result in results)
    assert sum(len(each.sources) for each in results[0].findings) == 4
    assert sum(map(is_merge, server.requests)) == calls  # the later orders came wholly from the cache


def test_a_pick_does_not_clear_the_findings_of_the_others(server):
    script(server, REVIEWS, arbiter)
    _, result = run_json("review", *SEATS, "--strategy", "pick")
    assert {f["title"]: f["standing"] for f in result["findings"]}["Docstring missing"] == "unconfirmed"


@given(st.lists(st.tuples(st.lists(st.sampled_from(["A1", "a2", "B1", "B2", "Z9", ""])), st.sampled_from(STANDINGS))))
def test_each_finding_is_in_exactly_one_group_whatever_a_strategy_says(said):
    def answer(member):
        findings = [Finding(title=f"{member}{n}", sources=[Source(member=member, index=n)]) for n in range(2)]
        return Answer(member=member, findings=findings)

    merged = account(
        Merged([Group(*group) for group in said]),
        Docket([answer("x"), answer("y")], {"x": "A", "y": "B"}),
        splits=False,
    )
    assert sorted(claim_id for group in merged.groups for claim_id in group.ids) == ["A1", "A2", "B1", "B2"]


def test_texts_are_written_into_one(server):
    written = {"answer": "Both.", "sources": ["A1", "B1"], "dropped": [{"ids": ["C1"], "reason": "Wrong."}]}
    script(server, lambda request: f"{request.model} thinks so.", written)
    result = ensemble.ask_sync("@General Why?", models=MODELS)
    assert (result.text, [claim.standing for claim in result.claims]) == ("Both.", ["confirmed", "dismissed"])


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [("crashing", "1 / 0", "ZeroDivisionError"), ("odd", "Merged([Group(['A1'], 'rejected')])", "ValueError")],
)
def test_a_users_strategy_that_fails_costs_no_answer(server, tmp_path, monkeypatch, name, answer, cause):
    source = f"from ensemble import Group, Merged\nasync def {name}(hearing):\n    return {answer}\n"
    (tmp_path / f"{name}.py").write_text(source)
    install_entry_points(tmp_path, monkeypatch, "ensemble.strategies", {name: f"{name}:{name}"})
    script(server, REVIEWS)
    code, result = run_json("review", *SEATS, "--strategy", name)
    assert (code, result["status"], len(result["findings"])) == (1, "degraded", 3)
    assert cause in result["problems"][0]


def write_reviews(folder):
    for member, review in REVIEWS.items():
        (folder / f"{member}.json").write_text(json.dumps(review))
    return sorted(folder.glob("*.json"))


def test_files_merge_by_vote_with_no_key_no_network_and_no_litellm(tmp_path):
    guarded = (
        "import socket, sys; socket.socket.connect = socket.getaddrinfo = sys.modules['litellm'] = None;"
        "from ensemble.cli import main; main()"
    )
    command = [sys.executable, "-c", guarded, "merge", "review", *write_reviews(tmp_path), "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    result = json.loads(done.stdout)
    assert (done.returncode, result["strategy"], len(result["findings"])) == (1, "vote", 3)


def test_files_merge_by_an_arbiter_who_sees_the_code_and_no_secret(server, tmp_path):
    key = "AKIA" + "Q7RT2M4XW9ZL3B6N"
    (tmp_path / "leak.json").write_text(json.dumps({"findings": [{"title": f"Key {key} is committed"}]}))
    script(server, None)
    _, result = run_json("merge", "review", *write_reviews(tmp_path), "--arbiter", "openai/judge")
    (request,) = server.requests
    assert "return total(prices)" in request.text
    assert key not in request.text + json.dumps(result)


def test_a_file_cannot_agree_with_itself(tmp_path):
    file = write_reviews(tmp_path)[0]
    assert "named twice" in run_cli("merge", "review", file, file).stderr


def test_what_a_file_had_dismissed_is_no_vote_and_stays_dismissed(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"findings": [finding(standing="dismissed", reason="Intended.")]}))
    (tmp_path / "b.json").write_text(json.dumps({"findings": [finding()]}))
    _, result = run_json("merge", "review", tmp_path / "a.json", tmp_path / "b.json", "--strategy", "vote")
    assert [f["standing"] for f in result["findings"]] == ["unconfirmed", "dismissed"]
    assert result["findings"][1]["reason"] == "Intended."
