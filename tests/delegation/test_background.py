import asyncio
import json
import sys
import threading
from contextlib import suppress

import psutil
import pytest

import ensemble
from ensemble.cli.output import Output
from ensemble.delegation import background
from ensemble.errors import StoppedError
from tests.support import replies
from tests.support.panel import SEATS, finding, run_cli, run_json, script, small_change
from tests.support.runs import (
    PATIENCE,
    finished,
    gone,
    listed,
    logged,
    status_of,
    take_calls,
    until,
    write_agent,
)

FOUND = {"findings": [finding()]}
# Workers are left to run on their own, which is what Popen warns of.
pytestmark = pytest.mark.filterwarnings("ignore:subprocess .* is still running")


@pytest.fixture(autouse=True)
def no_worker_left(repo):
    small_change(repo)
    yield
    for run in listed():
        if run["state"] == "running":
            with suppress(psutil.Error):
                psutil.Process(run["pid"]).kill()


def test_the_id_comes_before_the_answers_and_the_repository_cannot_shadow_imports(server, repo):
    trap = "open('shadowed', 'w').close(); raise SystemExit(9)\n"
    repo.write({"json.py": trap, "ensemble/__init__.py": trap})
    go = threading.Event()
    script(server, lambda request: go.wait(PATIENCE) and FOUND)
    done = finished("review", "cart.py", *SEATS, "--background")
    run_id = done.stdout.strip()
    assert (done.returncode, status_of(run_id)["state"]) == (0, "running")
    go.set()
    code, result = run_json("runs", "wait", run_id)
    assert (code, result["id"], result["status"]) == (1, run_id, "complete")
    assert not (repo.root / "shadowed").exists()


def test_stop_ends_the_commands_and_keeps_the_paid_answers(server, home, tmp_path):
    sleep = f"import os, time; open({str(tmp_path / 'pid')!r}, 'x').write(str(os.getpid())); time.sleep(600)"
    settings = {"model_settings": {"slow": {"command": [sys.executable, "-c", sleep]}}}
    (home / "config.yaml").write_text(json.dumps(settings))
    script(server, FOUND)
    _, started = run_json("review", *SEATS[:4], "-m", "slow", "--background")
    until(lambda: logged("(member): done", 2))
    child = int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    assert "is cancelled" in run_cli("runs", "stop", started["id"]).stdout
    assert gone(child)
    until(lambda: gone(status_of()["pid"]))
    take_calls(server)
    run_json("runs", "resume")  # the command fails at once, as its file exists
    assert (take_calls(server), status_of(started["id"])["state"]) == (["merge"], "completed")


def test_a_run_that_is_stopped_at_once_calls_nobody(server):
    run_cli("plan", "Add a cache", *SEATS, "--background")
    run_cli("runs", "stop")
    assert (status_of()["state"], take_calls(server)) == ("cancelled", [])


def test_a_worker_that_dies_shows_as_failed(server):
    run_cli("review", *SEATS, "--background")
    psutil.Process(status_of()["pid"]).kill()
    done = run_cli("runs", "wait")
    assert (done.exit_code, done.stdout, status_of()["state"]) == (3, "", "failed")
    assert "its process died" in done.stderr


def test_a_worker_that_cannot_start_its_run_says_why(server, repo, monkeypatch):
    def undoing(*args, admit=background.admit):
        agents = admit(*args)
        repo.git("checkout", "cart.py")
        return agents

    monkeypatch.setattr(background, "admit", undoing)
    run_cli("review", *SEATS, "--background")
    done = run_cli("runs", "wait")
    assert (done.exit_code, "Nothing to review" in done.stderr) == (3, True)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--base", "nowhere"], "nowhere"),
        (["--strategy", "vot"], "vote"),
        (["-o", "out.md"], "runs wait"),
        (["-m", "openai/gpt-4o"], "confirm_above"),
    ],
)
def test_what_can_be_checked_fails_before_an_id_is_given(server, monkeypatch, args, cause):
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", "0")
    done = run_cli("review", *SEATS, "--background", *args)
    assert (done.exit_code, done.stdout, listed()) == (2, "", [])
    assert cause in done.stderr


def test_a_group_has_a_limit_and_fails_fast(server, home):
    write_agent(home, "one", "model: openai/alpha")
    write_agent(home, "two", "model: openai/beta")
    script(server, {"alpha": replies.status(401), "beta": "Never asked."})
    run_cli("ask", "@one @two look", "--background", "--concurrency", "1", "--fail-fast")
    code, result = run_json("runs", "wait")
    assert (code, len(result["runs"]), take_calls(server)) == (3, 2, ["alpha"])


def test_an_agents_file_detaches_only_for_a_person_and_never_a_review(server, home, monkeypatch):
    write_agent(home, "slow", "model: openai/alpha", "background: true")
    write_agent(home, "gate", "model: openai/alpha", "background: true", "output: review")
    assert run_json("ask", "@slow look")[1]["text"] == "OK"
    monkeypatch.setattr(Output, "on_screen", True)
    assert run_json("ask", "@slow look", "--foreground")[1]["text"] == "OK"
    assert "verdict" in run_json("ask", "@gate look")[1]
    assert run_json("ask", "@slow look")[1]["state"] == "running"
    assert run_json("runs", "wait")[1]["text"] == "OK"


async def test_stop_cancels_one_of_the_runs_in_a_process(server):
    go = threading.Event()
    script(server, {"alpha": replies.HANG, "beta": lambda request: go.wait(PATIENCE) and "Done."})
    stopped, other = (
        asyncio.create_task(ensemble.ask(name, agent="General", models=[f"openai/{name}"]))
        for name in ("alpha", "beta")
    )
    await asyncio.to_thread(until, lambda: len(server.requests) == 2)
    run_id = next(run["id"] for run in listed() if run["title"] == "alpha")
    await asyncio.to_thread(run_cli, "runs", "stop", run_id)
    with pytest.raises(StoppedError):
        await stopped
    go.set()
    assert (await other).text == "Done."
    assert {run["title"]: run["state"] for run in listed()} == {"alpha": "cancelled", "beta": "completed"}


def test_an_edit_after_the_command_returns_is_not_reviewed(server, repo):
    script(server, FOUND)
    run_id = run_cli("review", *SEATS, "--background").stdout.strip()
    repo.write({"cart.py": "later = 1\n"})
    assert run_cli("runs", "wait", run_id).exit_code == 1
    assert server.requests and not any("later = 1" in request.text for request in server.requests)
