"""Turns what a failed program printed into a ModelError that names the cause and the next step."""

import re

from ensemble.common.files import decode
from ensemble.common.processes import Finished
from ensemble.errors import Cause, ModelError
from ensemble.models.calls import Model
from ensemble.models.failures import one_line

_SIGNS: list[tuple[Cause, str, str]] = [
    (
        "auth",
        r"IneligibleTier|no longer supported for Gemini Code Assist|Antigravity",
        "Gemini CLI no longer serves personal accounts. Set GEMINI_API_KEY, and choose a gemini/ model with -m",
    ),
    ("quota", r"(usage|rate) limit|limit reached|hit your.{0,20}limit|quota", "Wait until the plan's limit resets"),
    ("auth", r"\b(log(ged)?|sign(ed)?).?in\b|authenticat|unauthorized|auth method", "Run it once by hand to sign in"),
    ("context_overflow", r"(prompt|input) is too long|context (window|length)", "Lower this member's context_window"),
    ("not_found", r"unknown (option|argument)|unexpected argument", "Update the program, or check its command"),
]
_MESSAGE = re.compile(r"""\bmessage["']?: ?(["'])((?:\\.|(?!\1)[^\\\n])+)\1""")
_ERROR_LINE = re.compile(r"(?i)^[\[\s]*(\w*error|fatal|an unexpected)\b.*\w|^unknown argument")
_LAST_LINES = 60


def failure(model: Model, finished: Finished, prompt: str, reported: str | None) -> ModelError:
    """`reported` is the error that the program gave in its own output format, if any."""
    said = f" ({one_line(_message(reported) or reported, model)})" if reported else last_words(model, finished, prompt)
    told = f"The program exited with status {finished.code}{said}" if finished.code else f"The program failed{said}"
    for cause, sign, advice in _SIGNS:
        if re.search(sign, said, re.IGNORECASE):
            return ModelError(cause, f"{told}. {advice}.")
    return ModelError("server", f"{told}. Run its command by hand to see why.")


def last_words(model: Model, finished: Finished, prompt: str) -> str:
    """Quotes the most telling line of each stream, in brackets. Some programs log the prompt, which is left out."""
    echoed, quotes = set(prompt.splitlines()), []
    for stream in (finished.stderr, finished.stdout):
        lines = [line for line in decode(stream).splitlines()[-_LAST_LINES:] if line not in echoed]
        lines = [line[:2000] for line in lines if re.search(r"\w", line) and not re.match(r"\s+at ", line)]
        errors = filter(_ERROR_LINE.search, reversed(lines))
        if quote := _message("\n".join(lines)) or next(errors, None) or "".join(lines[-1:]):
            quotes.append(one_line(quote, model))
    return f" ({'; '.join(quotes)})" if quotes else ""


def _message(text: str) -> str | None:
    """The last message in an error that was printed as JSON or as a JavaScript object."""
    found = _MESSAGE.findall(text)
    return found[-1][1] if found else None
