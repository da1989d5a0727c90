import pytest

from ensemble.config import Settings, shipped_panels
from ensemble.errors import UsageError
from ensemble.models.catalogue import find_model, like_model, resolve_model, unavailable
from ensemble.models.facts import openrouter_id, row_of
from tests.models.asking import model


@pytest.mark.parametrize(
    ("name", "model_id"),
    [
        ("sonnet", "anthropic/claude-sonnet-5-5"),
        (" GPT-5.4 ", "openai/gpt-5.4"),
        ("gemini-3.1-pro-preview", "gemini/gemini-3.1-pro-preview"),
        ("claude-opus-latest", "anthropic/claude-opus-latest"),
        ("OpenAI/Alpha", "openai/Alpha"),
        ("ollama/qwen3.5:9b", "ollama_chat/qwen3.5:9b"),
        *((f"{provider}/x",) * 2 for provider in ("hosted_vllm", "litellm_proxy", "lm_studio", "bedrock", "helicone")),
    ],
)
def test_a_name_becomes_a_litellm_id(name, model_id):
    assert resolve_model(name, Settings()).id == model_id


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("antropic/claude-opus-4-6", "anthropic/claude-opus-4-6"),
        ("google/gemini-3.1-pro-preview", "gemini/gemini-3.1-pro-preview"),
        ("sonet", "anthropic/claude-sonnet-5-5"),
        ("gpt5.4", "openai/gpt-5.4"),
        ("cli/nothing", "cli/claude"),
        ("openai/", "openai/MODEL"),
        ("", "ensemble models"),
    ],
)
def test_an_unknown_name_gets_a_suggestion(name, hint):
    with pytest.raises(UsageError, match=hint):
        resolve_model(name, Settings())


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("openai/gpt-5.4", (1_050_000, 32_000, 2.5, 15, "medium")),
        ("openrouter/anthropic/claude-opus-4.6", (1_000_000, 32_000, 5, 25, "medium")),
        ("gemini/gemini-3.1-pro-preview", (1_048_576, 32_000, 2, 12, None)),
        ("openai/gpt-9", (32_768, 8192, None, None, None)),
        ("ollama/alpha", (32_768, 8192, 0, 0, None)),
        ("ollama/gpt-oss:120b-cloud", (32_768, 8192, None, None, None)),
        ("local/HuggingFaceTB/SmolLM2-135M-Instruct", (8192, 2048, 0, 0, None)),
    ],
)
def test_limits_prices_and_effort(name, facts):
    m = model(name)
    assert (m.context_window, m.max_output_tokens, m.input_price, m.output_price, m.reasoning_effort) == facts


def test_a_name_of_ones_own_brings_its_settings():
    own = model("mine", model="qwen", api_base="http://127.0.0.1:1/v1", context_window=4000, input_price=0)
    assert (own.id, own.max_output_tokens, own.input_price, own.api_key_env) == ("openai/qwen", 1000, 0, None)
    assert unavailable(own) is None


@pytest.mark.parametrize(
    ("name", "tiny"),
    [("ollama/smollm2:135m", True), ("openai/SmolLM2-135M-Instruct", True), ("ollama/smollm2:1.7b", False)],
)
def test_the_tiny_model_is_known_however_it_is_reached(name, tiny):
    assert (model(name).trustworthy, model(name).takes_tools) == (not tiny, not tiny)


def test_an_endpoint_from_a_variable_needs_a_key_only_for_the_vendors_own_models(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    assert model("openai/alpha").api_base == "http://127.0.0.1:1/v1"
    assert unavailable(model("openai/alpha")) is None
    assert "OPENAI_API_KEY" in unavailable(model("openai/gpt-5.4"))


@pytest.mark.parametrize("key", ["", " ", "two\nlines", "curly’"])
def test_an_unusable_key_is_named_and_not_shown(monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    reason = unavailable(model("opus"))
    assert "ANTHROPIC_API_KEY" in reason
    assert "lines" not in reason


def test_other_reasons_to_be_unavailable(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "fake")
    assert "retired on 2026-10-23" in unavailable(model("gpt-4"))
    assert "http://" in unavailable(model("openai/alpha", api_base="localhost:8000"))
    assert "no-such-program" in unavailable(model("mine", command=["no-such-program"]))


@pytest.mark.parametrize(
    ("loose", "found"),
    [
        ("Haiku", "anthropic/claude-haiku-5-5"),
        ("fable", "anthropic/claude-fable-5-2"),
        ("opus4.7", "anthropic/claude-opus-4-7"),
        ("sonnet4.6", "anthropic/claude-sonnet-4-6"),
        ("sonnet[1m]", "anthropic/claude-sonnet-5-5"),
        ("Claude Sonnet 4.5 (copilot)", "anthropic/claude-sonnet-4-5"),
        ("anthropic/claude-opus-4.6", "anthropic/claude-opus-4-6"),
        ("anthropic/claude-haiku-4-5-20251001", "anthropic/claude-haiku-4-5-20251001"),
        ("moonshotai/kimi-k2.6", "moonshot/kimi-k2.6"),
        ("GPT-5.4 mini", "openai/gpt-5.4-mini"),
        ("Gemini 3 Flash", "gemini/gemini-3-flash-preview"),
        ("gemini-3.1-pro", "gemini/gemini-3.1-pro-preview"),
        ("openai/alpha", "openai/alpha"),
        ("opus9", None),
        ("inherit", None),
        ("4", None),
    ],
)
def test_spellings_in_agent_files(loose, found):
    assert find_model(loose, Settings()) == found


def test_an_openrouter_spelling_goes_there_if_only_its_key_is_set(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "fake")
    assert find_model("moonshotai/kimi-k2.6", Settings()) == "openrouter/moonshotai/kimi-k2.6"


@pytest.mark.parametrize(
    ("key", "name", "like"),
    [
        ("OPENAI", "haiku", "openai/gpt-6-luna"),
        ("ANTHROPIC", "gemini/gemini-3-flash-preview", "anthropic/claude-haiku-5-5"),
        ("ANTHROPIC", "gemini/gemini-3.1-pro-preview", "anthropic/claude-opus-5-5"),
        ("GOOGLE", "sonnet", "gemini/gemini-4-hydrogen"),
        ("OPENROUTER", "sonnet", "openrouter/anthropic/claude-sonnet-5.5"),
        ("UNRELATED", "sonnet", None),
    ],
)
def test_a_like_model_has_a_key(monkeypatch, key, name, like):
    monkeypatch.setenv(f"{key}_API_KEY", "fake")
    assert like_model(name, Settings()) == like


def test_every_shipped_hosted_model_is_in_the_catalogue_with_no_end_date():
    names = {name for section in shipped_panels().values() for listed in section.values() for name in listed}
    hosted = [name for name in names if not name.startswith(("local/", "ollama/"))]
    for name in [*hosted, *map(openrouter_id, hosted)]:
        assert model(name).output_price, name
        assert "deprecation_date" not in row_of(name), name


def test_a_reply_may_not_take_the_whole_window():
    with pytest.raises(UsageError, match="context_window"):
        model("openai/alpha", max_output_tokens=64_000)
