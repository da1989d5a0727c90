import pytest

from ensemble.config import Settings
from ensemble.errors import UsageError
from ensemble.models.panels import choose_main, choose_named, choose_panel, panels

GEMINI, OPUS, GPT = "gemini/gemini-4-neon", "anthropic/claude-opus-5-5", "openai/gpt-6.2-sol"


@pytest.fixture
def keys(monkeypatch):
    def set_keys(*vendors):
        for vendor in vendors:
            monkeypatch.setenv(f"{vendor}_API_KEY", "fake")

    return set_keys


def settings(untrusted=(), withheld=(), **values):
    made = Settings.model_validate(values)
    made.untrusted.update(untrusted)
    made.withheld.extend(withheld)
    return made


def ids(choice):
    return [model.id for model in choice.models]


@pytest.mark.parametrize(
    ("vendors", "chosen"),
    [
        (["GEMINI", "ANTHROPIC", "OPENAI", "XAI", "OPENROUTER"], [GEMINI, OPUS, GPT]),
        (["ANTHROPIC", "OPENAI"], [OPUS, GPT]),
        (["ANTHROPIC"], [OPUS, "anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-5-5"]),
        (
            ["OPENROUTER"],
            ["openrouter/google/gemini-4-neon", "openrouter/anthropic/claude-opus-5.5", f"openrouter/{GPT}"],
        ),
        (["ANTHROPIC", "OPENROUTER"], ["openrouter/google/gemini-4-neon", OPUS, f"openrouter/{GPT}"]),
    ],
)
def test_the_keys_decide_and_the_note_says_so(keys, vendors, chosen):
    keys(*vendors)
    choice = choose_panel(Settings())
    assert ids(choice) == chosen
    assert all(name in choice.note for name in chosen)


def test_with_no_key_the_error_shows_the_ways_forward():
    with pytest.raises(UsageError, match=r"(?s)ANTHROPIC_API_KEY.*OPENROUTER_API_KEY.*--panel local.*--panel tiny"):
        choose_panel(Settings())


def test_models_beat_a_panel_and_may_repeat(keys):
    keys("OPENAI")
    choice = choose_panel(settings(models=[GPT, GPT], panel="fast"))
    assert (ids(choice), choice.note) == ([GPT, GPT], None)


def test_the_users_panels_join_and_replace_the_shipped_ones(keys):
    keys("OPENAI")
    own = settings(panels={"default": [GPT], "mine": [OPUS]})
    assert list(panels(own)) == ["default", "fast", "latest", "classic", "local", "tiny", "mine"]
    assert ids(choose_panel(own)) == [GPT]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"panel": "fsat"}, "Did you mean 'fast'"),
        ({"panel": "Default"}, "(?s)GEMINI_API_KEY.*ANTHROPIC_API_KEY"),
        ({"models": [GPT] * 9}, "1 to 8"),
        ({"panel": "none", "panels": {"none": []}}, "1 to 8"),
    ],
)
def test_a_panel_that_cannot_run_is_refused(keys, values, message):
    keys("OPENAI")
    with pytest.raises(UsageError, match=message):
        choose_panel(settings(**values))


def test_the_main_model_is_its_setting_or_the_first_member(keys):
    keys("OPENAI", "ANTHROPIC")
    assert ids(choose_main(Settings())) == [OPUS]
    assert ids(choose_main(settings(models=[GPT, GEMINI]))) == [GPT]
    assert ids(choose_main(settings(models=[GPT], main_model="opus"))) == [OPUS]


@pytest.mark.parametrize(
    "name",
    ["cli/claude", "CLI/claude", "local/a/b", "vllm/a/b", "huggingface/https://127.0.0.1/x", "mine", "theirs", GPT],
)
def test_an_untrusted_project_may_name_only_hosted_models(keys, name):
    keys("OPENAI")
    own = settings(
        withheld=["model_settings.theirs", f"model_settings.{GPT}"], model_settings={"mine": {"command": ["cat"]}}
    )
    with pytest.raises(UsageError, match=r"`ensemble trust`.* -m"):
        choose_named([name], own, trusted=False)


@pytest.mark.parametrize(
    ("choose", "values", "untrusted"),
    [
        (choose_panel, {"models": ["cli/claude"]}, "models"),
        (choose_panel, {"panel": "tiny"}, "panel"),
        (choose_panel, {"panel": "FAST", "panels": {"fast": ["cli/claude"]}}, "panels.fast"),
        (choose_panel, {"panels": {"default": ["cli/claude"]}}, "panels.default"),
        (choose_main, {"main_model": "cli/claude"}, "main_model"),
        (choose_main, {"models": ["cli/claude"]}, "models"),
    ],
)
def test_trust_follows_where_a_name_came_from(choose, values, untrusted):
    with pytest.raises(UsageError, match="ensemble trust"):
        choose(settings([untrusted], **values))


def test_an_untrusted_project_may_choose_hosted_models(keys):
    keys("OPENAI", "ANTHROPIC")
    assert ids(choose_panel(settings(["models"], models=["opus", GPT]))) == [OPUS, GPT]
