"""Widens hunks to the whole functions that they change. Indentation tells where those are, in any language."""

import re

from ensemble.repo.diff.filechange import Hunk, Line

# Comments and preprocessor lines are often not indented with the code around them.
_NO_CODE = re.compile(r"\s*($|#|//)")
# These stand at the indentation of a block's first line, and still belong to it.
_CONTINUES = re.compile(r"\s*([)\]{}]|(end|else|elif|elsif|except|finally|rescue|where|fi|done|esac)\b)")


def with_whole_functions(hunks: list[Hunk], new_text: str, longest: int) -> list[Hunk]:
    """Add context up to both ends of each changed block of at most `longest` lines. Hunks that meet are joined."""
    text = ["", *new_text.removesuffix("\n").split("\n")]  # lines count from 1
    spans = [[line.new for line in hunk.lines if line.new] for hunk in hunks]
    next_starts = [*(span[0] for span in spans[1:]), len(text)]
    widened: list[Hunk] = []
    shown_to = 0
    for hunk, span, next_start in zip(hunks, spans, next_starts, strict=True):
        changes = _changed_numbers(hunk, span[0])
        start = max(min(span[0], _block(text, changes[0], longest).start), shown_to + 1)
        stop = min(max(span[-1] + 1, _block(text, changes[-1], longest).stop), next_start)
        shift_above = hunk.starts[0] - span[0]
        shift_below = max(line.old or 0 for line in hunk.lines) - span[-1]
        above = [Line(" ", number + shift_above, number, text[number]) for number in range(start, span[0])]
        below = [Line(" ", number + shift_below, number, text[number]) for number in range(span[-1] + 1, stop)]
        if not widened or start > shown_to + 1:
            widened.append(Hunk([], starts=(start + shift_above, start)))
        widened[-1].lines += [*above, *hunk.lines, *below]
        shown_to = stop - 1
    return widened


def _changed_numbers(hunk: Hunk, first: int) -> list[int]:
    """Where each change is in the new file. A removed line counts as the line above it."""
    numbers, number = [], first
    for line in hunk.lines:
        number = line.new or number
        if line.mark != " ":
            numbers.append(number)
    return numbers


def _block(text: list[str], number: int, longest: int) -> range:
    """The outermost block around a line that is not too long."""
    found, level = range(number, number + 1), None
    for start in range(number, max(number - longest, 0), -1):
        line = text[start]
        if _NO_CODE.match(line) or _CONTINUES.match(line) or (level is not None and _indent(line) >= level):
            continue
        level = _indent(line)
        if (stop := _end(text, start, longest)) is None:
            break
        if stop > number:
            found = range(start, stop)
    return found


def _end(text: list[str], start: int, longest: int) -> int | None:
    """The number after the last line of the block that opens at `start`, or None if the block is too long."""
    level, last = _indent(text[start]), start
    for number in range(start + 1, len(text)):
        if _NO_CODE.match(line := text[number]):
            continue
        if _indent(line) < level or (_indent(line) == level and not _CONTINUES.match(line)):
            break
        if (last := number) - start >= longest:
            return None
    return last + 1


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())
