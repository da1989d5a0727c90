"""The README and the manual, as links, code blocks and commands."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md"))]


def tokens(page, kind):
    outer = MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))
    return [token for each in outer for token in (each, *(each.children or ())) if token.type == kind]


def blocks(page, language):
    return [token.content for token in tokens(page, "fence") if token.info == language]


def commands(text):
    """The arguments of each `ensemble` command in a shell script."""
    for line in re.findall(r"(?:^|\$ |\$\(|&& )ensemble (.*)", text.replace("\\\n", " "), re.MULTILINE):
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(takewhile(lambda word: word not in ("|", ")", ">", "&&"), words))
