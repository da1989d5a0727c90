"""Finding secrets by where they stand: in a URL, a header, a command, a call or a file of keys."""

import re
from collections.abc import Iterable, Iterator

from ensemble.repo.secrets.names import PROGRAM, lowered
from ensemble.repo.secrets.values import Secret, is_code, is_placeholder, looks_generated, looks_random

_ARGUMENT = r"""["']?([^\s"'`$<>|;&()\[{-][^\s"'`<>|;&()]{3,200}+)"""
_STRING = r"""["']([^\s"']{4,200}+)["']"""
_SAME_COMMAND = r"\b[^\n|;&]{0,200}? "
_SYNTAX = [
    # Kind, and a pattern whose group is the value. Each starts with a literal, which is found fastest.
    ("password", r"""://[^\s:/@"'\[]{0,200}+:(?![$%{<*])([^\s/"'\[{]{1,200})@"""),
    ("password", r""":([^\s:/"'\[{]{4,200})@(?:tcp|unix)\("""),
    ("token", r"://([\w-]{20,}+)(?=@|:x-oauth-basic@|:@)"),
    ("token", r"earer +(?=[A-Za-z_.~+/-]{0,200}+\d)([\w.~+/-]{12,}+=*+)"),
    ("token", r"""uthorization["':=, \]]{1,8}+(?:Basic|[Tt]oken|Bot|Api-?[Kk]ey|SSWS) ([\w+/.-]{12,}+=*+)"""),
    ("token", r"/webhooks/\d{8,24}+/([\w-]{20,}+)"),
    ("token", r"sig(?<=[?&;]sig)=([\w%+/]{20,}+)"),
    ("password", rf"mysql\w{{0,10}}{_SAME_COMMAND}-p{_ARGUMENT}"),
    ("password", rf"sshpass -p ?{_ARGUMENT}"),
    ("password", rf"redis-cli{_SAME_COMMAND}-a {_ARGUMENT}"),
    ("password", rf"""curl{_SAME_COMMAND}(?:-u ?|--user[ =])["']?[^\s:]{{0,100}}+:{_ARGUMENT}"""),
    ("password", rf"IDENTIFIED (?:WITH \w{{1,40}} )?BY {_STRING}"),
    ("password", rf"identified (?:with \w{{1,40}} )?by {_STRING}"),
    ("password", rf"""auth ?= ?[(\[]["'][^\n"']{{1,100}}+["'], ?{_STRING}"""),
    *(
        ("password", rf"""{call}\((?:[\w$.]{{1,40}}+, ?)?["'][^\n"']{{1,100}}+["'], ?{_STRING}\)""")
        for call in ("login", "getConnection", "Credential", "BasicAuth", "PDO")
    ),
]
_PATTERNS = [(kind, re.compile(pattern, re.ASCII)) for kind, pattern in _SYNTAX]

_CREDENTIAL_WORD = re.compile(
    r"pass(?:word|w|ph|\b|_)|secret|token(?!i[sz])|auth(?!or\b|ors)|login|credential|connect"
    r"|bearer|cookie|hook|jwt|hmac|crypt|cipher|fernet|securestring|mysql|mariadb|mongo|sqlcmd|sqlplus|redis|ldap|smtp"
    r"|ftp|rabbitmq|mosquitto|oracle|wifi|client\(|signing|\.sign\(|net use| -[up]"
    r"|keys?\b|salt|aes\b|stripe|btoa|[\"']root\b|[\"']admin\b"
)
_WORD = re.compile(r"\\[nrt]|%[0-9A-F]{2}|([A-Za-z0-9][\w+/!#^*~-]{11,}+={0,2}+)", re.ASCII)
_INNER_CAPITAL = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]")
_CAPITALISED = re.compile(r"[A-Z](?=[a-z]{0,2}[aeiouy])[a-z]{2,}")
_PATH_START = re.compile(r"[a-z]{3,20}/")
_PATH_PART = re.compile(r"[^/]+")
_DIGEST = re.compile(r"h1:|sha\d{1,3}-")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{12,}+={0,2}+")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]*=?")
_REACH = 200
# A line that ends in an opening bracket, a comma or a colon goes on. So does an option in a list of arguments.
_REST_OF_STATEMENT = re.compile(r"\r?\n[^\n]*|(?:[^\n]*[(\[{,:\\]\r?\n){0,4}[^\n]*")
_OUTSIDE_STRINGS = re.compile(r"""(?:[^"'`#/*]|"[^"]*+"|'[^']*+')*+(?<=[ \t(\[,])""")
_BEFORE_ARGUMENT = re.compile(r"""(?:["'`]| --?[A-Za-z-]+ )\Z""")
_KUBERNETES_SECRET = re.compile(r"""^kind: ["']?Secret\b""", re.MULTILINE)
_KUBERNETES_DATA = re.compile(r"^(?:data|stringData):((?:\r?\n[ \t][^\n]*+)++)", re.MULTILINE)
_ENTRY = re.compile(r"""^ +[\w.-]+: ["']?([\w+/=-]{4,}+)["']?\r?$""", re.MULTILINE)
_KEY_FILE_ROW = re.compile(r"^([A-Za-z0-9+/]{4,}+=*+)\r?$", re.MULTILINE)
_SETTING = re.compile(r"""=["']?([^\s"'`$=;|&<>()/:]{8,}+)["']?\r?$""", re.MULTILINE)
_PGPASS_ROW = re.compile(r"^(?:[^:\n]*+:){4}([^\r\n]+)", re.MULTILINE)


def in_known_syntax(text: str) -> Iterator[Secret]:
    for kind, pattern in _PATTERNS:
        for match in pattern.finditer(text):
            if not is_code(match[1]) and (looks_random(match[1]) or not is_placeholder(match[1])):
                yield Secret(*match.span(1), kind)


def in_kubernetes_secrets(text: str) -> Iterator[Secret]:
    for document in re.finditer(r"(?:[^\n]++|\n(?!---))++", text) if "Secret" in text else ():
        if _KUBERNETES_SECRET.search(document[0]):
            for data in _KUBERNETES_DATA.finditer(text, *document.span()):
                for entry in _ENTRY.finditer(text, *data.span(1)):
                    if data[0].startswith("data") or looks_generated(entry[1]):  # stringData holds settings too
                        yield Secret(*entry.span(1), "secret")


def near_credential_words(text: str, path: str) -> Iterator[Secret]:
    """Find random-looking words in any statement that mentions credentials."""
    searched, program = 0, bool(PROGRAM.search(path))
    for cue in _CREDENTIAL_WORD.finditer(lowered(text)):
        start = max(searched, cue.start() - _REACH)
        searched = max(start, text.rfind("\n", start, cue.start()) + 1)
        statement = _REST_OF_STATEMENT.match(text, cue.end(), cue.end() + _REACH)
        end = statement.end() if statement else cue.end()
        while searched < end and (found := _WORD.search(text, searched, end + 12)) and found.start() < end:
            word = _WORD.match(text, found.start()) or found  # `end` may have cut it
            searched = word.end()
            digest = _DIGEST.search(text, max(0, word.start() - 3), word.start() + 7)
            if word[1] and not digest and not (program and _is_identifier(word)):
                yield from (Secret(*part.span(), "secret") for part in _parts(word) if _is_random(part, cue))
        searched = max(searched, end)


def _is_identifier(word: re.Match[str]) -> bool:
    """Whether the word stands outside strings and comments, and so is code."""
    before = word.string[max(0, word.start() - _REACH) : word.start()].rpartition("\n")[2]
    return word[0].isidentifier() and bool(_OUTSIDE_STRINGS.fullmatch(before))


def _parts(word: re.Match[str]) -> Iterable[re.Match[str]]:
    """Split the word at its slashes if it is a path. In base64 a slash divides nothing."""
    in_path = word.string.endswith((".", "/"), 0, word.start()) or _PATH_START.match(word[0])
    return _PATH_PART.finditer(word.string, *word.span()) if in_path else [word]


def _is_random(word: re.Match[str], cue: re.Match[str]) -> bool:
    text, (start, end) = word.string, word.span()
    if text.endswith((".", "$"), 0, start) or text.startswith(("(", "["), end):
        return False  # an attribute, a variable or a call
    if start <= cue.start() < end:
        return False  # data that spells a credential word by chance, or a name
    if _INNER_CAPITAL.search(word[0]) and not word[0].isupper():
        return looks_random(word[0]) and sum(map(len, _CAPITALISED.findall(word[0]))) < 0.8 * len(word[0])
    # In one case it is as often a digest or an id, so it must be a whole argument, on the credential word's line.
    same_line = "\n" not in text[cue.end() : start]
    argument = _BEFORE_ARGUMENT.search(text, max(0, start - 20), start) and text[end : end + 1] in "\"'` \r\n"
    return bool(same_line and argument) and word[0].isalnum() and len(word[0]) >= 16 and looks_generated(word[0])


def in_key_file(text: str, path: str) -> Iterator[Secret]:
    """Find the generated-looking values in a file of keys. Ordinary settings and commands stay readable."""
    if path.endswith(".pgpass"):
        yield from (Secret(*row.span(1), "password") for row in _PGPASS_ROW.finditer(text))
    if "env" not in path.rpartition("/")[2].lower():
        if "-----BEGIN " in text:
            return  # its private keys are found by their form, and certificates are public
        yield from (Secret(*row.span(1), "private key") for row in _KEY_FILE_ROW.finditer(text))
    for setting in _SETTING.finditer(text):
        if looks_random(setting[1], shortest=8) and _INNER_CAPITAL.search(setting[1]):
            yield Secret(*setting.span(1), "secret")
    for match in _BASE64.finditer(text):
        if looks_generated(match[0]) and not _VARIABLE.fullmatch(match[0]):
            yield Secret(*match.span(), "secret")
