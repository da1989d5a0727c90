"""The errors that Ensemble raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

Cause = Literal[
    "auth",
    "quota",
    "not_found",
    "no_access",
    "rate_limit",
    "over_rate_limit",
    "certificate",
    "missing_module",
    "overloaded",
    "stalled",
    "server",
    "connection",
    "timeout",
    "bad_request",
    "context_overflow",
    "refused",
    "cut_off",
    "empty",
    "malformed",
    "budget",
]


class EnsembleError(Exception):
    """The message names the cause and the next step, and is fit to show as it is."""


class UsageError(EnsembleError):
    """The usage, input or settings are wrong, and nothing was spent (exit 2)."""


class StoppedError(EnsembleError):
    """A run was stopped from outside; its answers so far are kept (exit 130)."""


class SignalledError(StoppedError):
    """The whole process was stopped, by SIGTERM or a closed terminal."""


class ModelError(EnsembleError):
    """One model gave no usable answer; a run reports it and goes on."""

    def __init__(self, cause: Cause, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the closest known word, or all of them."""
    names = sorted(known)
    if close := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names)}."
