"""What litellm's bundled files say about models, read without importing litellm."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic_core import from_json

ModelRow = Mapping[str, Any]
OPENROUTER_VENDORS = {
    "google": "gemini",
    "moonshotai": "moonshot",
    "x-ai": "xai",
    "mistralai": "mistral",
    "z-ai": "zai",
}


def provider_of(model_id: str) -> str:
    return model_id.partition("/")[0]


@cache
def rows() -> dict[str, ModelRow]:
    """The chat models, by id with the provider's prefix."""
    table = _read("model_prices_and_context_window_backup.json")
    found: dict[str, ModelRow] = {}
    for key, entry in table.items():
        row = table.get(entry.get("alias_of"), entry)
        if row.get("mode") in ("chat", "responses"):
            provider = "vertex_ai" if row["litellm_provider"].startswith("vertex_ai") else row["litellm_provider"]
            provider = provider.removesuffix("_converse")
            if provider_of(key) == provider:
                found[key] = row
            else:
                found.setdefault(f"{provider}/{key}", row)
    return found


def row_of(model_id: str) -> ModelRow:
    """Returns a model's limits, prices and features, or {} if unknown. OpenRouter ids fall back to the vendor's."""
    model_id = model_id.replace("/responses/", "/", 1).replace("ollama_chat/", "ollama/", 1)
    if model_id not in rows() and provider_of(model_id) == "openrouter":
        model_id = vendor_id(model_id)
    return rows().get(model_id, {})


def vendor_id(model_id: str) -> str:
    """The vendor's own id for a model that is spelt OpenRouter's way."""
    vendor, _, name = model_id.removeprefix("openrouter/").partition("/")
    return f"{OPENROUTER_VENDORS.get(vendor, vendor)}/{name.replace('.', '-') if vendor == 'anthropic' else name}"


def openrouter_id(model_id: str) -> str:
    provider, _, name = model_id.partition("/")
    vendor = next((theirs for theirs, ours in OPENROUTER_VENDORS.items() if ours == provider), provider)
    if provider == "anthropic":
        name = re.sub(r"(?<=\d)-(?=\d)", ".", re.sub(r"-\d{8}$", "", name))
    return f"openrouter/{vendor}/{name}"


@cache
def litellm_providers() -> frozenset[str]:
    coded = [path.name for path in (_folder() / "llms").iterdir() if not path.suffix and path.name[0] != "_"]
    declared = _read("llms/openai_like/providers.json")
    return frozenset([*coded, *declared, *map(provider_of, rows()), "ollama_chat", "custom_openai"])


def _read(name: str) -> Any:
    return from_json((_folder() / name).read_bytes())


def _folder() -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin, "litellm is a dependency"
    return Path(spec.origin).parent
