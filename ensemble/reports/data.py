"""The JSON report."""

import json
from typing import Any

from ensemble.reports.text import HIDDEN, LOG_COMMAND
from ensemble.results import Finding, Result, ReviewResult, TextResult

LEADING_KEYS = ("schema", "status", "problems", "verdict", "outcome")
_LINES: dict[str, Any] = {"__all__": {"code_lines": True, "cited": {"__all__": {"code_lines"}}}}
STORED_ONLY: dict[str, Any] = {
    "change": {"listing": True, "files": {"__all__": {"patch"}}},
    "findings": _LINES,
    "fixed": _LINES,
    "memory": True,
    "answers": {"__all__": {"findings": _LINES}},
}
"""The fields that JSON reports leave out, in the form of pydantic's `exclude`."""


def report(result: Result) -> str:
    return dumps(_fields(result))


def _fields(result: Result) -> dict[str, Any]:
    fields = result.model_dump(exclude=STORED_ONLY | {"runs": True})
    if isinstance(result, ReviewResult):
        for entry, finding in zip(fields["findings"], result.findings, strict=True):
            entry |= states(finding, result)
    if isinstance(result, TextResult) and result.runs:
        fields |= {"outcome": result.outcome, "runs": [_fields(run) for run in result.runs]}
    return {key: fields[key] for key in LEADING_KEYS if key in fields} | fields


def states(finding: Finding, result: ReviewResult) -> dict[str, bool]:
    """What a script would otherwise have to work out from the review around a finding."""
    return {"blocking": finding.blocks(result.fail_on), "new": result.is_new(finding)}


def dumps(value: object) -> str:
    """JSON that is safe to print: what a terminal or a CI log would act on is written as \\u escapes."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    text = HIDDEN.sub(lambda hidden: json.dumps(hidden[0])[1:-1], text)
    return LOG_COMMAND.sub(lambda command: "\\u0023" + command[0][1:], text) + "\n"
