import pytest

from tests.delegation.test_acting import calls
from tests.support.panel import AFTER, run_cli, run_json

SKILLS = {
    ".claude/skills/sql/SKILL.md": "---\ndescription: For slow queries\n---\nIndex it.",
    ".claude/skills/sql/more/joins.md": "Join less.",
    ".claude/skills/sql/.env": "A=b",
    ".claude/skills/deploy/SKILL.md": "---\ndisable-model-invocation: true\n---\nShip it.",
}


def stop_hook(command):
    return f"hooks:\n  Stop:\n    - hooks:\n        - command: >-\n            {command}"


@pytest.mark.parametrize(
    "objects", ["echo Add a test. >&2; exit 2", """echo '{"decision": "block", "reason": "Add a test."}'"""]
)
def test_a_stop_hook_sends_the_agent_back_until_it_is_content_and_no_cache_skips_it(agents, server, objects):
    agents("coder", stop_hook(f"grep -q 'active\": true.*Second' || {{ {objects}; }}"))
    server.respond = lambda request: "Second." if "Add a test." in request.text else "First."
    assert [run_cli("@coder go").stdout for _ in range(2)] == ["Second.\n"] * 2
    assert len(server.requests) == 4


@pytest.mark.parametrize("output", ["text", "review"])
def test_an_answer_that_the_stop_hook_never_accepts_is_incomplete(agents, server, repo, output):
    agents("coder", "max_turns: 3", f"output: {output}", stop_hook("exit 2"))
    repo.write({"cart.py": AFTER})
    code, result = run_json("@coder go")
    assert (code, len(server.requests)) == (3, 3)
    assert "Stop hook still objected" in result["members"][0]["error"]


def test_think_is_there_for_an_agent_that_names_it(agents, server):
    agents("muser", "tools: think")
    server.respond = calls("think", thought="Hm.")
    assert run_cli("@muser go").stdout == "Noted.\n"


def test_a_skill_is_listed_and_loaded_only_when_asked_for(agents, server, repo):
    repo.write(SKILLS)
    server.respond = calls("skill", skill="sql")
    said = run_cli("@scout go").stdout
    first = server.requests[0].text
    assert ("sql: For slow queries" in first, "Index it." in first, "deploy" in first) == (True, False, False)
    assert ("Index it." in said, "more/joins.md" in said, ".env" in said) == (True, True, False)
    repo.write({".claude/skills/sql/SKILL.md": SKILLS[".claude/skills/sql/SKILL.md"].replace("Index", "Cache")})
    assert "Cache it." in run_cli("@scout go").stdout


@pytest.mark.parametrize(
    ("file", "said"), [("more/joins.md", "Join less."), (".env", "Error"), ("../deploy/SKILL.md", "Error")]
)
def test_a_skill_gives_only_its_own_files(agents, server, repo, file, said):
    repo.write(SKILLS)
    server.respond = calls("skill", skill="sql", file=file)
    assert run_cli("@scout go").stdout.startswith(said)


@pytest.mark.parametrize("field", ["tools: Read", "disable_skills: true", "disallowedTools: Skill(sql)", "skills: sql"])
def test_with_nothing_to_load_there_is_no_skill_tool(agents, server, repo, field):
    repo.write(SKILLS)
    agents("coder", field)
    run_cli("@coder go")
    assert "skill" not in server.requests[0].tools


@pytest.mark.parametrize(
    "field", ["tools: Read(docs/**), Grep, Glob", "tools: Read, Grep, Glob\ndisallowedTools: Bash(git:*)"]
)
def test_an_agent_that_is_kept_from_part_of_the_repository_gets_no_git(agents, server, field):
    agents("checker", field)
    run_cli("@checker look")
    assert sorted(server.requests[0].tools) == ["glob", "grep", "read"]


@pytest.mark.parametrize("field", ["", "tools: Read, Grep, Bash", "tools: Read, Grep, Glob", "tools: git"])
def test_a_text_agent_sees_the_staged_changes_with_no_flag(agents, server, repo, field):
    agents("checker", field)
    repo.write({"cart.py": AFTER})
    repo.git("add", "cart.py")
    repo.write({"cart.py": f"{AFTER}# unstaged\n"})
    server.respond = calls("git", command="diff", staged=True)
    said = run_cli("@checker review my staged changes").stdout
    assert ("sum(prices[1:])" in said, "unstaged" in said) == (True, False)
