"""Reads a model's text into a schema, without losing an item and without taking a failure for "nothing found"."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from pydantic import ValidationError

from ensemble import limits
from ensemble.common.documents import describe, plain_key
from ensemble.members.passages import (
    APOLOGY,
    DECODER,
    ENTRY_NAME,
    OBJECT_START,
    as_text,
    is_courtesy,
    missing_from,
    names_a_claim,
    objects_in,
    passages,
    without_opening_reasoning,
    without_reasoning,
)
from ensemble.members.schemas import ParsedAnswer, Prose, S, Schema

_COMPLAINTS = ("error", "refusal")
_FAILED_STATES = ("error", "failed", "failure", "incomplete")
_FENCE = re.compile(r"\A```\w*|```\Z")


def read(text: str, schema: type[S]) -> ParsedAnswer[S]:
    """Parses an answer. If nothing of it can be used, raises ValueError with a message to send to the model."""
    answer = without_opening_reasoning(text) if schema is Prose else without_reasoning(text)
    if not answer.strip():
        raise ValueError("it holds only reasoning, and no answer")
    if schema is Prose:
        return ParsedAnswer(schema.model_validate({"text": answer}), text)
    try:
        parsed = _read_json(answer, schema)
    except RecursionError as error:
        raise ValueError("its JSON is nested too deeply") from error
    parsed.repaired |= answer != text
    parsed.text = text
    return parsed


def unreadable(text: str, schema: type[S], problem: str) -> ParsedAnswer[S]:
    """Returns an empty answer for a text that could not be parsed, with the text's passages in `left_out`."""
    left_out = passages(without_reasoning(text))
    return ParsedAnswer(_without_entries(schema), text, problems=[problem], readable=False, left_out=left_out)


def malformed_title(raw: str) -> str:
    names = {name for _, name in ENTRY_NAME.findall(raw)}
    return names.pop() if len(names) == 1 else f"An answer that could not be read: {' '.join(raw.split())[:80]}"


def _read_json(text: str, schema: type[S]) -> ParsedAnswer[S]:
    bare = _FENCE.sub("", text.strip()).strip()
    valid = _valid_json(bare, schema)
    found = valid or _repaired_json(bare, schema)
    if found is None:
        raise ValueError(f"it holds no JSON object with the key '{_main_key(schema)}'")
    data = json.loads(as_text(found))
    if (complaint := _complaint(data)) and not data.get(_main_key(schema)):
        parsed = ParsedAnswer(_without_entries(schema), text, incomplete_reason=complaint, gave_up=True)
        parsed.left_out = [passage for passage in passages(bare) if names_a_claim([passage])]
        return parsed
    data = _with_stray_entries(data, schema)
    parsed = _validate(data, text, schema)
    asked_for = {key: value for key, value in data.items() if key in schema.model_fields}
    entries = map(as_text, data[schema.items] if schema.items else ())
    beside = missing_from(asked_for, passages(bare), entries)
    parsed.repaired |= bool(beside) or not valid
    if not valid:
        _check_closed(parsed)
    _check_text_beside(parsed, beside)
    parsed.incomplete_reason = complaint or parsed.incomplete_reason
    parsed.gave_up |= bool(complaint)
    return parsed


def _check_text_beside(parsed: ParsedAnswer[S], beside: list[str]) -> None:
    """Text outside the JSON is a problem if it gives up, may make a claim, or comes with an empty list."""
    if excuse := next(filter(APOLOGY.search, beside), None):
        parsed.incomplete_reason, parsed.gave_up = f'It said "{excuse[:200]}". Choose another model.', True
    claims = any(map(ENTRY_NAME.search, beside))
    if parsed.value.item_mark:
        claims = names_a_claim(beside) or not all(map(is_courtesy, beside))
    if beside and parsed.value.items and (claims or not parsed.size):
        parsed.left_out = beside
        parsed.problems.append(f"it says more than '{parsed.value.items}' holds, and only that list is read")
    else:
        parsed.beside = beside


def _without_entries(schema: type[S]) -> S:
    key = _main_key(schema)
    fields: dict[str, Any] = {key: "" if schema.model_fields[key].annotation is str else []}
    return cast(S, schema.model_construct(**fields))


def _main_key(schema: type[Schema]) -> str:
    return schema.items or next(name for name, spec in schema.model_fields.items() if spec.is_required())


def _complaint(data: dict[str, Any]) -> str | None:
    """A message for the user, if the model answered with an error or a refusal."""
    failed = str(data.get("status")).lower() in _FAILED_STATES
    for key in (*_COMPLAINTS, *(["status"] if failed else [])):
        if (said := data.get(key)) and str(said).lower() not in ("none", "null", "false"):
            return f'It answered with "{key}": {" ".join(str(said).split())[:200].rstrip(".")}. Choose another model.'
    return None


def _answer_among(values: list[Any], schema: type[Schema]) -> dict[str, Any] | None:
    """Picks the longest object with the main key (a model may echo an example first), or else an error object."""
    objects = [{plain_key(key): item for key, item in value.items()} for value in values if isinstance(value, dict)]
    answers = [data for data in objects if _main_key(schema) in data]
    complaints = [data for data in objects if _complaint(data) and not ENTRY_NAME.search(as_text(data))]
    return max(answers or complaints, key=lambda data: len(str(data)), default=None)


def _valid_json(text: str, schema: type[Schema]) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(entries := DECODER.decode(text), list) and schema.items:
            return _answer_among(entries, schema) or {schema.items: entries}
    return _answer_among([value for _, _, value in objects_in(text)], schema)


def _repaired_json(text: str, schema: type[Schema]) -> dict[str, Any] | None:
    import json_repair

    start = OBJECT_START.search(text)
    if not start or len(text) > limits.REPAIRED_CHARS:
        return None
    with suppress(ValueError, RecursionError):
        value = json_repair.loads(text[start.start() :])
        return _answer_among(value if isinstance(value, list) else [value], schema)
    return None


def _with_stray_entries(data: dict[str, Any], schema: type[Schema]) -> dict[str, Any]:
    """Adds to the main list the entries that the model put under keys that it made up."""
    if not schema.items or not schema.item_mark or not isinstance(data[schema.items], list):
        return data
    others = {key: value for key, value in data.items() if key not in schema.model_fields}
    return {**data, schema.items: [*data[schema.items], *_marked(list(others.values()), schema.item_mark)]}


def _marked(value: object, mark: str) -> Iterator[object]:
    if isinstance(value, dict) and any(plain_key(key) == mark and isinstance(value[key], str) for key in value):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _marked(inner, mark)


def _validate(data: dict[str, Any], text: str, schema: type[S]) -> ParsedAnswer[S]:
    """Validates the data. Invalid list entries and invalid optional fields are set aside, and the rest is kept."""
    try:
        return ParsedAnswer(schema.model_validate(data), text)
    except ValidationError as error:
        problem, bad = describe(error), {detail["loc"][:2] for detail in error.errors()}
    rest = {
        key: [entry for i, entry in enumerate(value) if (key, i) not in bad] if isinstance(value, list) else value
        for key, value in data.items()
        if (key,) not in bad
    }
    try:
        parsed = ParsedAnswer(schema.model_validate(rest), text, problems=[problem], repaired=True)
    except ValidationError as error:
        raise ValueError(problem) from error
    for index, entry in enumerate(data[schema.items] if schema.items else ()):
        if (schema.items, index) in bad:
            parsed.malformed[index] = as_text(entry)
    return parsed


def _check_closed(parsed: ParsedAnswer[S]) -> None:
    """Detects an answer that stops halfway, which json_repair would hide by closing its brackets."""
    text = parsed.text
    if text.count("{") > text.count("}") or text.count("[") > text.count("]"):
        if not parsed.size:
            raise ValueError("its JSON stops before the end")
        parsed.incomplete_reason = "Its answer stopped before the end."
        parsed.problems.append("its JSON stops before the end")
