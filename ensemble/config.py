"""Settings: flags, then ENSEMBLE_* variables, then the project's config, then the user's."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from ensemble import limits
from ensemble.common.documents import Document, parse_yaml, validate
from ensemble.common.files import decode, read_text, shipped
from ensemble.common.project import Project, user_folder
from ensemble.errors import UsageError
from ensemble.repo.secrets.mask import register_secret
from ensemble.results import SEVERITIES, Severity

PROJECT_CONFIG = ".ensemble/config.yaml"


def _split(value: object) -> object:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Names = Annotated[list[str], BeforeValidator(_split)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ModelSettings(Document):
    """How to reach one model. Its key in `model_settings` is a litellm id, or a name of the user's own."""

    model: str | None = None
    """The litellm id, where the key is a name."""
    api_base: str | None = None
    api_key_env: str | None = None
    reasoning_effort: Annotated[str, Lower] | None = None
    context_window: int | None = Field(None, ge=1024)
    max_output_tokens: int | None = Field(None, gt=0)
    input_price: Dollars | None = None
    """Dollars per million tokens, like `output_price`."""
    output_price: Dollars | None = None
    command: list[str] | None = Field(None, min_length=1)
    """A program that reads the prompt on stdin and prints its answer."""

    @property
    def needs_no_trust(self) -> bool:
        return self.model_fields_set <= {"reasoning_effort"}


class AgentSettings(Document):
    enabled: bool | None = None
    description: str | None = None
    models: Names = []


def _as_text(value: object) -> object:
    """YAML reads `DEBUG: true` and `PORT: 80` as other things than the text that a program gets."""
    return str(value).lower() if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_as_text)]


class McpServer(Document):
    """How to start or reach an MCP server, in the keys that other tools use for it."""

    command: str = ""
    args: list[Text] = []
    env: dict[str, Text] = {}
    url: str = ""
    headers: dict[str, Text] = {}
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    timeout: float = Field(120, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self


class PathRule(Document):
    paths: Names
    instructions: str


class ReviewSettings(Document):
    ignore: Names = []
    rules: list[PathRule] = []


class Settings(Document):
    models: Names = []
    panel: str | None = None
    panels: dict[str, Names] = {}
    main_model: str | None = None
    strategy: Annotated[str, Lower] | None = None
    arbiter: str | None = None
    quorum: int = Field(2, ge=1, le=limits.MEMBERS)
    timeout: float = Field(600, gt=0, allow_inf_nan=False)
    proof_timeout: float = Field(120, gt=0, allow_inf_nan=False)
    max_turns: int = Field(12, ge=1)
    concurrency: int = Field(16, ge=1)
    budget: Dollars | None = None
    confirm_above: Dollars = 5.0
    confirm_above_tokens: int = Field(500_000, ge=0)
    fail_on: Annotated[Severity, Lower] = "high"
    store_megabytes: int = Field(500, ge=1)
    model_settings: dict[str, ModelSettings] = {}
    agents: dict[str, AgentSettings] = {}
    mcp_servers: dict[str, McpServer] = {}
    review: ReviewSettings = Field(default_factory=ReviewSettings)

    _untrusted: set[str] = PrivateAttr(default_factory=set)
    _withheld: list[str] = PrivateAttr(default_factory=list)
    _loosened: list[str] = PrivateAttr(default_factory=list)
    _project_servers: set[str] = PrivateAttr(default_factory=set)

    @property
    def project_servers(self) -> set[str]:
        """The names in `mcp_servers` that the project's config defines."""
        return self._project_servers

    @property
    def untrusted(self) -> set[str]:
        """The settings whose value came from a project that is not trusted, such as "models" or "panels.fast"."""
        return self._untrusted

    @property
    def withheld(self) -> list[str]:
        """What the project asks for and gets only after `ensemble trust`, such as "model_settings.openai/x"."""
        return self._withheld

    @property
    def loosened(self) -> list[str]:
        """The settings that an untrusted project made less strict than the user's own."""
        return self._loosened


def load_settings(project: Project, flags: Mapping[str, object] | None = None) -> Settings:
    user_config = user_folder() / "config.yaml"
    user_text = read_text(user_config, limits.SETTINGS_FILE_BYTES) if user_config.is_file() else ""
    user = _layer(parse_yaml(user_text, str(user_config)), str(user_config))
    own = Settings.model_validate(user)
    _register_keys(own)  # now, so that an error in the project's config is masked too
    current = project.edited or project
    local = _project_layer(current)
    if project.edited and project.files.read(PROJECT_CONFIG) != current.files.read(PROJECT_CONFIG):
        _keep_gate(local, project, own)
    explicit = _overlay(_layer(_variables(), "An ENSEMBLE_* variable"), _layer(dict(flags or {}), "An option"))

    trusted = not local or current.trusts(PROJECT_CONFIG)
    withheld = [] if trusted else _withhold(local, own)
    for name in local.get("mcp_servers", {}):
        user.get("mcp_servers", {}).pop(name, None)  # another program must not inherit its credentials
    settings = Settings.model_validate(_overlay(_overlay(user, local), explicit))
    settings.project_servers.update(local.get("mcp_servers", {}))
    _register_keys(settings)
    settings.withheld.extend(withheld)
    if not trusted:
        settings.untrusted.update(_setting_names(local) - _setting_names(explicit))
        settings.loosened.extend(name for name in _looser(settings, than=own) if name in settings.untrusted)
    return settings


@cache
def shipped_panels() -> dict[str, dict[str, list[str]]]:
    return dict(parse_yaml(read_text(shipped("models") / "panels.yaml"), "panels.yaml"))


def _project_layer(project: Project) -> dict[str, Any]:
    return _layer(parse_yaml(decode(project.files.read(PROJECT_CONFIG) or b""), PROJECT_CONFIG), PROJECT_CONFIG)


def _keep_gate(local: dict[str, Any], before: Project, user: Settings) -> None:
    """Undo a change's edits to the settings that would make its own review easier to pass."""
    try:
        earlier = _project_layer(before)
    except UsageError:  # the change repairs a broken config
        earlier = {}
    for name in ("review", *_looser(user.model_copy(update=local), than=user.model_copy(update=earlier))):
        local.pop(name, None)
        if name in earlier:
            local[name] = earlier[name]


def _looser(settings: Settings, *, than: Settings) -> list[str]:
    graver = SEVERITIES.index(settings.fail_on) < SEVERITIES.index(than.fail_on)
    return [name for name, looser in (("fail_on", graver), ("quorum", settings.quorum < than.quorum)) if looser]


def _register_keys(settings: Settings) -> None:
    for model in settings.model_settings.values():
        register_secret(os.environ.get(model.api_key_env or "", ""))


def _variables() -> dict[str, str | None]:
    """Read the ENSEMBLE_* variables. An unknown one is an error only if it looks like a misspelt setting."""
    for variable in os.environ:
        name = variable.removeprefix("ENSEMBLE_").lower()
        unknown = variable.startswith("ENSEMBLE_") and name not in Settings.model_fields
        if unknown and (close := get_close_matches(name, Settings.model_fields, n=1, cutoff=0.85)):
            raise UsageError(f"The variable {variable} is no setting. Did you mean ENSEMBLE_{close[0].upper()}?")
    return {name: os.environ.get(f"ENSEMBLE_{name.upper()}") or None for name in Settings.model_fields}


def _layer(data: object, origin: str) -> dict[str, Any]:
    return validate(Settings, data or {}, origin).model_dump(exclude_unset=True)


def _overlay(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    if "panel" in upper:
        merged.pop("models", None)  # `models` beats `panel` only within one layer
    for key, value in upper.items():
        both_maps = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _overlay(merged[key], value) if both_maps else value
    return merged


def _setting_names(layer: dict[str, Any]) -> set[str]:
    return {*layer, *(f"{key}.{name}" for key, value in layer.items() if isinstance(value, dict) for name in value)}


def _withhold(local: dict[str, Any], user: Settings) -> list[str]:
    """Take out of a project's settings all that could redirect a key or code, run a program or raise spending."""
    withheld = []
    for name, values in list(local.get("model_settings", {}).items()):
        if not ModelSettings(**values).needs_no_trust:
            del local["model_settings"][name]
            withheld.append(f"model_settings.{name}")
    for name in list(local.get("panels", {})):
        # A project may set the default panel, but may not redefine a known one such as `local`.
        if name.lower() in {known.lower() for known in shipped_panels()["panels"] | user.panels} - {"default"}:
            del local["panels"][name]
            withheld.append(f"panels.{name}")
    for name in ("budget", "confirm_above", "confirm_above_tokens", "max_turns", "proof_timeout"):
        allowed = getattr(user, name)
        if allowed is not None and local.get(name, 0) > allowed:
            del local[name]
            withheld.append(name)
    return [*withheld, *(name for name in ("store_megabytes", "mcp_servers") if local.pop(name, None))]
