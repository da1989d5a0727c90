"""The JSON report."""

import json
from typing import Any

from ensemble.reports.text import HIDDEN, LOG_COMMAND
from ensemble.results import Result, TextResult

LEADING_KEYS = ("schema", "status", "problems", "verdict", "outcome")


def report(result: Result) -> str:
    return dumps(_fields(result))


def _fields(result: Result) -> dict[str, Any]:
    fields = result.model_dump(exclude={"runs": True, "change": {"listing": True, "files": {"__all__": {"patch"}}}})
    if isinstance(result, TextResult) and result.runs:
        fields |= {"outcome": result.outcome, "runs": [_fields(run) for run in result.runs]}
    return {key: fields[key] for key in LEADING_KEYS if key in fields} | fields


def dumps(value: Any) -> str:
    """JSON that is safe to print: what a terminal or a CI log would act on is written as \\u escapes."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    text = HIDDEN.sub(lambda hidden: json.dumps(hidden[0])[1:-1], text)
    return LOG_COMMAND.sub(lambda command: "\\u0023" + command[0][1:], text) + "\n"
