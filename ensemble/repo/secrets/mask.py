"""Keeping secrets on this machine: masking them in text, and withholding the files and variables that hold them.

Every pattern is bounded or never backtracks, so masking takes linear time.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ensemble.repo.secrets import formats, places, random_words
from ensemble.repo.secrets.markers import ANY_MARKER, MARKER, marker
from ensemble.repo.secrets.names import named_values
from ensemble.repo.secrets.values import Secret, looks_random

MARKER_WORDS = " ".join([MARKER, "private key password secret", *formats.KINDS])

_KEY_VARIABLE = re.compile(
    r"(^|_)(KEYS?|APIKEY|TOKEN|SECRET|[A-Z]*PASSWORD|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|PAT|AUTH|HEADERS)(_|\d*$)",
    re.I,
)
_SETTING_VARIABLE = re.compile(r"^GIT_CONFIG_KEY_|_(URL|URI|DIR|SOCK|NAME|TYPE|MODE|ENDPOINT)$", re.I)
_SHORTEST_KNOWN_SECRET = 7
_registered: set[str] = set()

_WITHHELD = re.compile(
    r"\.env(rc|[._-].*)?|.*\.env|id_(rsa|dsa|ecdsa|ed25519)(_[\w-]+)?|.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore)"
    r"|[._]netrc|\.pgpass|\.pypirc|\.git-credentials"
)
_EXAMPLE = re.compile(r"(^|[._-])(example|sample|template|tmpl|dist|defaults|schema)([._-]env)?$|\.(py|[cm]?[jt]s)$")


def mask(text: str, path: str = "") -> str:
    """Replace each secret's value by a marker. Every line stays. `path` names the file that the text comes from."""
    return _replaced(text, _secrets(text, path))


def mask_name(name: str) -> str:
    """Mask only vendors' tokens and the user's own keys, as suits a file name."""
    return _replaced(name, [*formats.tokens(name), *_own_keys(name)])


def mask_keys(text: str) -> str:
    """Mask only the values of the user's own key variables."""
    return _replaced(text, _own_keys(text))


def register_secret(value: str) -> None:
    """Mask this exact value from now on, whatever its format and whichever variable holds it."""
    if value := value.strip():
        _registered.add(value)


def withheld(path: str) -> bool:
    """Whether a file's name says that it holds keys."""
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    return bool(_WITHHELD.fullmatch(name)) and not _EXAMPLE.search(name)


def environment_without_keys() -> dict[str, str]:
    """Return the environment for a child process, without variables that are named like a key or hold one."""
    keys = _key_variables(tuple(os.environ))
    return {
        name: value
        for name, value in os.environ.items()
        if name not in keys and value.strip() not in _registered and (name == "PATH" or not any(_secrets(value, "")))
    }


def _secrets(text: str, path: str) -> Iterator[Secret]:
    """Find all secrets. Where several start at the same place, the first one yielded names the kind."""
    yield from formats.private_keys(text)
    yield from formats.tokens(text)
    yield from _own_keys(text)
    yield from places.in_known_syntax(text)
    yield from named_values(text, path, key_file=withheld(path))
    yield from places.in_kubernetes_secrets(text)
    yield from random_words.near_credential_words(text, path)
    yield from random_words.whole_values(text, path)
    if withheld(path):
        yield from places.in_key_file(text, path)


def _own_keys(text: str) -> Iterator[Secret]:
    for value in _known_secrets():
        if value in text:
            yield from (Secret(*match.span(), "key") for match in re.finditer(re.escape(value), text))


def _replaced(text: str, secrets: Iterable[Secret]) -> str:
    """Replace the secrets by markers. Overlapping ones share a marker, and existing markers stay."""
    marked = {at for match in ANY_MARKER.finditer(text) for at in range(*match.span())}
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if marked and not marked.isdisjoint(range(secret.start, secret.end)):
            continue
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(secret.end, merged[-1].end))
        else:
            merged.append(secret)
    pieces, position = [], 0
    for start, end, kind in merged:
        pieces += [text[position:start], marker(kind, text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])


@lru_cache(maxsize=1)
def _key_variables(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _KEY_VARIABLE.search(name) and not _SETTING_VARIABLE.search(name)]


def _known_secrets() -> list[str]:
    """List the user's keys, longest first. Plain words and simple numbers are left out, as ordinary text has them."""
    names = [name for name in _key_variables(tuple(os.environ)) if not name.endswith(("_FILE", "_PATH"))]
    values = _registered | {os.environ.get(name, "").strip() for name in names}
    lines = {line for value in values for line in value.splitlines() if not line.startswith(("-----", "/"))}
    return sorted(filter(_is_distinct, lines), key=lambda line: (-len(line), line))


def _is_distinct(value: str) -> bool:
    if value.isalpha():
        return len(value) >= 16 or looks_random(value, shortest=8)
    if value.isdigit():
        return len(value) >= 16 or (len(value) >= 8 and len(set(value)) > 4)
    return len(value) >= _SHORTEST_KNOWN_SECRET
