"""Builds a terminal report line by line, with colour and wrapping. All text is escaped on the way in."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

from ensemble.reports.text import defused, one_line, plain

# The terminal's own sixteen colours, which suit light and dark themes.
STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "blue": "34", "cyan": "36"}
READABLE_WIDTH = 110
_LIST_MARK = re.compile(r" *(?:[-*+] |\d+[.)] )?")
_BREAKS = (re.compile(r".* "), re.compile(r".*[^\w\"'](?=.)"))


def _wrapped_code(line: str, room: int) -> list[str]:
    """Break a long line after a space, or else after punctuation, and mark each continuation."""
    room, pieces = max(room, 20), []
    hang = " " * min(len(line) - len(line.lstrip(" +-")) + 2, room // 4) + "↪ "
    while len(line := line.rstrip()) > room:
        ends = (found.end() for pattern in _BREAKS if (found := pattern.match(line, room // 2, room + 1)))
        end = min(next(ends, room), room)
        pieces.append(line[:end].rstrip())
        line = hang + line[end:].lstrip()
    return [*pieces, line]


@dataclass
class Page:
    color: bool
    width: int
    lines: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return defused("\n".join(line.rstrip() for line in self.lines).strip("\n")) + "\n"

    def paint(self, text: str, style: str) -> str:
        if not (self.color and style and text):
            return text
        return f"\x1b[{';'.join(STYLES[name] for name in style.split())}m{text}\x1b[0m"

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def heading(self, title: str) -> None:
        self.gap()
        title = one_line(title)
        rule = "─" * (min(self.width, READABLE_WIDTH) - len(title) - 1)
        self.lines += [f"{self.paint(title, 'bold')} {self.paint(rule, 'dim')}", ""]

    def row(self, *pieces: tuple[str, str], indent: int = 0) -> None:
        """One line of (text, style) that is never wrapped, so that it can be searched and clicked."""
        self.lines.append(" " * indent + "  ".join(self.paint(one_line(text), style) for text, style in pieces if text))

    def rows(self, *pieces: tuple[str, str], indent: int = 0) -> None:
        """Like `row`, but a piece that does not fit starts another line."""
        line: list[tuple[str, str]] = []
        for piece in (piece for piece in pieces if piece[0]):
            if line and indent + sum(len(text) + 2 for text, _ in line) + len(piece[0]) > self.width:
                self.row(*line, indent=indent)
                line = []
            line.append(piece)
        if line:
            self.row(*line, indent=indent)

    def title(self, text: str, style: str = "bold", *, lead: str = "", lead_style: str = "", indent: int = 0) -> None:
        """Add a short text. It wraps on a screen, but stays on one line, for grep, where there is no colour."""
        lines = self._wrap(one_line(text), indent + len(lead)) if self.color else [one_line(text)]
        self._add_indented([self.paint(line, style) for line in lines], lead, lead_style, indent)

    def prose(self, text: str, style: str = "", *, lead: str = "", lead_style: str = "dim", indent: int = 0) -> None:
        """Wrapped text that keeps its paragraphs and lists. Tables, and code at the margin, are not wrapped."""
        if not (text := plain(text).expandtabs(4).strip("\n")):
            return
        lines: list[str] = []
        fence = ""
        for line in text.split("\n"):
            if (mark := re.match(r" *(```+|~~~+)[^`]*$", line)) and mark[1].startswith(fence):
                fence = "" if fence else mark[1]
                lines.append(self.paint(line, "dim"))
            elif line.startswith("|"):
                lines.append(line)
            elif fence or line.startswith("    "):
                lines += _wrapped_code(line, self.width - indent - len(lead)) if indent or lead else [line]
            else:
                wrapped = self._wrap(line, indent + len(lead))
                lines += [self.paint(piece, style) for piece in wrapped] if style else self._highlighted(wrapped)
        self._add_indented(lines, lead, lead_style, indent)

    def code(self, line: str, style: str = "", *, gutter: str = "", blank: str = "") -> None:
        """A line of code after its gutter. What does not fit goes on after `blank`, a gutter without a number."""
        for number, piece in enumerate(_wrapped_code(plain(line).expandtabs(4), self.width - len(gutter))):
            self.lines.append(self.paint(blank if number and blank else gutter, "dim") + self.paint(piece, style))

    def section(self, title: str, items: Iterable[str]) -> None:
        for number, item in enumerate(items):
            if not number:
                self.heading(title)
            self.title(item, "", lead="• ", lead_style="dim")

    def _wrap(self, line: str, indent: int) -> list[str]:
        room = max(min(self.width, READABLE_WIDTH) - indent, 20)
        if len(line) <= room:
            return [line]
        hang = " " * min(mark.end() if (mark := _LIST_MARK.match(line)) else 0, 8)
        return textwrap.wrap(line, room, subsequent_indent=hang, break_long_words=False, break_on_hyphens=False) or [""]

    def _highlighted(self, lines: list[str]) -> list[str]:
        """Colour Markdown's headings and inline code, leaving every character in place."""
        if re.match("#+ ", lines[0]):
            return [self.paint(line, "bold") for line in lines]
        return re.sub("`[^`]+`", lambda code: self.paint(code[0], "cyan"), "\n".join(lines)).split("\n")

    def _add_indented(self, lines: list[str], lead: str, lead_style: str, indent: int) -> None:
        self.lines.append(" " * indent + self.paint(lead, lead_style) + lines[0])
        self.lines += [" " * (indent + len(lead)) + line for line in lines[1:]]
