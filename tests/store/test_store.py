import json
import os
import sqlite3
import stat
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from ensemble.limits import MB
from ensemble.store import database
from ensemble.store.store import Store
from tests.support import replies
from tests.support.panel import SEATS, finding, run_cli, run_json, script, small_change
from tests.support.runs import PATIENCE, finished, listed, started, status_of

VOTE = ["merge", "review", "a.json", "b.json", "--strategy", "vote", "--format", "json"]


@pytest.fixture(autouse=True)
def scripted(server, repo):
    small_change(repo)
    script(server, {"findings": [finding()]})


@pytest.fixture
def answer_files(repo):
    repo.write({name: json.dumps({"findings": [finding()]}) for name in ("a.json", "b.json")})


def change_store(home, statements):
    with closing(sqlite3.connect(home / "runs.db")) as connection:
        connection.executescript(statements)


def assert_the_review_goes_on(cause):
    done = run_cli("review", *SEATS, "--format", "json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (1, "complete")
    assert done.stderr.count("The run store") == 1
    assert cause in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_store_is_private_whatever_the_umask(home, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_HOME", str(home / "new"))
    with ExitStack() as stack:
        stack.callback(os.umask, os.umask(0))
        stack.enter_context(closing(Store())).put_answer("key", "answer")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in home.rglob("*")}
    assert modes == {"new": 0o700, "runs.db": 0o600, "runs.db-wal": 0o600, "runs.db-shm": 0o600}


def test_a_newer_format_is_refused_and_left_untouched(home):
    run_json("review", *SEATS)
    change_store(home, f"PRAGMA user_version = {database.FORMAT_VERSION + 1}")
    before = (home / "runs.db").read_bytes()
    for args in (["list"], ["clear", "--all", "--yes"]):
        done = run_cli("runs", *args)
        assert (done.exit_code, "Upgrade Ensemble" in done.stderr) == (2, True)
    assert_the_review_goes_on("newer format")
    assert (home / "runs.db").read_bytes() == before


def test_data_in_format_1_opens_whole(home):
    change_store(home, (Path(__file__).parent / "format-1.sql").read_text(encoding="utf-8"))
    text, plan, review = listed()
    assert [run["outcome"] for run in (text, plan, review)] == ["complete", "complete", "request_changes"]
    assert run_json("runs", "show", text["id"])[1]["text"] == "It adds up prices."
    assert [step["title"] for step in run_json("runs", "show", plan["id"])[1]["steps"]] == ["Add a cache"]
    assert "beta (member): done" in run_cli("runs", "logs", review["id"]).stdout
    code, merged = run_json("runs", "merge", review["id"], "--strategy", "vote")
    [found] = merged["findings"]
    assert (code, found["title"], found["line"], len(found["sources"])) == (1, "The first price is skipped", 2, 2)
    assert "Removed 4 runs and 6 cached answers." in run_cli("runs", "clear", "--all", "--yes").stdout


def test_twenty_processes_share_a_new_store(answer_files):
    with ExitStack() as stack:
        processes = [stack.enter_context(started(*VOTE)) for _ in range(20)]
        outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    assert [stderr for _, stderr in outputs if "store" in stderr] == []
    assert {run["id"]: run["state"] for run in listed()} == {json.loads(out)["id"]: "completed" for out, _ in outputs}
    assert len(listed()) == 20


@pytest.mark.parametrize("size", [300, 2_100, 100_000])
def test_the_store_shrinks_to_its_bound_and_keeps_what_was_used_last(home, monkeypatch, size):
    oldest = run_json("review", *SEATS)[1]["id"]
    with closing(Store()) as store:
        store.start("running", agent="General", title="", folder=".", request="{}")
        for number in range(3 * MB // size):
            store.put_answer(str(number), "x" * size)
        store.get_answer("0")
    monkeypatch.setenv("ENSEMBLE_STORE_MEGABYTES", "1")
    newest = run_json("review", *SEATS)[1]["id"]
    assert 0.5 * MB < sum(file.stat().st_size for file in home.iterdir()) <= MB
    assert oldest != newest
    assert [run["id"] for run in listed()] == [newest, "running"]
    with closing(Store()) as store:
        assert [bool(store.get_answer(str(key))) for key in (0, 1, number)] == [True, False, True]


def test_a_process_that_took_over_the_number_does_not_keep_a_run_alive(home):
    with closing(Store()) as store:
        store.start("aa01", agent="General", title="", folder=".", request="{}")
    assert status_of()["state"] == "running"
    change_store(home, "UPDATE runs SET created = 1e9")
    assert status_of()["state"] == "failed"


def test_a_full_disk_costs_only_the_storing(server, home, monkeypatch):
    run_json("review", *SEATS, "--focus", "first")
    pages = (home / "runs.db").stat().st_size // 4096 + 3  # room for the run's row, and not for its result
    monkeypatch.setattr(database, "_SESSION", f"PRAGMA max_page_count = {pages}")
    script(server, {"findings": [finding(detail="Long. " * 5_000)]})
    assert_the_review_goes_on("disk is full")
    assert status_of()["state"] == "completed"
    assert "could not be saved" in run_cli("runs", "show").stderr


def test_a_home_that_cannot_be_made(home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("ENSEMBLE_HOME", str(home / "file" / "home"))
    assert_the_review_goes_on("writable folder")
    assert listed() == []
    assert run_cli("review", *SEATS, "--background").exit_code == 2


def test_a_store_that_stays_locked(home, monkeypatch):
    run_json("review", *SEATS)
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    with closing(sqlite3.connect(home / "runs.db")) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert_the_review_goes_on("locked")


@pytest.mark.parametrize("damage", [lambda data: b"no database" * 99, lambda data: data[:4096].ljust(len(data), b"?")])
def test_a_damaged_store(home, damage):
    run_json("review", *SEATS)
    (home / "runs.db").write_bytes(damage((home / "runs.db").read_bytes()))
    assert_the_review_goes_on("move it away")
    done = run_cli("runs", "list")
    assert (done.exit_code, "damaged" in done.stderr) == (2, True)


def test_damaged_rows(home, server):
    run_json("review", *SEATS)
    change_store(home, "UPDATE runs SET result = '{', request = '['; UPDATE answers SET answer = '[]'")
    for verb in ("show", "resume", "merge"):
        done = run_cli("runs", verb)
        assert (done.exit_code, "damaged" in done.stderr) == (2, True)
    assert (run_json("review", *SEATS)[0], len(server.requests)) == (1, 8)


@pytest.mark.parametrize(("args", "code"), [(VOTE, 1), (["runs", "logs"], 0), (["agents", "list"], 0), (["-h"], 0)])
def test_a_closed_pipe_changes_no_exit_code(answer_files, args, code):
    run_cli(*VOTE)
    reading, writing = os.pipe()
    os.close(reading)
    done = finished(*args, stdout=writing)
    os.close(writing)
    assert (done.returncode, "rror" in done.stderr, "Exception" in done.stderr) == (code, False, False)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_result_that_cannot_be_written_is_no_pass_and_is_kept(answer_files):
    with Path("/dev/full").open("w") as full:
        done = finished(*VOTE, stdout=full)
    assert (done.returncode, "No space left" in done.stderr) == (3, True)
    assert run_json("runs", "wait")[0] == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_that_cannot_be_written_is_one_line_of_error(flag):
    with Path("/dev/full").open("w") as full:
        done = finished(flag, stdout=full)
    assert (done.returncode, "No space left" in done.stderr, done.stderr.count("\n")) == (3, True, 1)


def test_no_provider_key_reaches_the_file(server, repo, home):
    key = os.environ["OPENAI_API_KEY"]
    repo.write({"note.py": f"# {key}\n"})
    echo = {"findings": [finding(detail=f"It holds {key}.")]}
    script(server, {"alpha": echo, "beta": echo, "gamma": replies.status(401, f"Wrong key: {key}")})
    assert run_json("review", *SEATS, "--focus", f"Is {key} used?")[1]["status"] == "degraded"
    kept = b"".join(file.read_bytes() for file in home.iterdir())
    assert b"The first price is skipped" in kept
    assert key.encode() not in kept
