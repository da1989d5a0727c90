"""Chooses the models of a run from the settings, or from the keys that are set."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ensemble import limits
from ensemble.config import Settings, shipped_panels
from ensemble.errors import UsageError, did_you_mean
from ensemble.models.calls import Model
from ensemble.models.catalogue import resolve_model, unavailable, usable
from ensemble.models.facts import openrouter_id, provider_of, vendor_id
from ensemble.models.keys import has_key

_SEATS = 3
_RUN_HERE = ("cli", "local", "vllm", "petals")
_PLAIN_ID = re.compile(r"[\w.-]+(/\w[\w.:@+-]*)+")
_NO_KEY = """\
No model is set up. Do one of these:
  - set GEMINI_API_KEY, ANTHROPIC_API_KEY or OPENAI_API_KEY (all three make the best panel)
  - set OPENROUTER_API_KEY, to reach all three with one key
  - name any litellm models with -m, such as -m ollama/qwen3.5:9b, or a coding agent with -m cli/claude
  - use --panel local for open models under Ollama
  - use --panel tiny to see the machinery with no key (too small to trust)"""


@dataclass(frozen=True)
class Choice:
    models: list[Model]
    note: str | None = None
    """What was chosen and why, where the user did not name it."""
    trusted: bool = True
    """False where the files of a project that is not trusted chose them."""


def panels(settings: Settings) -> dict[str, list[str]]:
    return shipped_panels()["panels"] | settings.panels


def choose_panel(settings: Settings) -> Choice:
    names, trusted, why = _panel(settings)
    return _choice(names, settings, trusted, why and f"Panel: {', '.join(names)} ({why}).")


def choose_main(settings: Settings) -> Choice:
    if settings.main_model:
        return choose_named([settings.main_model], settings, trusted="main_model" not in settings.untrusted)
    names, trusted, why = _panel(settings)
    return _choice(names[:1], settings, trusted, why and f"Model: {names[0]} ({why}).")


def choose_named(names: Sequence[str], settings: Settings, *, trusted: bool) -> Choice:
    if not 1 <= len(names) <= limits.MEMBERS:
        raise UsageError(f"A panel has 1 to {limits.MEMBERS} members, not {len(names)}. Name them with -m.")
    models = [resolve_model(name, settings) for name in names]
    for model in models:
        if not trusted and _needs_trust(model, settings):
            raise UsageError(
                f"This project asks for {model.name}, which runs on this machine or has its own endpoint. "
                "Read the project's settings and run `ensemble trust`, or choose the models yourself with -m."
            )
    if problems := dict.fromkeys(filter(None, map(unavailable, models))):
        raise UsageError("\n".join(problems))
    return Choice(models, trusted=trusted)


def _choice(names: Sequence[str], settings: Settings, trusted: bool, keys_note: str | None) -> Choice:
    choice = choose_named(names, settings, trusted=trusted)
    if not keys_note:
        return choice
    models = [replace(model, stand_ins=_stand_ins(model.name, names, settings)) for model in choice.models]
    return replace(choice, models=models, note=keys_note)


def _stand_ins(name: str, seated: Sequence[str], settings: Settings) -> tuple[Model, ...]:
    """The same vendor's other models that have no seat, reached by the same key."""
    routed = provider_of(name) == "openrouter"
    listed = shipped_panels()["vendors"][provider_of(vendor_id(name) if routed else name)]
    others = [other for other in (map(openrouter_id, listed) if routed else listed) if other not in seated]
    return tuple(resolve_model(other, settings) for other in others if usable(other, settings))


def _panel(settings: Settings) -> tuple[list[str], bool, str | None]:
    """The members' names, whether they come from a trusted place, and why they were chosen if nobody named them."""
    if settings.models:
        return settings.models, "models" not in settings.untrusted, None
    if not settings.panel and "default" not in settings.panels:
        names, why = _by_keys(settings)
        return names, True, why
    known = panels(settings)
    wanted = (settings.panel or "default").strip()
    name = wanted if wanted in known else next((name for name in known if name.lower() == wanted.lower()), None)
    if name is None:
        raise UsageError(f"Unknown panel '{wanted}'. {did_you_mean(wanted, known)}")
    return known[name], not {"panel", f"panels.{name}"} & settings.untrusted, None


def _by_keys(settings: Settings) -> tuple[list[str], str]:
    offers = {
        vendor: models
        for vendor, listed in shipped_panels()["vendors"].items()
        if has_key(vendor) and (models := [name for name in listed if usable(name, settings)] or listed)
    }
    if len(offers) < _SEATS and has_key("openrouter"):
        default = shipped_panels()["panels"]["default"]
        names = [name if provider_of(name) in offers else openrouter_id(name) for name in default]
        return names, "chosen by the keys that are set, through OpenRouter where a vendor's is not"
    if not offers:
        raise UsageError(_NO_KEY)
    if len(offers) == 1:
        [(vendor, names)] = offers.items()
        return names[
            :_SEATS
        ], f"only the key for {vendor} is set; a second vendor's would give more independent answers"
    return [models[0] for models in offers.values()][:_SEATS], "chosen by the keys that are set"


def _needs_trust(model: Model, settings: Settings) -> bool:
    withheld = any(f"model_settings.{name}" in settings.withheld for name in (model.name, model.id))
    return withheld or bool(model.command) or provider_of(model.id) in _RUN_HERE or not _PLAIN_ID.fullmatch(model.id)
