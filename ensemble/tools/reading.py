"""The read, glob and list tools."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Iterable

from pydantic import AliasChoices, Field

from ensemble import limits
from ensemble.common.files import lines_of
from ensemble.tools.context import PAGE_CHARS, RefusalError, ToolArguments, ToolContext, path_matcher

_READ_LINES = 1_000


class ThreadedTool(ToolArguments):
    """A call that does its work in a thread, so that the other members go on."""

    async def run(self, context: ToolContext) -> str:
        return await asyncio.to_thread(self.answer, context)

    def answer(self, context: ToolContext) -> str:
        raise NotImplementedError


class FileTool(ThreadedTool):
    path: str = Field(validation_alias=AliasChoices("path", "file_path"))

    def hook_input(self, context: ToolContext) -> dict[str, object]:
        return {"file_path": str(context.root / context.locate(self.path)), **self.model_dump(exclude={"path"})}


class Read(FileTool):
    offset: int = Field(1, ge=0)
    limit: int = Field(_READ_LINES, gt=0)
    old: bool = False

    def answer(self, context: ToolContext) -> str:
        path = context.permitted("read", self.path)
        text = context.text_at(context.base_commit(), path) if self.old else context.text(path)
        return numbered_page(context, text, self.offset, self.limit)


class Glob(ThreadedTool):
    pattern: str = Field(min_length=1, max_length=limits.SEARCH_PATTERN_CHARS)
    path: str = ""
    offset: int = Field(0, ge=0)

    def answer(self, context: ToolContext) -> str:
        matches = glob_matcher(self.pattern, context.locate(self.path))
        return _listing(context, list(filter(matches, context.files("glob", self.path))), self.offset)


class LS(ThreadedTool):
    path: str = ""
    offset: int = Field(0, ge=0)

    def answer(self, context: ToolContext) -> str:
        folder = context.locate(self.path)
        entries: Counter[str] = Counter()
        for path in context.files("list", self.path):
            end = path.find("/", len(folder) + 1)
            entries[path if end < 0 else path[: end + 1]] += 1
        named = [f"{entry} ({count})" if entry.endswith("/") else entry for entry, count in entries.items()]
        return _listing(context, named, self.offset)


def numbered_page(context: ToolContext, text: str, offset: int, limit: int = _READ_LINES) -> str:
    lines, first = lines_of(text), max(offset, 1)
    if first > len(lines):
        return context.say("past_the_end", total=len(lines))
    numbered = enumerate(lines[first - 1 : first - 1 + limit], first)
    shown = page(f"{number}\t{clipped(context, line, 0, limits.READ_LINE_CHARS)}" for number, line in numbered)
    if (following := first + len(shown)) <= len(lines):
        shown.append(context.say("more_lines", offset=following, total=len(lines)))
    return "\n".join(shown)


def page(lines: Iterable[str]) -> list[str]:
    """Return the first lines, as many as fit in one answer."""
    shown, room = [], PAGE_CHARS
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        shown.append(line)
    return shown


def clipped(context: ToolContext, line: str, column: int, width: int) -> str:
    """Cut a long line down to the part around a column."""
    if len(line) <= width:
        return line
    start = max(0, column - width // 4)
    return context.say("clipped", text=line[start : start + width], start=start, total=len(line))


def glob_matcher(pattern: str, folder: str) -> Callable[[str], bool]:
    """Return a test for paths against a glob, which may start at the root or at the searched folder."""
    negated = pattern.startswith("!")
    matches = path_matcher(_expanded(pattern.removeprefix("!")))
    return lambda path: negated != (matches(path) or (bool(folder) and matches(path[len(folder) + 1 :])))


def _expanded(pattern: str) -> list[str]:
    """Expand braces: `*.{c,h}` gives `*.c` and `*.h`."""
    globs = [pattern]
    while groups := [found for glob in globs if (found := re.search(r"\{([^{}]*,[^{}]*)\}", glob))]:
        globs.remove((group := groups[0]).string)
        globs += [
            group.string[: group.start()] + choice + group.string[group.end() :] for choice in group[1].split(",")
        ]
        if len(globs) > limits.GLOB_ALTERNATIVES:
            raise RefusalError("too_complex")
    return globs


def _listing(context: ToolContext, entries: list[str], offset: int) -> str:
    shown = page(entries[offset : offset + limits.LISTED_ENTRIES])
    if (following := offset + len(shown)) < len(entries):
        shown.append(context.say("more_entries", offset=following, total=len(entries)))
    return results(context, shown)


def results(context: ToolContext, lines: list[str]) -> str:
    found = "\n".join(lines) or context.say("no_matches")
    return f"{found}\n{context.say('truncated')}" if context.snapshot.truncated else found
