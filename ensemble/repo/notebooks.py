"""Jupyter notebooks as their cells' source, with each line under its number in the real file.

Only what is known to be output or bookkeeping is left out. A file that is not plainly a notebook is read as it is.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from ensemble.repo.content import as_text
from ensemble.repo.secrets.mask import mask

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},\n]|[^\s"\[\]{},:]++')
_BOOKKEEPING = re.compile(
    r"nbformat(_minor)?|metadata/(widgets/.*|language_info/.*|kernelspec/display_name)"
    r"|cells/\d+/(cell_type|id|execution_count|attachments/.*"
    r"|metadata/(id|outputId|collapsed|scrolled|(execution|ExecuteTime|executionInfo|colab)/.*))"
)
_INLINE_IMAGE = re.compile(r"(data:image/(?:png|jpeg|gif|webp);base64,)[A-Za-z0-9+/=]{100,}")
_IMAGE_LINE = re.compile(r'^(\s*"image/(?:png|jpeg|gif|webp)": ")(?:[A-Za-z0-9+/=]|\\n)++(",?)$')
_SCRIPT = re.compile(r"<(script|iframe|object|embed)\b|javascript:|[\s/\"']on[a-z]{3,30}\s*=", re.IGNORECASE)
_SCRIPT_CHARS = 2_000
_LINE_BREAK = " ␤ "
"""Stands between lines of source that the file holds on one line."""


class _Value(NamedTuple):
    place: tuple[str | int, ...]
    """The keys and indexes that lead to it."""
    line: int
    token: str


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def shown_text(path: str, data: bytes) -> str:
    """Return a file's masked text. In a notebook, the lines that hold no source are blank."""
    text = as_text(data)
    if (lines := source_lines(path, text)) is None:
        return mask(text, path)
    return "".join(f"{lines.get(number, '')}\n" for number in range(1, max(lines, default=0) + 1))


def source_lines(path: str, text: str) -> dict[int, str] | None:
    """Return a notebook's masked lines by their numbers in the file, or None if it is no notebook."""
    if (cells := _cells(path, text)) is None:
        return None
    rows = [(number, line.encode(errors="replace").decode().replace("\0", "␀")) for number, line in _rows(text, cells)]
    masked = mask("\n".join(line for _, line in rows)).split("\n")
    by_number = defaultdict(list)
    for (number, _), line in zip(rows, masked, strict=False):
        by_number[number].append(line)
    return {number: _LINE_BREAK.join(lines) for number, lines in by_number.items()}


def as_stored(path: str, source: str) -> str:
    """Return source code as the file spells it, which in a notebook is inside a JSON string."""
    return json.dumps(source, ensure_ascii=False)[1:-1] if is_notebook(path) else source


def without_image(line: str) -> str:
    """Shorten a line of a notebook's JSON that is a plot. Source cannot match, as its quotes are escaped."""
    return _IMAGE_LINE.sub(r"\1…\2", line)


def _cells(path: str, text: str) -> list[dict[str, Any]] | None:
    if not is_notebook(path):
        return None
    try:
        cells = json.loads(text, object_pairs_hook=_without_repeats)["cells"]
        for cell in cells:
            "".join(cell["source"])
        plain = all(isinstance(cell["source"], str | list) and str.isalpha(cell["cell_type"]) for cell in cells)
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return cells if plain and isinstance(cells, list) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("programs differ in which of two equal keys they read")
    return fields


def _values(text: str) -> Iterator[_Value]:
    """Yield each scalar and each opening brace of valid JSON. The json module does not tell their lines."""
    place: list[Any] = []  # None stands for a key that is still to come
    line = 1
    for token in (match[0] for match in _TOKEN.finditer(text)):
        if token == "\n":
            line += 1
        elif token in ("]", "}"):
            place.pop()
        elif token == ",":
            place[-1] = place[-1] + 1 if isinstance(place[-1], int) else None
        elif token == "[":
            place.append(0)
        elif place and place[-1] is None:
            place[-1] = json.loads(token)
        else:
            yield _Value(tuple(place), line, token)
            if token == "{":
                place.append(None)


def _rows(text: str, cells: list[dict[str, Any]]) -> Iterator[tuple[int, str]]:
    for _, group in groupby(_values(text), lambda value: value.place[:3]):
        values = list(group)
        match values[0].place:
            case ("cells", int(index)):
                yield values[0].line, f"# %% [{cells[index]['cell_type']}]"
            case ("cells", int(index), "source", *_):
                # Prose becomes comments, so a forged heading cannot make code look like prose.
                is_prose = cells[index]["cell_type"] == "markdown"
                for number, line in _lines(values):
                    yield number, "# " + _INLINE_IMAGE.sub(r"\1…", line) if is_prose else line
            case ("cells", int(), "outputs", *_):
                yield from _scripts(values)
            case _:
                for place, number, token in values:
                    if token != "{" and not _BOOKKEEPING.fullmatch("/".join(map(str, place))):
                        keys = [key for key in place if isinstance(key, str)]
                        yield number, f"# {json.dumps('.'.join(keys))}: {token}"


def _lines(strings: list[_Value]) -> Iterator[tuple[int, str]]:
    """Join the strings as Jupyter does. A line gets the number of the string in which it begins."""
    start, begun = 0, ""
    for string in strings:
        *ended, rest = re.split(r"\r\n|\r|\n", json.loads(string.token))
        for piece in ended:
            yield start if begun else string.line, begun + piece
            begun = ""
        start, begun = start if begun else string.line, begun + rest
    if begun:
        yield start, begun


def _scripts(outputs: list[_Value]) -> Iterator[tuple[int, str]]:
    """Yield the outputs that a browser would run. A long one, such as a plotting library, is only named."""
    strings = (value for value in outputs if value.place[4:5] == ("data",) and value.token.startswith('"'))
    for place, group in groupby(strings, lambda value: value.place[3:6]):
        values, media_type = list(group), str(place[-1])
        content = "".join(json.loads(value.token) for value in values)
        if "javascript" in media_type or (re.search("html|svg|markdown", media_type) and _SCRIPT.search(content)):
            if len(content) <= _SCRIPT_CHARS:
                yield from ((number, f"# script in an output: {line}") for number, line in _lines(values))
            else:
                digest = hashlib.sha256(content.encode(errors="replace")).hexdigest()[:8]
                yield values[0].line, f"# script in an output: {len(content):,} characters, not shown ({digest})"
