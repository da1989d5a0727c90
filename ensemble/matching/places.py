"""Compares the files, lines and quotes of two findings."""

from ensemble.results import Finding

NEAR_LINES = 10
FAR_LINES = 40
NAMED_FILE = 0.5
"""The closeness of findings in two files when one names the other's file, as a bug's cause and effect may."""


def closeness(a: Finding, b: Finding) -> float:
    """Returns 1 for findings that are near each other or have no place, falling to 0 for unrelated places."""
    if not same_file(a, b):
        return NAMED_FILE if _names_file_of(a, b) or _names_file_of(b, a) else 0
    if a.line is None or b.line is None or a.side != b.side:
        return 1
    gap = max(a.line, b.line) - min(max(a.line, a.end_line or 0), max(b.line, b.end_line or 0))
    return min(1, max(0, (FAR_LINES - gap) / (FAR_LINES - NEAR_LINES)))


def same_file(a: Finding, b: Finding) -> bool:
    """Tells whether the files may be the same: one is unknown, or one path ends with the other."""
    if a.file == b.file or not a.file or not b.file:
        return True
    first, second = plain_path(a.file), plain_path(b.file)
    return first.endswith(second) or second.endswith(first)


def plain_path(path: str) -> str:
    return "/" + path.replace("\\", "/").removeprefix("./").lstrip("/")


def file_name(finding: Finding) -> str:
    return plain_path(finding.file or "").rpartition("/")[2]


def same_quote(a: Finding, b: Finding) -> bool:
    """Tells whether one finding's quote contains the other's, ignoring white space."""
    first, second = "".join(a.quote.split()), "".join(b.quote.split())
    return bool(first and second) and (first in second or second in first)


def _names_file_of(a: Finding, b: Finding) -> bool:
    name = file_name(b)
    return name != file_name(a) and (name in a.title or name in a.detail)
