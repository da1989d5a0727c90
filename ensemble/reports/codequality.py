"""A review as a Code Quality report, which GitLab shows on a merge request."""

from typing import Any

from ensemble.reports import diffs, proofs, words
from ensemble.reports.data import dumps
from ensemble.reports.fingerprint import fingerprints
from ensemble.reports.text import one_line
from ensemble.results import Finding, ReviewResult, is_kept

_SEVERITIES = {"critical": "critical", "high": "major", "medium": "minor", "low": "info"}


def report(result: ReviewResult) -> str:
    patches = {file.path: file.patch for file in result.change.files} if result.change else {}
    anywhere = next(iter(patches), ".")  # every entry needs a place
    entries = []
    if alarm := words.alarm(result):  # an empty list would read as a clean review
        severity = "blocker" if result.status == "incomplete" else "info"
        text = " ".join([f"{alarm}.", *words.problems(result)])
        entries.append(_entry(result.status, text, f"ensemble-{result.status}", severity, anywhere, 1))
    for name, finding in zip(fingerprints(result.findings), result.findings, strict=True):
        if finding.standing != "dismissed":  # the format cannot suppress an entry
            file = finding.file or anywhere
            line = diffs.new_line(finding, patches.get(file, "")) if finding.file else 1
            text = _text(finding, result)
            entries.append(_entry(finding.standing, text, name, _severity(finding, result), file, line or 1))
    return dumps(entries)


def _text(finding: Finding, result: ReviewResult) -> str:
    proof = f"Proof: {proofs.outcome(finding.proof)}" if finding.proof else ""
    return words.joined([words.marked(finding, result), finding.detail, finding.fix and f"Fix: {finding.fix}", proof])


def _severity(finding: Finding, result: ReviewResult) -> str:
    if finding.blocks(result.fail_on):
        return "blocker"
    return _SEVERITIES[finding.severity] if is_kept(finding) else "info"


def _entry(check: str, text: str, fingerprint: str, severity: str, path: str, line: int) -> dict[str, Any]:
    return {
        "description": one_line(text),
        "check_name": f"ensemble/{check}",
        "fingerprint": fingerprint,
        "severity": severity,
        "location": {"path": path, "lines": {"begin": max(line, 1)}},
    }
