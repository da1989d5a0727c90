"""Turns litellm's exceptions into ModelErrors that name the cause and the next step."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from ensemble.common.network import CERTIFICATE_ADVICE, CERTIFICATE_FAILED
from ensemble.errors import Cause, ModelError
from ensemble.models.calls import Model
from ensemble.models.facts import provider_of
from ensemble.models.keys import variable

_SPENT = re.compile(
    r"(?i)insufficient.(quota|credit|balance|funds)|credit balance|credits are depleted|budget.{0,20}exceeded"
    r"|exceeded your current quota(?![\s\S]*retryDelay)|spend(ing)? (limit|cap)|usage limit|billing.hard.limit|per.?day"
)
_PER_MINUTE = re.compile(r"(?i)per.?minute")
_NO_ALLOWANCE = re.compile(r"(?i)\blimit: 0\b(?!\.\d)")
_OVER_A_MINUTE = re.compile(r"(?i)request too large.{0,200}per min")
_OVERLOADED = re.compile(r"(?i)overloaded|high demand|at capacity")
_NO_STREAM = re.compile(r"(?i)\bstream\w*.{0,30}(not |un)(supported|implemented)|not support.{0,20}\bstream")
_NO_ACCESS = re.compile(r"(?i)(not|n't) have access to (the )?model|not a valid model|model identifier is invalid")
_BROKEN_STREAM = re.compile(r"MidStreamFallbackError|unexpected response from Ollama")
_BAD_KEY = re.compile(
    r"(?i)(Authentication|Credentials)Error|api.key.(not valid|invalid)|missing.{0,30}(api.key|credentials)"
)
_OVERFLOW = re.compile(r"(?i)context.?(length|window|size)|(prompt|input) is too long|input token count")
_POLICY = re.compile(r"(?i)content.?(policy|filter|management)|safety system|usage polic")
_UNREACHABLE = re.compile(r"(?i)cannot connect|connection refused|(Connect(or)?|Proxy)Error|connection attempts")
_DROPPED = re.compile(
    r"(?i)disconnected|connection (error|reset|closed)|payload is not completed|ReadError|broken pipe"
    r"|stream ended before|closed the responses stream"
)
_PAGE = re.compile(r"(?i)<!doctype html|<html|Expecting value: line 1 column 1")
_BY_STATUS: dict[int, Cause] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "timeout",
    413: "context_overflow",
    429: "rate_limit",
    503: "overloaded",
    504: "timeout",
    524: "timeout",  # Cloudflare gave up waiting, while the model works on
    529: "overloaded",
}
_ADVICE: dict[Cause, str] = {
    "auth": "The provider refused the key ({said}). Check {key} and that it may use this model.",
    "quota": "The quota or credit is spent ({said}). Add credit, or choose another model with -m.",
    "not_found": "The model {name} was not found ({said}). Replace it with -m or the `models` setting.",
    "rate_limit": "Rate limited ({said}). Run it again later, or lower the `concurrency` setting.",
    "no_access": "The key cannot use {name} ({said}). Check {key} and its plan, or choose another model with -m.",
    "over_rate_limit": (
        "One request is above the key's tokens per minute ({said}). "
        "Raise that limit, or set context_window below it under {settings}."
    ),
    "overloaded": "The provider is overloaded ({said}). Run it again later.",
    "server": "The provider's server failed ({said}). Run it again later.",
    "connection": "The connection to {host} failed ({said}). Check the network and that the server is running.",
    "certificate": "The certificate of {host} is not trusted ({said}). " + CERTIFICATE_ADVICE,
    "missing_module": "{name} needs a Python package that is missing ({said}). Install it beside Ensemble.",
    "timeout": "The provider timed out ({said}). Run it again later.",
    "context_overflow": "The prompt is larger than the context window ({said}). Set context_window under {settings}.",
    "refused": "The provider refused the prompt ({said}). Choose another model with -m.",
    "empty": "The answer was empty. Run it again, or choose another model.",
    "malformed": "The reply from {host} was not a model's answer ({said}). Check api_base under {settings}.",
    "bad_request": "The provider rejected the request ({said}). Check {settings}, or choose another model with -m.",
}
_OLLAMA_ADVICE: dict[Cause, str] = {
    "not_found": "Ollama does not have {bare} ({said}). Run `ollama pull {bare}`, or choose another model with -m.",
    "connection": "The connection to Ollama failed ({said}). Start it with `ollama serve`, or set OLLAMA_API_BASE.",
}


class Failure(ModelError):
    """A request that brought no response."""

    may_be_billed = False
    """The request may have reached the model, though no token count came back."""
    complaint = ""
    """The provider's message about a rejected request, without the model's name."""


@contextmanager
def translated(model: Model) -> Iterator[None]:
    earlier = sys.exception()  # what the caller is handling ends up in the chain too
    try:
        yield
    except Exception as error:  # litellm lets errors of any class through when a reply has an odd shape
        chain = _chain(error, earlier)
        # The in-process provider raises our own errors, and litellm wraps them.
        raise next((link for link in chain if isinstance(link, ModelError)), None) or _failure(chain, model) from None


def one_line(text: str, model: Model) -> str:
    """Shortens a provider's message for display, and removes the key, markup and any traceback."""
    if key := variable(model.api_key_env or ""):
        text = text.replace(key, "[key]") if len(key) >= 8 else re.sub(rf"\b{re.escape(key)}\b", "[key]", text)
    text = re.sub(r"<[^<>]*>|(?<=://)[^/\s]*@|Handle with `litellm.*", "", text[:2000].partition("Traceback")[0])
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split()).rstrip(".")
    return text if len(text) <= 200 else f"{text[:200]}…"


def _failure(chain: list[Any], model: Model) -> Failure:
    text = " ".join(f"{type(link).__name__} {_head(link)} {str(getattr(link, 'body', ''))[:4000]}" for link in chain)
    status = _status(chain)
    cause = _cause(status, text)
    bare = model.id.partition("/")[2]
    page = _PAGE.search(text) if not status else "<html" in text.lower()
    said = "a web page or other text that is not JSON" if page else one_line(_own_words(chain[0]), model)
    advice = _ADVICE | (_OLLAMA_ADVICE if provider_of(model.id) == "ollama_chat" else {})
    message = advice[cause].format(
        said=f"HTTP {status}: {said}" if status else said,
        name=model.name,
        bare=bare,
        key=model.api_key_env or f"the provider's variables, or api_key_env under model_settings.{model.name},",
        host=urlsplit(model.api_base or "").netloc.rpartition("@")[2] or provider_of(model.id),
        settings=f"model_settings.{model.name}",
    )
    failure = Failure(cause, message, retry_after=_retry_after(chain[0], text))
    unanswered = not status and not page and cause in ("connection", "malformed", "empty")
    failure.may_be_billed = cause == "timeout" or (unanswered and not _UNREACHABLE.search(text))
    if cause == "bad_request":
        failure.complaint = re.sub(rf"(?<![\w-]){re.escape(bare)}(?![\w-])", "", _head(chain[0]))
    return failure


def _cause(status: int, text: str) -> Cause:
    if status == 429 and _NO_ALLOWANCE.search(text):  # Gemini's free tier has no quota at all for some models
        return "no_access"
    if status in (413, 429) and _OVER_A_MINUTE.search(text):
        return "over_rate_limit"
    if status in (400, 403) and _NO_ACCESS.search(text):
        return "no_access"
    if status and _NO_STREAM.search(text):
        return "bad_request"
    if status in (400, 403, 429) and _SPENT.search(text) and not _PER_MINUTE.search(text):
        return "quota"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    signs: list[tuple[object, Cause]] = [
        (not status and CERTIFICATE_FAILED.search(text), "certificate"),
        (not status and re.search("ImportError|ModuleNotFoundError", text), "missing_module"),
        (_BAD_KEY.search(text), "auth"),
        (_OVERFLOW.search(text), "context_overflow"),
        (_POLICY.search(text), "refused"),
        (400 <= status < 500, "bad_request"),
        (_OVERLOADED.search(text), "overloaded"),
        (status >= 500 or "MALFORMED_FUNCTION_CALL" in text, "server"),
        (_UNREACHABLE.search(text) or _DROPPED.search(text), "connection"),
        ("Timeout" in text, "timeout"),
        (_BROKEN_STREAM.search(text), "server"),
        ("Unknown items in responses API response" in text, "empty"),
    ]
    return next((cause for sign, cause in signs if sign), "malformed")


def _chain(error: BaseException, earlier: BaseException | None) -> list[BaseException]:
    chain = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner is not earlier and inner not in chain:
        chain.append(inner)
    return chain


def _status(chain: list[Any]) -> int:
    """Returns the real HTTP status, or 0. litellm changes some, and makes up 408, 422 or 500 where there was none."""
    if answered := [link for link in chain if type(link).__name__ == "HTTPStatusError"]:
        return int(answered[-1].response.status_code)
    # Routers put their upstream's error in the body of a 200, or in an event of the stream.
    for link in chain:
        if type(link) is Exception and isinstance(bare := getattr(link, "status_code", None), int) and bare != 422:
            return bare
        body = f"{getattr(link, 'body', '')} {_head(link)}"
        if code := re.search(r"""["']code["']: ?["']?([45]\d\d)\b""", body):
            return int(code[1])
    told = getattr(chain[0], "status_code", 0)
    made_up = "Got unexpected response" in _head(chain[0])
    return told if told in (400, 402, 403, 404, 429, 502, 503) and not made_up else 0


def _head(error: BaseException) -> str:
    return (str(error) or str(getattr(error, "message", ""))).partition("Traceback")[0][:8000]


def _own_words(error: BaseException) -> str:
    """Extracts the provider's message from litellm's prefixes and the JSON around it."""
    if quoted := re.search(r"""["'](?:message|error)["']: ?(["'])((?:\\.|(?!\1)[^\\])+)\1""", _head(error)):
        return quoted[2].replace("\\n", " ")
    own = _head(error).partition(" Original exception: ")[0]
    return re.sub(r"^(?:[\w.]+ ?(?:Error|Exception|Timeout) ?[:-] *)+", "", own) or type(error).__name__


def _retry_after(error: BaseException, text: str) -> float | None:
    value = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    if seconds := re.fullmatch(r"(\d+(?:\.\d+)?)", value) or re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", text):
        return float(seconds[1])
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
