"""The hidden records at the start of Ensemble's comments: a finding in an inline one, and the memory in the summary.

A record counts only at the very start of a comment by our own account, where no model's text can stand.
"""

import base64
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Self

from ensemble.forges.forge import MARKER_START, Comment, ForgeError
from ensemble.reports.remembered import Remembered
from ensemble.results import Finding, Memory, Record, Severity, Tracked

SUMMARY_MARKER = f"{MARKER_START}summary -->"
_FINDING = re.compile(rf"{MARKER_START}finding (\S+) -->")
_MEMORY = re.compile(rf"{SUMMARY_MARKER}{MARKER_START}memory (\S+) -->")
_SHORTER_TEXTS = (1_000, 300, 80)

FindingId = tuple[int, str]


def finding_id(finding: "Finding | FindingRecord") -> FindingId:
    """The number alone will not do, as two runs at once give out the same numbers."""
    return finding.number, finding.since


class FindingRecord(Remembered):
    number: int = 0
    """0 in the comments of version 0.1.0, which also lack the other fields here."""
    since: str = ""
    severity: Severity | None = None
    closed: bool = False

    @classmethod
    def made_for(cls, finding: Finding) -> Self:
        return cls.of(finding, number=finding.number, since=finding.since, severity=finding.severity)

    @property
    def marker(self) -> str:
        encoded = base64.b64encode(self.model_dump_json(exclude_defaults=True).encode()).decode()
        return f"{MARKER_START}finding {encoded} -->"


class SummaryRecord(Record):
    memory: Memory | None = None
    named: dict[int, str | None] = {}
    """For each dismissal in the conversation, by comment id: the `since` of the finding that had its number when it
    was first read, if any. It never applies to another finding that gets that number."""

    def marker(self, limit: int) -> str:
        for memory in _ever_smaller(self.memory):
            data = self.model_copy(update={"memory": memory}).model_dump_json(exclude_defaults=True).encode()
            if len(encoded := base64.b64encode(zlib.compress(data, 9)).decode()) <= limit:
                return f"{SUMMARY_MARKER}{MARKER_START}memory {encoded} -->"
        raise ForgeError("There are too many findings to record in one comment. Split the pull request.")


def finding_records(comments: Sequence[Comment]) -> dict[Comment, FindingRecord]:
    found = {}
    for comment in comments:
        if comment.own and comment.thread and (match := _FINDING.match(comment.body)):
            try:
                found[comment] = FindingRecord.model_validate_json(base64.b64decode(match[1]))
            except ValueError:
                continue  # edited by hand
    return found


def summaries(comments: Sequence[Comment]) -> list[Comment]:
    return [each for each in comments if each.own and not each.thread and each.body.startswith(SUMMARY_MARKER)]


def summary_record(summary: Comment) -> SummaryRecord | None:
    """None if version 0.1.0 wrote the summary, or if it was edited by hand."""
    match = _MEMORY.match(summary.body)
    try:
        return SummaryRecord.model_validate_json(zlib.decompress(base64.b64decode(match[1]))) if match else None
    except (ValueError, zlib.error):
        return None


def _ever_smaller(memory: Memory | None) -> Iterator[Memory | None]:
    """Without `files`, the next review reads the whole change again. No finding is ever left out."""
    yield memory
    if memory:
        yield (memory := memory.model_copy(update={"files": {}}))
        for size in _SHORTER_TEXTS:
            yield memory.model_copy(update={"findings": [_shortened(each, size) for each in memory.findings]})


def _shortened(tracked: Tracked, size: int) -> Tracked:
    cut = {name: getattr(tracked.finding, name)[:size] for name in ("title", "detail", "fix", "reason")}
    said = [
        each.model_copy(update={"detail": each.detail[:size], "fix": each.fix[:size]})
        for each in tracked.finding.also_said
    ]
    finding = tracked.finding.model_copy(update={**cut, "suggestion": "", "also_said": said})
    return tracked.model_copy(update={"finding": finding})
