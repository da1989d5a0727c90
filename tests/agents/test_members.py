import pytest

from ensemble.agents.members import members_for
from ensemble.config import Settings, load_settings
from ensemble.errors import UsageError

PANEL = Settings(models=["ollama/a", "ollama/b"])


def names(agent, settings=PANEL, overridden=False):
    return [model.name for model in members_for(agent, settings, overridden=overridden).models]


def test_reviewer_takes_the_panel_and_others_the_main_model(load):
    assert names(load().find("Reviewer")) == ["ollama/a", "ollama/b"]
    assert names(load().find("General")) == ["ollama/a"]


def test_flags_beat_the_users_setting_which_beats_the_file(agent_with, user_files):
    assert names(agent_with("models: [ollama/x, ollama/y]")) == ["ollama_chat/x", "ollama_chat/y"]
    user_files({"ensemble/config.yaml": "agents: {probe: {models: ollama/z}}"})
    assert names(agent_with("model: unknown")) == ["ollama_chat/z"]
    assert names(agent_with("model: unknown"), overridden=True) == ["ollama/a", "ollama/b"]


def test_a_file_may_name_a_panel_and_an_effort(agent_with):
    settings = Settings(models=["ollama/a"], panels={"duo": ["ollama/x", "ollama/y"]})
    choice = members_for(agent_with("panel: duo\neffort: high"), settings, overridden=False)
    assert [(each.name, each.reasoning_effort) for each in choice.models] == [
        ("ollama/x", "high"),
        ("ollama/y", "high"),
    ]


@pytest.mark.parametrize("written", ["sonnet4.6", "claude-sonnet-4-6", "Claude Sonnet 4.6 (copilot)"])
def test_loose_model_names_resolve(agent_with, monkeypatch, written):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    assert names(agent_with(f"model: {written}")) == ["anthropic/claude-sonnet-4-6"]


def test_only_a_built_ins_own_default_gives_way_to_a_like_model(load, agent_with, monkeypatch, user_files):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    choice = members_for(load().find("Helper"), Settings(), overridden=False)
    assert choice.models[0].id.startswith("openai/")
    assert choice.models[0].id in choice.note
    assert "claude-haiku" in choice.note

    user_files({"ensemble/config.yaml": "agents: {helper: {models: opus}}"})
    for agent in (load().find("Helper"), agent_with("model: haiku")):
        with pytest.raises(UsageError, match="ANTHROPIC_API_KEY"):
            names(agent)


@pytest.mark.parametrize("header", ["model: mine", "panel: own"])
def test_an_untrusted_file_cannot_choose_a_program(agent_with, project, header):
    settings = Settings(model_settings={"mine": {"command": ["git"]}}, panels={"own": ["mine"]})
    with pytest.raises(UsageError, match="ensemble trust"):
        names(agent_with(header), settings)
    project.trust([".claude/agents/probe.md"])
    assert names(agent_with(header), settings) == ["mine"]


def test_an_untrusted_config_cannot_give_a_built_in_a_program(load, project):
    agent = load({".ensemble/config.yaml": "agents: {General: {models: cli/claude}}"}).find("General")
    with pytest.raises(UsageError, match="ensemble trust"):
        names(agent, load_settings(project))
