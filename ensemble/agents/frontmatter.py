"""Frontmatter as people write it: YAML where it is valid, and field by field where it is not."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NoReturn

import yaml

from ensemble import limits
from ensemble.common.documents import parse_yaml
from ensemble.errors import UsageError

_OPENING = re.compile(r"\s*-{3,}[ \t]*(?:\n|\Z)")
_CLOSING = re.compile(r"^-{3,}[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:(?!//)""")
_QUOTED = re.compile(r'\s*"(?:[^"\\]|\\.)*+"[ \t]*\n', re.DOTALL)
_SPEAKERS = {"user", "assistant", "human"}
_COMMON_KEYS = {"name", "tools", "model", "models", "color", "colour"}
_CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def fold(word: object) -> str:
    """Normalise a key, so that `maxTurns`, `max_turns` and `Max-Turns` compare equal."""
    return str(word).strip().lower().replace("-", "").replace("_", "").replace(" ", "")


@dataclass
class Field:
    key: str
    origin: str
    line: int
    lines: list[str]
    """The field's lines as written, starting with the key's."""
    value: Any = None

    @property
    def raw(self) -> str:
        return "\n".join(self.lines).partition(":")[2].strip()

    def fail(self, problem: str) -> NoReturn:
        raise UsageError(f"{self.origin}, line {self.line}: `{self.key}` {problem}.")

    def prose(self) -> str:
        """Free text, in which brackets, colons and `#12` mean nothing special."""
        cut_at_hash = self.raw[:1] not in ("'", '"', "|", ">") and re.search(r" #\S", self.raw)
        if isinstance(self.value, str) and not cut_at_hash:
            return self.value.strip()
        return "" if self.value is None and self.raw in ("", "~", "null") else _unwrap(self.raw)

    def text(self) -> str:
        """Reads one line as written, since YAML would read `007` as 7 and `#ff0000` as a comment."""
        self._check_closed()
        as_yaml = isinstance(self.value, str) and not re.match(r"\w.* #\d", self.raw)
        text = (self.value if as_yaml else re.split(r"\s#(?!\d)", self.raw)[0]).strip()
        if "\n" in text or isinstance(self.value, dict):
            self.fail("must be one line of text. Check the lines below it")
        return text

    def flag(self) -> bool:
        if (flag := _FLAGS.get(fold(self.text()))) is None:
            self.fail("must be true or false")
        return flag

    def count(self) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", self.text()):
            self.fail("must be a whole number")
        return int(self.text())

    def listed(self) -> str:
        """A list in any of its spellings, as text with commas."""
        self._check_closed()
        items = self.value if isinstance(self.value, list) else [self.value]
        if any(isinstance(item, dict | list) for item in items):
            # YAML reads `- Bash(npm run: *)` as a mapping.
            items = [self.raw]
        lines = [line.split(" #")[0].strip() for item in items if item is not None for line in str(item).split("\n")]
        text = ", ".join(line.removeprefix("- ").strip() for line in lines if not line.startswith("#"))
        return text[1:-1] if text.startswith("[") and text.endswith("]") else text

    def names(self) -> tuple[str, ...]:
        return tuple(name for item in self.listed().split(",") if (name := item.strip().strip("\"'")))

    def _check_closed(self) -> None:
        if (closer := _CLOSERS.get(self.raw[:1])) and closer not in self.raw[1:]:
            self.fail(f"lacks its closing {closer}")


@dataclass(frozen=True)
class Frontmatter:
    fields: dict[str, Field]
    """The keys are normalised with `fold`."""
    body: str
    comments: str = ""
    """The comments above the first field."""

    def get(self, *keys: str) -> Field | None:
        """The first of these spellings that has a value."""
        found = (self.fields[key] for key in keys if key in self.fields)
        return next((field for field in found if field.value is not None or re.match(r"#\w", field.raw)), None)

    def text(self, *keys: str) -> str:
        return field.text() if (field := self.get(*keys)) else ""

    def word(self, *keys: str) -> str:
        """Reads a value in lower case and never fails, since other tools use keys such as `mode` in their own ways."""
        field = self.get(*keys)
        return (str(field.value) if isinstance(field.value, bool) else field.prose()).lower() if field else ""

    def flag(self, *keys: str, default: bool = False) -> bool:
        return field.flag() if (field := self.get(*keys)) else default

    def names(self, *keys: str) -> tuple[str, ...]:
        return field.names() if (field := self.get(*keys)) else ()

    def with_values(self, values: Mapping[str, object]) -> str:
        """The file with some fields set, or removed by None. The others keep their spelling and comments."""
        blocks = {key: "\n".join(field.lines) for key, field in self.fields.items()}
        for key, value in values.items():
            blocks[fold(key)] = "" if value is None else yaml.safe_dump({key: value}, allow_unicode=True, width=1000)
        header = "".join(f"{block.rstrip()}\n" for block in blocks.values() if block)
        return f"---\n{self.comments}{header}---\n\n{self.body}\n"


def read_frontmatter(text: str, origin: str) -> Frontmatter | None:
    """Returns None for a file without frontmatter, such as a README."""
    text = text.lstrip("\ufeff").replace("\r", "\n")
    if not (opening := _OPENING.match(text)):
        return None
    first = opening.group().rstrip().count("\n") + 1
    if not (closing := _CLOSING.search(text, opening.end())):
        raise UsageError(f"{origin}, line {first}: the frontmatter never ends. Close it with a line of `---`.")
    header = textwrap.dedent(text[opening.end() : closing.start()])
    if header.count("\n") > limits.FRONTMATTER_LINES:
        raise UsageError(f"{origin}, line {first}: the frontmatter is over {limits.FRONTMATTER_LINES:,} lines long.")
    fields = _split(header, origin, first + 1)
    whole = _parse(header)
    # Valid YAML can still be wrong: it takes a description's `user: …` lines for keys.
    keys = [match[1] for line in header.split("\n") if (match := _KEY.match(line))]
    agreed = isinstance(whole, dict) and list(whole) == keys == [field.key for field in fields]
    for field in fields:
        field.value = whole[field.key] if agreed else _value_alone(field)
    comments = "".join(takewhile(lambda line: not _KEY.match(line), header.splitlines(keepends=True)))
    return Frontmatter({fold(field.key): field for field in fields}, text[closing.end() :].strip(), comments)


def body_of(text: str) -> str:
    """The text without its frontmatter, if it has any."""
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    return text[closing.end() if closing else 0 :].strip()


def _split(header: str, origin: str, first: int) -> list[Field]:
    fields: list[Field] = []
    position = 0
    enclosed_until = 0  # inside a quoted description or one of its examples, no line is a key
    last_example_end = header.rfind("</example>")
    for number, line in enumerate(header.split("\n"), first):
        match = _KEY.match(line)
        if match and position >= enclosed_until and not (fields and _continues(fields, match[1])):
            fields.append(Field(match[1], origin, number, [line]))
            if quoted := fold(match[1]) == "description" and _QUOTED.match(header, match.end() + position):
                enclosed_until = quoted.end()
        elif fields:
            fields[-1].lines.append(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise UsageError(f"{origin}, line {number}: expected `key: value`, as in `name: my-agent`.")
        opened = position + line.rfind("<example>")
        if max(position, enclosed_until) <= opened < last_example_end:
            enclosed_until = header.find("</example>", opened)
        position += len(line) + 1
    return fields


def _continues(fields: list[Field], word: str) -> bool:
    """Whether a line such as `Context: …` or `user: …` is more of the description rather than a key."""
    field = fields[-1]
    if fold(field.key) != "description":
        return False
    if fold(word) in ("name", "description") and any(fold(earlier.key) == fold(word) for earlier in fields):
        return True
    sentence = word[0].isupper() and field.key.islower() and (len(field.lines) > 1 or fold(word) not in _COMMON_KEYS)
    return fold(word) in _SPEAKERS or (sentence and not re.search("Tools$|Turns$|Mode$", word[1:]))


def _value_alone(field: Field) -> Any:
    alone = _parse("\n".join(field.lines).expandtabs(2).replace(":", ": ", 1))
    return next(iter(alone.values())) if isinstance(alone, dict) and len(alone) == 1 else _unwrap(field.raw)


def _parse(text: str) -> Any:
    try:
        return parse_yaml(text, "")
    except UsageError:
        return None


def _unwrap(raw: str) -> str:
    """A value that YAML refused, without the quotes or block marker that its author meant as YAML."""
    text = "\n".join(line.strip() for line in re.sub(r"\A[|>][+-]?[ \t]*\n", "", raw).split("\n")).strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
