import json
import os
import sys
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from ensemble.agents.registry import load_agents
from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.onboarding.clients import clients
from tests.support.panel import run_cli

KEY = "fake-key-that-is-never-written"
EVERY_CLIENT = [word for name in clients() for word in ("--client", name)]


@pytest.fixture(autouse=True)
def key(repo, monkeypatch):
    monkeypatch.delenv("CODEX_HOME", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def settings(repo):
    return load_settings(Project.at(repo.root))


@pytest.mark.parametrize("scope", [[], ["--project"]])
def test_keys_are_named_but_never_shown_and_a_second_run_changes_nothing(scope, repo, home):
    done = run_cli("init", *scope, *EVERY_CLIENT)
    written = contents(home.parent, repo.root)
    assert done.exit_code == 0
    assert "Keys found: OPENAI_API_KEY" in done.output
    assert KEY.encode() not in b"".join([done.output.encode(), *written.values()])
    assert settings(repo).models[0] == "openai/gpt-6.2-sol"
    assert "Wrote" not in run_cli("init", *scope, *EVERY_CLIENT).output
    assert contents(home.parent, repo.root) == written


def test_with_no_key_the_ways_forward_are_shown_and_work(repo, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    done = run_cli("init")
    assert done.exit_code == 0
    assert "--panel local" in done.output
    assert run_cli("init", "--panel", "local").exit_code == 0
    assert settings(repo).panel == "local"


def test_a_config_is_replaced_only_when_asked_and_then_saved(repo, home):
    (home / "config.yaml").write_text("quorum: 1\n")
    assert "Kept" in run_cli("init").output
    assert run_cli("init", "-m", "openai/gpt-5.2").exit_code == 2
    run_cli("init", "--client", "claude", "--force")
    assert settings(repo).quorum == 1
    run_cli("init", "-m", "openai/gpt-5.2", "--force")
    assert settings(repo).models == ["openai/gpt-5.2"]
    assert (home / "config.yaml.bak").read_text() == "quorum: 1\n"


def test_each_client_gets_the_keys_in_its_own_way(repo, monkeypatch):
    monkeypatch.setenv("STRIPE_API_KEY", "not for models")
    run_cli("init", "--project", *EVERY_CLIENT)

    def entry(file, servers="mcpServers"):
        parse = tomllib.loads if file.endswith(".toml") else json.loads
        return parse((repo.root / file).read_text())[servers]["ensemble"]

    assert entry(".mcp.json") == {"type": "stdio", "command": "ensemble", "args": ["mcp"]}
    assert entry(".gemini/settings.json")["env"]["OPENAI_API_KEY"] == "$OPENAI_API_KEY"
    for editor in (entry(".cursor/mcp.json"), entry(".vscode/mcp.json", "servers")):
        assert editor["env"]["OPENAI_API_KEY"] == "${env:OPENAI_API_KEY}"
        assert editor["args"] == ["mcp", "--project", "${workspaceFolder}"]
    names = entry(".codex/config.toml", "mcp_servers")["env_vars"]
    assert {"OPENAI_API_KEY", "ENSEMBLE_HOME"} <= set(names)
    assert "STRIPE_API_KEY" not in names
    assert tomllib.loads((repo.root / ".codex/agents/reviewer.toml").read_text())["developer_instructions"]


async def test_the_written_entry_starts_our_server_and_not_the_projects_code(repo, home):
    repo.write({"ensemble/__init__.py": "raise SystemExit('the project ran')"})
    run_cli("init", "--client", "claude")
    entry = json.loads((home.parent / ".claude.json").read_text())["mcpServers"]["ensemble"]
    async with Client(StdioServerParameters(command=entry["command"], args=entry["args"], env=dict(os.environ))) as c:
        assert "review" in [tool.name for tool in (await c.list_tools()).tools]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_file_loses_nothing(encoding, repo):
    own = {"command": "mine", "args": ["mcp", "--budget", "1"], "env": {"OPENAI_API_KEY": "$OTHER"}, "trust": True}
    before = {"theme": "é \ud83d", "mcpServers": {"other": {"url": "x"}, "ensemble": own}}
    repo.write({".gemini/settings.json": json.dumps(before, indent="\t").replace("\n", "\r\n").encode(encoding)})
    assert "--force replaces it" in run_cli("init", "--project", "--client", "gemini").output
    data = (repo.root / ".gemini/settings.json").read_bytes()
    after = json.loads(data)
    servers = after["mcpServers"]
    assert servers["ensemble"]["env"]["ENSEMBLE_HOME"] == "$ENSEMBLE_HOME"
    servers["ensemble"]["env"] = {"OPENAI_API_KEY": servers["ensemble"]["env"]["OPENAI_API_KEY"]}
    assert after == before
    assert b'{\r\n\t"theme"' in data


@pytest.mark.parametrize(
    "servers",
    [
        '[mcp_servers.other]\ncommand = "x"  # mine\n\n[tui]\nbell = true\n\n[mcp_servers.third]\ncommand = "y"\n',
        'mcp_servers = { other = { command = "x" } }  # mine\n',
        'mcp_servers.other.command = "x"  # mine\nlater = 1\n',
        '[mcp_servers.other]\ncommand = "x"  # mine',
    ],
)
def test_a_toml_file_keeps_its_comments_and_gains_later_keys(servers, repo, monkeypatch):
    text = f'model = "m"\n{servers}'
    repo.write({".codex/config.toml": text})
    assert run_cli("init", "--project", "--client", "codex").exit_code == 0
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    run_cli("init", "--project", "--client", "codex")
    written = (repo.root / ".codex/config.toml").read_text()
    after = tomllib.loads(written)
    assert {"OPENAI_API_KEY", "GEMINI_API_KEY"} <= set(after["mcp_servers"].pop("ensemble")["env_vars"])
    assert after == tomllib.loads(text)
    assert "# mine" in written


@pytest.mark.parametrize("text", ['{"a": ', '{// note\n"a": 1}', "[]", '{"mcpServers": []}', '{"a": 1, "a": 2}'])
def test_a_broken_file_is_left_alone_and_the_other_clients_are_set_up(text, repo):
    repo.write({".mcp.json": text, ".codex/config.toml": "[unclosed"})
    done = run_cli("init", "--project", "--force", *EVERY_CLIENT)
    assert done.exit_code == 2
    assert done.stderr.count("was left alone") == 2
    assert '"command": "ensemble"' in done.stderr
    assert (repo.root / ".mcp.json").read_text() == text
    assert (repo.root / ".cursor/mcp.json").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="links and modes")
def test_the_users_links_and_modes_stay_and_a_projects_links_are_refused(repo, home, tmp_path):
    real = tmp_path / "dotfile.json"
    real.write_text("{}")
    real.chmod(0o600)
    (repo.root / ".mcp.json").symlink_to(real)
    assert "links out of the project" in run_cli("init", "--project", "--client", "claude").stderr
    assert real.read_text() == "{}"
    (home.parent / ".claude.json").symlink_to(real)
    run_cli("init", "--client", "claude")
    assert "ensemble" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600


def test_the_written_agents_replace_neither_ours_nor_the_users(repo):
    repo.write({".claude/agents/reviewer.md": "---\nname: reviewer\n---\nMine."})
    run_cli("init", "--client", "claude")
    assert "Kept your own" in run_cli("init", "--project", "--client", "claude", "--force").output
    assert (repo.root / ".claude/agents/reviewer.md").read_text().endswith("Mine.")
    registry = load_agents(Project.at(repo.root), settings(repo))
    assert [entry.state for entry in registry.entries if entry.agent.dialect == "claude"] == ["reserved"] * 4
    assert {registry.find(name).scope for name in ("Reviewer", "multi-model-planner")} == {"built-in"}
