"""How much speaks for two findings being one bug. A score of None rules it out."""

from collections.abc import Sequence
from functools import cached_property

from ensemble.matching.places import closeness, same_file, same_quote
from ensemble.matching.similarity import READ_CHARS, Texts, content_words
from ensemble.matching.words import code_names, split_words, without_names
from ensemble.results import Finding

SAME_QUOTE_BONUS = 1.3
MOVED = 0.5


class _Wording:
    def __init__(self, finding: Finding) -> None:
        self.title = finding.title[:READ_CHARS]
        self.text = f"{self.title}\n{finding.detail[:READ_CHARS]}\n{finding.fix[:READ_CHARS]}"

    @cached_property
    def frame(self) -> list[str]:
        return split_words(without_names(self.title))

    @cached_property
    def subjects(self) -> set[str]:
        return code_names(self.title)

    @cached_property
    def names(self) -> list[set[str]]:
        return [set(content_words(name)) for name in code_names(self.text)]

    def names_more_than(self, other: "_Wording") -> bool:
        return any(name not in other.text for name in self.subjects)


class Bugs:
    """Scores for pairs of the findings, by index."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self._findings = findings
        self._wordings = [_Wording(finding) for finding in findings]
        self.texts = Texts([wording.text for wording in self._wordings])

    def agreement(self, first: int, second: int) -> float | None:
        """Two members on one change. Sharing a place proves nothing, but being apart speaks against."""
        a, b = self._findings[first], self._findings[second]
        return self._likeness(first, second, closeness(a, b) * (SAME_QUOTE_BONUS if same_quote(a, b) else 1))

    def common_cause(self, first: int, second: int) -> float | None:
        """Two parts of one change. Findings that lie apart must name the same thing in their titles."""
        shared = self._wordings[first].subjects & self._wordings[second].subjects
        return self._likeness(first, second, 1 if shared else closeness(self._findings[first], self._findings[second]))

    def continuity(self, first: int, second: int) -> float | None:
        """Two runs. Lines may have moved between them, so the quoted code says more than the line."""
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
        a, b = self._wordings[first], self._wordings[second]
        # As in "SQL injection in find_user" and "SQL injection in find_order".
        if not weight or (a.frame == b.frame and a.names_more_than(b) and b.names_more_than(a)):
            return None
        # One shared name says where, not what: "find_user leaks a cursor" and "SQL injection in find_user".
        shared = self.texts.shared_words(first, second)
        if any(shared == name for name in a.names + b.names):
            return 0
        return weight * self.texts.likeness(first, second)
