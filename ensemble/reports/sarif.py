"""The SARIF 2.1.0 report of a review."""

from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from ensemble.reports import diffs, proofs, words
from ensemble.reports.data import dumps, states
from ensemble.reports.fingerprint import fingerprints
from ensemble.reports.text import one_line, plain
from ensemble.results import Finding, ReviewResult, is_kept

Json = dict[str, Any]
SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
RUN_FACTS = ("id", "status", "verdict", "strategy", "members", "mergers", "usage", "plan_check", "notes", "parts")
FINDING_FACTS = {
    "number",
    "since",
    "severity",
    "confidence",
    "standing",
    "reason",
    "sources",
    "side",
    "dispute",
    "also_said",
    "proof",
    "caused_by",
}
FIXED_FACTS = {"number", "since", "title", "file", "reason"}
DESCRIPTION_CHARS = 1024  # GitHub's limit


def report(result: ReviewResult) -> str:
    named = list(zip(fingerprints(result.findings), result.findings, strict=True))
    patches = {file.path: file.patch for file in result.change.files} if result.change else {}
    driver = {
        "name": "Ensemble",
        "version": version("ensemble-engine"),
        "rules": [_rule(*pair) for pair in named],
    }
    facts: Json = dict.fromkeys(RUN_FACTS, True) | {"change": {"base", "head"}, "fixed": {"__all__": FIXED_FACTS}}
    run = {
        "invocations": [_invocation(result)],
        "tool": {"driver": driver},
        "results": [_result(name, finding, patches, result) for name, finding in named],
        "properties": result.model_dump(include=facts),
    }
    return dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _invocation(result: ReviewResult) -> Json:
    failed = result.status == "incomplete"
    problems = filter(None, [words.alarm(result), *words.problems(result)])
    level = "error" if failed else "warning"
    notices: list[Json] = [{"level": level, "message": _message(problem)} for problem in problems]
    notices += [
        {
            "level": "note" if item.by_rule else "error",
            "message": _message(f"{item.file} was not reviewed: {item.reason}"),
            "locations": [_location(item.file, None)],
        }
        for item in result.skipped
    ]
    remarks = [words.sliced(result), *(f"Fixed: {line}" for line in words.fixed(result))]
    notices += [{"level": "note", "message": _message(remark)} for remark in remarks if remark]
    return {"executionSuccessful": not failed, "exitCode": result.exit_code, "toolExecutionNotifications": notices}


def _rule(name: str, finding: Finding) -> Json:
    """Each finding is its own rule, because code scanning titles an alert by its rule."""
    title = one_line(finding.title) or "Untitled finding"
    return {
        "id": f"ensemble/{name}",
        "shortDescription": {"text": title[:DESCRIPTION_CHARS]},
        "fullDescription": {"text": (one_line(finding.detail) or title)[:DESCRIPTION_CHARS]},
        "help": {"text": plain(finding.fix) or title},
    }


def _result(name: str, finding: Finding, patches: dict[str, str], review: ReviewResult) -> Json:
    # Code scanning rejects the whole file if one result has no location.
    file = finding.file or next(iter(patches), ".")
    remarks = [
        "" if finding.file else "This concerns the change as a whole.",
        finding.fix and f"Fix: {finding.fix}",
        *words.cautions(finding),
        f"Cause: {words.cause(finding)}" if finding.caused_by else "",
        words.joined([f"Finding {finding.number}", *words.marks(finding, review), finding.standing]),
        words.joined([words.credit(finding), finding.reason]),
        *(f"{label}: {text}" for label, text in words.other_voices(finding)),
        proofs.as_text(finding.proof) if finding.proof else "",
    ]
    result: Json = {
        "ruleId": f"ensemble/{name}",
        "level": LEVELS[finding.severity] if is_kept(finding) else "note",
        "message": _message(finding.title, finding.detail, *remarks),
        "locations": [_location(file, *_lines(finding, patches.get(file, "")))],
        "partialFingerprints": {"primaryLocationLineHash": name},
        "suppressions": [],
        "properties": finding.model_dump(include=FINDING_FACTS) | states(finding, review),
    }
    if review.continues:
        result["baselineState"] = "new" if review.is_new(finding) else "unchanged"
    if finding.also_at:
        others = enumerate(finding.also_at, 1)
        result["relatedLocations"] = [{"id": number, **_location(at.file, at.line)} for number, at in others]
    if finding.standing == "dismissed":
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": plain(finding.reason)}]
    return result


def _lines(finding: Finding, patch: str) -> tuple[int | None, int | None]:
    """The first and last line in the new file."""
    if not finding.file:
        return None, None
    return diffs.new_line(finding, patch), finding.end_line if finding.side == "new" else None


def _location(file: str, line: int | None, end_line: int | None = None) -> Json:
    uri = quote(file, errors="replace")
    artifact = {"uri": f"file://{uri}"} if uri.startswith("/") else {"uri": uri, "uriBaseId": "%SRCROOT%"}
    start = max(line or 1, 1)
    region = {"startLine": start, "endLine": max(end_line or start, start)}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _message(*paragraphs: str) -> Json:
    # In SARIF, [text](target) is a link even in plain text.
    return {"text": plain("\n\n".join(filter(None, paragraphs))).replace("](", "] (")}
