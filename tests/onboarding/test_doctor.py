import sys

import pytest

from tests.support.panel import SEATS, run_cli, run_json, script
from tests.support.replies import HANG, QUOTA, rate_limit, status

pytestmark = pytest.mark.usefixtures("repo")


def details(report, state):
    return {check["name"]: check["detail"] for check in report["checks"] if check["state"] == state}


def test_a_sound_set_up_passes_without_a_call_or_a_key_on_show(server):
    done = run_cli("doctor")
    assert done.exit_code == 0
    assert "OPENAI_API_KEY" in done.output
    assert "anthropic/claude-opus-5-5" in done.output
    assert "fake-" not in done.output
    assert not server.requests


def test_no_key_fails_with_the_ways_forward():
    code, report = run_json("doctor", "--live")
    assert (code, report["ok"], report["live"]) == (2, False, False)
    assert "OPENROUTER_API_KEY" in details(report, "failed")["panel"]


@pytest.mark.parametrize(
    ("check", "file", "text", "words"),
    [
        ("settings", "config.yaml", "modles: []", "Did you mean 'models'"),
        ("settings", "config.yaml", "strategy: jugde", "Did you mean 'judge'"),
        ("panel", "config.yaml", "arbiter: xai/grok-4.7", "Set XAI_API_KEY"),
        ("store", "runs.db", "not a database" * 100, "move it away"),
    ],
)
def test_each_failure_names_its_fix(server, home, check, file, text, words):
    (home / file).write_text(text)
    code, report = run_json("doctor")
    assert code == 2
    assert list(details(report, "failed")) == [check]
    assert words in details(report, "failed")[check]


def test_missing_trust_and_a_broken_agent_are_warnings(server, repo):
    config = "model_settings: {mine: {command: [tool]}}"
    repo.write({".ensemble/config.yaml": config, ".ensemble/agents/bad.md": "---\nname: Bad\n"})
    code, report = run_json("doctor")
    assert code == 0
    assert "`ensemble trust`: model_settings.mine" in details(report, "warning")["trust"]
    assert "bad.md, line 1" in details(report, "warning")["agents"]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for git is a shell script")
@pytest.mark.parametrize("old", [True, False])
def test_an_old_or_missing_git_fails(old, server, tmp_path, monkeypatch):
    if old:
        (tmp_path / "git").write_text("#!/bin/sh\ncase $* in *version) echo git version 2.9.5;; esac\n")
        (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    code, report = run_json("doctor")
    assert code == 2
    assert "git 2.31 or newer" in details(report, "failed")["git"]


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        (status(401, "Bad key fake-openai-key"), "Check OPENAI_API_KEY"),
        (status(404), "Replace it"),
        (QUOTA, "Add credit"),
        (rate_limit(30), "Try again later"),
    ],
)
def test_live_makes_one_tiny_call_to_each_member(server, fault, fix):
    script(server, {"alpha": "OK", "beta": fault, "gamma": "OK"})
    code, report = run_json("doctor", "--live", *SEATS)
    assert code == 3
    assert list(details(report, "failed")) == ["openai/beta"]
    assert fix in details(report, "failed")["openai/beta"]
    assert "fake-openai-key" not in str(report)
    assert sorted(request.model for request in server.requests) == ["alpha", "beta", "gamma"]
    assert max(len(request.text) for request in server.requests) < 100


def test_live_gives_up_on_a_member_that_hangs(server):
    script(server, HANG)
    code, report = run_json("doctor", "--live", "--timeout", "0.3", "-m", "openai/alpha")
    assert code == 3
    assert "No answer in 0.3 s" in details(report, "failed")["openai/alpha"]
