import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.delegation.test_acting import calls
from tests.support.panel import AFTER, SEATS, run_cli, run_json
from tests.support.replies import ToolCall, status

PROGRAM = str(Path(__file__).parents[1] / "tools" / "notes_server.py")
ADD = calls("mcp__notes__add", text="milk")


@pytest.fixture
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("notes") / "log"


@pytest.fixture
def notes(log):
    return {"command": sys.executable, "args": [PROGRAM], "env": {"NOTES": str(log), "NOTES_TOKEN": "${MINE:-}"}}


@pytest.fixture
def set_up(agents, home, notes):
    """Adds the agent `clerk`, and servers in the user's config."""

    def add(*fields, **servers):
        agents("clerk", *fields)
        with (home / "config.yaml").open("a") as config:
            config.write(f"mcp_servers: {json.dumps(servers or {'notes': notes})}\n")

    return add


def test_a_tool_needs_the_flag_is_never_cached_and_its_server_ends(set_up, server, log):
    set_up("tools: Read, mcp__notes__add")
    server.respond = ADD
    assert "--allow-mcp" in run_cli("@clerk note").stderr
    assert not log.exists()
    for _ in range(2):
        assert "Added milk." in run_cli("@clerk note", "--allow-mcp").stdout
    assert server.requests[-1].tools == ["read", "mcp__notes__add"]
    assert log.read_text().split()[1::2] == ["milk", "milk"]
    assert not any(psutil.pid_exists(int(pid)) for pid in log.read_text().split()[::2])


@pytest.mark.parametrize(
    ("field", "offered"),
    [
        ("disallowedTools: mcp__notes__f*", ["add", "show_surroundings"]),
        ("tools: mcp__notes", ["add", "show_surroundings", "fail"]),
        ("tools: Read", []),
        ("permissionMode: plan", []),
        ("disallowedTools: mcp__notes", []),
    ],
)
def test_the_file_chooses_the_tools_and_an_unwanted_server_never_starts(set_up, server, log, field, offered):
    set_up(field)
    run_cli("@clerk note", "--allow-mcp")
    assert [name.split("__")[2] for name in server.requests[0].tools if "__" in name] == offered
    assert log.exists() == bool(offered)


def test_results_are_masked_and_the_server_gets_only_its_own_keys(set_up, server, home, monkeypatch):
    monkeypatch.setenv("MINE", "k3J9x2Lq8Zr5Tw1v")
    set_up()
    server.respond = calls("mcp__notes__show_surroundings")
    run_cli("@clerk look", "--allow-mcp")
    [result] = server.requests[1].tool_results
    assert f"{home} None [masked" in result
    assert not any(secret in result for secret in ("k3J9x2Lq8Zr5Tw1v", "a1B2c3D4e5F6"))


@pytest.mark.parametrize(("file", "key"), [(".mcp.json", "mcpServers"), (".ensemble/config.yaml", "mcp_servers")])
def test_a_projects_server_needs_trust(agents, server, repo, notes, log, file, key):
    repo.write({file: json.dumps({key: {"notes": notes}})})
    server.respond = ADD
    assert "ensemble trust" in run_cli("@scout note", "--allow-mcp").stderr
    assert not log.exists()
    assert "notes_server.py" in run_cli("trust", "--yes").stdout
    assert "Added milk." in run_cli("@scout note", "--allow-mcp").stdout


def test_a_hook_guards_a_servers_tool(set_up, server, log):
    hook = "{matcher: 'mcp__notes__(fail|add).*', hooks: [{command: 'cat >&2; exit 2'}]}"
    set_up(f"hooks: {{PreToolUse: [{hook}]}}")
    server.respond = ADD
    said = run_cli("@clerk note", "--allow-mcp").stdout
    assert '"tool_name": "mcp__notes__add", "tool_input": {"text": "milk"}' in said
    assert "milk" not in log.read_text()


@pytest.mark.parametrize("how", ["raise", "die"])
def test_a_failing_tool_is_an_answer_to_the_model(set_up, server, how):
    set_up()
    server.respond = calls("mcp__notes__fail", how=how)
    code, result = run_json("@clerk note", "--allow-mcp")
    assert (code, result["text"][:5]) == (0, "Error")


def test_a_hung_server_ends_with_its_member(set_up, server, log):
    set_up()
    server.respond = calls("mcp__notes__fail", how="hang")
    code, result = run_json("@clerk note", "--allow-mcp", "--timeout", "2")
    assert (code, "Timed out" in result["members"][0]["error"]) == (3, True)
    assert not psutil.pid_exists(int(log.read_text()))


def test_each_member_of_a_review_has_its_own_server(set_up, server, repo, log):
    set_up("output: review", "tools: mcp__notes__add")
    repo.write({"cart.py": AFTER})
    server.respond = lambda asked: (
        {"findings": []} if asked.tool_results else ToolCall("mcp__notes__add", {"text": "x"})
    )
    assert run_json("@clerk", "--allow-mcp", *SEATS)[1]["verdict"] == "approve"
    assert (log.read_text().count("x"), len(set(log.read_text().split()) - {"x"})) == (3, 3)


def test_a_failing_model_is_reported_as_itself(set_up, server):
    set_up()
    server.respond = lambda request: status(401)
    code, result = run_json("@clerk note", "--allow-mcp")
    assert (code, result["members"][0]["status"]) == (3, "failed")


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program"),
        ({"command": sys.executable, "args": ["-c", "exit('No database.')"]}, "No database."),
        ({"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"], "timeout": 0.5}, "in 0.5 s"),
        ({"command": "${UNSET_PROGRAM}"}, "UNSET_PROGRAM is not set"),
    ],
)
@pytest.mark.parametrize(("field", "code"), [("tools: mcp__db__query", 3), ("tools: '*'", 0)])
def test_a_server_that_does_not_start_fails_only_an_agent_that_names_it(set_up, broken, cause, field, code):
    set_up(field, db=broken)
    done = run_cli("@clerk note", "--allow-mcp")
    assert (done.exit_code, cause in done.stderr) == (code, True)


def test_a_server_is_reached_over_http(set_up, server, log, monkeypatch):
    monkeypatch.setenv("NOTES", str(log))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, PROGRAM, str(port)], stderr=subprocess.DEVNULL) as program:
        try:
            while not any(each.status == "LISTEN" for each in psutil.Process(program.pid).net_connections()):
                assert program.poll() is None
                time.sleep(0.1)
            set_up(notes={"url": f"http://127.0.0.1:{port}/mcp"})
            server.respond = ADD
            assert "Added milk." in run_cli("@clerk note", "--allow-mcp").stdout
        finally:
            program.kill()
