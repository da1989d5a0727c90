"""The reporting half of the GitHub Action: `python -m ensemble.forges.actions REVIEW.json`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ensemble.common.files import read_text
from ensemble.forges.comments import summary
from ensemble.reports import Format, render, words
from ensemble.reports.text import plain
from ensemble.results import Finding, ReviewResult, is_kept
from ensemble.store.store import load_result

_SUMMARY_BYTES = 1024 * 1024  # GitHub drops a larger job summary
_MESSAGE_CHARS = 4_000
_SUFFIXES: dict[Format, str] = {"markdown": ".md", "sarif": ".sarif", "html": ".html"}


def report(json_file: Path) -> None:
    """Writes the other formats beside the JSON, then the job summary, the outputs and the annotations."""
    run_id = ReviewResult.model_validate_json(read_text(json_file)).id
    result = ReviewResult.model_validate(load_result(run_id))  # only the stored result holds the diff
    outputs: dict[str, object] = {
        "verdict": result.verdict,
        "status": result.status,
        "findings": sum(map(is_kept, result.findings)),
        "blocking": sum(finding.blocks(result.fail_on) for finding in result.findings),
        "json": json_file,
    }
    for name, suffix in _SUFFIXES.items():
        outputs[name] = file = json_file.with_suffix(suffix)
        file.write_text(
            render(_for_alerts(result) if name == "sarif" else result, name), encoding="utf-8", errors="replace"
        )
    _append("GITHUB_STEP_SUMMARY", summary(result, _SUMMARY_BYTES))
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))
    sys.stdout.buffer.write("".join(annotations(result)).encode())


def _for_alerts(result: ReviewResult) -> ReviewResult:
    """Code scanning ignores SARIF's suppressions, and would open an alert for each dismissed finding."""
    return result.model_copy(update={"findings": [each for each in result.findings if each.standing != "dismissed"]})


def annotations(result: ReviewResult) -> Iterator[str]:
    """Workflow commands that annotate the code. The most severe come first, as GitHub shows only the first few."""
    if alarm := words.alarm(result):
        level = "error" if result.status == "incomplete" else "warning"
        yield _command(level, "\n".join(words.problems(result)), {"title": alarm})
    for finding in filter(is_kept, result.findings):
        label = words.joined([f"Finding {finding.number}", *words.marks(finding, result)])
        message = "\n\n".join(
            filter(None, [finding.title, label, finding.detail, finding.fix and f"Fix: {finding.fix}"])
        )
        level = "error" if finding.blocks(result.fail_on) else "warning"
        yield _command(level, message, {"title": f"Ensemble ({finding.severity})", **_place(finding)})


def _place(finding: Finding) -> dict[str, str]:
    place = {"file": finding.file} if finding.file else {}
    if place and finding.line and finding.side == "new":
        place |= {"line": str(finding.line), "endLine": str(max(finding.line, finding.end_line or 0))}
    return place


def _command(level: str, message: str, properties: dict[str, str]) -> str:
    pairs = (f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items())
    return f"::{level} {','.join(pairs)}::{_escaped(message[:_MESSAGE_CHARS])}\n"


def _escaped(text: str) -> str:
    return plain(text).replace("%", "%25").replace("\n", "%0A")


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    report(Path(sys.argv[1]))
