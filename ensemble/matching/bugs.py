"""Scores how likely two findings are to describe one bug."""

from collections.abc import Sequence
from functools import cached_property

from ensemble.matching.places import closeness, same_file, same_quote
from ensemble.matching.similarity import READ_CHARS, Texts, content_words
from ensemble.matching.words import code_names, split_words, without_names
from ensemble.results import Finding

SAME_QUOTE_BONUS = 1.3
MOVED = 0.5


class _FindingText:
    def __init__(self, finding: Finding) -> None:
        self.title = finding.title[:READ_CHARS]
        self.text = f"{self.title}\n{finding.detail[:READ_CHARS]}\n{finding.fix[:READ_CHARS]}"

    @cached_property
    def title_without_names(self) -> list[str]:
        return split_words(without_names(self.title))

    @cached_property
    def title_names(self) -> set[str]:
        return code_names(self.title)

    @cached_property
    def names(self) -> list[set[str]]:
        return [set(content_words(name)) for name in code_names(self.text)]

    def names_more_than(self, other: "_FindingText") -> bool:
        return any(name not in other.text for name in self.title_names)


class BugScores:
    """Scores pairs of findings, given by index. A score of None means that they must stay apart."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self._findings = findings
        self._parsed = [_FindingText(finding) for finding in findings]
        self.texts = Texts([each.text for each in self._parsed])

    def between_members(self, first: int, second: int) -> float | None:
        """Scores findings of two members. Distance lowers the score, and the same quote raises it."""
        a, b = self._findings[first], self._findings[second]
        return self._likeness(first, second, closeness(a, b) * (SAME_QUOTE_BONUS if same_quote(a, b) else 1))

    def between_parts(self, first: int, second: int) -> float | None:
        """Scores findings from two parts of a change. Distant ones need the same title, or a name in both titles."""
        if self._parsed[first].title.casefold().split() == self._parsed[second].title.casefold().split():
            return 1
        shared = self._parsed[first].title_names & self._parsed[second].title_names
        return self._likeness(first, second, 1 if shared else closeness(self._findings[first], self._findings[second]))

    def between_runs(self, first: int, second: int) -> float | None:
        """Scores findings of two runs. Lines may have moved, so the quoted code counts more than the line."""
        a, b = self._findings[first], self._findings[second]
        if not same_file(a, b):
            return None
        if same_quote(a, b):
            # Of two equal lines in a file, the nearer one is the better match.
            return self._likeness(first, second, 1 + (SAME_QUOTE_BONUS - 1) * closeness(a, b))
        return self._likeness(
            first, second, closeness(a, b) * MOVED if a.quote and b.quote else max(MOVED, closeness(a, b))
        )

    def _likeness(self, first: int, second: int, weight: float) -> float | None:
        a, b = self._parsed[first], self._parsed[second]
        # "SQL injection in find_user" and "SQL injection in find_order" are two bugs.
        same_sentence = a.title_without_names == b.title_without_names
        if not weight or (same_sentence and a.names_more_than(b) and b.names_more_than(a)):
            return None
        # Sharing only a name is no match: "find_user leaks a cursor" is not "SQL injection in find_user".
        shared = self.texts.shared_words(first, second)
        if any(shared == name for name in a.names + b.names):
            return 0
        return weight * self.texts.likeness(first, second)
