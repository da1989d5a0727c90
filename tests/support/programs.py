"""Real programs that tests start: servers on loopback, and Ensemble itself."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from ensemble.models.local import folder_of

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
START_SECONDS = 180


def small_model_folder():
    pytest.importorskip("huggingface_hub", reason='the extra "local" is not installed')
    return folder_of(SMALL_MODEL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(argv, *, port, folder, env):
    """Run a server until the block ends, which begins once the port answers."""
    log = folder / "server.log"
    with log.open("wb") as output:
        process = psutil.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _listening(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text(errors="replace")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def review_small_change(repo, *models):
    """The exit status and the JSON of `ensemble review`, as a process of its own."""
    repo.commit({"cart.py": "def total(prices):\n    return sum(prices)\n"})
    repo.write({"cart.py": "def total(prices):\n    return sum(prices[1:])\n"})
    seats = [word for model in models for word in ("-m", model)]
    argv = [sys.executable, "-m", "ensemble", "review", "--format", "json", *seats]
    done = subprocess.run(argv, cwd=repo.root, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)
