"""Handles the text around a model's JSON: drops its reasoning, and finds passages that may hold a claim."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ensemble.common.documents import plain_key

OBJECT_START = re.compile(r"""\{\s*["'\w]""")
ENTRY_NAME = re.compile(
    r"""(?<![\\\w])["']?(?:title|ids)["']?\s*+:\s*+\[?\s*+(["'])((?:\\.|(?!\1)[^\\\n]){1,200})\1""", re.IGNORECASE
)
CLAIM_SIGN = re.compile(
    r"(?<!no )\b(critical|high|severe|serious|block(er|ing)|vulnerab\w+|injection|bugs?|request.changes)\b"
    r"|\blines? \d|\w\.\w{1,5}:\d",
    re.IGNORECASE,
)
"""Matches a severity or a place in the code. Text with either blocks at once; the arbiter rates all other text."""
APOLOGY = re.compile(
    r"\b(could ?n[o']t|can ?not|can't|unable to|not able to|did ?n[o']t|failed to) (\w+ly )?"
    r"(review|read|access|finish|complete|plan|judge|check)\b",
    re.IGNORECASE,
)
_TAG = "(?:think|thinking|thought|reasoning)"
_OPENING = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)
_CLOSING = re.compile(rf"(?<!`)</{_TAG}>", re.IGNORECASE)
_BREAK = re.compile(r"[{}\n]|(?<=[.!?])\s")
_SYNTAX = re.compile(r"""```\w*|\\[nrt]|["']\w+["']\s*:""")
_MAX_STARTS = 200
_COURTESY_BYTES = 40


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Rejects a repeated key, whose second value would silently replace the first."""
    if len({plain_key(key) for key, _ in pairs}) < len(pairs):
        raise ValueError("a key comes twice")
    return dict(pairs)


DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_unique_keys)


def objects_in(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The valid JSON objects of a text, each with its start and end."""
    end = 0
    for start in islice((match.start() for match in OBJECT_START.finditer(text) if match.start() >= end), _MAX_STARTS):
        with suppress(ValueError, RecursionError):
            value, end = DECODER.raw_decode(text, start)
            yield start, end, value


def without_reasoning(text: str) -> str:
    """Returns what follows the last closing tag outside JSON, or "" if a reasoning block never closes."""
    spans = [range(start, end) for start, end, _ in objects_in(text)]
    ends = [tag.end() for tag in _CLOSING.finditer(text) if not any(tag.start() in span for span in spans)]
    answer = text[max(ends, default=0) :]
    return "" if _OPENING.match(answer) else answer


def without_opening_reasoning(text: str) -> str:
    """Drops only a reasoning block at the very start, since a plain-text answer may mention such tags later."""
    return "".join(_CLOSING.split(text, maxsplit=1)[1:]) if _OPENING.match(text) else text


def passages(text: str) -> list[str]:
    """Splits a text into its JSON objects and sentences."""
    pieces, position = [], 0
    for start, end, value in objects_in(text):
        pieces += [*_BREAK.split(text[position:start]), *_by_entry(value)]
        position = end
    return [piece.strip() for piece in [*pieces, *_BREAK.split(text[position:])] if _words(piece)]


def _by_entry(data: dict[str, Any]) -> list[str]:
    lists = {key: value for key, value in data.items() if isinstance(value, list) and dict in map(type, value)}
    rest = {key: value for key, value in data.items() if key not in lists and value is not None}
    return [as_text(each) for each in [rest, *(entry for entries in lists.values() for entry in entries)]]


def missing_from(answer: dict[str, Any], said: Iterable[str], also: Iterable[str] = ()) -> list[str]:
    """Returns the passages that no entry repeats. A repeat has the title, severity and two thirds of the words."""
    texts = {*_by_entry(answer), *also}
    others = [passage for passage in dict.fromkeys(said) if passage not in texts]
    entries = [_words(text) for text in texts] if others else []

    def repeated(passage: str) -> bool:
        words, titles = _words(passage), " ".join(title for _, title in ENTRY_NAME.findall(passage))
        vital = _words(titles) | (words & {"critical", "high", "confirmed"})
        return any(vital <= entry and 3 * len(words & entry) >= 2 * len(words) > 0 for entry in entries)

    return [passage for passage in others if not repeated(passage)]


def names_a_claim(said: Iterable[str]) -> bool:
    return any(ENTRY_NAME.search(passage) or CLAIM_SIGN.search(passage) for passage in said)


def is_courtesy(passage: str) -> bool:
    """A lead-in, or a few words such as "I hope it helps". Told by form, and in bytes, to hold in any language."""
    return passage.endswith(":") or len(passage.encode(errors="replace")) <= _COURTESY_BYTES


def as_text(value: object) -> str:
    # JSON can spell half a surrogate pair, which nothing further on could print or store.
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", _SYNTAX.sub(" ", text).lower()))
