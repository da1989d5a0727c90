import json
import subprocess
import sys

import pytest

from ensemble.store.store import Store
from tests.support import replies
from tests.support.panel import SEATS, finding, run_cli, run_json, script, small_change, step
from tests.support.repository import Repository
from tests.support.runs import listed, status_of, take_calls

LONE = finding("An empty list divides by zero", line=6, quote="total(prices) / len(prices)", severity="low")


@pytest.fixture
def review(server, repo):
    """A stored review, in which only gamma saw the second finding."""
    small_change(repo)
    both = {"findings": [finding()]}
    script(server, {"alpha": both, "beta": both, "gamma": {"findings": [finding(), LONE]}})
    _, result = run_json("review", *SEATS)
    take_calls(server)
    return result


def start_run(run_id, folder):
    store = Store()
    store.start(run_id, agent="General", title="A \x1b[2Jtask", folder=str(folder), request="{}")
    store.close()


def test_a_missing_store_reads_as_empty_and_is_not_made(home):
    assert listed() == []
    assert run_cli("runs", "list").exit_code == run_cli("runs", "clear", "--all").exit_code == 0
    for verb in ("show", "status", "logs", "wait", "stop", "resume", "merge"):
        done = run_cli("runs", verb)
        assert (done.exit_code, "No run is stored yet" in done.stderr) == (2, True)
    assert list(home.iterdir()) == []


def test_a_run_is_listed_and_shown_as_it_was_printed(review, repo):
    [run] = listed()
    assert (run["id"], run["state"], run["outcome"]) == (review["id"], "completed", "request_changes")
    assert run["folder"] == str(repo.root)
    assert review["id"] in run_cli("runs", "list").stdout
    for name in ([], ["last"], [review["id"]], [review["id"][:3].upper()]):
        assert run_json("runs", "show", *name) == (0, review)
    for form in ("terminal", "markdown", "sarif", "html"):
        assert "The first price is skipped" in run_cli("runs", "show", "--format", form).stdout
    assert run_json("runs", "wait") == (1, review)


def test_the_members_own_answers(review):
    assert LONE["title"] in run_cli("runs", "show", "--member", "gamma").stdout
    assert LONE["title"] not in run_cli("runs", "show", "--member", "beta").stdout
    assert [each["member"] for each in run_json("runs", "show", "--answers")[1]["answers"]] == [
        "alpha",
        "beta",
        "gamma",
    ]
    assert "Did you mean 'gamma'?" in run_cli("runs", "show", "--member", "gama").stderr


def test_status_and_logs_tell_what_each_member_did(review):
    assert f"Run {review['id']}: completed (request_changes)" in run_cli("runs", "status").stdout
    log = run_cli("runs", "logs", "--follow").stdout
    assert all(text in log for text in ("beta (member): done", "alpha (merge): done", "Ended: request_changes"))


def test_listing_loads_nothing_heavy(review):
    code = "import sys; from ensemble.cli import cli; cli(['runs', 'list'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert review["id"] in words
    assert not {"pydantic", "rich", "litellm", "asyncio", "jinja2"} & set(words)


def test_last_prefers_the_current_project(repo, tmp_path, monkeypatch):
    repo.write({"src/a.py": ""})
    start_run("aa01", repo.root / "src")
    start_run("aa02", Repository.create(tmp_path / "other").root)
    assert status_of()["id"] == "aa01"
    monkeypatch.chdir(tmp_path)
    assert status_of()["id"] == "aa02"
    assert "\x1b" not in run_cli("runs", "list").stdout + run_cli("runs", "status").stdout


@pytest.mark.parametrize(
    ("name", "cause"), [("aa", "More than one"), *((n, "no run") for n in ("b", "", "%", "\udcff"))]
)
def test_a_name_must_fit_one_run(repo, name, cause):
    start_run("aa01", repo.root)
    start_run("aa02", repo.root)
    done = run_cli("runs", "status", name)
    assert (done.exit_code, cause in done.stderr) == (2, True)


def test_a_running_run_is_not_shown_resumed_or_cleared(repo):
    start_run("aa01", repo.root)
    for args in (["show"], ["resume"], ["merge"], ["clear", "aa01"]):
        done = run_cli("runs", *args)
        assert (done.exit_code, "still running" in done.stderr) == (2, True)
    assert run_cli("runs", "wait", "--timeout", "0").exit_code == 3
    run_cli("runs", "clear", "--all", "--yes")
    assert status_of()["state"] == "running"


def test_clearing_everything_asks_first_and_keeps_the_cache_unless_told(review, server):
    for answer in ("n\n", ""):
        assert run_cli("runs", "clear", stdin=answer).exit_code == 2
    assert len(listed()) == 1
    assert "Removed 1 run." in run_cli("runs", "clear", stdin="y\n").stdout
    assert listed() == []
    run_json("review", *SEATS)
    assert take_calls(server) == []
    assert "Removed 4 cached answers." in run_cli("runs", "clear", "--cache", "--yes").stdout
    run_json("review", *SEATS)
    assert len(take_calls(server)) == 4
    newer, older = listed()
    run_cli("runs", "clear", older["id"])
    assert listed() == [newer]


def test_merging_again_asks_no_member_and_keeps_the_first_run(review, server):
    code, voted = run_json("runs", "merge", "--strategy", "vote")
    assert (code, voted["strategy"], take_calls(server)) == (1, "vote", [])
    assert [each["standing"] for each in voted["findings"]] == ["confirmed", "unconfirmed"]
    assert run_json("runs", "merge", "--fail-on", "critical")[0] == 0
    _, judged = run_json("runs", "merge", "--strategy", "judge", "--arbiter", "openai/delta")
    assert [request.model for request in server.requests] == ["delta"]
    assert judged["usage"]["calls"] == 1
    assert run_json("runs", "merge", "--pick", "beta")[1]["strategy"] == "pick"
    assert run_json("runs", "show", review["id"])[1] == review


def test_merging_again_does_not_turn_an_incomplete_run_into_a_pass(server, repo):
    small_change(repo)
    script(server, {"alpha": {"findings": []}, "beta": replies.status(401), "gamma": replies.status(401)})
    run_json("review", *SEATS)
    assert run_json("runs", "merge", "--strategy", "vote")[0] == 3


def test_a_branch_has_no_say_in_merging_its_review_again(server, repo):
    repo.commit({"README": "Shop\n"})
    repo.git("checkout", "-q", "-b", "feature")
    small_change(repo)
    repo.commit({".ensemble/config.yaml": "arbiter: openai/lenient\n"})
    script(server, {"findings": [finding()]})
    run_json("review", "--base", "main", "--strategy", "vote", *SEATS)
    take_calls(server)
    assert run_json("runs", "merge", "--strategy", "judge")[0] == 1
    assert [request.model for request in server.requests] == ["alpha"]


def test_the_user_overrules_a_decision(server, repo):
    def decide(request):
        options = [{"summary": "Redis", "sources": ["A1"]}, {"summary": "Memory", "sources": ["B1"]}]
        groups = [{"ids": [each], "ruling": "confirmed"} for each in ("A1", "B1")]
        return {"decisions": [{"topic": "Where", "options": options, "chosen": 0}], "groups": groups}

    script(server, {"alpha": {"steps": [step("Use Redis")]}, "beta": {"steps": [step("Keep it in memory")]}}, decide)
    _, first = run_json("plan", "Add a cache", "--strategy", "judge", *SEATS[:4])
    _, second = run_json("runs", "merge", "--choose", "1=2")
    assert (first["decisions"][0]["chosen"], second["decisions"][0]["chosen"]) == (0, 1)
    assert first["steps"][0]["title"] != second["steps"][0]["title"]
    take_calls(server)
    assert run_cli("runs", "merge", "--fresh", "--format", "sarif").exit_code == 2
    assert take_calls(server) == []


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--choose", "redis"], "two numbers"),
        (["--choose", "1=1"], "no decision 1"),
        (["--pick", "delta"], "No member called"),
        (["--pick", "beta", "--choose", "1=1"], "only one"),
        (["--strategy", "vot"], "Did you mean 'vote'?"),
    ],
)
def test_a_bad_merge_spends_nothing(review, server, args, cause):
    done = run_cli("runs", "merge", *args)
    assert (done.exit_code, take_calls(server), len(listed())) == (2, [], 1)
    assert cause in done.stderr


def test_a_merge_says_why_it_cannot_be_resumed(repo):
    repo.write({"a.json": json.dumps({"findings": [finding()]})})
    run_json("merge", "review", "a.json", "--strategy", "vote")
    assert "is a merge" in run_cli("runs", "resume").stderr
