import pytest

from ensemble import limits
from ensemble.agents.system import system_prompt
from ensemble.common.templates import Prompts

HOST = "You are an agent in Ensemble"


@pytest.fixture
def prompt_of(project):
    return lambda agent: system_prompt(agent, project, Prompts(project))


def test_the_host_prompt_comes_first_unless_the_file_replaces_it(agent_with, prompt_of):
    assert prompt_of(agent_with("", "claude")) == "The prompt."
    assert prompt_of(agent_with("", "ensemble")).startswith(HOST)


def test_the_reviewer_gets_nothing_but_its_own_prompt(load, prompt_of):
    reviewer = load().find("Reviewer")
    assert prompt_of(reviewer) == reviewer.prompt


def test_a_body_is_never_a_template(load, prompt_of):
    agent = load({".claude/agents/vue.md": "---\n---\n{{ 7 * 7 }} {% if"}).find("vue")
    assert prompt_of(agent) == "{{ 7 * 7 }} {% if"


@pytest.mark.parametrize("claude", ["Use tabs.\r\n", "@AGENTS.md", "AGENTS.md", "@./AGENTS.md\n\nUse tabs.\nBe brief."])
def test_rules_appear_once(repo, agent_with, prompt_of, claude):
    repo.write({"AGENTS.md": "Use tabs.\n", "CLAUDE.md": claude})
    prompt = prompt_of(agent_with(""))
    assert (prompt.count("Use tabs."), prompt.count("<rules-"), "Be brief" in prompt) == (1, 1, "Be brief" in claude)
    assert "tabs" not in prompt_of(agent_with("disable_rules: true"))


def test_rules_are_masked_and_bounded_without_crowding_each_other_out(repo, agent_with, prompt_of):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    repo.write({"AGENTS.md": f"Token: {key}\n" + "Words. " * limits.RULES_CHARS, "CLAUDE.md": "Use tabs."})
    prompt = prompt_of(agent_with(""))
    assert key not in prompt
    assert "Use tabs." in prompt
    assert len(prompt) < limits.RULES_CHARS + 500


def test_named_skills_join_the_prompt_from_the_nearest_folder(repo, agent_with, prompt_of, user_files):
    user_files({".claude/skills/sql/SKILL.md": "Far.", ".claude/skills/git/SKILL.md": "Rebase."})
    repo.write({".claude/skills/sql/SKILL.md": "---\nname: sql\n---\nNear.", ".claude/skills/css/SKILL.md": "Flex."})
    repo.write({"private/SKILL.md": "Private."})
    prompt = prompt_of(agent_with("skills: [SQL, git, ../../private]"))
    assert [word for word in ("Near", "Rebase", "Far", "Flex", "Private", "name:") if word in prompt] == [
        "Near",
        "Rebase",
    ]


def test_an_augment_agent_has_the_skills_beside_it_unless_it_disables_them(repo, agent_with, prompt_of):
    repo.write({".augment/skills/sql/SKILL.md": "Index it."})
    assert "Index it." in prompt_of(agent_with("", "augment"))
    assert "Index it." not in prompt_of(agent_with("disable_skills: true", "augment"))


def test_helper_carries_the_part_of_the_manual_that_it_is_asked_about(load, project, monkeypatch):
    monkeypatch.setattr(limits, "MANUAL_CHARS", 5000)
    prompt = system_prompt(load().find("Helper"), project, Prompts(), task="How do I duplicate or disable an agent?")
    assert "ensemble agents duplicate" in prompt
    assert len(prompt) < 9000
