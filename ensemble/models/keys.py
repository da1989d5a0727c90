"""Which variables hold a provider's key and endpoint, and which key may go where."""

import os

from ensemble.config import ModelSettings
from ensemble.models.calls import Model
from ensemble.models.facts import provider_of, row_of

_USUAL = ("anthropic", "openai", "deepseek", "moonshot", "xai", "mistral", "zai", "groq", "cerebras", "deepinfra")
# Other providers have several ways to sign in, so litellm is left to find their credentials.
_REQUIRED_KEYS = {
    **{provider: (f"{provider.upper()}_API_KEY",) for provider in _USUAL},
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "together_ai": ("TOGETHERAI_API_KEY", "TOGETHER_API_KEY", "TOGETHER_AI_API_KEY", "TOGETHER_AI_TOKEN"),
}
_ENDPOINTS = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
}
SELF_HOSTED = ("ollama_chat", "hosted_vllm", "lm_studio", "llamafile", "litellm_proxy")


def variable(name: str) -> str:
    """Reads an environment variable, without the line end that a key often picks up from a file."""
    return os.environ.get(name, "").strip()


def has_key(provider: str) -> bool:
    return any(map(variable, _key_variables(provider)))


def access(model_id: str, own: ModelSettings) -> tuple[str | None, str | None]:
    """A model's endpoint, and the variable that holds its key."""
    if own.api_base:
        return own.api_base.strip(), own.api_key_env
    provider = provider_of(model_id)
    endpoints = _ENDPOINTS.get(provider, (f"{_prefix(provider)}_API_BASE",))
    endpoint = next(filter(None, map(variable, endpoints)), None)
    if key := own.api_key_env or next(filter(variable, _key_variables(provider)), None):
        return endpoint, key
    if provider in _REQUIRED_KEYS:
        own_server = endpoint and not row_of(model_id)
        return endpoint, None if own_server else _REQUIRED_KEYS[provider][0]
    return endpoint if provider in SELF_HOSTED else None, None


def api_key(model: Model) -> str | None:
    """Returns the key. A keyless endpoint gets a placeholder, or litellm would send it the vendor's key."""
    if model.api_key_env:
        return variable(model.api_key_env)
    return "no-key" if model.api_base else None


def key_problem(model: Model) -> str | None:
    if not model.api_key_env:
        return None
    key = variable(model.api_key_env)
    if not key:
        return f"{model.name} needs a key. Set {model.api_key_env}, or choose another model with -m."
    if not (key.isascii() and key.isprintable()):
        return f"{model.api_key_env} holds a line break or another character that no key has. Set it again."
    return None


def _key_variables(provider: str) -> tuple[str, ...]:
    return _REQUIRED_KEYS.get(provider, (f"{_prefix(provider)}_API_KEY",))


def _prefix(provider: str) -> str:
    return provider.removesuffix("_chat").upper()
