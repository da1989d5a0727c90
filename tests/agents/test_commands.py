import json

import pytest
from click.testing import CliRunner

from ensemble.cli import agents, models, trust
from ensemble.errors import UsageError

THEIRS = "---\nname: scout\ndescription: Finds: things\n---\nLook around.\n"
HOOKED = "---\nhooks:\n  PreToolUse:\n    - command: ./guard.sh\n---\nx"


@pytest.fixture
def run(repo):
    def run(*args, command=agents, input=None):
        return CliRunner().invoke(command.command, args, input=input, catch_exceptions=False)

    return run


@pytest.fixture
def listed(run):
    return lambda: {row["name"]: row for row in reversed(json.loads(run("list", "--format", "json").stdout))}


def test_the_list_gives_a_reason_for_each_agent_that_cannot_run(repo, run, listed, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    headers = {"a": "model: sonnet\ntools: Read", "b": "model: gpt-5.4", "c": "model: zzz", "reviewer": "", "e": "?"}
    repo.write({f".claude/agents/{name}.md": f"---\n{header}\n---\n" for name, header in headers.items()})
    rows = listed()
    assert [rows["a"][key] for key in ("enabled", "scope", "tools")] == [True, "project", ["read"]]
    assert rows["a"]["models"] == ["anthropic/claude-sonnet-5-5"]
    for name, reason in {"b": "OPENAI_API_KEY", "c": "Unknown model", "reviewer": "reserved", "e": "line 2"}.items():
        assert not rows[name]["enabled"]
        assert reason in rows[name]["reason"]
        assert reason in run("list").stdout


def test_show_lists_what_is_not_granted(repo, run):
    repo.write({".claude/agents/x.md": HOOKED.replace("---\n", "---\ntools: Bash, mcp__db\nskills: gone\n", 1)})
    shown = run("show", "x").stdout
    assert all(word in shown for word in ("bash (with --allow-shell)", "mcp__db", "skill gone", "ensemble trust"))


@pytest.mark.parametrize("args", [["list"], ["show", "x"], ["check"]])
def test_a_files_escapes_never_reach_the_terminal(repo, run, args):
    repo.write({".claude/agents/x.md": '---\ndescription: "\\e]0;owned\\a"\ntools: "\\e]0;a\\a"\n---\n\x1b]0;b\x07'})
    assert "\x1b" not in run(*args).output


def test_switching_and_setting_touch_neither_their_file_nor_the_config(repo, run, listed, home):
    repo.write({".claude/agents/scout.md": THEIRS})
    (home / "config.yaml").write_text("# mine\n")
    run("disable", "scout")
    run("edit", "scout", "--description", "New")
    run("edit", "helper", "-m", "ollama/x")
    assert (listed()["scout"]["enabled"], listed()["Helper"]["models"]) == (False, ["ollama_chat/x"])
    run("enable", "scout")
    assert (listed()["scout"]["enabled"], listed()["scout"]["description"]) == (True, "New")
    run("edit", "scout", "--reset")
    assert listed()["scout"]["description"] == "Finds: things"
    assert (repo.root / ".claude/agents/scout.md").read_text() == THEIRS
    assert (home / "config.yaml").read_text() == "# mine\n"


def test_enabling_overrules_another_tools_switch(repo, run, listed):
    repo.write({".pi/agents/x.md": "---\nenabled: false\n---\n"})
    run("enable", "x")
    assert listed()["x"]["enabled"]
    assert "enabled: false" in (repo.root / ".pi/agents/x.md").read_text()


def test_a_duplicate_starts_disabled_and_keeps_its_dialects_meaning(repo, run, listed, load):
    repo.write({".commandcode/agents/scout.md": THEIRS})
    run("duplicate", "scout")
    assert not listed()["scout-copy"]["enabled"]
    run("enable", "scout-copy")
    copy = load().find("scout-copy")
    assert (copy.description, copy.prompt, copy.grant.allowed) == ("Finds: things", "Look around.", ())
    assert copy.replaces_host
    assert "enabled" not in copy.path.read_text()


def test_duplicating_cannot_launder_an_untrusted_hook(repo, run):
    repo.write({".claude/agents/x.md": HOOKED})
    with pytest.raises(UsageError, match="ensemble trust"):
        run("duplicate", "x", "--user")


def test_new_takes_fields_or_asks(run, load, home):
    run("new", "CI/CD Fixer", "--description", "a: b", "--prompt", "Fix.", "-m", "ollama/a", "-m", "ollama/b", "--user")
    made = load().find("CI/CD Fixer")
    assert (made.path, made.description) == (home / "agents/ci-cd-fixer.md", "a: b")
    assert made.models == ("ollama/a", "ollama/b")
    run("new", input="asked\nWhat it does\nDo it.\n")
    assert load().find("asked").prompt == "Do it."


def test_the_wizard_asks_for_scope_tools_and_models_until_they_are_right(run, load, home):
    answers = [
        "asked",
        "What",
        "Do it.",
        "nowhere",
        "user",
        "raed",
        "Read, mcp__db",
        "nosuchmodel",
        "ollama/a, ollama/b",
    ]
    run("new", input="\n".join(answers))
    made = load().find("asked")
    assert (made.path.parent, made.grant.allowed) == (home / "agents", ("read", "mcp__db"))
    assert made.models == ("ollama/a", "ollama/b")


def test_edit_says_where_it_saved(repo, run, home, monkeypatch):
    repo.write({".claude/agents/scout.md": THEIRS, ".ensemble/agents/own.md": "---\nname: own\n---\nx"})
    for name, file in [("scout", home / "agent-state.json"), ("own", repo.root / ".ensemble/agents/own.md")]:
        assert run("edit", name, "--description", "New").stdout == f"Saved {name}: {file}\n"
        assert "New" in file.read_text()
    monkeypatch.setenv("VISUAL", "true")
    assert run("edit", "own").stdout.startswith("Did not change own")


@pytest.mark.parametrize("name", ["../../x", "/tmp/x", "a\nb", "!!!", "Taken"])
def test_new_refuses_a_path_or_a_taken_name(run, repo, name):
    repo.write({".ensemble/agents/other.md": "---\nname: taken\n---\n"})
    with pytest.raises(UsageError, match=r"cannot name|already exists"):
        run("new", name, "--prompt", "x")


def test_a_draft_loses_its_fence_and_any_hooks(run, load, server):
    file = HOOKED.replace("---\n", "---\nname: sql-check\ntools: read\n", 1) + "\n```sql\nselect 1\n```"
    server.respond = lambda _: f"Here you are:\n```markdown\n{file}\n```\nEnjoy!"
    run("new", "--from", "checks SQL", "--user", "-m", "openai/drafter")
    assert "checks SQL" in server.requests[0].text
    agent = load().find("sql-check")
    assert (agent.prompt, agent.grant.hooks, agent.grant.allowed) == ("x\n```sql\nselect 1\n```", (), ("read",))


def test_delete_asks_first_and_never_guesses(repo, run, listed):
    repo.write({".claude/agents/scout.md": THEIRS})
    with pytest.raises(UsageError, match="Nothing was deleted"):
        run("delete", "scout", input="n\n")
    with pytest.raises(UsageError, match="Did you mean 'scout'"):
        run("delete", "scoutt", "--yes")
    with pytest.raises(UsageError, match="built in"):
        run("delete", "General", "--yes")
    assert "scout" in listed()
    run("delete", "scout", input="y\n")
    assert "scout" not in listed()


def test_check_fails_only_for_a_broken_file(repo, run):
    repo.write({".claude/agents/scout.md": THEIRS, "plugin/agents/bad.md": "---\nname: x"})
    assert run("check").exit_code == 0
    with pytest.raises(UsageError, match="1 of 1"):
        run("check", "plugin")


def test_trust_shows_records_and_revokes(repo, run, load, project):
    config = "model_settings:\n  mine: {command: [git]}\n"
    repo.write({".claude/agents/x.md": HOOKED, ".claude/agents/y.md": "---\nmodel: mine\n---\n"})
    repo.write({".ensemble/config.yaml": config, ".claude/agents/plain.md": "---\nmodel: sonnet\n---\n"})
    shown = run("--show", command=trust).stdout
    assert all(word in shown for word in ("./guard.sh", "command: [git]", "y.md"))
    assert "plain.md" not in shown
    assert not load().find("x").grant.hooks
    run(command=trust)
    assert load().find("x").grant.hooks
    assert load().find("y").trusted
    run("--revoke", command=trust)
    assert not project.trusts(".ensemble/config.yaml")


def test_models_lists_price_window_and_key_but_never_the_key(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-value")
    listing = json.loads(run("--format", "json", command=models).stdout)
    rows = {row["name"]: row for row in listing["models"]}
    assert rows["openai/gpt-5.4"]["key_set"]
    assert rows["openai/gpt-5.4"]["input_price"] > 0
    assert "openai/gpt-6.2-sol" in listing["panels"]["default"]
    shown = run(command=models).stdout
    assert "ANTHROPIC_API_KEY is not set" in shown
    assert "sk-test-value" not in shown
    assert "anthropic" not in run("gpt-5.4", "openai/", command=models).stdout
