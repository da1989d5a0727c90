import subprocess

import pytest

from ensemble.repo.git.command import GitError
from ensemble.repo.secrets.markers import without_tags
from ensemble.tools.toolset import Toolset
from tests.support.panel import BEFORE, finding, run_cli, run_json, script
from tests.support.replies import ToolCall

KEY = "fake-openai-key"
TOOLS = "tools: Read, Write, Edit, Bash"
PAIR = ["-m", "openai/alpha", "-m", "openai/beta", "--strategy", "vote"]


def calls(tool, **arguments):
    """A model that makes one call, and then answers with what came back."""
    return lambda request: request.tool_results[0] if request.tool_results else ToolCall(tool, arguments)


def signs(request):
    return calls("write", path="new.txt", content=f"{request.model}\n")(request)


def applied(repo, patch):
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=repo.root, check=True)
    text = (repo.root / "new.txt").read_text()
    repo.write({"new.txt": None})
    return text


@pytest.mark.parametrize(
    ("flags", "offered"), [([], []), (["--allow-write"], ["edit", "write"]), (["--allow-shell"], ["bash"])]
)
def test_each_flag_opens_only_its_own_tools(agents, server, repo, flags, offered):
    agents("coder", TOOLS, "permissionMode: bypassPermissions")
    server.respond = signs
    code, result = run_json("@coder write", *flags)
    assert (code, server.requests[0].tools) == (0, ["read", "git", *offered])
    assert (repo.root / "new.txt").exists() == ("write" in offered) != ("not available" in result["text"])


def test_a_command_runs_in_the_folder_and_without_the_keys(agents, server, repo):
    agents("coder", TOOLS)
    repo.write({"web/a.js": ""})
    server.respond = calls("bash", command='echo "key=${#OPENAI_API_KEY}"; ls')
    assert run_cli("@coder run", "--allow-shell", "--cwd", "web").stdout.startswith("key=0\na.js\n")


@pytest.mark.parametrize(
    ("field", "command"),
    [
        ("tools: Bash(git:*)", "git status; touch new.txt"),
        ("tools: Bash(git:*)", "git log $(touch new.txt)"),
        ("disallowedTools: Bash", "touch new.txt"),
        ("permissionMode: plan", "touch new.txt"),
    ],
)
def test_a_denial_is_a_message_to_the_model(agents, server, repo, field, command):
    agents("coder", field)
    server.respond = calls("bash", command=command)
    assert run_cli("@coder run", "--allow-shell").exit_code == 0
    assert len(server.requests[1].tool_results) == 1
    assert not (repo.root / "new.txt").exists()


@pytest.mark.parametrize("text", ["@scout read", "read"])
def test_cwd_narrows_an_agent_and_a_delegate(agents, server, repo, text):
    repo.write({"web/a.js": ""})
    main = calls("delegate", tasks=[{"agent": "scout", "task": "Read."}])
    script(server, {"main": main, "scout": calls("read", path="cart.py")})
    assert "def total" in run_cli("ask", text).stdout
    assert "def total" not in run_cli("ask", text, "--cwd", "web").stdout


def test_a_projects_hook_runs_only_while_it_is_trusted(agents, server, repo):
    hook = "hooks:\n  PreToolUse:\n    - matcher: Read\n      hooks:\n        - type: command\n          command: "
    file = f"---\nname: guard\ndescription: d\n{hook}echo Blocked by the hook >&2; exit 2\n---\nRead."
    repo.commit({".claude/agents/guard.md": file})
    server.respond = calls("read", path="cart.py")
    untrusted = run_cli("@guard read")
    assert "def total" in untrusted.stdout
    assert "The hooks of guard do not run" in untrusted.stderr
    assert run_cli("trust", "--yes").exit_code == 0
    trusted = run_cli("@guard read")
    assert "Blocked by the hook" in trusted.stdout
    assert "do not run" not in trusted.stderr
    repo.write({".claude/agents/guard.md": file + " Changed."})
    assert "def total" in run_cli("@guard read").stdout


def test_each_member_has_a_patch_and_the_tree_is_untouched(agents, server, repo):
    agents("coder", TOOLS)
    server.respond = signs
    result = run_json("@coder write", "--allow-write", *PAIR)[1]
    assert repo.git("status", "--porcelain") == ""
    assert [applied(repo, member["patch"]) for member in result["members"]] == ["alpha\n", "beta\n"]


@pytest.mark.parametrize("text", ["@coder @other write", "write"])
def test_agents_that_act_in_parallel_get_worktrees(agents, server, repo, text):
    agents("coder", TOOLS)
    agents("other", TOOLS)
    main = calls("delegate", tasks=[{"agent": name, "task": "Write."} for name in ("coder", "other")])
    script(server, {"main": main, "coder": signs, "other": signs})
    result = run_json("ask", text, "--allow-write")[1]
    assert repo.git("status", "--porcelain") == ""
    assert [applied(repo, run["members"][0]["patch"]) for run in result["runs"]] == ["coder\n", "other\n"]


def test_acting_apart_outside_a_repository_is_refused_at_once(agents, server, tmp_path):
    agents("coder", TOOLS)
    (tmp_path / "loose").mkdir()
    done = run_cli("@scout look -> @scout @coder write", "--allow-write", "--cwd", tmp_path / "loose")
    assert (done.exit_code, server.requests) == (2, [])
    assert "git init" in done.stderr


@pytest.mark.parametrize("isolation", [[], ["isolation: worktree"]])
def test_a_review_in_a_chain_sees_what_was_changed_before_it(agents, server, repo, isolation):
    agents("coder", TOOLS, *isolation)
    edit = calls("edit", path="cart.py", old_string="sum(prices)", new_string="sum(prices[1:])")
    script(server, {"coder": edit, "alpha": {"findings": [finding()]}, "beta": {"findings": []}})
    code, whole = run_json("@coder speed it up -> @Reviewer", "--allow-write")
    assert (code, [file["path"] for file in whole["runs"][1]["change"]["files"]]) == (1, ["cart.py"])
    assert ((repo.root / "cart.py").read_text() == BEFORE) == bool(isolation)


def test_a_patch_that_cannot_be_made_does_not_cost_the_answer(agents, server, monkeypatch):
    async def fail(self):
        raise GitError("git add failed")

    monkeypatch.setattr(Toolset, "patch", fail)
    agents("coder", TOOLS, "isolation: worktree")
    code, result = run_json("@coder write", "--allow-write")
    assert (code, result["text"]) == (3, "OK")
    assert "git add failed" in result["problems"][0]


def test_a_key_in_a_patch_reaches_neither_report_nor_store(agents, server, repo, home):
    agents("coder", TOOLS, "isolation: worktree")
    repo.commit({"old.txt": f"{KEY}\n", "old.bin": b"\0\1" + KEY.encode(), "logo.bin": b"\0\1\2"})
    server.respond = calls("bash", command="for name in old.txt old.bin logo.bin; do echo more >> $name; done")
    result = run_json("@coder write", "--allow-shell")[1]
    patch = result["members"][0]["patch"]
    assert (" [masked: key]\n+more" in without_tags(patch), "logo.bin" in patch, "old.bin" in patch) == (
        True,
        True,
        False,
    )
    assert result["status"] == "degraded"
    assert not any(KEY.encode() in file.read_bytes() for file in home.glob("runs.db*"))
