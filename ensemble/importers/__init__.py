"""Reads answers made elsewhere. Code reads those of an exact form, and leaves all others to the arbiter."""

import re
from itertools import dropwhile

from ensemble import limits
from ensemble.errors import UsageError
from ensemble.importers.claims import AnswerKind, FreeFormError, Unreadable, numbered
from ensemble.importers.data import is_json, read_json
from ensemble.importers.items import is_filler
from ensemble.importers.lists import read_list
from ensemble.importers.templates import read_checklist, read_own_report, read_todos
from ensemble.results import Answer

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.S)
_WRAPPED = re.compile(r'(`{3,}|~{3,})(?:json|markdown|md)?\n(.*)^\1$|([{\[]\s*["{].*[}\]])$', re.S | re.M)


def read_answer(kind: AnswerKind, member: str, text: str, origin: str, *, allow_unused: bool = False) -> Answer:
    """Reads one member's answer; `origin` names the file in errors. An answer with no findings is a clean one.

    Raises FreeFormError if it has no exact form, and UsageError if it is broken or from a run that failed.
    With `allow_unused`, a plan may have text beside its steps. The caller must then show `Answer.unused`.
    """
    try:
        answer = _read(kind, re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
        if kind == "plan" and not answer.steps:
            raise Unreadable("has no steps. Pass a plan with at least one step.")
    except Unreadable as error:
        raise UsageError(f"{origin} {error}") from error
    if answer.unused and not allow_unused:
        raise FreeFormError("it has text beside its steps")
    return numbered(answer, member)


def _read(kind: AnswerKind, text: str) -> Answer:
    if not text.strip():
        raise Unreadable(f"is empty. Save the {kind} in it, or leave the file out.")
    if is_json(text):
        return read_json(kind, text)
    if len(text) > limits.MARKDOWN_ANSWER_CHARS:
        raise Unreadable(f"is longer than {limits.MARKDOWN_ANSWER_CHARS:,} characters of Markdown. Pass it as JSON.")
    if text.count("\n") > limits.MARKDOWN_ANSWER_LINES:
        raise Unreadable(f"is longer than {limits.MARKDOWN_ANSWER_LINES:,} lines of Markdown. Pass it as JSON.")
    if text.startswith(("diff --git ", "--- a/")):
        raise Unreadable(f"is a diff, not a {kind}. Pass what a model or a tool said about it.")
    if is_json(text := _unwrapped(text)):
        return read_json(kind, text)
    known = read_own_report(kind, text) or (kind == "plan" and (read_todos(text) or read_checklist(text)))
    return known or read_list(kind, text)


def _unwrapped(text: str) -> str:
    """Removes an opening <think> block and a fence around the whole answer. Each line keeps its number."""
    text = _THINKING.sub(lambda found: "\n" * found[0].count("\n"), text).replace("\xa0", " ")
    text = "\n".join(lines := [line.rstrip() for line in text.split("\n")])
    start = len(text) - len("\n".join(dropwhile(is_filler, lines)))
    if (found := _WRAPPED.match(text, start)) and all(map(is_filler, text[found.end() :].split("\n"))):
        body = 2 if found[1] else 3
        return "\n" * text.count("\n", 0, found.start(body)) + found[body]
    return text


__all__ = ["AnswerKind", "FreeFormError", "read_answer"]
