"""Finding secrets by where they stand: in a URL, a header, a command, a call or a file of keys."""

import re
from collections.abc import Iterator

from ensemble.repo.secrets.values import Secret, has_mixed_case, is_code, is_placeholder, looks_generated, looks_random

_ARGUMENT = r"""["']?([^\s"'`$<>|;&()\[{-][^\s"'`<>|;&()]{3,200}+)"""
_STRING = r"""["']([^\s"']{4,200}+)["']"""
_SAME_COMMAND = r"\b[^\n|;&]{0,200}? "
_SYNTAX = [
    # Kind, and a pattern whose group is the value. Each starts with a literal, which is found fastest.
    ("password", r"""://[^\s:/@"'\[]{0,200}+:(?![$%{<*])([^\s/"'\[{]{1,200})@"""),
    ("password", r""":([^\s:/"'\[{]{4,200})@(?:tcp|unix)\("""),
    ("token", r"://([\w-]{16,}+)(?=@|:x-oauth-basic@|:@)"),
    ("token", r"earer +(?=[A-Za-z_.~+/-]{0,200}+\d)([\w.~+/-]{12,}+=*+)"),
    ("token", r"""uthorization["':=, \]]{1,8}+(?:Basic|[Tt]oken|Bot|Api-?[Kk]ey|SSWS) ([\w+/.-]{12,}+=*+)"""),
    ("token", r"/webhooks/\d{8,24}+/([\w-]{20,}+)"),
    ("token", r"/v\d/(?=[A-Za-z]{0,40}+\d)([A-Za-z0-9]{32,}+)(?![\w/.-])"),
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

_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{12,}+={0,2}+")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]*=?")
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


def in_key_file(text: str, path: str) -> Iterator[Secret]:
    """Find the generated-looking values in a file of keys. Ordinary settings and commands stay readable."""
    if path.endswith(".pgpass"):
        yield from (Secret(*row.span(1), "password") for row in _PGPASS_ROW.finditer(text))
    if "env" not in path.rpartition("/")[2].lower():
        if "-----BEGIN " in text:
            return  # its private keys are found by their form, and certificates are public
        yield from (Secret(*row.span(1), "private key") for row in _KEY_FILE_ROW.finditer(text))
    for setting in _SETTING.finditer(text):
        if looks_random(setting[1], shortest=8) and has_mixed_case(setting[1]):
            yield Secret(*setting.span(1), "secret")
    for match in _BASE64.finditer(text):
        if looks_generated(match[0]) and not _VARIABLE.fullmatch(match[0]):
            yield Secret(*match.span(), "secret")
