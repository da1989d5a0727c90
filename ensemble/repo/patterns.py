"""Patterns as in .gitignore, from settings and from a repository's own files."""

import re
from contextlib import suppress
from typing import Any

import regex
from pathspec import GitIgnoreSpec
from pathspec.pattern import RegexMatchResult
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from ensemble import limits
from ensemble.errors import UsageError


class _Pattern(GitIgnoreSpecPattern):
    def match_file(self, file: Any) -> RegexMatchResult | None:
        """Each further star multiplies the backtracking, and `re` has no time limit."""
        written = str(self.pattern)
        if self.regex is None or written.replace("**", "*").count("*") <= 2:
            found: RegexMatchResult | None = super().match_file(file)
            return found
        try:
            match: Any = regex.search(self.regex.pattern, file, timeout=limits.PATH_PATTERN_SECONDS)
        except TimeoutError as error:
            raise UsageError(
                f"The path pattern '{written[:200]}' takes longer than the limit of {limits.PATH_PATTERN_SECONDS} s"
                f" on {file[:200]}. Write it with fewer stars."
            ) from error
        return RegexMatchResult(match) if match else None


def strict_spec(patterns: list[str], setting: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec(list(map(_Pattern, patterns)), backend="simple")
    except (ValueError, re.error) as error:
        raise UsageError(f"{setting} has a bad pattern: {error}. Write them as in .gitignore.") from error


def lenient_spec(patterns: list[str]) -> GitIgnoreSpec:
    """Like git, passes over a pattern that makes no sense."""
    usable = []
    for pattern in patterns:
        with suppress(ValueError, re.error):
            usable.append(_Pattern(pattern))
    return GitIgnoreSpec(usable, backend="simple")
