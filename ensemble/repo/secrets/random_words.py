"""Finding secrets that no name is bound to: random words, where nothing says that they are an id or a digest."""

import re
import string
from collections.abc import Iterable, Iterator

from ensemble.repo.secrets.markers import MARKER
from ensemble.repo.secrets.names import PROGRAM, lowered
from ensemble.repo.secrets.values import Secret, has_mixed_case, looks_generated, looks_random, words

_CREDENTIAL_WORD = re.compile(
    r"pass(?:word|w|ph|\b|_)|secret|token(?!i[sz])|auth(?!or\b|ors)|login|credential|connect"
    r"|bearer|cookie|hook|jwt|hmac|crypt|cipher|fernet|securestring|mysql|mariadb|mongo|sqlcmd|sqlplus|redis|ldap|smtp"
    r"|ftp|rabbitmq|mosquitto|oracle|wifi|client\(|signing|\.sign(?:with)?\(|user\b|useradd| -[upk]"
    r"|key(?:s?\b|_|store)|salt|aes\b|stripe|btoa|[\"']root\b|[\"']admin\b|session=|appid|_pat\b|dsn\b"
    r"|sudo -s|log in|senha|contrase|kennwort"
)
_CREDENTIAL_FILE = re.compile(r"(secret|passw|credential|token(?!i)|userlist|keys?\b)[^/]*$|\.acl$", re.IGNORECASE)
# In other files, a word without quotes may be an identifier.
_COMMANDS_OR_DATA = re.compile(r"(\.((ba|z)?sh|bat|cmd|ps1|ya?ml|conf|cfg|ini|properties|md|txt)|(Make|Docker)file)$")
_WORD = re.compile(r"\\[nrt]|%[0-9A-F]{2}(?![a-z\d]{0,40}[g-z])|([A-Za-z0-9][\w+/!#^*~-]{11,}+={0,2}+)", re.ASCII)
_WHOLE_STRING = re.compile(r"""["']([A-Za-z0-9]{16,64}+)(?:\\[nr])?["']""")
_WHOLE_ARGUMENT = re.compile(r" (?<=[\w:<=\"'-] )([A-Za-z0-9]{16,64}+)(?!\S| [=({])")
_CAPITALISED = re.compile(r"[A-Z](?=[a-z]{0,2}[aeiouy])[a-z]{2,}")
_PATH_START = re.compile(r"[a-z]{3,20}/")
_PATH_PART = re.compile(r"[^/]+")
_DIGEST = re.compile(r"h1:|sha\d{1,3}-")
_NUMBER_OR_ALPHABET = re.compile(r"^0[xb]\w{1,32}$|(?i:abcdef|mnopq)|012345")
_BASE64 = string.ascii_letters + string.digits + "+/"
_PUBLIC_VALUE = re.compile(
    r"(?:u?u|gu)?ids?|sha|f?md|\w*hash(?:es)?|digest|\w*sum|commits?|rev|ref|blob|tree|version|etag|\w*print|serial"
    r"|public|nonce|gist|arn"
)
_PRIVATE_VALUE = re.compile("session|secret|token|pass")
_REACH = 300
# A line goes on after an opening bracket or tag, a comma, a colon or a sign. An option's value may be on the next line.
_REST_OF_STATEMENT = re.compile(r"\r?\n[^\n]*|(?:[^\n]*[(\[{,:=>\\](?:\r?\n){1,2}){0,4}[^\n]*")
_OUTSIDE_STRINGS = re.compile(r"""(?:[^"'`#/*]|"[^"]*+"|'[^']*+')*+(?<=[ \t(\[,])""")


def near_credential_words(text: str, path: str) -> Iterator[Secret]:
    """Find random-looking words in any statement that mentions credentials, and in a data file named after them."""
    searched, program = 0, bool(PROGRAM.search(path))
    whole_file = not program and _CREDENTIAL_FILE.search(path) and "-----BEGIN " not in text
    for start, end in [(0, len(text))] if whole_file else _statements(text):
        searched = max(searched, start)
        while searched < end and (found := _WORD.search(text, searched, end + 12)) and found.start() < end:
            word = _WORD.match(text, found.start()) or found  # `end` may have cut it
            searched = word.end()
            digest = _DIGEST.search(text, max(0, word.start() - 3), word.start() + 7)
            if word[1] and not digest and not (program and _is_identifier(word)):
                yield from (Secret(*part.span(), "secret") for part in _parts(word) if _is_random(part))
        searched = max(searched, end)


def whole_values(text: str, path: str) -> Iterator[Secret]:
    """Find strings, arguments and settings that are random letters of both cases, whatever stands near them."""
    arguments = _WHOLE_ARGUMENT.finditer(text) if _COMMANDS_OR_DATA.search(path) else ()
    for found in [*_WHOLE_STRING.finditer(text), *arguments]:
        if _is_mixed_at_random(found[1], in_words=0.4) and not _is_public(found[1], text, found.start()):
            yield Secret(found.start(1), found.end(1), "secret")


def _statements(text: str) -> Iterator[tuple[int, int]]:
    """The span of each statement that mentions credentials, with the lines indented under it."""
    for cue in _CREDENTIAL_WORD.finditer(lowered(text)):
        before = _line_before(text, cue.start())
        in_marker = before.rstrip(string.ascii_lowercase + " ").endswith(MARKER.strip())
        if in_marker or (cue[0].isalpha() and _spelt_by_chance(text, *cue.span())):
            continue
        start, limit = cue.start() - len(before), cue.end() + _REACH
        statement = _REST_OF_STATEMENT.match(text, cue.end(), limit)
        end, depth = statement.end() if statement else cue.end(), _depth(text, start)
        while end < min(limit, len(text)) and _depth(text, end + 1) > depth:
            end += 1 + len(text[end + 1 : limit].partition("\n")[0])
        yield start, end


def _spelt_by_chance(text: str, start: int, end: int) -> bool:
    """Whether these letters are part of random data, such as a row of base64, and no folder in a URL."""
    before, after = text[max(0, start - 40) : start], text[end : end + 40]
    data = before[len(before.rstrip(_BASE64)) :] + text[start:end] + after.removesuffix(after.lstrip(_BASE64))
    return len(data) >= 32 and not after.startswith(("/", "s/")) and _is_mixed_at_random(data)


def _depth(text: str, start: int) -> int:
    line = text[start : start + 80]
    return len(line) - len(line.lstrip(" \t"))


def _line_before(text: str, position: int) -> str:
    return text[max(0, position - _REACH) : position].rpartition("\n")[2]


def _is_identifier(word: re.Match[str]) -> bool:
    """Whether the word stands outside strings and comments, and so is code."""
    return word[0].isidentifier() and bool(_OUTSIDE_STRINGS.fullmatch(_line_before(word.string, word.start())))


def _parts(word: re.Match[str]) -> Iterable[re.Match[str]]:
    """Split the word at its slashes if it is a path. In base64 a slash divides nothing."""
    in_path = word.string.endswith((".", "/"), 0, word.start()) or _PATH_START.match(word[0])
    return _PATH_PART.finditer(word.string, *word.span()) if in_path else [word]


def _is_random(word: re.Match[str]) -> bool:
    text, (start, end), value = word.string, word.span(), word[0].rstrip("=")
    if text.endswith((".", "$"), 0, start) or text.startswith(("(", "["), end):
        return False  # an attribute, a variable or a call
    if has_mixed_case(value):
        random = _is_mixed_at_random(value)
    else:  # in one case, abbreviations and names with separators look random too
        random = value.isalnum() and len(value) >= 16 and looks_generated(value)
    return random and not _is_public(value, text, start)


def _is_mixed_at_random(value: str, in_words: float = 0.8) -> bool:
    """`in_words` is the share of its letters that may form capitalised words, as those of a name in camel case do."""
    capitalised = sum(map(len, _CAPITALISED.findall(value)))
    return has_mixed_case(value) and capitalised < in_words * len(value) and looks_random(value)


def _is_public(value: str, text: str, start: int) -> bool:
    """Whether it is a number or an alphabet, a version after `@` or a data URL, or is called an id or a digest."""
    before = _line_before(text, start)
    if _NUMBER_OR_ALPHABET.search(value) or before.endswith(("@", ";base64,")):
        return True
    name = words(before[-40:].rpartition(",")[2])[-2:]
    return any(map(_PUBLIC_VALUE.fullmatch, name)) and not any(map(_PRIVATE_VALUE.search, name))
