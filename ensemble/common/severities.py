"""Severities as people, tools and models write them."""

import re

from ensemble.results import Severity

_SEVERITY_WORDS: dict[Severity, str] = {
    "critical": "critical blocker fatal p0 🚨",
    "high": "high error major severe serious blocking must-fix important p1 🔴 🟠",
    "medium": "medium med moderate warning warn should-fix p2 🟡",
    "low": "low minor note info informational none nit nitpick trivial suggestion hint style optional non-blocking "
    "nice-to-have p3 p4 🟢 🔵",
}
SEVERITIES = {word: severity for severity, words in _SEVERITY_WORDS.items() for word in words.split()}
SEVERITY_WORD = "(?:" + "|".join(word.replace("-", "[- ]") for word in sorted(SEVERITIES, key=len, reverse=True)) + ")"
_SEVERITY = re.compile(rf"(?<![a-z]){SEVERITY_WORD}(?=s?(?![a-z]))", re.I)


def severity_of(text: str) -> Severity | None:
    """Find the severity in a text. Words win over coloured marks, which tools use differently."""
    words = sorted(
        (word.lower().replace(" ", "-") for word in _SEVERITY.findall(text[:200])), key=str.isascii, reverse=True
    )
    return SEVERITIES.get(words[0]) if words else None
