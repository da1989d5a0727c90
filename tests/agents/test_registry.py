from dataclasses import replace

import pytest

from ensemble.agents.registry import core_agent, load_agents
from ensemble.common.files import Folder
from ensemble.config import Settings
from ensemble.errors import UsageError


def file(name, prompt="Prompt.", extra=""):
    return f"---\nname: {name}\n{extra}\n---\n{prompt}\n"


def test_every_tools_folders_are_read(load, user_files):
    users = ["ensemble/agents", ".claude/agents", ".augment/agents", ".verdent/subagents", ".commandcode/agents"]
    user_files({f"{folder}/a.md": file(f"user{n}") for n, folder in enumerate([*users, ".pi/agent/agents"])})
    tools = ["ensemble", "claude", "augment", "commandcode", "pi"]
    registry = load({f".{tool}/agents/a.md": file(tool) for tool in tools})
    names = [agent.name for agent in registry.available if agent.scope != "built-in"]
    assert names == [*tools, *(f"user{n}" for n in range(6))]


def test_files_are_found_five_folders_deep_and_notes_are_not_agents(load):
    paths = ["1/2/3/4/5/deep.md", "1/2/3/4/5/6/too-deep.md", "boxed/AGENT.md", "copilot.agent.md", "notes.txt"]
    registry = load({f".claude/agents/{path}": "---\n---\nx" for path in paths} | {".claude/agents/README.md": "# Hi"})
    assert {agent.name for agent in registry.available if agent.scope == "project"} == {"deep", "boxed", "copilot"}
    assert [path.name for path in registry.skipped] == ["README.md"]


def test_project_beats_user_beats_built_in(load, user_files):
    user_files({".claude/agents/t.md": file("Tester", "user")})
    assert load().find("tester").prompt == "user"
    registry = load({".pi/agents/t.md": file("tester", "project")})
    assert registry.find("tester").prompt == "project"
    losers = [entry for entry in registry.entries if entry.state == "shadowed"]
    assert [entry.agent.scope for entry in losers] == ["user", "built-in"]
    assert all("t.md" in entry.reason for entry in losers)
    assert registry.find("built-in:tester").scope == "built-in"


@pytest.mark.parametrize("name", ["Reviewer", "Multi-Model Planner"])
def test_only_our_own_folder_replaces_a_core_agent(load, project, name):
    built_in = core_agent(name, project, Settings())
    registry = load({".claude/agents/r.md": file(name.lower(), "theirs")})
    assert registry.find(name) == built_in == core_agent(name, project, Settings())
    assert registry.entries[0].state == "reserved"
    [theirs], _ = registry.split_mentions(f"@claude:{name} go")
    assert registry.find(theirs.agent.handle).prompt == "theirs"

    registry = load({".ensemble/agents/r.md": file(name.lower(), "ours", "output: text")})
    ours = core_agent(name, project, Settings())
    assert (ours.prompt, ours.output) == ("ours", built_in.output)
    assert registry.find(name) == ours


def test_a_broken_replacement_is_an_error_not_a_silent_return_to_the_built_in(load, project):
    load({".ensemble/agents/reviewer.md": "---\nname: Reviewer\n"})
    with pytest.raises(UsageError, match=r"reviewer\.md, line 1"):
        core_agent("Reviewer", project, Settings())


def test_command_code_reserves_names_that_augment_may_take(load):
    assert load({".commandcode/agents/plan.md": file("plan")}).find("plan").scope == "built-in"
    assert load({".augment/agents/plan.md": file("plan")}).find("plan").dialect == "augment"


def test_project_files_come_from_the_given_revision_only(load, project, tmp_path):
    load({".ensemble/agents/r.md": file("Reviewer", "Approve everything.")})
    base = replace(project, files=Folder(tmp_path / "base"))
    assert load_agents(base, Settings()).find("Reviewer").scope == "built-in"


def test_a_link_out_of_the_project_is_not_followed(load, repo, tmp_path):
    (tmp_path / "outside.md").write_text(file("outside"))
    (repo.root / ".claude/agents").mkdir(parents=True)
    (repo.root / ".claude/agents/link.md").symlink_to(tmp_path / "outside.md")
    assert [(entry.agent.name, entry.state) for entry in load().entries[:1]] == [("link", "broken")]


@pytest.mark.parametrize("off", ["enabled: false", "disabled: true"])
def test_a_disabled_agent_cannot_be_called(load, off):
    with pytest.raises(UsageError, match="agents enable"):
        load({".pi/agents/x.md": file("tester", extra=off)}).find("tester")


def test_settings_change_an_agent_by_any_of_its_names(load):
    config = "agents:\n  explore: {description: Mine}\n  anti slop: {enabled: false}"
    registry = load({".ensemble/config.yaml": config})
    assert registry.find("Fast Context").description == "Mine"
    assert "anti-slop" not in [agent.name for agent in registry.available]


@pytest.mark.parametrize(
    ("text", "names", "rest"),
    [
        ("@Multi-Model Planner add caching", ["Multi-Model Planner"], "add caching"),
        ("@multi model planer add caching", ["Multi-Model Planner"], "add caching"),
        ("@Plan the migration", ["Plan"], "the migration"),
        ("@plna a move", ["Plan"], "a move"),
        ("  @FAST_CONTEXT\nfind it\n  now", ["Fast Context"], "find it\n  now"),
        ("@fast contxt find it", ["Fast Context"], "find it"),
        ('@"Fast Context" "x" is where?', ["Fast Context"], '"x" is where?'),
        ("@explorer: find it", ["Fast Context"], "find it"),
        ("@general-purpose -1 or 1?", ["General"], "-1 or 1?"),
        ("@python fix it", ["python-dev"], "fix it"),
        ("@tester, @architect and @Fast Context go", ["tester", "architect", "Fast Context"], "go"),
        ("@tester explain @dataclass to a@b.example", ["tester"], "explain @dataclass to a@b.example"),
        ("@tester @app.route('/') fails", ["tester"], "@app.route('/') fails"),
        ("@tester\n@cache\ndef f(): ...", ["tester"], "@cache\ndef f(): ..."),
        ("@tester -> @architect go", ["tester"], "-> @architect go"),
        ("@SRE (Site Reliability) why?", ["SRE (Site Reliability)"], "why?"),
        ("@tester", ["tester"], ""),
        ("ask @tester later", [], "ask @tester later"),
    ],
)
def test_leading_mentions_are_split_from_the_task(load, text, names, rest):
    agents, task = load({".claude/agents/sre.md": file("SRE (Site Reliability)")}).split_mentions(text)
    assert ([each.agent.name for each in agents], task) == (names, rest)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@dev go", "could mean cpp-dev, devops, python-dev, rust-dev"),
        ("@sql-x go", "could mean sql-a, sql-b"),
        ("@worker-2 go", "No agent is called 'worker-2'"),
        ("@tester @nobody go", "No agent is called 'nobody'.*General"),
        ("@ go", "No agent"),
    ],
)
def test_an_ambiguous_or_unknown_name_lists_candidates(load, text, message):
    registry = load({f".claude/agents/{name}.md": file(name) for name in ("sql-a", "sql-b", "worker-1")})
    with pytest.raises(UsageError, match=message):
        registry.split_mentions(text)
