"""What two findings' files, lines and quotes say about their being the same."""

from ensemble.results import Finding

NEAR_LINES = 10
FAR_LINES = 40
NAMED_FILE = 0.5
"""One bug can be reported at its cause and at its effect; one of the two then names the other's file."""


def closeness(a: Finding, b: Finding) -> float:
    """1 in one place or where a place is unknown, down to 0 for places that have nothing to do with each other."""
    if not same_file(a, b):
        return NAMED_FILE if _names_file_of(a, b) or _names_file_of(b, a) else 0
    if a.line is None or b.line is None or a.side != b.side:
        return 1
    gap = max(a.line, b.line) - min(max(a.line, a.end_line or 0), max(b.line, b.end_line or 0))
    return min(1, max(0, (FAR_LINES - gap) / (FAR_LINES - NEAR_LINES)))


def same_file(a: Finding, b: Finding) -> bool:
    """Also where a file is unknown, or one path is the end of the other."""
    if a.file == b.file or not a.file or not b.file:
        return True
    first, second = plain_path(a.file), plain_path(b.file)
    return first.endswith(second) or second.endswith(first)


def plain_path(path: str) -> str:
    return "/" + path.replace("\\", "/").removeprefix("./").lstrip("/")


def file_name(finding: Finding) -> str:
    return plain_path(finding.file or "").rpartition("/")[2]


def same_quote(a: Finding, b: Finding) -> bool:
    """Whether one quotes a part or the whole of what the other quotes."""
    first, second = "".join(a.quote.split()), "".join(b.quote.split())
    return bool(first and second) and (first in second or second in first)


def _names_file_of(a: Finding, b: Finding) -> bool:
    name = file_name(b)
    return name != file_name(a) and (name in a.title or name in a.detail)
