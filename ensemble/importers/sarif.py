"""Reads the findings of a SARIF 2.1.0 log. Section numbers are those of the OASIS standard."""

import re
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from ensemble.common.severities import severity_of
from ensemble.importers.claims import Fields, Unreadable, as_text, check_count, finding_from, malformed
from ensemble.results import Finding

_NO_PROBLEM = ("pass", "notApplicable")
_SCORES = ((9, "critical"), (7, "high"), (4, "medium"), (0, "low"))
"""CVSS bands, as GitHub code scanning reads `security-severity`."""


def read_sarif(log: Fields) -> list[Finding]:
    if not as_text(log.get("version", "2.1.0")).startswith("2."):
        raise Unreadable("is not SARIF 2.1.0. Export it in that version.")
    runs = log["runs"]
    if not (isinstance(runs, list) and runs):
        raise Unreadable("is SARIF without a run, so nothing was checked. Run the tool again, or leave the file out.")
    check_count(sum(len(results) for run in runs if isinstance(results := _at(run, "results"), list)))
    return [finding for run in runs for finding in _Run(run).findings()]


class _Run:
    def __init__(self, run: Any) -> None:
        self._run = run
        self._tools = [_at(run, "tool", "driver"), *_objects(run, "tool", "extensions")]
        self._rules = {as_text(rule.get("id")): rule for tool in self._tools[::-1] for rule in _objects(tool, "rules")}

    @cached_property
    def _roots(self) -> list[str]:
        """Lists the folders that absolute paths are made relative to, the outermost first."""
        bases = _at(self._run, "originalUriBaseIds")
        folders = [
            *(bases.values() if isinstance(bases, dict) else []),
            _at(self._run, "invocations", 0, "workingDirectory"),
        ]
        uris = {as_text(_at(folder, "uri")).rstrip("/") + "/" for folder in folders}
        return sorted((uri for uri in uris if re.match(r"file:/+[^/]", uri)), key=len)

    def findings(self) -> list[Finding]:
        results = _at(self._run, "results")
        invocations = _objects(self._run, "invocations")
        skipped = _at(self._run, "properties", "verdict") == "skipped"
        # Without a list of results the tool did not start its analysis (3.14.23).
        if skipped or not isinstance(results, list) or any(map(_failed, invocations)):
            tool = as_text(_at(self._tools[0], "name")) or "the tool"
            raise Unreadable(f"is from a run of {tool} that did not finish. Run it again, or leave the file out.")
        return [self._finding(result) for result in results]

    def _finding(self, result: Any) -> Finding:
        rule = self._rule(result)
        message = self._message(result, rule)
        title, _, detail = (message or as_text(_at(rule, "shortDescription", "text"))).partition("\n")
        places = [self._place(location) for location in _objects(result, "locations")]
        fields = {
            "title": title,
            "detail": detail or _at(rule, "fullDescription", "text") or _at(rule, "shortDescription", "text"),
            "severity": _severity(result, rule),
            "confidence": _at(result, "properties", "confidence"),
            "fix": _at(result, "fixes", 0, "description", "text"),
            "also_at": places[1:],
        }
        finding = finding_from(fields | (places[0] if places else {}) | _standing(result))
        if not title:
            finding.title = as_text(_at(result, "ruleId"))
        return malformed(finding, result) if finding.malformed else finding

    def _rule(self, result: Any) -> Any:
        name = as_text(_at(result, "ruleId") or _at(result, "rule", "id"))
        extension = _at(result, "rule", "toolComponent", "index")
        tool = self._tools[0] if extension is None else _at(self._run, "tool", "extensions", extension)
        indexed = _at(tool, "rules", _at(result, "ruleIndex")) or _at(tool, "rules", _at(result, "rule", "index"))
        return indexed or self._rules.get(name) or self._rules.get(name.rpartition("/")[0])

    def _message(self, result: Any, rule: Any) -> str:
        """Returns a result's text or its rule's template, with arguments filled in and links as plain words (3.11)."""
        message = _at(result, "message")
        name = _at(message, "id")
        template = _at(rule, "messageStrings", name) or _at(self._tools[0], "globalMessageStrings", name)
        text = as_text(_at(message, "text") or _at(message, "markdown") or _at(template, "text"))
        if _at(message, "arguments"):
            text = re.sub(
                r"\{\{|\}\}|\{(\d{1,4})\}",
                lambda slot: as_text(_at(message, "arguments", int(slot[1]))) if slot[1] else slot[0][0],
                text,
            )
        return message if isinstance(message, str) else re.sub(r"(?<!\w)\[([^\[\]\n]+)\]\(\d+\)", r"\1", text)

    def _place(self, location: Fields) -> dict[str, Any]:
        artifact, region = (_at(location, "physicalLocation", key) for key in ("artifactLocation", "region"))
        uri = as_text(_at(artifact, "uri") or _at(self._run, "artifacts", _at(artifact, "index"), "location", "uri"))
        uri = next((uri.removeprefix(root) for root in self._roots if uri.startswith(root)), uri)
        return {
            "file": unquote(re.sub(r"^file:(//)?(/(?=[A-Za-z]:))?|^\./", "", uri)),
            "line": _at(region, "startLine"),
            "end_line": _at(region, "endLine"),
            "quote": _at(region, "snippet", "text"),
        }


def _failed(invocation: Fields) -> bool:
    """Tells whether the results are incomplete, which a notification of level "error" also means (3.20.21)."""
    notices = [
        *_objects(invocation, "toolExecutionNotifications"),
        *_objects(invocation, "toolConfigurationNotifications"),
    ]
    return invocation.get("executionSuccessful") is False or any(notice.get("level") == "error" for notice in notices)


def _severity(result: Any, rule: Any) -> str:
    if stated := severity_of(as_text(_at(result, "properties", "severity"))):
        return stated
    score = as_text(_at(result, "properties", "security-severity") or _at(rule, "properties", "security-severity"))
    if re.fullmatch(r"\d+(\.\d+)?", score) and float(score):
        return next(severity for least, severity in _SCORES if float(score) >= least)
    default = _at(rule, "defaultConfiguration", "level") if _at(result, "kind") in (None, "fail") else "none"
    return as_text(_at(result, "level") or default or "warning")  # 3.27.10


def _standing(result: Any) -> dict[str, Any]:
    suppressions = _objects(result, "suppressions")
    if suppressions and all(item.get("status", "accepted") == "accepted" for item in suppressions):
        return {"standing": "dismissed", "reason": suppressions[0].get("justification") or "Suppressed in its file."}
    if _at(result, "kind") in _NO_PROBLEM or _at(result, "baselineState") == "absent":
        return {"standing": "dismissed", "reason": "The tool reports it as passed or gone."}
    return {key: _at(result, "properties", key) for key in ("standing", "reason")}


def _at(value: Any, *path: Any) -> Any:
    """Returns the value at a path of keys and indexes, or None if the file has another shape."""
    for key in path:
        if isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value):
            value = value[key]
        else:
            value = value.get(key) if isinstance(value, dict) and isinstance(key, str) else None
    return value


def _objects(value: Any, *path: str) -> list[Fields]:
    items = _at(value, *path)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
