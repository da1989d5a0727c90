"""Reading a diff's lines and hunks. A hunk ends where its header's counts say, whatever its lines look like."""

import re

from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.content import decode_source, is_wide
from ensemble.repo.diff.filechange import Hunk, Line

HUNK_HEADER = re.compile(rb"@@+ ((?:-\d{1,9}(?:,\d{1,9})? )+\+\d{1,9}(?:,\d{1,9})?) @@+ ?(.*)", re.DOTALL)

# After a hunk, a dash may also start the next file, a mail's signature or a MIME boundary.
_STRAY_CHANGE = re.compile(rb"\+|~$|-(?!-(?: ?$|- |-$|-{3}))")
_MARKS = {b" ": " ", b"+": "+", b"-": "-"}
_COLOURED = re.compile(rb"^(?:@@+ [-+\d, ]+ @@+)?\x1b\[[\d;]*m", re.MULTILINE)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_GIT_RESET = b"\x1b[m"
# Git starts a colour only at the start of a line or after its own reset, so a file keeps the escapes that it holds.
_GIT_COLOUR = re.compile(rb"^(?:\x1b\[[\d;]++m)++|\x1b\[m([ \t]*+)(?:\x1b\[[\d;]++m)*+", re.MULTILINE)
_MARGIN = re.compile(rb"^([ \t|>]*+)(?:\x1b\[[\d;]*+m)?diff --(?:git|cc|combined) ", re.MULTILINE)


class DiffReader:
    def __init__(self, data: bytes) -> None:
        data = decode(data).encode() if is_wide(data) else data.removeprefix(b"\xef\xbb\xbf")
        data = data if b"\n" in data else data.replace(b"\r", b"\n")
        data = _without_margin(_without_colour(data))
        self.lines = [line.rstrip(b"\r") for line in data.removesuffix(b"\n").split(b"\n")]
        self.position = 0

    @property
    def done(self) -> bool:
        return self.position >= len(self.lines)

    def peek(self, ahead: int = 0) -> bytes:
        index = self.position + ahead
        return self.lines[index] if index < len(self.lines) else b""

    def take(self) -> bytes:
        self.position += 1
        return self.peek(-1)

    def refuse(self, problem: str) -> UsageError:
        line = min(self.position + 1, len(self.lines))
        return UsageError(f"Cannot read the diff at line {line}: {problem}. Pass the whole output of plain `git diff`.")

    def hunks(self) -> list[Hunk]:
        hunks = []
        while header := HUNK_HEADER.match(self.peek()):
            self.take()
            hunks.append(self._hunk(header))
        ahead = 0
        while self.peek(ahead).startswith(b" "):
            ahead += 1
        if hunks and _STRAY_CHANGE.match(self.peek(ahead)):
            raise self.refuse("a hunk has more lines than its header says, or this is a word diff")
        return hunks

    def _hunk(self, header: re.Match[bytes]) -> Hunk:
        spans = [span[1:].partition(b",") for span in header[1].split()]
        old, new = starts = int(spans[0][0]), int(spans[-1][0])
        counts = [int(count or 1) for _, _, count in spans]
        rows = self._rows(counts)
        lines = []
        for (mark, _), text in zip(rows, _decoded(rows), strict=True):
            first = (new if mark == "+" else old) == 1
            text = text.removeprefix("\ufeff") if first else text
            lines.append(Line(mark, None if mark == "+" else old, None if mark == "-" else new, text))
            old += mark != "+"
            new += mark != "-"
        return Hunk(lines, decode(header[2]), starts)

    def _rows(self, counts: list[int]) -> list[tuple[str, bytes]]:
        """Read a hunk's marks and lines. A merge's diff has a column per parent, and is read against the first."""
        rows, parents = [], len(counts) - 1
        while any(counts):
            line = self._hunk_line(parents)
            marks = [_MARKS[line[column : column + 1]] for column in range(parents)]
            kept = "-" not in marks
            present = [*(mark == (" " if kept else "-") for mark in marks), kept]
            counts = [count - here for count, here in zip(counts, present, strict=True)]
            if min(counts) < 0:
                raise self.refuse("a hunk does not match the counts in its header")
            if kept or present[0]:
                rows.append((marks[0], line[parents:]))
        if parents == 1 and all(mark == " " for mark, _ in rows):
            raise self.refuse("a hunk changes nothing, as in a word diff")
        return rows

    def _hunk_line(self, columns: int) -> bytes:
        line = self.peek().ljust(columns)  # editors and mailers strip the space from a blank line
        if self.done or line[:columns].strip(b" +-"):
            raise self.refuse("a hunk is cut off, or this is a word diff")
        self.take()
        if self.peek().startswith(b"\\"):  # "\ No newline at end of file", in any language
            self.take()
        return line


def _decoded(rows: list[tuple[str, bytes]]) -> list[str]:
    """Decode the removed lines apart from the others, since a change may convert the file's encoding."""
    sides = {}
    for removed in (True, False):
        # The leading line end keeps a file's byte order mark from setting the encoding of the diff.
        data = b"".join(b"\n" + text for mark, text in rows if (mark == "-") == removed)
        sides[removed] = iter(decode_source(data).split("\n")[1:])
    return [next(sides[mark == "-"]) for mark, _ in rows]


def _without_colour(data: bytes) -> bytes:
    if b"\x1b" not in data or not _COLOURED.search(data):
        return data
    return _GIT_COLOUR.sub(rb"\1", data) if _GIT_RESET in data else _COLOUR.sub(b"", data)


def _without_margin(data: bytes) -> bytes:
    """Remove the margin of an indented, quoted or `--graph` diff. An uneven margin stays, and the parser refuses it."""
    if b"\n@@" in data or len(margins := set(_MARGIN.findall(data))) != 1:
        return data
    (margin,) = margins
    lines = (b"" if line.rstrip(b"\r") == margin.rstrip() else line.removeprefix(margin) for line in data.split(b"\n"))
    return b"\n".join(lines)
