"""Turns a model's name and the user's settings into a Model, without importing litellm."""

import re
from contextlib import suppress
from importlib.util import find_spec

from ensemble.config import ModelSettings, Settings, shipped_panels
from ensemble.errors import UsageError
from ensemble.models import keys, local, programs
from ensemble.models.calls import Model
from ensemble.models.facts import ModelRow, openrouter_id, provider_of, row_of, vendor_id
from ensemble.models.names import exact_id, loose_id, retired_on
from ensemble.models.prices import list_prices
from ensemble.models.programs.presets import PRESETS

_UNKNOWN_WINDOW = 32_768
_PRESET_WINDOW = 128_000  # the coding agents' models have 200k or more, and their own prompts take some
_TINY_WINDOW = 8192
_ANSWER_TOKENS = 8192
_ANSWER_AND_THINKING_TOKENS = 32_000
_EXTRAS = {"vertex_ai": ("vertex", "google.auth"), "bedrock": ("bedrock", "boto3")}
"""By provider: the extra that it needs, and a module of that extra."""
_TINY = re.compile(r"smollm2?\W?135m", re.IGNORECASE)


def resolve_model(name: str, settings: Settings) -> Model:
    name = name.strip()
    model_id, own = _identify(name, settings)
    row = row_of(model_id)
    tiny = bool(_TINY.search(model_id))
    window = own.context_window or (_TINY_WINDOW if tiny else _window(model_id, row))
    if own.max_output_tokens and own.max_output_tokens >= window:
        raise UsageError(
            f"max_output_tokens of {name} leaves no room for a prompt in its window of {window:,} tokens. "
            "Lower it, or set context_window."
        )
    effort = own.reasoning_effort or _default_effort(row)
    wanted = _ANSWER_AND_THINKING_TOKENS if effort or row.get("supports_reasoning") else _ANSWER_TOKENS
    input_price, output_price = list_prices(model_id)
    program = tuple(own.command) if own.command else _preset(model_id)
    api_base, api_key_env = (None, None) if program else keys.access(model_id, own)
    return Model(
        name=name,
        id=model_id,
        context_window=window,
        max_output_tokens=own.max_output_tokens
        or min(wanted, int(row.get("max_output_tokens") or wanted), window // 4),
        input_price=input_price if own.input_price is None else own.input_price,
        output_price=output_price if own.output_price is None else own.output_price,
        api_base=api_base,
        api_key_env=api_key_env,
        reasoning_effort=effort,
        command=program,
        takes_tools=not (tiny or program),
        follows_instructions=not tiny,
        trustworthy=not tiny,
    )


def unavailable(model: Model) -> str | None:
    """Says why the model cannot be called now and how to fix that, or returns None if it can."""
    if model.command:
        return programs.unavailable(model)
    if provider_of(model.id) == "local":
        return local.unavailable(model)
    extra, module = _EXTRAS.get(provider_of(model.id), (None, None))
    if module and not _is_installed(module):
        return f'{model.name} needs the extra "{extra}". Run `pip install ".[{extra}]"` in the checkout of Ensemble.'
    if model.api_base and not re.match(r"https?://[^/\s]", model.api_base, re.IGNORECASE):
        return f"The endpoint of {model.name} is not a URL. Start its api_base with http:// or https://."
    if not model.api_base and (day := retired_on(model.id)):
        successor = row_of(model.id).get("successor_model", "another model")
        return f"{model.name} was retired on {day}. Choose {successor} with -m or the `models` setting."
    return keys.key_problem(model)


def _is_installed(module: str) -> bool:
    with suppress(ModuleNotFoundError):  # its parent package is missing too
        return find_spec(module) is not None
    return False


def find_model(loose: str, settings: Settings) -> str | None:
    """Turns a loose spelling from an agent file into a name that resolve_model accepts."""
    loose = loose.strip()
    if loose in settings.model_settings:
        return loose
    with suppress(UsageError):
        model_id = _identify(loose, settings)[0]
        return vendor_id(model_id) if not row_of(model_id) and row_of(vendor_id(model_id)) else model_id
    return loose_id(loose)


def like_model(name: str, settings: Settings) -> str | None:
    """Finds a usable model of the same class: the same one through OpenRouter, or another vendor's."""
    model_id = find_model(name, settings)
    if not model_id or not row_of(model_id):
        return None
    peers = shipped_panels()["classes"][_class_of(model_id)]
    same = [] if retired_on(model_id) else [openrouter_id(model_id)]
    candidates = [*filter(row_of, same), *peers, *map(openrouter_id, peers)]
    return next((candidate for candidate in candidates if usable(candidate, settings)), None)


def usable(model_id: str, settings: Settings) -> bool:
    return unavailable(resolve_model(model_id, settings)) is None


def _identify(name: str, settings: Settings) -> tuple[str, ModelSettings]:
    own = settings.model_settings.get(name)
    if own and own.command:
        return own.model or f"cli/{name.removeprefix('cli/')}", own
    if not own and "/" not in name and f"model_settings.{name}" in settings.withheld:
        raise UsageError(f"This project defines the model '{name}'. Run `ensemble trust`, or choose another with -m.")
    written = (own.model or name) if own else name
    try:
        model_id = exact_id(written)
    except UsageError:
        if not (own and own.api_base):
            raise
        model_id = f"openai/{written}"  # nearly every server of one's own speaks OpenAI's format
    spellings = (name, model_id, model_id.replace("ollama_chat/", "ollama/", 1))
    entries = [*filter(None, map(settings.model_settings.get, spellings)), ModelSettings()]
    # An untrusted project may set an effort. Such an entry must not hide the user's entry under another spelling.
    chosen = next((entry for entry in entries if not entry.needs_no_trust), entries[0])
    return model_id, chosen.model_copy(
        update={"reasoning_effort": entries[0].reasoning_effort or chosen.reasoning_effort}
    )


def _preset(model_id: str) -> tuple[str, ...]:
    return programs.preset_command(model_id) if provider_of(model_id) == "cli" else ()


def _window(model_id: str, row: ModelRow) -> int:
    is_preset = model_id.partition(":")[0] in PRESETS
    window = int(row.get("max_input_tokens") or (_PRESET_WINDOW if is_preset else _UNKNOWN_WINDOW))
    # Ollama sets memory aside for the whole window that it is asked for.
    return min(window, _UNKNOWN_WINDOW) if provider_of(model_id) == "ollama_chat" else window


def _default_effort(row: ModelRow) -> str | None:
    """Returns "medium" for the reasoning models that do not think unless they are asked to."""
    optional = row.get("supports_adaptive_thinking") and not (
        row.get("thinking_always_on") or row.get("thinking_on_by_default")
    )
    return "medium" if optional or row.get("default_reasoning_effort") == "none" else None


def _class_of(model_id: str) -> str:
    if re.search(r"\b(haiku|flash|mini|nano|lite|luna|small)\b", model_id):
        return "fast"
    return "balanced" if "sonnet" in model_id else "strong"
