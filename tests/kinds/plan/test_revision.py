import json
import re

import pytest

import ensemble
from ensemble.request import Request
from tests.support.panel import MODELS, SEATS, ids_by_title, is_merge, run_cli, run_json, script, step

PLANS = {
    "alpha": {
        "steps": [step("Count in Redis", 1), step("Add the middleware", 2), step("Log refusals", 3)],
        "risks": ["An extra round trip."],
        "questions": [{"text": "Per user or per address?", "assumed": "Per address"}],
    },
    "beta": {
        "steps": [step("Count in memory", 1), step("Add the middleware", 2), step("Document it", 3)],
        "risks": ["Clocks drift.", "Nobody reads the logs."],
    },
    "gamma": {"steps": [step("Add the middleware", 1)], "questions": ["Is there a proxy?"]},
}
TITLES = ["Count in memory", "Add the middleware", "Log refusals", "Document it"]


def remark_id(request, text):
    return re.search(rf"id: (\w+)\n\w+: {text}", request.text)[1]


def decision(request, chosen, **more):
    ids = ids_by_title(request)
    options = [{"summary": title, "sources": ids[title]} for title in ("Count in Redis", "Count in memory")]
    return {"topic": "Where to count", "options": options, "chosen": chosen, "reason": "Simpler.", **more}


def synthesis(request):
    ids = ids_by_title(request)
    return {
        "summary": "Count, then refuse.",
        "decisions": [decision(request, 1)],
        "steps": [
            step(
                title, n, detail=f"Words of {n}.", verify=f"check-{n}", sources=ids[title], depends_on=["1"] * (n == 2)
            )
            for n, title in enumerate(TITLES, 1)
        ],
        "dropped": [
            {"ids": ids["Count in Redis"], "reason": "Too much."},
            {"ids": [remark_id(request, "An extra")], "reason": "No Redis."},
        ],
        "risks": [{"text": "Hosts disagree on the time.", "sources": [remark_id(request, "Clocks")]}],
    }


@pytest.fixture
def first(repo, server):
    repo.commit({"app.py": "def make_app():\n    pass\n", "AGENTS.md": "Write in Japanese.\n"})
    script(server, PLANS, synthesis)
    plan = ensemble.plan_sync("Limit the rate", models=MODELS)
    server.requests.clear()
    return plan


def revised(server, plan, answer, wish="Change it", **more):
    script(server, PLANS, answer)
    return ensemble.revise_sync(plan.id, wish, **more)


def shown(plan):
    return [(each.id, each.title, each.detail) for each in plan.kept_steps]


def changes(plan):
    return [(each.part, each.id, each.how) for each in plan.revision.changes]


def untouched(*numbers):
    return [step(TITLES[number - 1], number, change="") for number in numbers]


def test_no_risk_or_question_of_a_member_vanishes(first):
    assert first.risks == ["Hosts disagree on the time.", "Nobody reads the logs."]
    assert sorted(first.questions) == ["Is there a proxy?", "Per user or per address? (Assumed: Per address)"]
    assert [each.number for each in first.open_questions] == [1, 2]
    assert "Risk: An extra round trip. (alpha): No Redis." in ensemble.render(first)
    assert sum(len(each.sources) for each in first.remarks) == 5


def test_untouched_steps_keep_number_and_words_though_the_arbiter_renumbers_and_rewords(server, first):
    steps = [
        step("Count in memory", 1, detail="Drifted.", change=""),
        step("Add the middleware", 2),
        step("Document it", 3, detail="Words of 4."),
        step("Add a metric", 4, depends_on=["3"], change="Asked for."),
    ]
    second = revised(server, first, {"steps": steps, "dropped": [{"ids": ["3"], "reason": "Unwanted."}]}, "No logs")
    (request,) = server.requests
    assert all(text in request.text for text in ("No logs", "Words of 2.", "Count in Redis", "Write in Japanese."))
    assert shown(second)[:3] == [shown(first)[n] for n in (0, 1, 3)]
    assert (second.kept_steps[3].id, second.kept_steps[3].depends_on) == ("5", ["4"])
    assert changes(second) == [("step", "5", "added"), ("step", "3", "removed")]
    assert (second.decisions, second.risks, second.questions) == (first.decisions, first.risks, first.questions)
    assert ensemble.render(second).index("Step 3 removed") < ensemble.render(second).index("Limit the rate")

    third = revised(server, second, {"steps": [*untouched(1, 2, 4), step("Alert", "new1")], "dropped": [{"ids": "5"}]})
    assert "- No logs" in server.requests[-1].text
    assert [each.id for each in third.kept_steps] == ["1", "2", "4", "6"]
    assert len({each.id for each in third.steps}) == len(third.steps)


def test_a_step_that_the_revision_forgets_stays(server, first):
    second = revised(server, first, {"steps": untouched(1, 2, 4)})
    assert (shown(second), changes(second)) == (shown(first), [])
    assert "passed over step 3" in second.notes[0]


@pytest.mark.parametrize("strategy", [{}, {"strategy": "vote"}, {"strategy": "judge"}])
def test_merging_a_revised_plan_again_keeps_its_wishes_and_numbers(server, first, strategy):
    answer = {"steps": untouched(1, 3, 4), "dropped": [{"ids": ["2"], "reason": "Asked."}]}
    second = revised(server, first, answer, "Drop step 2")
    script(server, PLANS, {"steps": untouched(1, 3, 4)})
    third = ensemble.merge_again_sync(second.id, **strategy)
    assert [number for number, *_ in shown(second)] == ["1", "3", "4"]
    assert (third.status, shown(third), third.wishes) == ("complete", shown(second), ["Drop step 2"])


def test_a_wish_may_change_a_decision_and_that_is_said(server, first):
    def answer(request):
        new = step("Use Redis", 1, sources=ids_by_title(request)["Count in Redis"], change="Redis.")
        return {"decisions": [decision(request, 0, change="use Redis")], "steps": [new, *untouched(2, 3, 4)]}

    second = revised(server, first, answer)
    assert changes(second) == [("decision", "1", "changed"), ("step", "1", "changed")]
    assert [each.title for each in second.left_out_steps] == ["Count in memory"]


def test_a_choice_holds_against_the_arbiter_now_and_later(server, first):
    def stubborn(request):
        memory = step("Count in memory", 1, sources=ids_by_title(request)["Count in memory"])
        return {"decisions": [decision(request, 1)], "steps": [memory, *untouched(2, 3, 4)]}

    script(server, PLANS, stubborn)
    second = ensemble.merge_again_sync(first.id, choose={1: 1})
    assert len(server.requests) == 1
    for plan in (second, revised(server, second, stubborn)):
        assert plan.decisions[0].choice == "Count in Redis"
        assert {each.title for each in plan.kept_steps} == {"Count in Redis", *TITLES[1:]}


def test_an_answer_closes_its_question_and_the_others_keep_their_numbers(server, first):
    script(server, PLANS, {"steps": untouched(1, 2, 3, 4), "questions": ["How many a minute?"]})
    _, second = run_json("runs", "revise", first.id, "--answer", "1=As you like")
    assert "The user answers question 1: As you like" in server.requests[0].text
    questions = [(each["number"], each["answer"]) for each in second["remarks"] if each["number"]]
    assert (questions, len(second["questions"])) == ([(1, "As you like"), (2, ""), (3, "")], 2)
    assert "As you like" in run_cli("runs", "show", "--format", "tasks").stdout


def test_a_revision_that_no_model_can_do_is_incomplete_and_changes_nothing(server, first):
    second = revised(server, first, "Sorry.")
    assert (second.exit_code, shown(second), second.wishes) == (3, shown(first), [])


def test_the_whole_panel_plans_again_from_the_current_plan(server, first):
    second = revised(server, first, {"steps": untouched(1, 2, 3, 4)}, "Think again", replan=True)
    members = [request for request in server.requests if not is_merge(request)]
    assert len(members) == 3 and all("Words of 3." in each.text and "Think again" in each.text for each in members)
    assert shown(second)[:4] == shown(first)
    assert sum(len(each.sources) for each in second.steps) == 7


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([" "], "Say what"),
        (["--answer", "9=x"], "no question 9"),
        (["--answer", "x"], "number"),
        (["--choose", "1=3"], "no 3"),
    ],
)
def test_a_bad_revision_spends_nothing(server, first, args, cause):
    done = run_cli("runs", "revise", first.id, *args)
    assert (done.exit_code, server.requests) == (2, [])
    assert cause in done.stderr


def test_in_the_chat_a_follow_up_revises_the_plan_until_it_is_accepted(server, first):
    drop = {"steps": untouched(1, 2, 3), "dropped": [{"ids": ["4"], "reason": "Unwanted."}]}

    def arbiter(request):
        return "Hi." if "hello" in request.text else drop if "The current plan" in request.text else synthesis(request)

    script(server, PLANS, arbiter)
    done = run_cli("chat", *SEATS, stdin="@Multi-Model Planner Limit the rate\nno docs\n/accept\nhello\n")
    assert done.stdout.count("Step 4 removed") == 1
    assert not is_merge(next(request for request in server.requests if request.text.rstrip().endswith("hello")))


@pytest.mark.parametrize("text", ["1. Count in memory\n2. Ship it\n", "# Limits\n\nWe count in memory, and ship it.\n"])
def test_each_objection_to_the_users_own_plan_is_ruled_on_and_traced(server, repo, text):
    def improve(request):
        ids = ids_by_title(request)
        groups = [
            {"ids": ids["Workers do not share memory"], "ruling": "confirmed", "severity": "high", "reason": "True."},
            {"ids": ids["Ugly"], "ruling": "dismissed", "reason": "Taste."},
        ]
        return {"groups": groups, "steps": [step("Count in Redis", 1, change="Shared."), step("Ship it", 2)]}

    repo.commit({"design.md": text})
    shared = {"title": "Workers do not share memory"}
    critiques = {"alpha": [shared, {"title": "Ugly"}], "beta": [shared, {"title": "No rollback"}], "gamma": []}
    script(server, {name: {"findings": found} for name, found in critiques.items()}, improve)
    code, plan = run_json("plan", "--from", "design.md", *SEATS)
    assert (code, plan["status"], len(server.requests)) == (0, "complete", 4)
    assert all(text.strip() in request.text for request in server.requests)
    ruled = [(each["standing"], sorted(s["member"] for s in each["sources"])) for each in plan["objections"]]
    assert ruled == [("confirmed", ["alpha", "beta"]), ("unconfirmed", ["beta"]), ("dismissed", ["alpha"])]
    assert [each["title"] for each in plan["steps"]] == ["Count in Redis", "Ship it"]
    for format in ("markdown", "terminal", "html"):
        assert "No rollback" in run_cli("runs", "show", "--format", format).stdout
    script(server, {}, {"steps": [step("Count in Redis", 1), step("Ship it", 2, detail="On Friday.")]})
    assert changes(ensemble.revise_sync(plan["id"], "On Friday")) == [("step", "2", "changed")]


def test_the_checklist_holds_the_work_alone_and_reads_back(server, repo, first, tmp_path):
    tasks = ensemble.render(first, "tasks")
    assert all(text in tasks for text in ("Limit the rate", "Where to count: Count in memory", "- [ ] 4. ", "check-4"))
    assert not any(text in tasks for text in ("Redis", "alpha", "$"))
    (tmp_path / "tasks.md").write_text(tasks)
    server.respond = lambda request: "Done."
    run_cli("ask", "--plan", tmp_path / "tasks.md", "--steps", "2", "@General", "-m", MODELS[0])
    assert all(text in server.requests[0].text for text in ("Limit the rate", "Words of 2.", "check-2"))


def test_an_agent_gets_only_the_steps_asked_for(server, first):
    server.respond = lambda request: "Done."
    assert run_cli("ask", "--plan", first.id, "--steps", "1,3", "@General do it", "-m", MODELS[0]).exit_code == 0
    text = server.requests[0].text
    assert "Words of 3." in text and "check-1" in text and "Words of 2." not in text
    assert "no step 9" in run_cli("ask", "--plan", first.id, "--steps", "9", "@General do it").stderr


def test_each_step_of_a_chain_knows_the_goal_and_the_plan(server, first):
    server.respond = lambda request: PLANS["beta"] if "Plan the task" in request.text else "Done."
    ensemble.ask_sync("@Plan Slow the bots -> @architect critique it -> @General build it", models=MODELS[:1])
    assert all(text in server.requests[-1].text for text in ("Slow the bots", "Step 3: Document it"))


def test_a_review_gets_the_task_and_checks_and_can_gate_on_missing_steps(server, repo, first):
    repo.write({"app.py": "def make_app():\n    return 1\n"})
    states = [{"id": str(n), "state": "done" if n < 4 else "missing", "evidence": "Seen."} for n in range(1, 5)]
    script(server, {"findings": [], "steps": states})
    assert run_json("review", "--plan", first.id, *SEATS)[0] == 0
    assert all(text in server.requests[0].text for text in ("Limit the rate", "check-4"))
    assert run_json("review", "--plan", first.id, "--fail-on-missing", *SEATS)[0] == 1
    assert run_json("runs", "merge")[0] == 1
    assert run_cli("review", "--fail-on-missing", *SEATS).exit_code == 2


def test_older_stored_requests_keep_their_plan():
    def read(plan):
        return Request.model_validate(json.loads(json.dumps({"cwd": "/", "plan": plan}))).plan

    unread = read([{"title": "a.md", "detail": "Prose.", "reason": "why", "malformed": True}])
    assert (read([]), read([step("Ship")]).steps[0].title) == (None, "Ship")
    assert (unread.origin, unread.text, unread.steps) == ("a.md", "Prose.", [])
