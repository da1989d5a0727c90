"""The grep tool. It searches masked text, so no pattern can tell anything about a secret."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise

import regex
from pydantic import AliasChoices, Field

from ensemble import limits
from ensemble.common.files import lines_of
from ensemble.repo.content import as_text, is_binary
from ensemble.repo.notebooks import is_notebook, shown_text
from ensemble.repo.secrets.mask import MARKER_WORDS
from ensemble.tools.context import RefusalError, ToolContext, countdown
from ensemble.tools.reading import ThreadedTool, clipped, glob_matcher, page, results

_LINE_CHARS = 300
_CONTEXT_LINES = 25  # so that one match with its context always fits a page
_ESCAPE = regex.compile(r"\\[\WbBsSwWdD]")
_BRACKETS = regex.compile(r"\[\^?+[^\[\]]+\]|\([^()\[\]]*\)")
_ONE_GROUP = regex.compile(r"(?:\(\?i\))?[^()|\[\]]*\((?:\?:|(?![?*]))([^()]*)\)(?![?*])[^()|\[\]]*")
_COUNTED = regex.compile(r"\{\s*(\d+)")
# Recursion needs memory without bound; comments could hide a count; a reversed search would not advance.
_UNBOUNDED = regex.compile(r"(?<!\\)(\\\\)*\(\?([R&+\d]|P[>&]|-\d|[a-zA-Z01]*[xr]|#)")


class Grep(ThreadedTool):
    pattern: str = Field(min_length=1, max_length=limits.SEARCH_PATTERN_CHARS)
    path: str = ""
    glob: str = Field("", max_length=limits.SEARCH_PATTERN_CHARS)
    context: int = Field(0, ge=0, validation_alias=AliasChoices("context", "-C"))
    offset: int = Field(0, ge=0)

    def answer(self, context: ToolContext) -> str:
        pattern = _compiled(self.pattern)
        paths = context.files("grep", self.path)
        if paths == [context.locate(self.path)]:
            context.text(paths[0])  # says why a named file cannot be searched
        if self.glob:
            paths = list(filter(glob_matcher(self.glob, context.locate(self.path)), paths))
        found: list[str] = []
        matches = _search(context, pattern, paths, min(self.context, _CONTEXT_LINES))
        try:
            for line in islice(matches, self.offset, self.offset + limits.SEARCH_MATCHES + 1):
                found.append(line)
        except TimeoutError:
            return "\n".join([*page(found), context.say("search_timed_out")])
        shown = page(found[: limits.SEARCH_MATCHES])
        if len(shown) < len(found):
            shown.append(context.say("more_matches", offset=self.offset + len(shown)))
        return results(context, shown)


def _compiled(pattern: str) -> regex.Pattern[str]:
    # The library writes counted repeats out in full while it compiles, where no timeout applies.
    repeats = math.prod(int(count) or 1 for count in _COUNTED.findall(pattern))
    if repeats > limits.SEARCH_REPEATS or _UNBOUNDED.search(pattern):
        raise RefusalError("too_complex")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except regex.error as error:
        raise RefusalError("bad_pattern", cause=error) from error


def _search(context: ToolContext, pattern: regex.Pattern[str], paths: list[str], around: int) -> Iterator[str]:
    """Yield one entry for each match, with the lines around it in grep's own form."""
    left, words = countdown(), _needed_words(pattern.pattern)
    for path, data in context.snapshot.contents(paths):
        if not left():
            raise TimeoutError
        needed = [""] if is_notebook(path) else words  # JSON may spell them with escapes
        if data.isascii() and not _holds_any(data.decode(), needed):  # halves the time of a search
            continue
        if not is_binary(path, data) and _holds_any(as_text(data), needed):
            masked = shown_text(path, data)
            yield from _entries(context, path, masked, _matches(pattern, masked, left), around)


def _entries(
    context: ToolContext, path: str, text: str, matches: Iterator[tuple[int, str, int]], around: int
) -> Iterator[str]:
    lines, shown_to = lines_of(text) if around else [], 0

    def nearby(first: int, stop: int) -> list[str]:
        numbers = range(first, min(stop, len(lines) + 1))
        return [f"{path}-{number}-{clipped(context, lines[number - 1], 0, _LINE_CHARS)}" for number in numbers]

    # The lines after a match end at the next one, so that none is shown twice.
    for (number, line, column), (following, _, _) in pairwise(chain(matches, [(len(lines) + 1, "", 0)])):
        stop = min(number + around + 1, following)
        match = f"{path}:{number}:{clipped(context, line, column, _LINE_CHARS)}"
        yield "\n".join([*nearby(max(number - around, shown_to + 1), number), match, *nearby(number + 1, stop)])
        shown_to = stop - 1


def _holds_any(text: str, words: list[str]) -> bool:
    folded = text.casefold()
    return any(word in folded for word in words)


def _needed_words(pattern: str) -> list[str]:
    """List words of which every match must hold one, or [""] if unsure, so that other files can be skipped.

    This saves masking them. The pattern itself must not run on unmasked text, as it could probe for a secret.
    """
    plain, changes = _ESCAPE.sub(".", pattern), 1
    while changes:
        plain, changes = _BRACKETS.subn(".", plain)
    if regex.search(r"[\\()\[\]{}]", plain):
        return [""]
    branches = [regex.findall(r"[a-z_0-9]+(?![*?])", branch) for branch in plain.lower().split("|")]
    needed = [max((word for word in words if not _may_be_in_marker(word)), key=len, default="") for words in branches]
    group = _ONE_GROUP.fullmatch(_ESCAPE.sub(".", pattern))
    return _needed_words(group[1]) if group and needed == [""] else needed


def _may_be_in_marker(word: str) -> bool:
    return word in MARKER_WORDS or bool(regex.fullmatch(r"[0-9a-f]{1,8}", word))


def _matches(pattern: regex.Pattern[str], text: str, left: Callable[[], float]) -> Iterator[tuple[int, str, int]]:
    """Yield the number, text and column of each line on which a match starts."""
    position, number = 0, 1
    while position < len(text) and (match := pattern.search(text, position, timeout=left(), concurrent=True)):
        start = max(text.rfind("\n", 0, match.start()) + 1, position)
        if start == len(text):
            return
        end = text.find("\n", start) + 1 or len(text)
        number += text.count("\n", position, start)
        yield number, text[start:end].removesuffix("\n"), match.start() - start
        position, number = end, number + 1
