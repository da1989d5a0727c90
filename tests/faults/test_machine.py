"""Faults of the machine, made real, with Ensemble as a process of its own. tests/runs has those of the store."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.faults.trial import WIRES
from tests.support.panel import SEATS, finding, run_json, script, small_change
from tests.support.runs import ENSEMBLE, PATIENCE, finished, started

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses mounts, signals and pipes")
REVIEW = ["review", *SEATS, "--format", "json"]
STOPPED = "Stopped. The answers so far are kept, so the same command goes on from here."


@pytest.fixture(autouse=True)
def scripted(server, repo, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    small_change(repo)
    script(server, {"findings": [finding()]})


def after_mounting(mounts, *args):
    """Root ignores file modes, but not a mount. This one is private to the process."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*private, mounts], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    command = [*private, f'{mounts} && exec "$@"', "sh", *ENSEMBLE, *map(str, args)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE)


def test_with_no_room_for_the_store_or_the_report_the_result_goes_to_stdout(home):
    full = 'mount -t tmpfs -o size=4k none "$ENSEMBLE_HOME" && head -c 4096 /dev/zero > "$ENSEMBLE_HOME/filler"'
    done = after_mounting(full, *REVIEW, "-o", home / "report.json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "request_changes")
    assert all(cause in done.stderr for cause in ("disk is full", "report.json: No space left"))
    assert "Traceback" not in done.stderr


def test_a_read_only_home_still_answers_from_its_cache(server):
    run_json("review", *SEATS)
    server.requests.clear()
    done = after_mounting('mount -o bind,ro "$HOME" "$HOME"', *REVIEW)
    assert (done.returncode, json.loads(done.stdout)["status"], server.requests) == (1, "complete", [])
    assert done.stderr.count("readonly") == 1


@pytest.mark.parametrize(("args", "code"), [(["--dry-run"], 0), (["--base", "missing"], 2)])
def test_a_closed_stderr_changes_no_exit_code(args, code):
    reading, writing = os.pipe()
    os.close(reading)
    done = finished(*REVIEW, *args, stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == code


def assert_a_quiet_stop(process):
    assert process.wait(PATIENCE) == 130
    stderr = process.stderr.read()
    assert stderr.splitlines()[-1] == STOPPED
    assert not any(noise in stderr for noise in ("Traceback", "Warning", "Exception")), stderr


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_while_litellm_loads(tmp_path, presses):
    press = (
        "import signal, sys\n"
        "def press(event, args):\n"
        "    if event == 'import' and args[0] == 'litellm':\n"
        f"        for _ in range({presses}): signal.raise_signal(signal.SIGINT)\n"
        "sys.addaudithook(press)\n"
    )
    (tmp_path / "sitecustomize.py").write_text(press)
    seats = [word for model in WIRES for word in ("-m", model)]
    with started("review", *seats, env=os.environ | {"PYTHONPATH": str(tmp_path)}) as process:
        assert_a_quiet_stop(process)


def test_ctrl_c_while_the_result_waits_for_its_reader(server):
    script(server, {"findings": [finding(f"Bug {number}", detail="Long. " * 500) for number in range(30)]})
    with started(*REVIEW) as process:
        assert os.read(process.stdout.fileno(), 1) == b"{"
        process.send_signal(signal.SIGINT)
        assert_a_quiet_stop(process)
    stored = run_json("runs", "show")[1]
    assert (stored["status"], len(stored["findings"])) == ("complete", 30)
