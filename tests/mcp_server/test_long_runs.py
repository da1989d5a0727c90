import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from ensemble.store.store import Store
from tests.mcp_server.client import COMMAND, call, connect, run_id, until
from tests.support.panel import finding, is_merge, script
from tests.support.replies import HANG, status

FOUND = {"findings": [finding()]}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def states():
    with closing(Store()) as store:
        return [run.state for run in store.runs()]


def cached_answers():
    with closing(Store()) as store:
        return store.count_answers()


async def test_cancelling_stops_the_calls_keeps_the_answers_and_the_next_call_works(server):
    script(server, {"alpha": FOUND, "beta": HANG, "gamma": HANG})
    async with connect() as client:
        review = asyncio.create_task(call(client, "review"))
        await until(lambda: len(server.requests) == 3 and cached_answers() == 1)
        review.cancel()
        await until(lambda: sum(request.hung_up for request in server.requests) == 2 and states() == ["cancelled"])
        failed, text = await call(client, "fetch")
        assert failed
        assert "no result or verdict" in text

        script(server, FOUND)
        assert "request_changes" in (await call(client, "review"))[1]
    assert sorted(request.model for request in server.requests[3:] if not is_merge(request)) == ["beta", "gamma"]


async def test_a_slow_run_returns_its_id_and_goes_on(server):
    release = threading.Event()
    script(server, lambda request: release.wait(60) and FOUND)
    async with connect("--wait", "0.3") as client:
        _, text = await call(client, "review")
        assert "still running. There is no result or verdict yet" in text
        assert "still running" in (await call(client, "fetch", wait=False))[1]
        release.set()
        while "still running" in text:
            _, text = await call(client, "fetch", run=run_id(text))
        assert "request_changes" in text
        assert "had ended already" in (await call(client, "stop", run=run_id(text)))[1]
    assert len(server.requests) == 4


@pytest.mark.parametrize("by_another_server", [False, True])
async def test_stop_ends_the_model_calls(server, by_another_server):
    script(server, HANG)
    async with connect() as client, connect() as other:
        review = asyncio.create_task(call(client, "review"))
        await until(lambda: len(server.requests) == 3)
        assert "is stopped" in (await call(other if by_another_server else client, "stop", run="last"))[1]
        failed, text = await review
        assert failed
        assert "no result or verdict" in text
        await until(lambda: all(request.hung_up for request in server.requests))
    assert states() == ["cancelled"]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for git is a shell script")
async def test_a_slow_set_up_holds_up_neither_pings_nor_other_runs_and_can_be_stopped(server, tmp_path, monkeypatch):
    git = tmp_path / "git"
    git.write_text(
        f'#!/bin/sh\ncase "$*" in *slow*) touch {git}.began; until [ -e {git}.go ]; do sleep 0.05; done;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    subprocess.run(["git", "branch", "slow"], check=True)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    async with connect(mode="legacy") as client:
        review = asyncio.create_task(call(client, "review", commit="slow"))
        await until((tmp_path / "git.began").exists)
        try:
            await asyncio.wait_for(client.session.send_ping(), 30)
            assert "complete" in (await call(client, "ask", task="@tester hello"))[1]
            stop = asyncio.create_task(call(client, "stop", run="last"))
            assert "still running" in (await call(client, "fetch", wait=False))[1]
        finally:
            (tmp_path / "git.go").touch()
        assert "is stopped" in (await stop)[1]
        assert "no result or verdict" in (await review)[1]
    assert len(server.requests) == 1


def start_review():
    process = subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    for message in (
        {"id": 1, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "review", "arguments": {}}},
    ):
        process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    process.stdin.flush()
    return process


def test_stdout_holds_only_the_protocol_and_no_child_reads_its_stdin(server, tmp_path, monkeypatch):
    child = "import sys; print('child read', repr(sys.stdin.read()))"
    (tmp_path / "sitecustomize.py").write_text(
        "import subprocess, sys\n"
        "def noise(event, args):\n"
        "    if event == 'import' and args[0] == 'litellm':\n"
        "        print('library noise'); print('raw noise', file=sys.__stdout__)\n"
        f"        subprocess.run([sys.executable, '-I', '-c', {child!r}], timeout=30)\n"
        "sys.addaudithook(noise)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("LITELLM_LOG", "DEBUG")
    script(server, status(401))
    with start_review() as process:
        replies = [json.loads(process.stdout.readline()) for _ in range(2)]
        rest, log = process.communicate(timeout=60)
    assert replies[1]["result"]["isError"]
    assert (rest, process.returncode) == (b"", 0)
    assert b"library noise" in log
    assert b"child read ''" in log


@pytest.mark.parametrize("leave", [lambda process: process.stdin.close(), subprocess.Popen.terminate])
async def test_a_client_that_leaves_stops_its_runs(server, leave):
    script(server, HANG)
    with start_review() as process:
        await until(lambda: len(server.requests) == 3)
        leave(process)
        process.wait(30)
    assert states() == ["cancelled"]
