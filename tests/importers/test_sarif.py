import json

import pytest

from ensemble.errors import UsageError
from ensemble.importers import read_answer

RULES = [
    {"id": "plain"},
    {"id": "strict", "defaultConfiguration": {"level": "error"}, "messageStrings": {"m": {"text": "{0} in {{{1}}}"}}},
    {"id": "scored", "properties": {"security-severity": "9.1"}, "shortDescription": {"text": "Injection"}},
]


def run(*results, **more):
    return {"tool": {"driver": {"name": "lint", "rules": RULES}}, "results": list(results), **more}


def result(**fields):
    return {"message": {"text": "Leak"}, **fields}


def at(**artifact):
    return [{"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 3, "endLine": 5}}}]


def read(*runs):
    return read_answer("review", "a", json.dumps({"version": "2.1.0", "runs": runs}), "a.sarif").findings


def test_all_runs_count_as_one_member():
    assert [finding.sources[0].index for finding in read(run(result()), run(), run(result()))] == [0, 1]


@pytest.mark.parametrize(
    ("fields", "severity"),
    [
        ({"ruleId": "plain"}, "medium"),
        ({"ruleId": "strict"}, "high"),
        ({"ruleId": "strict/sub", "ruleIndex": -1}, "high"),
        ({"ruleIndex": 1, "level": "note"}, "low"),
        ({"rule": {"index": 2}, "level": "warning"}, "critical"),
        ({"ruleId": "strict", "kind": "informational"}, "low"),
    ],
)
def test_severity_comes_from_the_score_the_level_or_the_rule(fields, severity):
    assert read(run(result(**fields)))[0].severity == severity


def test_a_rule_can_lie_in_an_extension():
    tool = {"driver": {"name": "lint", "rules": RULES[:1]}, "extensions": [{"rules": RULES[2:]}]}
    (finding,) = read(run(result(rule={"index": 0, "toolComponent": {"index": 0}}), tool=tool))
    assert (finding.severity, finding.detail) == ("critical", "Injection")


def test_messages_are_filled_in():
    templated = result(ruleId="strict", message={"id": "m", "arguments": ["Leak", "f"]})
    linked = result(message={"text": "Uses [a value](1) in calls[0](2).\nMore."})
    assert [(f.title, f.detail) for f in read(run(templated, linked))] == [
        ("Leak in {f}", ""),
        ("Uses a value in calls[0](2).", "More."),
    ]


@pytest.mark.parametrize(
    "artifact", [{"uri": "src/%C3%81%20b.py"}, {"uri": "file:///repo/src/%C3%81%20b.py"}, {"index": 0}]
)
def test_paths_are_decoded_and_relative(artifact):
    more = {
        "artifacts": [{"location": {"uri": "./src/Á b.py"}}],
        "originalUriBaseIds": {"SRC": {"uri": "file:///repo/"}},
    }
    (finding,) = read(run(result(locations=at(**artifact)), **more))
    assert (finding.file, finding.line, finding.end_line) == ("src/Á b.py", 3, 5)


@pytest.mark.parametrize(
    ("fields", "standing"),
    [
        ({"suppressions": [{"kind": "inSource"}]}, "dismissed"),
        ({"suppressions": [{"kind": "external", "status": "rejected"}]}, "unconfirmed"),
        ({"suppressions": []}, "unconfirmed"),
        ({"kind": "pass"}, "dismissed"),
        ({"baselineState": "absent"}, "dismissed"),
    ],
)
def test_what_the_tool_set_aside_is_dismissed(fields, standing):
    assert read(run(result(**fields)))[0].standing == standing


@pytest.mark.parametrize(
    "runs", [[], [run(invocations=[{"executionSuccessful": False}])], [run(), {"tool": {}}], [run(), 7]]
)
def test_a_failed_run_is_never_a_clean_review(runs):
    with pytest.raises(UsageError, match="again"):
        read(*runs)
