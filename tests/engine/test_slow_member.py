"""The slow member answers only once the test has seen the early ruling, so nothing here depends on a race."""

import threading

import pytest

import ensemble
from ensemble.engine import slow_member
from ensemble.events import Ruled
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
    small_change,
)
from tests.support.replies import Reply, status
from tests.support.runs import take_calls

OTHER = finding("An empty cart divides by zero", line=6, quote="/ len(prices)", severity="medium")


@pytest.fixture(autouse=True)
def change(repo, monkeypatch):
    small_change(repo)
    monkeypatch.setattr(slow_member, "SLOW_SECONDS", 0.1)


def slow(server, late, arbiter=confirm_by_title, member="gamma", others=None):
    ruling = threading.Event()

    def wait(request):
        assert ruling.wait(60), "no early ruling was asked for"
        return late

    def rule(request):
        ruling.set()
        return arbiter(request)

    early = {name: {"findings": [finding()]} for name in ("alpha", "beta", "gamma")} | (others or {})
    script(server, early | {member: wait}, rule)


def dismiss(request):
    return {"groups": [{"ids": ids, "ruling": "dismissed", "reason": "No."} for ids in ids_by_title(request).values()]}


async def test_rulings_are_shown_while_the_last_member_works_and_a_repeat_costs_no_call(server):
    shown, events = threading.Event(), []

    def listen(event):
        if isinstance(event, Ruled):
            events.append(event)
            shown.set()

    answer = {"findings": [finding()]}
    script(server, {"alpha": answer, "beta": answer, "gamma": lambda request: shown.wait(60) and answer})
    result = await ensemble.review(models=MODELS, on_event=listen)
    assert [(e.waiting_for, [f.standing for f in e.findings]) for e in events] == [("gamma", ["confirmed"])]
    assert [len(f.members) for f in result.findings] == [3]
    assert take_calls(server) == ["alpha", "beta", "gamma", "merge"]


@pytest.mark.parametrize("member", ["alpha", "gamma"])
def test_a_new_claim_takes_one_call_of_the_same_arbiter_and_a_rerun_none(server, member):
    estimate = run_json("review", *SEATS, "--dry-run")[1]["estimate"]
    slow(server, {"findings": [finding(), OTHER]}, member=member)
    _, first = run_json("review", *SEATS)
    assert [request.model for request in server.requests if is_merge(request)] == ["alpha", "alpha"]
    assert len(take_calls(server)) == first["usage"]["calls"] == estimate["calls"] - 3  # no member took a tool turn
    assert [(f["standing"], len(f["sources"])) for f in first["findings"]] == [("confirmed", 3), ("confirmed", 1)]
    for again in (["runs", "merge", "last", "--strategy", "judge"], ["review", *SEATS]):
        assert [f["sources"] for f in run_json(*again)[1]["findings"]] == [f["sources"] for f in first["findings"]]
        assert take_calls(server) == []


def test_plain_progress_lists_the_early_rulings(server):
    slow(server, {"findings": []})
    stderr = run_cli("review", *SEATS).stderr
    assert "Ruled so far, without gamma: 1 open finding, 0 set aside\n    confirmed, high: The first price" in stderr


def test_a_late_blocker_that_repeats_a_dismissal_gets_a_ruling_and_a_second_opinion(server):
    def arbiter(request):
        return confirm_by_title(request) if "second opinion" in request.text else dismiss(request)

    slow(server, {"findings": [finding()]}, arbiter, others={"beta": {"findings": []}})
    code, result = run_json("review", *SEATS)
    assert (code, [bool(f["dispute"]) for f in result["findings"]]) == (1, [True])
    assert take_calls(server).count("merge") == 3


@pytest.mark.parametrize(("member", "arbiter"), [("gamma", "alpha"), ("alpha", "beta")])
def test_a_slow_member_that_fails_costs_no_ruling(server, member, arbiter):
    slow(server, status(400), member=member)
    code, result = run_json("review", *SEATS)
    assert (code, result["status"], [f["standing"] for f in result["findings"]]) == (1, "degraded", ["confirmed"])
    assert [request.model for request in server.requests if is_merge(request)][-1] == arbiter


def test_a_late_claim_that_nobody_can_place_still_blocks(server):
    def arbiter(request):
        return status(400) if OTHER["title"] in request.text else dismiss(request)

    slow(server, {"findings": [OTHER | {"severity": "high"}]}, arbiter)
    code, result = run_json("review", *SEATS)
    assert (code, result["status"], len(result["findings"])) == (1, "degraded", 2)


@pytest.mark.parametrize(("delays", "flags"), [((2, 2, 2.2), []), ((0, 0, 1), ["--strategy", "synthesis"])])
def test_no_early_call_is_made_for_a_member_of_like_speed_or_another_strategy(server, delays, flags):
    answers = [[finding()], [finding()], [OTHER]]
    names = ("alpha", "beta", "gamma")
    script(server, {n: Reply({"findings": a}, delay=d) for n, a, d in zip(names, answers, delays, strict=True)})
    run_json("review", *SEATS, *flags)
    assert OTHER["title"] in next(filter(is_merge, server.requests)).text
