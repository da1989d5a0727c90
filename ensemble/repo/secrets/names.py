"""Finding secrets by the name that they are assigned to, as in `password = "..."`."""

import re
from collections.abc import Iterator

from ensemble.repo.secrets.values import Secret, is_code, is_placeholder, looks_generated, looks_random, words

_NAME_END = re.compile(
    r"(?:pass(?:word|wd|phrase|code)?|pwd?|psk|secret|token|key(?:_base|-data)?|auth|credentials?|salt|community)"
    r"(?:[_-]?(?:\d{1,2}|value|b64|base64|hex|prod|production|live|dev|staging))?(?![a-z0-9_])"
)
_NAME_BACKWARDS = re.compile(r"[\w.-]*")
_PASSWORD_NAME = re.compile(
    r"(password|passwd|passphrase|passcode|pwd|psk|masterauth"
    r"|(db|smtp|mail|admin|user|sql|redis|require|store|key|ssh|root|default) ?pass)$"
)
_CREDENTIAL_NAME = re.compile(
    r"(secret|(api|access|secret|private|signing|encryption|master|license|account|auth|client) ?key( base)?"
    r"|(api|access|auth|refresh|bearer|bot|secret|session) ?token)$"
)
_NO_CREDENTIAL = re.compile(r"public|\b(next|page|continuation|idempotency|change|request|action|cache|object) ")

_BINDING = re.compile(
    r"""(?:
        (?P<tag>["']?>|</(?:key|name)>\s{0,40}+<(?:string|value)>)(?:<!\[CDATA\[)?  # <password>…
      | ["']?[,\s]{1,40}+["']?(?:\w{1,9}:)?[Vv]alue["']?[ ]?[:=][ ]?                    # name: PASSWORD, value: …
      | "[ ]\{[^{}]{0,300}?\bdefault[ ]{0,20}+=[ ]                                  # variable "password" { default = …
      | :[ ][|>]-?\r?\n[ ]{1,40}+                                                   # a YAML block
      | (?:\\?["'])?[\])]?[ ]?(?P<fallback>\|\||\?\?|\?:|or\b|\{(?=[ ]["']))[ ]?    # env.PASSWORD || …
      | (?P<call>["'],[ ]{0,20}+(?:default[ ]?[=:][ ]?)?|\()                        # get("PASSWORD", …, setPassword(…
      | (?:\\?["']\]?|\[\d{0,4}\])?(?:[ ]?:[ ]?[\w&' \[\]|?]{3,20}?(?=[ ]=)|[ ](?:As[ ])?[Ss]tring(?=[ ]=))?
        [ \t]{0,40}+(?P<sign>:[=-]|=>|<-|\?=|\|\|=|={1,3}+|!==?|:(?!:))[ \t]{0,40}+(?:\(?\r?\n[ \t]{1,40}+(?=["']))?
      | (?P<space>[ \t]{1,40}+)                                                     # --password …
    )""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(?:[bruLN@]|\[\]byte\()?(\\?["']|"{3})(?P<value>[^\s"'](?:(?!\1)[^\n]){3,4096}+)\1""")
_BARE = re.compile(r"""(?P<value>[^\s"'`\\&|;,()\[\]{}<>]{1,4096}+)(?P<rest>[^\s"'`]{0,200}+)""")
_SYMBOLS_IN_PASSWORD = re.compile(r"(?!&+[a-z_-]{2,}$)[&,)\]}][^=/.;|<>(]*[^=/.;|<>(,)\]}]")
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z|#|\\\r?\n)")
_IDENTIFIER = re.compile(r"[$@&*!:+-]*[A-Za-z_][\w.?!:*$=/-]*")
_SHORT_VARIABLE = re.compile(r"[A-Za-z_]\w{0,11}[._][\w.]{1,12}")
_NAME_AS_VALUE = re.compile(r"[a-z]++(?:[._][A-Za-z]++)+|[A-Za-z_:-]{0,80}([Kk]ey|[Tt]oken)(Id)?")
_LETTER_AND_DIGIT = re.compile(r"[A-Za-z]\d")
_PHRASE = re.compile(r"(?:[a-z0-9]{1,20}+ ){2,12}[a-z0-9]{1,20}+")
_SETTINGS_FILE = re.compile(
    r"(\.(ya?ml|properties|ini|cfg|cnf|conf|config|vars|env|s3cfg)|rc|credentials|dockerfile)$", re.IGNORECASE
)
PROGRAM = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|cs|swift|rb|php|c|h|cc|cpp|hpp|m|scala|dart|lua|exs?|pl)$")
_DIRECTIVE = re.compile(r"(?:^|\n)[ \t]*(?:ENV |(?:machine|default|login) [^\n]* )?\Z")
_LONG_WORD = 200
"""Names inside a word of this length are skipped, or the word would be scanned again for each."""


def named_values(text: str, path: str, key_file: bool) -> Iterator[Secret]:
    settings = key_file or bool(_SETTINGS_FILE.search(path))
    position = 0
    for ending in _NAME_END.finditer(lowered(text)):
        if ending.start() < position or not (binding := _BINDING.match(text, ending.end())):
            continue
        name = _NAME_BACKWARDS.findall(text[max(0, ending.start() - 60) : ending.end()][::-1])[0][::-1]
        quoted = _QUOTED.match(text, binding.end())
        start, end = quoted.span("value") if quoted else (binding.end(), _end_of_bare(binding, settings))
        value, spelt = text[start:end], " ".join(words(name))
        operand = not quoted and binding[0].endswith(" ") and text.startswith((",", ")", "}", ";"), end)
        if len(value) < 4 or (operand and PROGRAM.search(path)) or _NO_CREDENTIAL.search(spelt):
            continue
        if _is_generated(value, bool(quoted) or settings):
            # Django's keys hold characters such as `$(`, which mean nothing in a Python string.
            secret = not is_code(value) or bool(quoted and path.endswith(".py") and len(value) >= 50)
        else:
            secret = _name_leaves_no_doubt(spelt, value, name.isupper() and key_file) and (
                _is_given(name, binding, value) if quoted else _is_data(name, binding, value, settings)
            )
        if secret or (not quoted and len(value) > _LONG_WORD):
            position = end
        if secret:
            yield Secret(start, end, "password" if _PASSWORD_NAME.search(spelt) else "secret")


def lowered(text: str) -> str:
    """Lower the case without moving any character. Searching the result is much faster than re.IGNORECASE."""
    return text.encode("ascii", "replace").lower().decode()


def _end_of_bare(binding: re.Match[str], settings: bool) -> int:
    """Find where an unquoted value ends: at the first character that a shell or a language would take for syntax."""
    text, start = binding.string, binding.end()
    match = _BARE.match(text, start)
    if not match or binding["call"] or binding["fallback"] or match["rest"].startswith(("(", "[", "{")):
        return start
    if _SYMBOLS_IN_PASSWORD.fullmatch(match["rest"]) and looks_random(match[0]) and not is_code(match[0]):
        return match.end()
    phrase = _PHRASE.match(text, start) if settings and binding[0] in (": ", " = ") else None
    return phrase.end() if phrase and _LINE_END.match(text, phrase.end()) else match.end("value")


def _is_generated(value: str, literal: bool) -> bool:
    if " " in value or "://" in value or (value.startswith(("$", "/", "./")) and len(value) < 32):
        return False
    return looks_generated(value) and (literal or not _SHORT_VARIABLE.fullmatch(value))


def _name_leaves_no_doubt(spelt: str, value: str, key_variable: bool) -> bool:
    """Whether the name alone marks the value as a secret, though the value could be an ordinary word."""
    if is_code(value) or is_placeholder(value, spelt):
        return False
    password = bool(_PASSWORD_NAME.search(spelt))
    if " " in value:  # mostly a label or a message
        return password and bool(_PHRASE.fullmatch(value)) and "pass" not in value
    if password or (spelt.rpartition(" ")[2] in ("pass", "pw") and (key_variable or _LETTER_AND_DIGIT.search(value))):
        return True
    named = _CREDENTIAL_NAME.search(spelt) or (key_variable and spelt.endswith(("key", "token", "salt")))
    return bool(named) and len(value) >= 8 and not _NAME_AS_VALUE.fullmatch(value)


def _is_given(name: str, binding: re.Match[str], value: str) -> bool:
    """Whether a string is the name's value, rather than its neighbour in a list or a sentence."""
    if binding["call"] == "(":
        return name.rpartition(".")[2].lower().startswith(("set", "with", "password"))
    if binding["call"]:
        opening = binding.string[max(0, binding.start() - len(name) - 2) : binding.start()]
        return opening.startswith("(") and (name.isupper() or bool(_LETTER_AND_DIGIT.search(value)))
    return value[0] not in ",.;:)]}+" and not (binding["space"] and (" " in value or name.lower() == "pass"))


def _is_data(name: str, binding: re.Match[str], value: str, settings: bool) -> bool:
    """Whether an unquoted word is data, as in a settings file, a command or a URL, rather than an expression."""
    text, end = binding.string, binding.end() + len(value)
    last = bool(_LINE_END.match(text, end))
    if binding["space"]:
        start = binding.start() - len(name)
        if name.startswith("-"):
            return not value.startswith("-") and not value.isupper() and not value.isalpha()
        return settings and last and bool(_DIRECTIVE.search(text, max(0, start - 200), start)) and value[0] != "="
    if binding["tag"]:
        return text.startswith(("</", "]]>"), end) and not value.istitle()
    if value.startswith(("$", "!", "*", "=", "./")) or value.endswith(":"):
        return False
    if settings and last:
        return True
    if not _IDENTIFIER.fullmatch(value):
        return any(character.isalpha() for character in value) or (value.isdigit() and last)
    if text.startswith((",", ")"), end) or "." in value or value.isupper() or "_" in value:
        return False
    digits = any(map(str.isdigit, value)) and not value.lower().startswith(("pass", "pw", "secret", "key", "token"))
    return (binding[0] == "=" and (name.isupper() or digits)) or (binding[0] in (": ", ":-") and digits and last)
