"""The main job as a whole process, on the original rig where it is at hand and else on the benchmarks' copy."""

import importlib
import json
import sys

import pytest

from benchmarks import product
from benchmarks.rig import fixture, simulator
from benchmarks.rig.sandbox import WrongResultError, sandbox
from benchmarks.table import MISSED, print_table
from tests.support.paths import SHARED

ORIGINAL = SHARED / "rig"


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A sandbox on a simulator, and its calls."""
    if ORIGINAL.is_dir():
        monkeypatch.syspath_prepend(ORIGINAL)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        change = importlib.import_module("fixture").build(tmp_path)
        server = importlib.import_module("simulator").simulate(time_scale=0)
    else:
        change, server = fixture.build(tmp_path), simulator.simulate(simulator.INSTANT)
    with server as (url, calls), sandbox(url, change) as box:
        yield box, calls


def test_twelve_findings_become_seven_in_two_rounds(rig):
    box, calls = rig
    done = box.run(product.ENSEMBLE, "review", "--base", "main", *product.SEATS, "--format", "json", exit_code=1)
    result = json.loads(done.stdout)
    assert (len(result["findings"]), len(product.sources(result["findings"]))) == (7, 12)
    # With one call a seat, the members' calls are one round and the arbiter's is the other.
    assert (len(calls), [seat["calls"] for seat in result["members"] + result["mergers"]]) == (4, [1] * 4)

    result["findings"][0]["sources"].pop()
    with pytest.raises(WrongResultError, match="11 sources"):
        product.check_review(json.dumps(result))


def test_a_plan_has_five_steps_that_cite_all_three(rig):
    steps = json.loads(product.plan(rig[0]).stdout)["steps"]
    assert [sorted(source["member"] for source in step["sources"]) for step in steps] == [
        ["alpha", "beta", "gamma"]
    ] * 5


def test_a_run_that_tries_another_address_does_not_count(tmp_path):
    with simulator.simulate(0) as (allowed, _), simulator.simulate(0) as (other, calls):
        visit = f"import urllib.request; urllib.request.urlopen('{other}', b'')"
        with pytest.raises(WrongResultError, match="another address"), sandbox(allowed, fixture.build(tmp_path)) as box:
            box.run(sys.executable, "-c", visit, exit_code=1)
    assert not calls


def wrong():
    raise WrongResultError("6 findings")


@pytest.mark.parametrize(("name", "passes"), [("met", True), ("missed", False), ("wrong", False)])
def test_a_missed_target_or_a_wrong_result_fails_the_table(name, passes):
    rows = {"met": ("A", lambda: ["1 s", "met"]), "missed": ("B", lambda: ["9 s", MISSED]), "wrong": ("C", wrong)}
    assert print_table(["Case", "Time", "Result"], rows, [name, "met"]) is passes
