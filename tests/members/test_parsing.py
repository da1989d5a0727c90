import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.kinds.plan.schemas import Plan, PlanSynthesis
from ensemble.kinds.review.schemas import Review, ReviewJudgement
from ensemble.members.parsing import read
from tests.support.panel import finding

ONE = json.dumps({"findings": [finding("First")]})
TWO = json.dumps({"findings": [finding("First"), finding("Second")]})


def titles(reading):
    return [entry.title for entry in reading.value.findings]


@pytest.mark.parametrize(
    "text",
    [
        ONE,
        f"Here is my review {{as asked}}:\n```json\n{ONE}\n```\nI hope it helps.",
        f'The form is {{"findings": []}}. My answer:\n{ONE}',
        json.dumps([finding("First")]),
        ONE.replace('"findings"', '"Findings"').replace('"high"', '" HIGH"'),
        ONE.replace("}]", "},]"),
        ONE.replace('"', "'"),
        json.dumps({"findings": [finding("First", line="near the top", confidence=0.9, fix=None)]}),
    ],
)
def test_an_answer_is_found_however_it_is_wrapped(text):
    reading = read(text, Review)
    assert (titles(reading), reading.malformed, reading.problems) == (["First"], {}, [])


def test_triple_quotes_and_a_nested_fence_keep_the_items_and_the_raw_text():
    broken = '{"title": "Second", "severity": "low", "suggestion": """```python\nx = 1\n```"""}'
    text = f'Some prose.\n```json\n{{"findings": [{json.dumps(finding("First"))}, {broken}]}}\n```'
    reading = read(text, Review)
    assert titles(reading) == ["First", "Second"]
    assert reading.raw == text


def test_words_around_a_valid_answer_are_kept():
    for text in (f"Mind the cache.\n```json\n{ONE}\n```", '{"findings": []}\nBut see line 2.'):
        assert read(text, Review).raw == text
    assert read(f"```json\n{ONE}\n```", Review).raw is None


def test_a_bad_item_keeps_its_place_and_its_text():
    reading = read(json.dumps({"findings": [finding("A"), {"note": "no title"}, finding("C")]}), Review)
    first, second, third = reading.in_order(reading.value.findings)
    assert (first.title, second, third.title) == ("A", '{"note": "no title"}', "C")


@pytest.mark.parametrize(
    "text",
    ["Looks good to me.", "{}", '{"findings": null}', '{"findings": "none"}', '{"findings": [', '{"other": "x"}'],
)
def test_what_is_no_answer_is_never_read_as_no_findings(text):
    with pytest.raises(ValueError, match=r"findings|stops"):
        read(text, Review)


@pytest.mark.parametrize(
    "text",
    ['{"error": "x"}', '{"Error": {"message": "x"}}', '{"findings": [], "refusal": "x"}', '[{"error": "x"}]'],
)
def test_a_complaint_is_a_failure_in_the_models_own_words(text):
    reading = read(text, Review)
    assert reading.void
    assert re.search(r"answered with .*\bx\b", reading.incomplete_reason)


@pytest.mark.parametrize(("status", "void"), [("Error", True), ("incomplete", True), ("ok", False)])
def test_a_status_of_failure_is_no_clean_review(status, void):
    assert read(f'{{"findings": [], "status": "{status}"}}', Review).void == void


@given(st.integers(1, len(TWO) - 1))
def test_no_beginning_of_an_answer_passes_for_a_whole_one(length):
    try:
        incomplete_reason = read(TWO[:length], Review).incomplete_reason
    except ValueError as error:
        incomplete_reason = str(error)
    assert incomplete_reason


def test_an_empty_example_does_not_hide_a_broken_answer():
    reading = read('{"findings": []}\nand also {"title": "Real bug" "severity" high}', Review)
    assert "Real bug" in "".join(reading.left_out)


def test_titles_that_differ_only_after_an_apostrophe_are_two():
    text = json.dumps({"findings": [finding("Doesn't close"), finding("Doesn't flush")]})
    reading = read(text.replace("'", "\\u0027"), Review)
    assert (reading.size, reading.malformed, reading.left_out) == (2, {}, [])


def test_half_a_surrogate_pair_can_be_stored():
    assert read(ONE.replace("First", "a\\ud800b"), Review).value.model_dump_json().count("a?b") == 1


def test_a_plan_without_steps_is_no_answer():
    with pytest.raises(ValueError, match="steps"):
        read('{"steps": []}', Plan)


@pytest.mark.parametrize("schema", [Review, ReviewJudgement, Plan, PlanSynthesis])
def test_schemas_are_closed_and_plain(schema):
    root = schema.model_json_schema()
    for shape in (root, *root["$defs"].values()):
        assert shape["required"] == list(shape["properties"])
        assert shape["additionalProperties"] is False
        assert not any({"anyOf", "default"} & field.keys() for field in shape["properties"].values())
