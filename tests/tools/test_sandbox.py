import os
import socket
import sys
from pathlib import Path

import pytest

from ensemble import limits
from ensemble.tools.sandbox import Sandbox
from tests.support.panel import run_cli, run_json, small_change
from tests.support.proofs import needs_sandbox
from tests.support.replies import ToolCall
from tests.support.runs import write_agent

pytestmark = needs_sandbox


@pytest.fixture
def run(repo, tmp_path):
    (copy := tmp_path / "copy").mkdir()

    async def run(command, seconds=60):
        return await Sandbox.of(repo.root).run(command, copy, seconds)

    return run


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)


async def test_toolchains_and_dependencies_are_readable_and_the_rest_is_not(repo, run, monkeypatch):
    home = Path.home()
    private = [home / name for name in (".ssh/id_rsa", ".cargo/credentials.toml", ".local/share/keys", "notes")]
    private.append(repo.root / ".env")
    for file in private:
        put(file, "private")
    put(home / ".cargo/registry/crate", "crate")
    put(home / ".local/bin/tool", "#!/bin/sh\necho tool")
    repo.commit({".gitignore": "node_modules/\n.env\n", "node_modules/left/index.js": "module"})
    monkeypatch.setenv("PATH", os.pathsep.join([str(home / ".local/bin"), str(home), os.environ["PATH"]]))
    monkeypatch.setenv("DATABASE", "private")
    monkeypatch.delenv("CARGO_HOME", raising=False)
    assert (await run("tool; cat $CARGO_HOME/registry/crate node_modules/left/*")).stdout == b"tool\ncratemodule"
    assert b"private" not in (await run(f"cat {' '.join(map(str, private))} /proc/*/environ; env")).stdout


@pytest.mark.parametrize("link", ["node_modules/.bin", ".venv/bin", "bin"])
async def test_a_link_in_the_project_opens_nothing(repo, run, monkeypatch, link):
    put(secret := Path.home() / "keys/one", "private")
    repo.commit({".gitignore": "node_modules/\n.venv/\n", ".venv/pyvenv.cfg": "", "node_modules/left.js": ""})
    (repo.root / link).symlink_to(secret.parent)
    monkeypatch.setenv("PATH", f"{repo.root}/bin{os.pathsep}{os.environ['PATH']}")
    assert b"private" not in (await run(f"cat {secret} {link}/one")).stdout


async def test_it_writes_only_in_the_copy(repo, run, tmp_path):
    repo.commit({".gitignore": "node_modules/\n", "node_modules/left.js": "module"})
    outside = [tmp_path / "outside", Path.home() / "outside", repo.root / "inside", repo.root / "node_modules/new"]
    await run(f"touch inside {' '.join(map(str, outside))}")
    assert (tmp_path / "copy/inside").exists()
    assert not any(file.exists() for file in outside)


async def test_it_has_no_network(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        done = await run(f'{sys.executable} -c "{connect}"')
    assert b"ConnectionRefusedError" in done.stdout or b"PermissionError" in done.stdout


async def test_time_and_memory_are_limited(run, monkeypatch):
    assert (await run("sleep 60", seconds=0.5)).timed_out
    monkeypatch.setattr(limits, "SANDBOX_MEMORY_BYTES", 100 * limits.MB)
    hold = f"{sys.executable} -c 'import time; held = b\"x\" * 60_000_000; time.sleep(100)'"
    done = await run(f"{hold} & {hold}; wait")
    assert (done.code, done.timed_out) == (-9, False)


def test_an_agents_commands_run_there_when_asked(repo, server, home):
    small_change(repo)
    put(Path.home() / "notes", "private")
    write_agent(home, "Runner", "tools: bash")
    command = f"cat {Path.home()}/notes; git diff --stat; echo x > .git/config; echo made > made.txt"
    server.respond = lambda request: "Done." if request.tool_results else ToolCall("bash", {"command": command})
    assert run_json("ask", "@Runner go", "-m", "openai/alpha", "--sandbox")[0] == 0
    (seen,) = server.requests[-1].tool_results
    assert "private" not in seen
    assert "1 file changed" in seen
    assert ".git/config: " in seen
    assert not (repo.root / "made.txt").exists()
    run_cli("fix", "--yes")
    assert (repo.root / "made.txt").read_text() == "made\n"
