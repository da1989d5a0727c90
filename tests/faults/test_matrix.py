"""Each fault on the three wire formats at once. `Trial.run` checks what must hold of every run."""

import re

import pytest

from tests.faults.faults import FAULTS, SLOW
from tests.faults.trial import SPARES, WIRES, Books, Trial, configure, name_of, no_backoff
from tests.support.panel import run_json, small_change
from tests.support.server import provider_variables

FAULTY, HEALTHY = list(map(name_of, WIRES)), list(map(name_of, SPARES))
# The panel, who fails as a member, who fails in the merge, and the exit code.
SCENES = {
    "members": (WIRES + SPARES, FAULTY, [], 1),
    "arbiters": (WIRES + SPARES[:1], [], FAULTY, 1),
    "members and every arbiter": (WIRES + SPARES, FAULTY, HEALTHY, 1),
    "everyone": (WIRES, FAULTY, [], 3),
}


@pytest.fixture(autouse=True)
def change(repo, home):
    small_change(repo)
    configure(home)
    with no_backoff():
        yield


def failures(seats):
    return {seat["name"]: seat["error"] for seat in seats if seat["status"] == "failed"}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_costs_nothing_else(server, fault, scene):
    models, members, mergers, exit_code = SCENES[scene]
    failing = {"members": members, "mergers": mergers}

    def deal(model, role, part, attempt):
        return fault if model in failing[role] else None

    trial = Trial(deal, models, finders=[name_of(models[-1])], budget=2, timeout=1 if fault in SLOW else 60)
    code, result = trial.run(server)
    assert code == exit_code
    for role, names in failing.items():
        assert list(failures(result[role])) == names
        assert all(re.search(FAULTS[fault][1], error) for error in failures(result[role]).values())
    assert ("merged by vote" in result["problems"][-1]) == (mergers == HEALTHY)


@pytest.mark.parametrize("fault", ["429", "503", "dropped"])
def test_a_passing_fault_leaves_no_trace(server, fault):
    trial = Trial(lambda model, role, part, attempt: fault if attempt == 1 else None, WIRES, finders=["beta"])
    code, result = trial.run(server)
    assert (code, result["status"], result["findings"][0]["standing"]) == (1, "complete", "confirmed")


def test_an_empty_repair_of_prose_does_not_count(server):
    trial = Trial(lambda model, role, part, attempt: "prose" if attempt == 1 else None, WIRES, finders=["beta"])
    code, result = trial.run(server)
    assert (code, result["parts"][0]["answered"]) == (3, ["beta"])


@pytest.mark.parametrize("down", WIRES)
def test_a_refused_connection_of_a_member_and_of_the_arbiter(server, refused_url, monkeypatch, down):
    for name, value in provider_variables(refused_url).items():
        if name.startswith(down.partition("/")[0].upper()):
            monkeypatch.setenv(name, value)
    server.respond = Books(Trial(None, WIRES, finders=FAULTY), lambda *question: None).respond
    code, result = run_json("review", *(word for model in WIRES for word in ("-m", model)), "--arbiter", down)
    assert (code, result["status"], [f["standing"] for f in result["findings"]]) == (1, "degraded", ["confirmed"] * 2)
    for role in ("members", "mergers"):
        assert "The connection to" in failures(result[role])[name_of(down)]


def test_when_no_connection_can_be_made_nothing_passes(server, refused_url, monkeypatch):
    for name, value in provider_variables(refused_url).items():
        monkeypatch.setenv(name, value)
    code, result = run_json("review", *(word for model in WIRES for word in ("-m", model)))
    assert (code, list(failures(result["members"]))) == (3, FAULTY)
