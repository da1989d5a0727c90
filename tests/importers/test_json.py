import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.errors import UsageError
from ensemble.importers import FreeFormError, read_answer
from ensemble.results import Source


def read(kind, data):
    return read_answer(kind, "a", data if isinstance(data, str) else json.dumps(data), "a.json")


@pytest.mark.parametrize(
    "text",
    [
        '{"findings": [{"title": "Leak"}]}',
        '\ufeff\r\n{"Findings": [{"TITLE": "Leak", "mood": 3}]}\r\n',
        '[{"title": "Leak"}]',
        '["Leak"]',
        '```json\n{"findings": [{"title": "Leak"}]}\n```',
        'Here it is:\n\n```\n[{"title": "Leak"}]\n```\nAnything else?',
        'My review:\n{\n  "findings": [\n{"title": "Leak"}]\n}\nThanks.',
    ],
)
def test_json_is_found_in_any_wrapping(text):
    (finding,) = read("review", text).findings
    assert (finding.title, finding.malformed, finding.sources) == ("Leak", False, [Source(member="a", index=0)])


@pytest.mark.parametrize("text", ['{"findings": []}', "[]", '```json\n{"findings": []}\n```'])
def test_an_empty_list_is_a_clean_review(text):
    assert read("review", text).findings == []


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"file": "a b.py", "line": "12"}, ("a b.py", 12, None)),
        ({"path": "a.py", "line": "L12-L15"}, ("a.py", 12, 15)),
        ({"file": "a.py", "lines": [12, 15]}, ("a.py", 12, 15)),
        ({"file": "a.py:12"}, ("a.py", 12, None)),
        ({"location": {"path": "a.py", "startLine": 12, "endLine": 15}}, ("a.py", 12, 15)),
        ({"file": "a.py", "line": 12, "end_line": 3}, ("a.py", 12, None)),
        ({"file": None, "line": "N/A"}, (None, None, None)),
        ({"file": "a.py", "line": 0}, ("a.py", None, None)),
        ({"file": "a.py", "line": -1}, ("a.py", None, None)),
    ],
)
def test_places_are_read_as_tools_write_them(fields, place):
    (finding,) = read("review", [{"title": "Leak", **fields}]).findings
    assert (finding.file, finding.line, finding.end_line, finding.malformed) == (*place, False)


@pytest.mark.parametrize(
    ("word", "severity"),
    [("BLOCKER", "critical"), ("error", "high"), ("Major", "high"), ("warning", "medium"), ("non-blocking", "low")],
)
def test_other_severity_words_are_translated(word, severity):
    assert read("review", [{"title": "Leak", "severity": word}]).findings[0].severity == severity


def test_an_unknown_severity_is_flagged():
    (finding,) = read("review", [{"title": "Leak", "severity": "spicy"}]).findings
    assert finding.severity == "medium" and "spicy" in finding.flags[0]


@pytest.mark.parametrize("item", [7, None, {}, {"title": " "}, {"detail": "x"}, {"title": "T", "line": "top"}, [1]])
def test_an_item_that_does_not_fit_is_kept_as_it_came(item):
    odd, good = read("review", {"findings": [item, {"title": "Leak"}]}).findings
    assert odd.malformed and odd.title and json.loads(odd.detail) == item
    assert not good.malformed and good.sources[0].index == 1


def test_a_file_cannot_confirm_its_own_findings():
    (finding,) = read(
        "review", [{"title": "T", "standing": "confirmed", "sources": [{"member": "b", "index": 4}]}]
    ).findings
    assert (finding.standing, finding.members) == ("unconfirmed", ["a"])


def test_steps_keep_their_ids_or_get_numbers():
    own = read("plan", {"steps": [{"id": "x", "title": "A"}, {"id": 7, "title": "B", "dependsOn": "X"}]}).steps
    assert [(step.id, step.depends_on) for step in own] == [("x", []), ("7", ["x"])]
    bare = read("plan", {"steps": [{"title": "A"}, {"title": "B", "depends_on": [1], "files": "a.py, b.py"}]}).steps
    assert (bare[1].id, bare[1].depends_on, bare[1].files) == ("2", ["1"], ["a.py", "b.py"])


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("review", " \n", "is empty"),
        ("review", '{"findings": [\n{"title": "A"},\n{"title" "B"}]}', "line 3"),
        ("review", 'Here it is:\n\n```json\n{"findings": [\n{"title": "A"\n```', "line 6"),
        ("review", '{"steps": [{"title": "A"}]}', "holds a plan"),
        ("plan", '{"findings": [{"title": "A"}]}', "holds a review"),
        ("plan", '[{"title": "A", "line": 3}]', "holds a review"),
        ("plan", '{"version": "2.1.0", "runs": []}', "SARIF"),
        ("plan", '{"steps": []}', "no steps"),
        ("review", '{"findings": [], "error": "rate limited"}', "did not finish .rate limited"),
        ("review", '{"findings": [], "error": false, "errors": ["quota"]}', "did not finish .quota"),
        ("review", '{"status": "incomplete", "findings": []}', "did not finish"),
        pytest.param("review", "[" * 100_000, "too deeply", id="deep"),
    ],
)
def test_bad_input_is_refused_with_its_cause(kind, text, message):
    with pytest.raises(UsageError, match=f"^a.json .*{message}"):
        read(kind, text)


@pytest.mark.parametrize(
    "data",
    [
        {"findings": None},
        {"findings": [], "summary": "Unable to review"},
        {"findings": [], "verdict": "request_changes"},
        {"findings": [], "success": False},
        {"findings": [], "overall_correctness": "patch is incorrect"},
        {"findings": [], "files": [{"title": "Leak"}]},
        {"findings": [{"title": "Typo"}], "security": {"alerts": [{"title": "Leak"}]}},
        {"findings": [{"title": "Typo"}], "summary": "There is also a critical leak."},
        '{"findings": [{"title": "Leak"}], "findings": []}',
        '{"findings": []}\n{"findings": [{"title": "Leak"}]}',
        'The query can be injected.\n\n```json\n{"findings": []}\n```',
    ],
)
def test_json_with_something_left_over_is_not_exact(data):
    with pytest.raises(FreeFormError):
        read("review", data)


def test_every_list_of_findings_is_read():
    assert [f.title for f in read("review", {"findings": [], "issues": [{"title": "Leak"}]}).findings] == ["Leak"]


@pytest.mark.parametrize(("title", "priority", "severity"), [("Leak", 0, "critical"), ("[P1] Leak", None, "high")])
def test_codex_gives_its_priority_and_place(title, priority, severity):
    place = {"absolute_file_path": "/app/a.py", "line_range": {"end": 9, "start": 7}}
    item = {"title": title, "body": "Rows go.", "priority": priority, "code_location": place}
    (found,) = read("review", {"findings": [item], "overall_correctness": "patch is incorrect"}).findings
    assert (found.severity, found.file, found.line, found.end_line) == (severity, "/app/a.py", 7, 9)
    clean = {"findings": [], "overall_correctness": "patch is correct", "overall_explanation": "A sound rename."}
    assert read("review", clean).findings == []


def test_sarif_with_an_error_notification_is_refused():
    call = {"executionSuccessful": True, "toolExecutionNotifications": [{"level": "error"}]}
    with pytest.raises(UsageError, match="did not finish"):
        read("review", {"runs": [{"results": [], "invocations": [call]}]})


KEYS = """
findings steps title line file severity depends_on id also_at location runs results message text rule index ruleIndex
tool driver rules locations physicalLocation region arguments suppressions properties kind level
"""
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 2.5, "", "x", "{0}", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
)


@given(st.lists(VALUES, min_size=1, max_size=4))
def test_no_item_is_ever_lost(items):
    for kind, data in [
        ("review", {"findings": items}),
        ("plan", {"steps": items}),
        ("review", {"runs": [{"results": items}]}),
    ]:
        answer = read(kind, data)
        assert len(json.loads(answer.model_dump_json())["steps" if kind == "plan" else "findings"]) == len(items)
