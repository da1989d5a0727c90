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
        """Match with a time limit where the pattern has many stars, since each star multiplies the backtracking."""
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
    """Compile the patterns, skipping invalid ones as git does."""
    usable = []
    for pattern in patterns:
        with suppress(ValueError, re.error):
            usable.append(_Pattern(pattern))
    return GitIgnoreSpec(usable, backend="simple")
