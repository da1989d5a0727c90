"""Finds the changed files that call a changed function of another, from the diff's text alone."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ensemble.repo.diff.filechange import FileChange

_READ_CHARS = 200
_DEFINITION = re.compile(
    r"""\b(?:def|fn|func|fun|function|sub|class)\s++(?:\([^)]*+\)\s*+|self\.)?(\w++)  # by keyword
    | \b(?:const|let|var)\s++(\w++)\s*+=\s*+(?:async\s*+)?(?:function\b|\([^)]*+\)[^=]*+=>|\w++\s*+=>)  # JavaScript
    | ^\s*+(?!(?:if|else|for|while|switch|catch|return|await|new|throw|yield|assert|raise|with|elif|match)\b)
      (?:[\w<>\[\],:*&]++\s++[*&]*+)*(?:\w++::)*(\w++)\((?:[^;()]*+\)[^;=()]*\{\s*$)  # C, Java, methods
    | ^(?:[\w<>:*&]++\s++[*&]*+)+(?:\w++::)*(\w++)\([^;]*+$  # the same, with its brace on a later line
    """,
    re.VERBOSE,
)
_CALL = re.compile(r"\b(\w++)[(<]")


def callers(files: Sequence[FileChange]) -> list[tuple[int, int]]:
    """Pairs of a defining and a calling file, by index. Functions with the fewest callers come first."""
    homes: dict[str, set[int]] = defaultdict(set)
    for index, file in enumerate(files):
        for name in _changed_functions(file):
            homes[name].add(index)
    # A name that several files define, such as `run`, does not tell which one is called.
    home = {name: min(indexes) for name, indexes in homes.items() if len(indexes) == 1}
    calling: dict[str, list[int]] = defaultdict(list)
    for index, file in enumerate(files):
        code = "\n".join(line.text for hunk in file.hunks for line in hunk.lines)
        for name in home.keys() & _CALL.findall(code):
            if home[name] != index:
                calling[name].append(index)
    names = sorted(calling, key=lambda name: (len(calling[name]), name))
    return [(home[name], caller) for name in names for caller in calling[name]]


def _changed_functions(file: FileChange) -> Iterator[str]:
    for hunk in file.hunks:
        inside = _defined(hunk.heading)
        for line in hunk.lines:
            inside = _defined(line.text) or inside
            if inside and line.mark != " " and line.text.strip():
                yield inside


def _defined(line: str) -> str | None:
    match = _DEFINITION.search(line[:_READ_CHARS])
    return match[match.lastindex or 0] if match else None
