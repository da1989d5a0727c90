"""The names of the variables that Ensemble would read. Their values never leave this module."""

import os
import re

from ensemble.config import ModelSettings, Settings
from ensemble.models.facts import litellm_providers
from ensemble.models.keys import access, has_key, variable

_ENDPOINT = re.compile(r"(\w+?)_(?:API_BASE|BASE_URL|API_VERSION)")
_OTHERS = re.compile(
    r"(?i)XDG_(CONFIG|DATA)_HOME|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|(GH|GITHUB)_(TOKEN|API_URL)"
    r"|(GITLAB|GITEA|FORGEJO)_(TOKEN|URL|HOST|SERVER_URL)"
    r"|CODEX_HOME|CLAUDE_(CONFIG_DIR|CODE_OAUTH_TOKEN)|GOOGLE_APPLICATION_CREDENTIALS|VERTEXAI_(PROJECT|LOCATION)"
    r"|AWS_(PROFILE|REGION|REGION_NAME)"
)


def keys_set(settings: Settings) -> list[str]:
    providers = [access(f"{name}/any", ModelSettings())[1] for name in litellm_providers() if has_key(name)]
    own = [model.api_key_env for model in settings.model_settings.values()]
    return sorted({name for name in [*providers, *own] if name and variable(name)})


def to_pass_on(settings: Settings) -> list[str]:
    """The variables that the MCP server needs to behave as the command does in this shell."""
    own = {f"ENSEMBLE_{name.upper()}" for name in ("home", *Settings.model_fields)}
    others = [name for name in os.environ if name in own or _OTHERS.fullmatch(name) or _is_endpoint(name)]
    return sorted({*keys_set(settings), *filter(variable, others)})


def _is_endpoint(name: str) -> bool:
    match = _ENDPOINT.fullmatch(name)
    return match is not None and match[1].lower() in litellm_providers()
