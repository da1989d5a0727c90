"""What is kept of a finding, in a file or a comment, so that a later review can recognise it."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self

from ensemble.common.documents import Document
from ensemble.matching.grouping import match_findings, same_finding
from ensemble.matching.words import is_stop_word, split_words, stem
from ensemble.results import ChangeSummary, Finding

_CHARS = 1_000
_STEM_CHARS = 5


class Remembered(Document):
    title: str
    file: str | None = None
    line: int | None = None
    side: Literal["new", "old"] = "new"
    quote: str = ""
    detail: str = ""
    fix: str = ""

    @classmethod
    def of(cls, finding: Finding, **more: Any) -> Self:
        kept = finding.model_dump(include=set(Remembered.model_fields))
        return cls(**{key: value[:_CHARS] if isinstance(value, str) else value for key, value in kept.items()}, **more)


def recognise(
    earlier: Sequence[Remembered], findings: Sequence[Finding], change: ChangeSummary | None
) -> dict[int, int]:
    """From the index of each finding that was seen before, reworded or moved, to its index in `earlier`."""
    before = [as_finding(each, change) for each in earlier]
    now = [as_finding(Remembered.of(finding), None) for finding in findings]
    likely = match_findings(list(map(_without_code_words, before)), list(map(_without_code_words, now)))
    matches = {index: match for index, match in likely.items() if same_finding(before[match], now[index])}
    # Matching goes by shared words, of which a very short finding may have none even with itself.
    unclaimed = {_words(finding): index for index, finding in enumerate(before)}
    for index in matches.values():
        unclaimed.pop(_words(before[index]), None)
    for index, finding in enumerate(now):
        if index not in matches and _words(finding) in unclaimed:
            matches[index] = unclaimed.pop(_words(finding))
    return matches


def says_nothing_new(old: Finding, claim: Finding) -> bool:
    """Stricter than `recognise`: `old` has each word of the title, and each name picked from the quote."""
    new = Remembered.of(claim)
    if (new.title, new.detail) == (old.title, old.detail):
        return True
    if claim.malformed or not recognise([Remembered.of(old)], [claim], None):
        return False
    known = _stems(f"{old.title} {old.detail} {old.fix}")
    named = _stems(new.title) | (_stems(new.detail) & _stems(new.quote))
    # "charged" is no news beside "undercharged".
    return all(word in known or (len(word) >= _STEM_CHARS and any(word in each for each in known)) for word in named)


def _stems(text: str) -> set[str]:
    """Counts "never" as a stop word, like "not"."""
    return {stem(word) for word in split_words(text) if not is_stop_word(word) and word != "never"}


def as_finding(remembered: Remembered, change: ChangeSummary | None) -> Finding:
    """Under the name that its file has after the change."""
    renamed = {file.old_path: file.path for file in change.files if file.old_path} if change else {}
    finding = Finding(**remembered.model_dump(include=set(Remembered.model_fields)))
    finding.file = renamed.get(finding.file or "", finding.file)
    return finding


def _without_code_words(finding: Finding) -> Finding:
    """Any two bugs on one line share the words of that line, so those are no sign of being the same."""
    quoted = set(re.findall(r"\w+", finding.quote.lower()))
    prose = finding.model_dump(include={"title", "detail", "fix"})
    keep = lambda word: "" if word[0].lower() in quoted else word[0]  # noqa: E731
    return finding.model_copy(update={name: re.sub(r"\w+", keep, text) for name, text in prose.items()})


def _words(finding: Finding) -> tuple[str | None, str, str, str]:
    return finding.file, finding.title, finding.detail, finding.quote
