"""Turns the model names that people write into litellm ids."""

import re
from datetime import date
from difflib import get_close_matches

from ensemble.errors import UsageError
from ensemble.models.facts import litellm_providers, openrouter_id, provider_of, row_of, rows, vendor_id
from ensemble.models.keys import has_key

ALIASES = {
    "opus": "anthropic/claude-opus-5-5",
    "sonnet": "anthropic/claude-sonnet-5-5",
    "haiku": "anthropic/claude-haiku-5-5",
    "fable": "anthropic/claude-fable-5-2",
}
# A name without a provider means the model's maker, never one of its many resellers.
_MAKERS = ("anthropic", "openai", "gemini", "deepseek", "moonshot", "xai", "mistral", "zai", "dashscope", "minimax")
_SPECIALISED = re.compile(
    r"audio|search|tts|robotics|omni|vision|computer|cyber|law|healthcare|rosalind|customtools|ft:"
)


def exact_id(name: str) -> str:
    provider, slash, rest = name.partition("/")
    provider = provider.lower()
    if not slash:
        guesses = (f"{maker}/{provider}" for maker in _MAKERS)
        if found := ALIASES.get(provider) or next((guess for guess in guesses if guess in rows()), None):
            return found
        raise UsageError(f"Unknown model '{name}'. {_suggestion(name)}")
    if provider not in ("local", "cli") and provider not in litellm_providers():
        raise UsageError(f"Unknown provider '{provider}' in '{name}'. {_suggestion(name)}")
    if not rest:
        raise UsageError(f"'{name}' names no model. Write it as {provider}/MODEL; `ensemble models` lists some.")
    # litellm's ollama/ flattens the chat into one string, which loses tools.
    return f"{'ollama_chat' if provider == 'ollama' else provider}/{rest}"


def loose_id(loose: str) -> str | None:
    """Finds the model whose name has these words and this version, preferring the plainest and then the newest."""
    vendor, _, name = re.sub(r"\(.*?\)|\[.*?\]", "", loose).strip().lower().rpartition("/")
    words, version = _words_and_version(name)
    if not words:
        return None
    if not version and (alias := ALIASES.get("".join(words - {"claude"}))):
        return alias
    ranked = []
    for model_id in _makers_models():
        its_words, its_version = _words_and_version(model_id.partition("/")[2])
        if words <= its_words and its_version[: len(version)] == version:
            unusual = bool(retired_on(model_id) or _SPECIALISED.search(model_id))
            extra = len(its_words - words - {"preview"})
            ranked.append((its_version == version != (), not unusual, -extra, its_version, -len(model_id), model_id))
    if not ranked:
        return None
    best = max(ranked)[-1]
    through_openrouter = vendor and provider_of(vendor_id(f"{vendor}/")) == provider_of(best) and has_key("openrouter")
    return openrouter_id(best) if through_openrouter and not has_key(provider_of(best)) else best


def retired_on(model_id: str) -> str | None:
    day = str(row_of(model_id).get("deprecation_date", ""))
    return day if day and day <= date.today().isoformat() else None


def _makers_models() -> list[str]:
    return [model_id for model_id in rows() if provider_of(model_id) in _MAKERS]


def _words_and_version(name: str) -> tuple[set[str], tuple[int, ...]]:
    """Splits a name. A snapshot's date counts as a word, so that the undated name ranks as the plainer one."""
    pieces = re.findall(r"20\d\d-\d\d-\d\d|[a-z]+|\d+", name)
    numbers = [piece for piece in pieces if piece.isdigit() and len(piece) < 3]
    return set(pieces) - set(numbers), tuple(map(int, numbers))


def _suggestion(name: str) -> str:
    provider, slash, rest = name.lower().partition("/")
    providers = get_close_matches(provider, [*litellm_providers(), "local", "cli"], n=1, cutoff=0.8) if slash else []
    bare = {model_id.partition("/")[2]: model_id for model_id in _makers_models()} | ALIASES
    guesses = [
        *(f"{close}/{rest}" for close in providers),
        loose_id(name),
        *(bare[close] for close in get_close_matches(rest or provider, bare, n=1, cutoff=0.7)),
    ]
    if guess := next(filter(None, guesses), None):
        return f"Did you mean '{guess}'?"
    return "Write a litellm id such as openai/gpt-6.2-sol or ollama/NAME; `ensemble models` lists some."
