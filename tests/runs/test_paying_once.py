import json
import os
import signal
import sys

import psutil
import pytest

from tests.faults.trial import COMMANDS, fair_ruling
from tests.support import replies
from tests.support.panel import AFTER, SEATS, finding, run_cli, run_json, script, step
from tests.support.replies import ToolCall
from tests.support.runs import PATIENCE, finished, listed, logged, started, status_of, take_calls, until, write_agent

pytestmark = pytest.mark.usefixtures("change")

FOUND = {"findings": [finding()]}
GAMMA_FAILS = {"alpha": FOUND, "beta": FOUND, "gamma": replies.status(401)}


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize(
    ("name", "stage", "code", "state"),
    [
        ("SIGINT", "members", 130, "cancelled"),
        ("SIGINT", "merge", 130, "cancelled"),
        ("SIGTERM", "members", 130, "cancelled"),
        ("SIGKILL", "members", -9, "failed"),
    ],
)
def test_after_a_signal_the_same_command_pays_only_for_what_is_missing(server, name, stage, code, state):
    if stage == "members":
        script(server, {"alpha": FOUND, "beta": FOUND, "gamma": replies.HANG})
    else:
        script(server, FOUND, replies.HANG)
    with started("review", *SEATS) as process:
        until(lambda: logged("(member): done", 2) and len(server.requests) == (3 if stage == "members" else 4))
        assert status_of()["state"] == "running"
        process.send_signal(getattr(signal, name))
        stdout, stderr = process.communicate(timeout=PATIENCE)
    assert (process.returncode, stdout, status_of()["state"]) == (code, "", state)
    assert "Traceback" not in stderr
    assert run_cli("runs", "wait").exit_code == 3
    take_calls(server)
    script(server, FOUND)
    assert run_json("review", *SEATS)[1]["status"] == "complete"
    assert take_calls(server) == (["gamma", "merge"] if stage == "members" else ["merge"])


@pytest.mark.parametrize("again", [["review", *SEATS], ["runs", "resume"]])
def test_after_a_failed_member_only_it_and_the_merge_are_paid_for(server, again):
    script(server, GAMMA_FAILS)
    _, first = run_json("review", *SEATS)
    take_calls(server)
    script(server, FOUND)
    assert run_json(*again)[1]["status"] == "complete"
    assert take_calls(server) == ["gamma", "merge"]
    assert run_json("runs", "show", first["id"])[1]["status"] == "degraded"


@pytest.mark.parametrize("strategy", ["judge", "synthesis", "council", "pick"])
@pytest.mark.parametrize("kind", ["review", "plan"])
def test_merging_again_in_the_same_way_is_free(server, kind, strategy):
    script(server, FOUND if kind == "review" else {"steps": [step("Count", files=["gone.py"])]}, fair_ruling)
    _, first = run_json(*COMMANDS[kind], *SEATS, "--strategy", strategy)
    assert (first["status"], "merge" in take_calls(server)) == ("complete", True)
    assert (run_json("runs", "merge")[1]["status"], take_calls(server)) == ("complete", [])


@pytest.mark.parametrize("arbiter", [[], ["--arbiter", "openai/beta"]])
def test_merging_again_keeps_the_agents_effort(server, home, arbiter):
    write_agent(home, "deep", "output: review", "effort: high")
    script(server, FOUND)
    run_json("@deep look", *SEATS, *arbiter)
    assert "merge" in take_calls(server)
    assert (run_json("runs", "merge")[1]["status"], take_calls(server)) == ("complete", [])


def test_an_unchanged_rerun_makes_no_call_and_never_imports_litellm(server):
    script(server, FOUND)
    _, first = run_json("review", *SEATS)
    take_calls(server)
    done = finished("review", *SEATS, "--format", "json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    still_open = [each | {"new": False} for each in first["findings"]]
    assert (json.loads(done.stdout)["findings"], take_calls(server)) == (still_open, [])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert "litellm" not in imported
    run_json("review", *SEATS, "--fresh")
    assert len(take_calls(server)) == 4


def test_a_changed_file_that_a_member_had_read_is_not_answered_from_the_cache(server, repo):
    def reading(request):
        return request.tool_results[0] if request.tool_results else ToolCall("read", {"path": "cart.py"})

    script(server, reading)
    ask = ["ask", "@General what does it add?", *SEATS[:2]]
    assert "prices[1:]" in run_json(*ask)[1]["text"]
    take_calls(server)
    repo.write({"unread.py": "pass\n"})
    run_json(*ask)
    assert take_calls(server) == []
    repo.write({"cart.py": AFTER.replace("[1:]", "[2:]")})
    assert run_json(*ask, "--dry-run")[1]["estimate"]["calls"] == 2  # a tool's turn and the answer
    assert "prices[2:]" in run_json(*ask)[1]["text"]


def test_an_agent_that_may_act_is_never_cached(server, home):
    write_agent(home, "fixer", "tools: Read, Write")
    for _ in range(2):
        run_json("ask", "@fixer mend it", "--allow-write", *SEATS[:2])
    assert take_calls(server) == ["alpha", "alpha"]


def test_seats_of_one_model_are_cached_apart(server):
    titles = iter(["The first price is skipped", "An order comes out too cheap", "The mean is wrong"])
    script(server, lambda request: {"findings": [finding(next(titles))]})

    def answers(seats):
        _, result = run_json("review", "--strategy", "vote", *SEATS[:2] * seats)
        return [answer["findings"][0]["title"] for answer in result["answers"]]

    two, three = answers(2), answers(3)
    assert (three[:2], len(set(three)), len(server.requests)) == (two, 3, 3)


def test_resume_keeps_the_id_the_folder_and_the_models_and_is_never_fresh(server, home, tmp_path, monkeypatch):
    (home / "config.yaml").write_text("models: openai/alpha, openai/beta\n")
    script(server, {"alpha": FOUND, "beta": replies.status(401)})
    code, first = run_json("review", "--fresh")
    assert (code, status_of()["state"]) == (3, "failed")
    take_calls(server)
    (home / "config.yaml").write_text("models: openai/gamma\n")
    monkeypatch.chdir(tmp_path)
    script(server, FOUND)
    code, second = run_json("runs", "resume", "--timeout", "90")
    assert (code, second["id"], take_calls(server)) == (1, first["id"], ["beta", "merge"])
    assert [run["state"] for run in listed()] == ["completed"]


def test_a_diff_from_stdin_is_stored_masked_and_resumes_from_the_cache(server, repo, home):
    secrets = ["AKIA" + "Q7" * 8, "opensesame", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2]
    key = f"-----BEGIN PRIVATE KEY-----\n{secrets[2]}\n-----END PRIVATE KEY-----\n"
    repo.write({"keys.py": f'aws = "{secrets[0]}"\npem = """{key}"""\n', ".env": f"DB_PASS={secrets[1]}\n"})
    repo.git("add", "-A")
    diff = repo.git("diff", "--staged").replace("\n", "\r\n").encode("utf-16")
    script(server, GAMMA_FAILS)
    run_json("review", "--diff", "-", *SEATS, stdin=diff)
    take_calls(server)
    script(server, FOUND)
    assert run_json("runs", "resume")[1]["status"] == "complete"
    assert take_calls(server) == ["gamma", "merge"]
    kept = b"".join(file.read_bytes() for file in home.iterdir())
    assert not [secret for secret in secrets if secret.encode() in kept]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_run_in_a_folder_whose_name_is_not_utf_8_resumes(server, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    assert run_json("ask", "@General hello", "--cwd", folder, *SEATS[:2])[0] == 0
    assert (run_json("runs", "resume")[0], take_calls(server)) == (0, ["alpha"])


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal")
def test_ctrl_c_at_the_question_of_cost(server, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", "0")
    ours, theirs = os.openpty()
    with started("review", "-m", "openai/gpt-4o", stdin=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"Go on?" not in shown:
            shown += os.read(ours, 1000)
        # Python misses a signal that comes between its prompt and its wait for the answer.
        until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), take_calls(server)) == (130, [])
    os.close(ours)


def test_a_group_resumes_with_the_agents_that_failed(server, home):
    write_agent(home, "one", "model: openai/alpha")
    write_agent(home, "two", "model: openai/beta")
    script(server, {"alpha": "First.", "beta": replies.status(401)})
    code, first = run_json("ask", "@one @two look")
    assert (code, status_of()["id"]) == (3, first["id"])
    assert {run["agent"]: run["state"] for run in status_of()["runs"]} == {"one": "completed", "two": "failed"}
    assert "made of several" in run_cli("runs", "merge").stderr
    take_calls(server)
    script(server, "Second.")
    code, second = run_json("runs", "resume")
    assert (code, [run["text"] for run in second["runs"]]) == (0, ["First.", "Second."])
    assert take_calls(server) == ["beta"]
