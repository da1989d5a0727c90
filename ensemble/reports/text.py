"""Escapes untrusted text, so that it cannot act as a command or as markup in a terminal, a CI log or Markdown."""

import re
from functools import cache
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff"
    r"\U000e0000-\U000e007f]"
)
"""Control, direction and invisible characters, and halves of surrogate pairs."""

_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(?:\x1b[\]PX^_]|\x9d)[^\x07\x1b\x9c\x9d\n]*(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[ -/]*[0-~]"
)
# Named commands only, so that C++'s ::std::move survives.
_LINE_COMMAND = re.compile(
    r"^([^\S\n]*:)(?=:(?:error|warning|notice|debug|group|endgroup|echo|\w+-\w+)\b)", re.M | re.I
)
LOG_COMMAND = re.compile(r"##(?:vso|teamcity)?(?=\[)", re.I)

_ARGUMENTS = r"\((?:[^()`]|\([^()`]{0,200}+\)){0,400}+\)"
# Code that was written without backticks gets them, whole, where escaping or Markdown would alter it.
_SPAN = re.compile(
    r"((?<!`)(?P<ticks>`{1,9})(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`)"
    rf"|(?<![A-Za-z0-9])@[A-Za-z0-9][\w/@-]*+(?:\.\w++)*+(?:{_ARGUMENTS})?"  # a mention or a decorator
    rf"|(?<![\w.\\])[A-Za-z_][\w.]*+(?=\([^()`]{{0,400}}?(?:[*<\\]|\]\(|__|@)){_ARGUMENTS}"  # f(*args)
    r"|(?<![\w:\\])[A-Za-z_][\w:]*+<(?:[\w, :&*?\[\]]|<[\w, :&*?\[\]]{1,80}+>){1,200}+>"  # List<String>
    rf"|(?<![\w.\\])(?:\w++\.){{0,9}}__[a-z_]+__\b(?:\.\w++)*+(?:{_ARGUMENTS})?)"
)
_ACTIVE = re.compile(r"`|\\(?![\w ])|\\(?=_)|(?<=!)\[|(?<=\])\(")
_OPENER = re.compile(r"^((?:[\s>]|[-+*]\s|\d{1,9}[.)]\s)*+)(?=~~~|\[(?![ xX]\] ))")
_HEADING = re.compile(r"^((?:[\s>]|[-+*]\s+(?=\S)|\d{1,9}[.)]\s)*+)(?=#+(?:\s|$)|[-=]+\s*$)")
_TABLE_RULE = re.compile(r"^[ \t>|:]*+-[ \t|:-]*+$", re.M)


def plain(text: str) -> str:
    """The text without terminal escapes or hidden characters, and with CI workflow commands defused."""
    return defused(HIDDEN.sub("", _ESCAPE.sub("", re.sub("\r\n?|[\u2028\u2029]", "\n", text))))


def defused(text: str) -> str:
    """Break CI workflow commands with a space. Needed again after wrapping, which makes new line starts."""
    return LOG_COMMAND.sub(r"\g<0> ", _LINE_COMMAND.sub(r"\1 ", text))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def inline(text: str) -> str:
    """Markdown for one line, such as a title or a list item. Code spans and emphasis are kept."""
    return _line(one_line(text))


def cell(text: str) -> str:
    """Markdown for a table cell."""
    return inline(text).replace("|", "\\|")


def block(text: str, *, headings: bool = False) -> str:
    """Markdown for prose. Lists, tables and code are kept; HTML, links, images and mentions become text."""
    lines = plain(text).strip("\n").split("\n")
    output: list[str] = []
    done = 0
    for token in _parser().parse("\n".join(lines)) if len(lines) > 1 else []:
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            # A fence in a list item needs an indent, but more than three spaces could turn it into plain code.
            indent = " " * min(3, len(lines[start]) - len(lines[start].lstrip(" "))) if token.level else ""
            code = code_block(token.content, token.info)
            output += [*_prose(lines[done:start], headings), *(indent + line for line in code.split("\n"))]
            done = end
    return "\n".join([*output, *_prose(lines[done:], headings)]).rstrip()


def code_span(text: str) -> str:
    """Inline code that its content cannot end."""
    text = plain(text).replace("\n", " ")
    runs = set(re.findall("`+", text))
    ticks = next("`" * length for length in count(1) if "`" * length not in runs)
    pad = " " if runs or not text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def code_block(code: str, language: str = "") -> str:
    """A fenced block that its content cannot close."""
    code = re.sub("`{250,}", "`" * 250, plain(code)).removesuffix("\n")  # GitHub counts fences only up to 255
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language if re.fullmatch(r'[A-Za-z0-9+#.-]+', language) else ''}\n{code}\n{fence}"


@cache
def language_of(path: str | None) -> str:
    """The name by which a code fence asks for the highlighting of this file's language."""
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(path or "")
    return str(lexer.aliases[0]) if lexer and lexer.aliases else "text"


def folded(summary: str, markdown: str) -> str:
    """A section that opens on a click. The summary is text; the body is Markdown made by these helpers."""
    label = one_line(summary).replace("&", "&amp;").replace("<", "&lt;")
    label = re.sub(r"@[\w/-]+", r"<code>\g<0></code>", label)
    return f"<details>\n<summary>{label}</summary>\n\n{markdown}\n\n</details>"


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])


def _prose(lines: list[str], headings: bool) -> list[str]:
    escaped: list[str] = []
    for paragraph in "\n".join(lines).split("\n\n") if lines else []:
        in_table = bool(_TABLE_RULE.search(paragraph))
        escaped += [*(_line(line, headings, in_table) for line in paragraph.split("\n")), ""]
    return escaped[:-1]


def _line(line: str, headings: bool = False, in_table: bool = False) -> str:
    pieces = _SPAN.split(line)
    output = [_escaped(pieces[0])]
    for span, ticks, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        # A backtick or an address just before a span would swallow its opening, and a pipe would split it.
        word = output[-1].rpartition(" ")[2]
        gap = " " if word.endswith("`") or "://" in word or "www." in word.lower() else ""
        code = span if ticks else f"`{span}`"
        output.append(gap + (re.sub(r"(?<!\\)\|", r"\\|", code) if in_table else code) + _escaped(after))
    line = _OPENER.sub(r"\1\\", "".join(output))
    return line if headings else _HEADING.sub(r"\1\\", line)


def _escaped(words: str) -> str:
    words = re.sub(r"&(?=#?\w+;)", "&amp;", _ACTIVE.sub(r"\\\g<0>", words))
    return re.sub(r"<(?![\s=])", "&lt;", words)
