"""What the earlier reviews of a pull request left in its comments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ensemble.forges.forge import Comment
from ensemble.forges.records import (
    FindingRecord,
    SummaryRecord,
    finding_id,
    finding_records,
    summaries,
    summary_record,
)
from ensemble.reports.remembered import as_finding
from ensemble.results import Finding, Memory, Tracked

_UNKNOWN_RUN = "earlier"
_SEVERITY = r"\*\*(?P<severity>critical|high|medium|low)\*\*"
_SHOWN_IN_FULL = re.compile(
    rf"^### (?P<title>.+)\n\n{_SEVERITY}(?: · `(?P<file>.+?)(?::(?P<line>\d+)[-\d]*)?`)?.*"
    r"(?P<detail>(?:\n(?!### |<details>|Not reviewed \().*)*)",
    re.M,
)


@dataclass
class History:
    record: SummaryRecord
    threads: dict[int, FindingRecord] = field(default_factory=dict)
    """The finding of each of our inline comments, by the comment's id."""


def read_history(comments: Sequence[Comment]) -> History:
    """Every open comment's finding is in the memory, even if the summary is older, deleted or from version 0.1.0."""
    written = summaries(comments)
    record = next(filter(None, map(summary_record, written)), None)
    memory = (record and record.memory) or Memory(run=_UNKNOWN_RUN)
    posted = finding_records(comments)
    known = {finding_id(each.finding) for each in memory.findings}
    memory.last_number = max([memory.last_number, *(each.number for each in posted.values())])
    for comment, each in posted.items():
        if not each.closed and finding_id(each) not in known:
            finding = _track(memory, _commented(each, comment))
            known.add(finding_id(finding))
            posted[comment] = FindingRecord.made_for(finding)
    if written and not record:
        for finding in _shown_in_full(written[-1].body):
            _track(memory, finding)
    remembered = memory if memory.last_number or memory.run != _UNKNOWN_RUN else None
    threads = {comment.id: each for comment, each in posted.items()}
    return History(SummaryRecord(memory=remembered, named=record.named if record else {}), threads)


def _track(memory: Memory, finding: Finding) -> Finding:
    if not finding.number or finding.number in {each.finding.number for each in memory.findings}:
        memory.last_number += 1
        finding.number = memory.last_number
    finding.since = finding.since or _UNKNOWN_RUN
    memory.findings.append(Tracked(finding=finding, due=True))
    return finding


def _commented(record: FindingRecord, comment: Comment) -> Finding:
    """Version 0.1.0 has the severity only in the comment's text. If that is lost too, the finding blocks."""
    shown = re.search(_SEVERITY, comment.body)
    severity = record.severity or (shown["severity"] if shown else "critical")
    facts = {"number": record.number, "since": record.since, "severity": severity}
    return as_finding(record, None).model_copy(update=facts)


def _shown_in_full(summary: str) -> Iterator[Finding]:
    """The open findings that had no inline comment. A summary without a record has them only as text."""
    for match in _SHOWN_IN_FULL.finditer(summary.replace("\r\n", "\n")):
        yield Finding.model_validate(match.groupdict() | {"detail": match["detail"].strip()})
