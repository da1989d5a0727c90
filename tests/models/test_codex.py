"""cli/codex with the real program: the copy that .ci/run installs, in an empty home, with only loopback to reach."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.panel import run_cli, small_change

ROOT = Path(__file__).parents[2]
CODEX = ROOT / ".tools/codex/codex_cli_bin/bin/codex"
ISOLATED = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(autouse=True)
def can_be_isolated():
    if not CODEX.exists():
        pytest.skip("Codex is not under .tools; .ci/run installs it")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")


@pytest.fixture
def review(repo, tmp_path):
    repo.commit({"settings.py": 'CURRENCY = "EUR"\npassword = "Zx81kQp0Lm3Vb7Ty"\n'})
    small_change(repo)
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    env = {"PATH": str(folder), **{name: os.environ[name] for name in ("HOME", "ENSEMBLE_HOME")}}

    def run(behaviour):
        argv = [*ISOLATED, sys.executable, "-m", "tests.models.codex_review", CODEX, repo.root, behaviour]
        done = subprocess.run(argv, executable=shutil.which("unshare"), cwd=ROOT, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return run


def test_codex_reads_masked_files_through_our_tools_and_answers_under_the_schema(review):
    seen = review("answer")
    (member,), (found,) = seen["result"]["members"], seen["result"]["findings"]
    assert (member["status"], member["input_tokens"], member["output_tokens"]) == ("ok", 3000, 50)
    assert (found["line"], seen["result"]["verdict"]) == (2, "request_changes")
    read = json.dumps(seen["tool_outputs"])
    assert "EUR" in read and "[masked" in read and "Zx81" not in read
    first = seen["first"]
    assert first["model"] == "gpt-6.2-sol" and "findings" in first["text"]["format"]["schema"]["properties"]
    offered = json.dumps([item["tools"] for item in first["input"] if "tools" in item])
    assert "mcp__ensemble_files__grep(" in offered
    assert not any(tool in offered for tool in ("exec_command(args", "view_image(", "spawn_agent", "web__run"))


def test_a_spent_plan_is_named(review):
    (member,) = review("refuse")["result"]["members"]
    assert "(You have hit your usage limit). Wait until" in member["error"]


def test_codex_reads_the_entry_that_init_writes(repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "fake")
    run_cli("init", "--client", "codex")
    argv, env = [*ISOLATED, CODEX, "mcp", "get", "ensemble", "--json"], {"HOME": os.environ["HOME"]}
    entry = json.loads(subprocess.check_output(argv, executable=shutil.which("unshare"), env=env))["transport"]
    assert (entry["command"], entry["args"][-1]) == (sys.executable, "mcp") and "OPENAI_API_KEY" in entry["env_vars"]
