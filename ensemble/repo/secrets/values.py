"""Telling a secret from a word, a name or a placeholder, by its characters alone."""

import re
from itertools import pairwise
from typing import NamedTuple


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


# The letters that commonly follow each letter in English words and identifiers.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aeijlorsuy c:acehiklorstuy d:abdeilorsu e:acdefglmnpqrstvwxy f:aefilortu g:aehilnorsu "
    "h:aeiort i:abcdefglmnoprstvxz j:aeos k:eis l:adeilostuy m:abeilmopsu n:acdefgiklnopstuv o:abcdfgiklmnoprstuvw "
    "p:aehiloprstuy q:lu r:acdefgiklmnoprstuvy s:acehilopqstuwy t:acdefhilmoprstuy u:abcefilmnprst v:aeio w:aehior "
    "x:ept y:npst z:e"
)
_COMMON_PAIRS = {row[0] + letter for row in _FOLLOWERS.split() for letter in row[2:]}
_RUN = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_INNER_CAPITAL = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]")
_HEX = re.compile(r"(?=.{0,40}\d)(?=.{0,40}[a-f])[0-9a-f-]{16,}", re.I)
_RANDOM_SHARE, _RANDOM_SHARE_OF_LOWER_CASE = 0.46, 0.36

_CODE = re.compile(r"\$[{(]|#\{|`|\{\{|<%|<\?|\{[\w.\[\]]*\}|%\(\w+\)|^[%$]\w+%$|^[+,.)].*[+,.(]$")
_REFERENCE = re.compile(
    r"""^(?:[$%#@]?[{(<\[]|[~.]*/[\w/.-]+$|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$|[Xx]-[A-Za-z-]+$|[\^~v]?\d+\.[\d.]+$)
    |^\$\w+$|://|%[sdv]|\\[a-z]|\.\.\.|\*\*\*|(?i:xxxx)|^os\.environ/|^arn:""",
    re.VERBOSE,
)
_NAME = re.compile(r"[A-Za-z_./:@ -]+")
_STAND_IN = re.compile("your|test|example|sample|dummy|fake|mock|placeholder|changeme|redacted|invalid|wrong")
_PLAIN_WORD = re.compile(
    "pass(word|wd|phrase)?s?|pwd?|secrets?|tokens?|api|(api)?keys?|auth|credentials?|my|masked|foo|bar|foobar|none|null"
    "|true|false|str|string|required|optional|undefined|empty|default|value|new|env|file|name|id|(en|dis)abled|user"
    "|access|client|here|current|old|the|same|origin|include|inherit|text"
)


def looks_random(value: str, shortest: int = 12) -> bool:
    """Whether many neighbouring characters are a pair that words and identifiers seldom hold."""
    if len(value) < shortest or len(set(value)) < 5:
        return False
    pairs = [first + second for run in _RUN.findall(value[:200]) for first, second in pairwise(run)]
    counted = [pair for pair in pairs if not pair.isdigit()]
    rare = sum(pair.lower() not in _COMMON_PAIRS or (pair[0].islower() and pair[1].isupper()) for pair in counted)
    share = _RANDOM_SHARE_OF_LOWER_CASE if value.isalpha() and value.islower() else _RANDOM_SHARE
    return len(counted) >= max(4, len(value[:200]) // 3) and rare >= share * len(counted)


def looks_generated(value: str, shortest: int = 12) -> bool:
    """Whether the value is random, hexadecimal or a UUID."""
    return bool(_HEX.fullmatch(value)) or looks_random(value, shortest)


def has_mixed_case(value: str) -> bool:
    """Whether it has small letters, and capitals that do not just start it."""
    return bool(_INNER_CAPITAL.search(value)) and not value.isupper()


def is_code(value: str) -> bool:
    """Whether a shell, a template or a format string would expand it, or it is the code between two strings."""
    return bool(_CODE.search(value))


def is_placeholder(value: str, name: str = "") -> bool:
    """Whether it is a path, a version, the name of a variable, or words such as `your-api-key`."""
    if _REFERENCE.search(value) or len(set(value)) == 1 or value in "01234567890 9876543210":
        return True
    if not _NAME.fullmatch(value):
        return False
    unusual = [word for word in words(value) if not _PLAIN_WORD.fullmatch(word) and word not in name]
    return not unusual or any(map(_STAND_IN.fullmatch, words(value)))


def words(name: str) -> list[str]:
    """Split an identifier of any case style into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]
