import json
import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from ensemble.errors import UsageError
from ensemble.reports import FORMATS, REVIEW_FORMATS
from ensemble.store import migrations
from ensemble.store.store import Store
from tests.support.panel import finding, ids_by_title, run_cli, run_json, script, small_change
from tests.support.runs import PATIENCE, listed, started

REVIEW, SLICED, PLAN, CHOSEN, TEXT = "83256db7", "4c26b541", "1095b541", "bf5d7efb", "ba29d4a1"
CHAIN, FAILED_REVIEW, FAILED_TEXT = "1a2a0775", "8fcb1a6f", "4d8676de"


@pytest.fixture(autouse=True)
def released(home, repo, server):
    """The store that commit c46826a wrote, moved to this test's project. Returns each run's result as written."""
    small_change(repo)
    dump = (Path(__file__).parent / "released.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(home / "runs.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(dump.replace("/projects/shop", repo.root.as_posix()))
        return {run: json.loads(result) for run, result in connection.execute("SELECT id, result FROM runs")}


def query(home, statement):
    with closing(sqlite3.connect(home / "runs.db", isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def by_user(run):
    return [decision["by_user"] for decision in run_json("runs", "show", run)[1]["decisions"]]


def only_keys_of(old, new):
    """`new` without the keys that were added since `old` was written."""
    if isinstance(old, dict):
        return {key: only_keys_of(value, new[key]) for key, value in old.items()}
    return [only_keys_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_every_run_is_whole(home, released):
    with closing(Store()) as store:
        assert (len(store.runs()), len(released)) == (10, 10)
        for run in store.runs():
            assert only_keys_of(released[run.id], store.load(run).model_dump()) == released[run.id]
            assert store.logs(run.id)
            assert run.cost == pytest.approx(released[run.id]["usage"]["cost"])
    assert query(home, "PRAGMA user_version") == [(migrations.FORMAT_VERSION,)]


@pytest.mark.parametrize("format", [format for format in FORMATS if format not in [*REVIEW_FORMATS, "tasks"]])
def test_every_run_can_be_shown(format):
    expected = dict.fromkeys([REVIEW, SLICED], "def total(prices):") | dict.fromkeys([PLAN, CHOSEN], "Where to count")
    expected |= dict.fromkeys([TEXT, CHAIN], "It adds up prices.")
    expected |= dict.fromkeys([FAILED_REVIEW, FAILED_TEXT], "No such model")
    for run, words in expected.items():
        done = run_cli("runs", "show", run, "--format", format)
        assert (done.exit_code, words in done.stdout) == (0, True)


@pytest.mark.parametrize("run", [REVIEW, SLICED])
def test_a_review_merges_again(run):
    code, merged = run_json("runs", "merge", run, "--strategy", "vote")
    [found] = merged["findings"]
    assert (code, found["line"], len(found["sources"])) == (1, 2, 2)
    assert "2 +    return sum(prices[1:])" in found["code"]


def test_a_users_choice_is_marked_and_outlasts_another_merge(server):
    def prefer_memory(request):
        ids = ids_by_title(request)
        options = [{"summary": title, "sources": ids[title]} for title in ("Count in Redis", "Count in memory")]
        groups = [{"ids": each, "ruling": "confirmed"} for each in ids.values()]
        return {"decisions": [{"topic": "Where to count", "options": options, "chosen": 1}], "groups": groups}

    assert (by_user(PLAN), by_user(CHOSEN)) == ([False], [True])
    script(server, {}, prefer_memory)
    assert [decision["chosen"] for decision in run_json("runs", "merge", CHOSEN)[1]["decisions"]] == [0]


def test_runs_resume(server):
    script(server, {"findings": [finding()]})
    code, review = run_json("runs", "resume", FAILED_REVIEW)
    assert (code, review["status"], len(review["findings"])) == (1, "complete", 1)
    server.respond = lambda request: "Nothing."
    assert run_json("runs", "resume", FAILED_TEXT)[1]["text"] == "Nothing."
    code, chain = run_json("runs", "resume", CHAIN)
    assert (code, [run["agent"] for run in chain["runs"]]) == (0, ["Fast Context", "General"])


def test_a_failed_migration_changes_nothing(home, monkeypatch):
    before = query(home, "SELECT result FROM runs")
    steps = [*migrations.MIGRATIONS, lambda connection: connection.execute("SELECT * FROM missing")]
    monkeypatch.setattr(migrations, "MIGRATIONS", steps)
    with closing(Store()) as store, pytest.raises(UsageError, match="cannot be used"):
        store.runs()
    assert (query(home, "PRAGMA user_version"), query(home, "SELECT result FROM runs")) == ([(1,)], before)


def test_a_damaged_result_does_not_stop_the_migration(home):
    query(home, f"UPDATE runs SET result = '{{ Chosen by the user.' WHERE id = '{PLAN}'")
    assert by_user(CHOSEN) == [True]


def test_several_processes_open_an_old_store_at_once():
    with ExitStack() as stack:
        processes = [stack.enter_context(started("runs", "show", CHOSEN, "--format", "json")) for _ in range(4)]
        outputs = [process.communicate(timeout=PATIENCE)[0] for process in processes]
    assert [json.loads(output)["decisions"][0]["by_user"] for output in outputs] == [True] * 4


def test_a_read_only_store_opens_and_is_left_untouched(home, monkeypatch):
    before, access = (home / "runs.db").read_bytes(), os.access
    monkeypatch.setattr(os, "access", lambda path, *args, **options: path != home and access(path, *args, **options))
    assert (bool(listed()), by_user(CHOSEN)) == (True, [True])
    done = run_cli("runs", "merge", REVIEW, "--strategy", "vote")
    assert (done.exit_code, "may not be saved" in done.stderr) == (1, True)
    assert (home / "runs.db").read_bytes() == before
