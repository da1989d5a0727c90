"""The shapes that models are asked for, and an answer that has been read into one."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ensemble.common.documents import plain_key
from ensemble.common.severities import severity_of


def _or_none(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """For fields that are only a hint: a bad value is no reason to lose the item."""
    try:
        return validate(value)
    except ValidationError:
        return None


def _as_lines(value: object) -> object:
    """Takes one line for a list of them, and an object such as a risk with its remedy for a line."""
    lines = value if isinstance(value, list) else [value]
    return [" — ".join(map(str, line.values())) if isinstance(line, dict) else line for line in lines if line]


Hint = WrapValidator(_or_none)
AnyWord = BeforeValidator(lambda word: severity_of(word) or word if isinstance(word, str) else word)
"""Takes other words for a severity, such as "major"."""
Lines = Annotated[list[str], BeforeValidator(_as_lines)]
Title = Annotated[str, BeforeValidator(lambda title: title.strip() or None if isinstance(title, str) else title)]
# The first name is the one that is asked for.
TITLE_NAMES = Field(validation_alias=AliasChoices("title", "summary", "name", "issue", "message", "description"))
DETAIL_NAMES = Field(validation_alias=AliasChoices("detail", "details", "description", "explanation", "message"))


def _strict_and_short(schema: dict[str, Any]) -> None:
    """Providers want closed objects with every field required and plain types. The prompts explain the fields."""
    for part in (schema, *schema["properties"].values()):
        for key in ("title", "description", "default"):
            part.pop(key, None)
        part.update(part.pop("anyOf", [{}])[0])  # None is for reading only
    schema.update(required=list(schema["properties"]), additionalProperties=False)


class Schema(BaseModel):
    """Strict on the wire, lenient on reading: a field with a default may be missing or null."""

    model_config = ConfigDict(defer_build=True, json_schema_extra=_strict_and_short, coerce_numbers_to_str=True)
    items: ClassVar[str | None] = None
    """The list whose entries stand alone, so that one bad entry does not cost the others."""
    item_mark: ClassVar[str | None] = None
    """A key by which an entry is known wherever in the answer it was put."""

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {plain_key(key): value for key, value in data.items() if value is not None}


class Prose(Schema):
    """Plain text: no structured output is asked for."""

    text: str


S = TypeVar("S", bound=Schema)
Item = TypeVar("Item")


@dataclass
class ParsedAnswer(Generic[S]):
    value: S
    text: str
    malformed: dict[int, str] = field(default_factory=dict)
    """The raw text of entries that did not fit, by their place in the model's own list."""
    problems: list[str] = field(default_factory=list)
    repaired: bool = False
    incomplete_reason: str | None = None
    """Why the answer cannot count as a whole one, though its entries are kept."""
    readable: bool = True
    """False where the text held no answer, and the value is an empty stand-in."""
    gave_up: bool = False
    """The model said that it did not do the task."""
    left_out: list[str] = field(default_factory=list)
    """Passages of the text that the value does not hold, and that must not be lost."""
    beside: list[str] = field(default_factory=list)
    """The few words around the JSON that were no reason to ask again."""
    unrated: int | None = None
    """The place among the malformed entries of leftover words that show no sign of a claim."""
    losses: list[str] = field(default_factory=list)
    """Notes on what the model had to answer without, such as its tools. They hold for a reused answer too."""

    @property
    def sound(self) -> bool:
        """Whole and beyond doubt, so fit for the cache."""
        return not (self.incomplete_reason or self.malformed or self.problems)

    @property
    def raw(self) -> str | None:
        """The model's own text, where the value may not be all of it."""
        return self.text if self.repaired or self.malformed else None

    @property
    def size(self) -> int:
        return len(getattr(self.value, self.value.items)) if self.value.items else 0

    @property
    def void(self) -> bool:
        """It does not count, and has no entry to keep."""
        return bool(self.incomplete_reason) and not (self.size or self.malformed or isinstance(self.value, Prose))

    def in_order(self, valid: list[Item]) -> list[Item | str]:
        """The valid entries, with the raw text of each malformed one back in its place."""
        entries: list[Item | str] = list(valid)
        for index, raw in sorted(self.malformed.items()):
            entries.insert(index, raw)
        return entries

    def keep_whole(self, text: str) -> int:
        """Keep a text that holds entries which could not be told apart. Returns its place in `in_order`."""
        self.malformed[self.size + max(self.malformed, default=-1) + 1] = text
        return self.size + len(self.malformed) - 1
