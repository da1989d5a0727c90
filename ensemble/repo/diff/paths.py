"""File names in a diff's headers, whatever their quoting and prefixes."""

import codecs
import re
from itertools import takewhile

from ensemble.common.files import decode

_QUOTED = re.compile(rb'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*+)"')
_TIMESTAMP = re.compile(rb"\t.*| \d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*(?: [+-]\d{4})?$")


def unquote(name: bytes) -> str:
    quoted = _QUOTED.fullmatch(name)
    return decode(codecs.escape_decode(quoted[1])[0] if quoted else name)


def label(text: bytes) -> str | None:
    """The name after "--- " or "+++ ", with its prefix; None for a side that does not exist."""
    name = unquote(_TIMESTAMP.sub(b"", text))
    return None if name == "/dev/null" else name


def path_from_pair(text: bytes, separator: bytes = b" ") -> str:
    """The path in two names on one line. Names may hold the separator, so the split that agrees best wins."""
    cuts = re.finditer(re.escape(separator), text)
    pairs = [(text[: cut.start()], text[cut.end() :]) for cut in cuts] or [(text, text)]
    old, new = max(pairs, key=lambda pair: (len(_shared(*map(unquote, pair))), pair[1].startswith((b"b/", b'"'))))
    return path_from_labels(label(old), label(new))


def path_from_labels(old: str | None, new: str | None) -> str:
    shared = _shared(old, new) if old and new else ""
    return (shared or re.sub(r"^[ab]/", "", new or old or "")).removeprefix("./")


def _shared(old: str, new: str) -> str:
    """What is left of two names without their prefixes."""
    if old == new:
        return new
    pairs = zip(reversed(old), reversed(new), strict=False)
    tail = "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))[::-1]
    if all(name == tail or name.endswith(f"/{tail}") for name in (old, new)):
        return tail
    # The prefixes may end alike, as "left/" and "right/" do, or in something else than a slash.
    return tail[1:] if tail.startswith(":") else tail.partition("/")[2]
