"""Finds a finding's quote in the code, which fixes its file and lines."""

import ast
import posixpath
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ensemble.errors import UsageError
from ensemble.kinds.review.listing import code_lines
from ensemble.repo.diff.filechange import FileChange, Line
from ensemble.repo.notebooks import is_notebook
from ensemble.repo.snapshot import Snapshot
from ensemble.results import ChangedLine, CodeLine, Excerpt, Finding

NOT_FOUND = "The quote is not in the code."
NO_QUOTE = "It quotes no code."
PARTLY_FOUND = "Only part of the quote is in the code."
UNTOUCHED = "The change did not touch the quoted lines."

_CONTEXT_LINES = 10
_SHOWN_CHARS = 400
_DISTINCTIVE_CHARS = 12
_CITED_PLACES = 3
_PLACE = re.compile(r"(?<![\w./-])([\w./-]+):(\d{1,7})\b")
_COPIED_PREFIX = re.compile(r"^\s*(\d+[:|\t]|\d+ [ +-]?|[+-])")
_ELISION = {"...", "…", "#...", "//...", "```"}


@dataclass(frozen=True)
class _Match:
    path: str
    lines: Sequence[Line]
    """The hunk or file in which it lies."""
    hits: list[int]

    @property
    def quoted(self) -> list[Line]:
        return [self.lines[index] for index in self.hits]

    @property
    def excerpt(self) -> list[CodeLine]:
        around = self.lines[max(0, self.hits[0] - _CONTEXT_LINES) : self.hits[-1] + _CONTEXT_LINES + 1]
        return code_lines(line._replace(text=line.text[:_SHOWN_CHARS]) for line in around)

    @property
    def touched(self) -> bool:
        return any(line.mark != " " for line in self.lines[self.hits[0] : self.hits[-1] + 1])

    @property
    def numbers(self) -> list[int]:
        """The quoted lines' numbers: in the old file for removed code, else in the new one."""
        return [n for line in self.quoted if (n := line.old if self.removed else line.new)]

    @property
    def removed(self) -> bool:
        marks = {line.mark for line in self.quoted}
        return "-" in marks and "+" not in marks


@dataclass(frozen=True)
class QuoteLocator:
    files: Sequence[FileChange]
    """What the member was shown."""
    change: Sequence[FileChange]
    """Empty for findings that were made elsewhere."""
    snapshot: Snapshot
    may_read: Callable[[str], bool]
    """For a file outside the change: citing it must not bring out what the member could not read."""

    def check(self, finding: Finding, caused_by: str = "") -> None:
        """Locate the finding's quote and cited lines. `caused_by` is the `path:line` that breaks untouched code."""
        self._locate(finding)
        if UNTOUCHED in finding.flags:
            finding.caused_by = self._changed_line(caused_by)
        finding.cited = self._cited(finding)

    def _locate(self, finding: Finding) -> None:
        finding.file = self._real_path(finding.file or "") or None
        if not finding.quote.strip():
            finding.flags, finding.suggestion = [NO_QUOTE], ""
            finding.code_lines = self._code_at(finding.file, finding.line)
            return
        wordings = list(_wordings(finding.quote))
        whole = self._find(wordings, finding)
        longest = sorted({line for lines in wordings for line in lines}, key=lambda line: (-len(line), line))[:4]
        match = whole or self._find([[line] for line in longest if len(line) >= _DISTINCTIVE_CHARS], finding)
        if match is None:
            finding.flags, finding.suggestion = [NOT_FOUND], ""
            return
        finding.file, finding.line, finding.end_line = match.path, match.numbers[0], match.numbers[-1]
        finding.side = "old" if match.removed else "new"
        finding.flags = [PARTLY_FOUND] * (not whole) + [UNTOUCHED] * (bool(self.change) and not match.touched)
        finding.suggestion = (
            _fitted(finding.suggestion, match, wordings) if whole and not is_notebook(match.path) else ""
        )
        if finding.suggestion and self._breaks_syntax(finding.suggestion, match):
            finding.fix, finding.suggestion = finding.fix or finding.suggestion.strip(), ""
        finding.code_lines = match.excerpt

    def _breaks_syntax(self, suggestion: str, match: _Match) -> bool:
        """Models sometimes give advice where code belongs. Only for Python is a parser at hand to tell."""
        if not match.path.endswith(".py") or not (text := self._text(match.path)):
            return False
        lines = text.split("\n")
        lines[match.numbers[0] - 1 : match.numbers[-1]] = [suggestion]
        return _is_python(text) and not _is_python("\n".join(lines))

    def has_file(self, path: str | None) -> bool:
        return self._text(path or "") is not None

    def _changed_line(self, written: str) -> ChangedLine | None:
        """The added or removed line nearest to a `path:line`, since models miscount. An added one wins a tie."""
        if not (named := re.match(r"(.+?):(\d{1,7})\b", written)):
            return None
        path, number = self._real_path(named[1]), int(named[2])
        changed = [
            ChangedLine(file=path, line=line.new or line.old or 0, side="new" if line.new else "old")
            for file in self.change
            if file.path == path
            for line in file.lines
            if line.mark != " "
        ]
        return min(changed, key=lambda each: (abs(each.line - number), each.side == "old"), default=None)

    def _cited(self, finding: Finding) -> list[Excerpt]:
        """The code at its line if the quote matched nothing, at its cause and other places, and at each `path:line`."""
        places = [] if finding.code else [(finding.file or "", finding.line)]
        places += [(cause.file, cause.line)] if (cause := finding.caused_by) else []
        places += [(place.file, place.line) for place in finding.also_at]
        places += [(path, int(line)) for path, line in _PLACE.findall(finding.detail)]
        real = [(self._real_path(path), line) for path, line in list(dict.fromkeys(places))[:_CITED_PLACES]]
        return [Excerpt(file=path, code_lines=code) for path, line in real if (code := self._code_at(path, line))]

    def _code_at(self, file: str | None, number: int | None) -> list[CodeLine]:
        matches = (
            _Match(path, lines, [index])
            for places in self._places(file)
            for path, lines in places
            if path == file
            for index, line in enumerate(lines)
            if number and line.new == number
        )
        return next((match.excerpt for match in matches), [])

    def _real_path(self, written: str) -> str:
        path = re.sub(r":\d+(-\d+)?$", "", written.strip(" `")).replace("\\", "/")
        path = path and posixpath.normpath(path)
        if any(file.path == path for file in self.change) or self._text(path) is not None:
            return path
        close = [
            file.path
            for file in self.change
            if path == file.old_path or file.path.endswith(f"/{path}") or path.endswith(f"/{file.path}")
        ]
        return close[0] if len(close) == 1 else path

    def _find(self, wordings: list[list[str]], finding: Finding) -> _Match | None:
        """The likeliest place: in the named file's changes, then in the rest of that file, then in the other files."""
        for places in self._places(finding.file):
            for wanted in wordings:
                if matches := [match for path, lines in places for match in _matches(wanted, path, lines)]:
                    return min(matches, key=lambda match: _unlikeliness(match, wanted, finding.line))
        return None

    def _places(self, path: str | None) -> Iterator[list[tuple[str, Sequence[Line]]]]:
        yield [(file.path, hunk.lines) for file in self.change if file.path == path for hunk in file.hunks]
        if path and (text := self._text(path)):
            added = {
                line.new for f in self.change if f.path == path for h in f.hunks for line in h.lines if line.mark == "+"
            }
            yield [(path, [Line("+" if n in added else " ", n, n, code) for n, code in enumerate(text.split("\n"), 1)])]
        yield [(file.path, hunk.lines) for file in self.files if file.path != path for hunk in file.hunks]

    def _text(self, path: str) -> str | None:
        try:
            changed = any(file.path == path for file in self.change) and self.snapshot.resolve(path) == path
            return self.snapshot.text(path) if path and (changed or self.may_read(path)) else None
        except UsageError:
            return None


def _is_python(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _wordings(quote: str) -> Iterator[list[str]]:
    """The quote's lines as written, then without line numbers and marks that the model copied along."""
    lines = quote.split("\n")
    for variant in (lines, [_COPIED_PREFIX.sub("", line) for line in lines]):
        if wanted := [text for line in variant if (text := _squeezed(line)) and text not in _ELISION]:
            yield wanted


def _matches(wanted: list[str], path: str, lines: Sequence[Line]) -> Iterator[_Match]:
    """Where the wanted lines stand: on the new side, on the old side, or across both as the diff shows them."""
    texts = [_squeezed(line.text) for line in lines]
    if not any(wanted[0] in text for text in texts):
        return
    for hidden in ("-", "+", None):
        side = [index for index, line in enumerate(lines) if texts[index] and line.mark != hidden]
        for start in range(len(side) - len(wanted) + 1):
            if all(want in texts[side[start + offset]] for offset, want in enumerate(wanted)):
                yield _Match(path, lines, side[start : start + len(wanted)])


def _unlikeliness(match: _Match, wanted: list[str], line: int | None) -> tuple[int, ...]:
    distance = abs(match.numbers[0] - line) if line else 0
    exact = [_squeezed(each.text) for each in match.quoted] == wanted
    return distance > 0, not exact, match.removed, distance > _CONTEXT_LINES, not match.touched, distance


def _fitted(suggestion: str, match: _Match, wordings: list[list[str]]) -> str:
    """The suggestion at the quoted lines' indentation. Empty unless it can replace those lines whole."""
    whole_lines = [_squeezed(line.text) for line in match.quoted] in wordings
    if not suggestion.strip() or not whole_lines or "[masked" in suggestion or any(x.mark == "-" for x in match.quoted):
        return ""
    first, suggestion = match.quoted[0].text, suggestion.strip("\n")
    indent = first[: len(first) - len(first.lstrip())]
    if "\n" not in suggestion:
        return indent + suggestion.strip()
    return suggestion if suggestion.startswith(indent) else ""
