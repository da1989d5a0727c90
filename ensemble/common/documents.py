"""YAML that people write, checked against a model, with errors that name the place and the fix."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ensemble import limits
from ensemble.errors import UsageError, did_you_mean

Model = TypeVar("Model", bound=BaseModel)
_MEGABYTES = limits.SETTINGS_FILE_BYTES // limits.MB
_SHOWN_CHARS = 80
_LAYOUT = re.compile(r"^[ \xa0-]*+(?:[\w./-]++:[ \xa0]++)?", re.MULTILINE)
_ADVICE = {
    r" *\t": "Indent with spaces, not tabs.",
    r" *```": "Remove the lines of ``` around it.",
    r'[^"]*"[^"]*\\': "Put a value with backslashes in single quotes.",
    r".*[-:,\[] ?[*@`]": "Put a value that starts with *, @ or ` in quotes.",
    "": "Check the quotes, the indent and the space after each colon.",
}


class Document(BaseModel):
    """Keys may differ in case or use hyphens; an empty value means the default; an unknown key is an error."""

    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if plain_key(key) not in cls.model_fields:
                name = str(key)[:_SHOWN_CHARS]
                raise ValueError(f"unknown setting '{name}'. {did_you_mean(plain_key(name), cls.model_fields)}")
        return {plain_key(key): value for key, value in data.items() if value is not None}


def plain_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def parse_yaml(text: str, origin: str) -> Any:
    if len(text) > limits.SETTINGS_FILE_BYTES:
        raise UsageError(f"{origin} is larger than the limit of {_MEGABYTES} MB. Shorten it.")
    text = with_plain_spaces(text)
    try:
        _check_shape(text, origin)
        return yaml.load(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.splitlines()[number : number + 1])
        advice = next(advice for sign, advice in _ADVICE.items() if re.match(sign, line))
        raise UsageError(f"{origin}, line {number + 1}: not valid YAML ({error.problem}). {advice}") from error
    except yaml.YAMLError as error:
        raise UsageError(f"{origin}: not valid YAML ({str(error).splitlines()[0]}). Save it as UTF-8 text.") from error
    except ValueError as error:
        raise UsageError(f"{origin} has a number or date that cannot be read ({error}). Put it in quotes.") from error


def with_plain_spaces(text: str) -> str:
    """Replace the no-break spaces of YAML pasted from a web page, which would become part of keys and values."""
    return _LAYOUT.sub(lambda layout: layout[0].replace("\xa0", " "), text) if "\xa0" in text else text


@dataclass
class _Collection:
    anchor: str | None
    start: int
    keys: set[str] | None
    """The keys seen so far; None for a list."""
    entries: int = 0


def _check_shape(text: str, origin: str) -> None:
    """Refuse deep nesting and aliases that multiply, before either is built, and a key that would replace another."""
    size = 0
    sizes: dict[str | None, int] = {}
    opened: list[_Collection] = []
    for event in yaml.parse(text, yaml.CSafeLoader):
        if opened and isinstance(event, yaml.NodeEvent):
            _add_entry(opened[-1], event, origin)
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) or 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Collection(event.anchor, size, set() if isinstance(event, yaml.MappingStartEvent) else None))
            sizes[event.anchor] = limits.SETTINGS_FILE_BYTES  # an alias to a collection that is still open is a loop
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = opened.pop()
            sizes[closed.anchor] = size - closed.start
        if len(opened) > limits.YAML_DEPTH:
            raise UsageError(f"{origin} nests deeper than the limit of {limits.YAML_DEPTH} levels. Flatten it.")
        if size > limits.SETTINGS_FILE_BYTES:
            raise UsageError(f"{origin} expands to more than the limit of {_MEGABYTES} MB. Use fewer YAML aliases.")


def _add_entry(collection: _Collection, event: yaml.NodeEvent, origin: str) -> None:
    collection.entries += 1
    if collection.keys is not None and collection.entries % 2 and isinstance(event, yaml.ScalarEvent):
        if event.value in collection.keys and event.start_mark:
            place = f"{origin}, line {event.start_mark.line + 1}"
            raise UsageError(f"{place}: '{event.value[:_SHOWN_CHARS]}' is given twice. Join the two, or remove one.")
        collection.keys.add(event.value)


def validate(model: type[Model], data: object, origin: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise UsageError(f"{origin}: {describe(error)}") from error


def describe(error: ValidationError) -> str:
    problems = [(".".join(map(str, each["loc"])), _problem(each)) for each in error.errors()[:5]]
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems)


def _problem(error: ErrorDetails) -> str:
    if error["type"] == "model_type":  # pydantic would name a class
        return "expected keys with values, as in `key: value`"
    return error["msg"].removeprefix("Value error, ")
