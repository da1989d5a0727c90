"""Recognises a finding in a later review, from a short record of it in a dismissals file or a comment."""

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
    """Map the index of each finding that was seen before, even if reworded or moved, to its index in `earlier`."""
    before = [as_finding(each, change) for each in earlier]
    now = [as_finding(Remembered.of(finding), None) for finding in findings]
    likely = match_findings(list(map(_without_code_words, before)), list(map(_without_code_words, now)))
    matches = {index: match for index, match in likely.items() if same_finding(before[match], now[index])}
    # A very short finding may have no words to match by, so identical findings are paired as well.
    unclaimed = {_words(finding): index for index, finding in enumerate(before)}
    for index in matches.values():
        unclaimed.pop(_words(before[index]), None)
    for index, finding in enumerate(now):
        if index not in matches and _words(finding) in unclaimed:
            matches[index] = unclaimed.pop(_words(finding))
    return matches


def says_nothing_new(old: Finding, claim: Finding) -> bool:
    """Whether `old` matches `claim` and also has each word of its title and each quoted name that it discusses."""
    new = Remembered.of(claim)
    if (new.title, new.detail) == (old.title, old.detail):
        return True
    if claim.malformed or not recognise([Remembered.of(old)], [claim], None):
        return False
    known = _stems(f"{old.title} {old.detail} {old.fix}")
    named = _stems(new.title) | (_stems(new.detail) & _stems(new.quote))
    # A longer word counts as known if a known one contains it, as "undercharged" contains "charged".
    return all(word in known or (len(word) >= _STEM_CHARS and any(word in each for each in known)) for word in named)


def _stems(text: str) -> set[str]:
    """The stems of the text's words, without stop words. "never" counts as one, like "not"."""
    return {stem(word) for word in split_words(text) if not is_stop_word(word) and word != "never"}


def as_finding(remembered: Remembered, change: ChangeSummary | None) -> Finding:
    """Turn a record back into a finding, following its file if the change renames it."""
    renamed = {file.old_path: file.path for file in change.files if file.old_path} if change else {}
    finding = Finding(**remembered.model_dump(include=set(Remembered.model_fields)))
    finding.file = renamed.get(finding.file or "", finding.file)
    return finding


def _without_code_words(finding: Finding) -> Finding:
    """Remove the quoted code's words from the prose, since any two bugs on one line would share them."""
    quoted = set(re.findall(r"\w+", finding.quote.lower()))
    prose = finding.model_dump(include={"title", "detail", "fix"})
    keep = lambda word: "" if word[0].lower() in quoted else word[0]  # noqa: E731
    return finding.model_copy(update={name: re.sub(r"\w+", keep, text) for name, text in prose.items()})


def _words(finding: Finding) -> tuple[str | None, str, str, str]:
    return finding.file, finding.title, finding.detail, finding.quote
