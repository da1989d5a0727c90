import pytest

import ensemble
from tests.support.panel import MODELS, SEATS, ids_by_title, is_merge, run_cli, run_json, script, step
from tests.support.replies import status

PLANS = {
    "alpha": {
        "steps": [
            step("Count in Redis", 1),
            step("Fail open when Redis is down", 2, depends_on=["1"]),
            step("Add the middleware", 3, depends_on=["1"]),
            step("Exempt health checks", 4, depends_on=["3"]),
        ],
        "risks": ["An extra round trip."],
    },
    "beta": {"steps": [step("Count in memory", 1), step("Add the middleware", 2, depends_on=["1"])]},
    "gamma": {"steps": [step("Trust the proxy header", 1)]},
}


def decision(ids, chosen):
    options = [{"summary": title, "sources": ids[title]} for title in ("Count in Redis", "Count in memory")]
    return {"topic": "Where to count", "options": options, "chosen": chosen, "reason": "Simpler."}


def keep_all(request):
    """Chooses memory, and carelessly keeps the Redis steps too."""
    ids = ids_by_title(request)
    return {"decisions": [decision(ids, 1)], "groups": [{"ids": each, "ruling": "confirmed"} for each in ids.values()]}


def standings(result):
    return {each["title"]: each["standing"] for each in result["steps"]}


@pytest.fixture(autouse=True)
def project(repo):
    repo.commit({"app/main.py": "app = make_app()\n"})


def test_a_rejected_option_takes_only_its_own_dependents_with_it(server):
    script(server, PLANS, keep_all)
    _, result = run_json("plan", "Limit the rate", *SEATS, "--strategy", "judge")
    assert [title for title, standing in standings(result).items() if standing == "dismissed"] == [
        "Count in Redis",
        "Fail open when Redis is down",
    ]
    ids = {each["title"]: each["id"] for each in result["steps"]}
    middleware = next(each for each in result["steps"] if each["title"] == "Add the middleware")
    assert middleware["depends_on"] == [ids["Count in memory"]]
    assert result["decisions"][0]["options"][1]["sources"] == [{"member": "beta", "index": 0}]


def test_synthesis_restores_what_it_forgets_and_breaks_its_cycles(server):
    def write(request):
        ids = ids_by_title(request)
        steps = [
            step(
                "Count",
                1,
                sources=ids["Count in memory"],
                depends_on=["2"],
                files=["app/count.py"],
                new_files=["app/count.py"],
            ),
            step(
                "Wire",
                2,
                sources=ids["Add the middleware"],
                depends_on=["1"],
                files=["main.py", "app/count.py", "gone.py"],
            ),
        ]
        return {
            "decisions": [decision(ids, 1)],
            "steps": steps,
            "dropped": [{"ids": ids["Exempt health checks"], "reason": "None."}],
        }

    script(server, PLANS, write)
    code, result = run_json("plan", "Limit the rate", *SEATS)
    count, wire, restored, *left_out = result["steps"]
    assert (code, count["depends_on"], wire["depends_on"]) == (0, [], ["1"])
    assert any("cycle" in note for note in result["notes"])
    assert wire["flags"] == ["gone.py does not exist, and no step creates it."]
    assert (restored["title"], restored["standing"]) == ("Trust the proxy header", "unconfirmed")
    assert all(each["standing"] == "dismissed" and each["reason"] for each in left_out)
    assert len({(s["member"], s["index"]) for each in result["steps"] for s in each["sources"]}) == 7
    assert result["risks"] == ["An extra round trip."]


def test_the_user_overrules_a_decision_without_asking_the_members_again(server):
    script(server, PLANS, keep_all)
    first = ensemble.plan_sync("Limit the rate", models=MODELS, strategy="judge")
    server.requests.clear()
    script(server, PLANS, {"steps": [step("Add the middleware", 2)]})
    again = ensemble.merge_again_sync(first.id, choose={1: 1})
    assert [is_merge(request) for request in server.requests] == [True]
    assert "chosen: Count in Redis" in server.requests[0].text
    assert [each.title for each in again.steps if each.standing == "dismissed"] == ["Count in memory"]
    assert [each.chosen for each in again.decisions] == [0]


def test_the_user_picks_a_whole_plan_with_no_call(server):
    script(server, PLANS, keep_all)
    first = ensemble.plan_sync("Limit the rate", models=MODELS, strategy="judge")
    server.requests.clear()
    picked = ensemble.merge_again_sync(first.id, pick="beta")
    kept = [(each.title, each.depends_on) for each in picked.steps if each.standing == "confirmed"]
    assert (kept, server.requests) == ([("Count in memory", []), ("Add the middleware", ["1"])], [])


def test_when_no_arbiter_answers_every_step_stays(server):
    script(server, PLANS, status(400))
    code, result = run_json("plan", "Limit the rate", *SEATS)
    assert (code, result["status"], len(result["steps"])) == (0, "degraded", 6)
    assert standings(result)["Add the middleware"] == "confirmed"


def test_a_panel_of_one_needs_no_merge_and_sees_the_files_that_the_task_names(server):
    script(server, PLANS)
    _, result = run_json("plan", "Change main.py.", "-m", "openai/beta")
    (request,) = server.requests
    assert "app = make_app()" in request.text
    assert set(standings(result).values()) == {"confirmed"}


def test_the_task_comes_from_a_mention_a_file_or_stdin_also_outside_a_repository(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.txt").write_text("Limit the rate\r\n", encoding="utf-16")
    script(server, PLANS)
    for args, stdin in [
        (["@Multi-Model Planner Limit the rate"], None),
        (["plan", "-f", "task.txt"], None),
        (["plan"], "Limit the rate"),
    ]:
        code, result = run_json(*args, "-m", "openai/beta", stdin=stdin)
        assert (code, result["kind"], result["task"]) == (0, "plan", "Limit the rate")


@pytest.mark.parametrize(("args", "cause"), [([" "], "needs a task"), (["Go", "--format", "sarif"], "SARIF")])
def test_bad_usage_spends_nothing(server, args, cause):
    done = run_cli("plan", *args, *SEATS)
    assert (done.exit_code, server.requests) == (2, [])
    assert cause in done.stderr
