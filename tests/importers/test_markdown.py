import re
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble import limits
from ensemble.errors import UsageError
from ensemble.importers import FreeFormError, read_answer

HERE = Path(__file__).parent


def styles(name):
    """The same answer in many styles, each after a line "===== its name". A name in brackets is no exact form."""
    parts = re.split(r"^===== (.*)\n", (HERE / name).read_text(encoding="utf-8"), flags=re.M)
    return [pytest.param(style, text, id=style) for style, text in zip(parts[1::2], parts[2::2], strict=True)]


def read(kind, text):
    return read_answer(kind, "a", text, "a.md", allow_unused=True)


def test_dependencies_follow_the_numbers_as_written():
    text = "1. **One**\n2. **Two** (after step 1)\n3. **Three**\n   - Depends on: steps 1-2\n4. **Four** (needs step 9)"
    steps = read("plan", text).steps
    assert [step.depends_on for step in steps] == [[], ["1"], ["1", "2"], []]
    assert "'9'" in steps[3].flags[0]


def test_where_numbers_start_again_a_dependency_means_the_latest():
    steps = read("plan", "## Phase 1\n1. One\n## Phase 2\n1. Two\n2. Three, after step 1").steps
    assert [(step.id, step.depends_on) for step in steps] == [("1", []), ("2", []), ("3", ["2"])]


@pytest.mark.parametrize("code", ["`search(items, low)`", "`(low, x)`", "items[low]"])
def test_code_that_resembles_a_severity_sets_none(code):
    (finding,) = read("review", f"1. **The search never ends**\n   It loops at {code} for ever.").findings
    assert finding.severity == "medium"


def test_the_other_kind_is_refused():
    with pytest.raises(UsageError, match="holds a plan"):
        read("review", "# Implementation plan\n1. Add it\n2. Test it")
    with pytest.raises(UsageError, match="holds a review"):
        read("plan", "# Code review\n1. It leaks\n2. It is slow")


def test_markdown_past_the_limit_is_refused():
    with pytest.raises(UsageError, match="longer than"):
        read("plan", "- step\n" * (limits.MARKDOWN_ANSWER_CHARS // 7 + 1))


PIECES = ["\n", "\n\n", "# ", "### ", "- ", "1. ", "   ", "**", "`", "```", "|", "|-|-|", "> ", ": ", "---", "[", "]"]
WORDS = ["Step 1", "Risks", "High", "a.py:3", "File", "Fix", "text", "Phase 2", "Summary", "None", "{", '"steps"']


@given(st.lists(st.sampled_from(PIECES + WORDS), max_size=40).map("".join), st.sampled_from(["plan", "review"]))
def test_any_text_is_read_or_refused(text, kind):
    with suppress(UsageError, FreeFormError):
        assert all(claim.title for claim in read(kind, text).claims)


@pytest.mark.parametrize(("style", "text"), styles("plans.txt"))
def test_a_plan_is_read_rightly_or_left_to_the_arbiter(style, text):
    with pytest.raises(FreeFormError) if style.startswith("(") else nullcontext():
        steps = read("plan", text).steps
        assert [(re.sub(r"( in | \()`.*", "", step.title), step.files[0]) for step in steps] == [
            ("Add the export settings", "config.py"),
            ("Write the exporter", "export/csv.py"),
            ("Test the export", "tests/test_export.py"),
        ]
        assert read("plan", "\ufeff" + text.replace("\n", "\r\n")).steps == steps


@pytest.mark.parametrize(("style", "text"), styles("reviews.txt"))
def test_a_review_is_read_rightly_or_left_to_the_arbiter(style, text):
    with pytest.raises(FreeFormError) if style.startswith("(") else nullcontext():
        assert [(f.title, f.file, f.line, f.severity) for f in read("review", text).findings] == [
            ("SQL injection in the lookup", "app/db.py", 12, "high"),
            ("File is never closed", "app/log.py", 40, "low"),
        ]


def test_risks_questions_and_checks_are_not_steps():
    text = "## Goal\nSmall.\n\n### Step 1: Build\n**Verify:** run it\n\n**Risks**\n- Slow.\n\n**Questions**\n- Why?"
    answer = read("plan", text.replace("### Step", "## Plan\n### Step"))
    assert (answer.summary, answer.risks, answer.questions) == ("Small.", ["Slow."], ["Why?"])
    assert [(step.title, step.verify, step.detail) for step in answer.steps] == [("Build", "run it", "")]


@pytest.mark.parametrize("text", ["No issues found.", "LGTM 👍", "# Code review\n\n## Minor\n- No issues found"])
def test_a_review_that_says_only_that_it_found_nothing_is_clean(text):
    assert read("review", text).findings == []


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, I can't help with that.",
        "Looks good, but the query can be injected.",
        "No issues found. I could not open the last file.",
        "The query in find() allows SQL injection.\n\n## Findings\n\nNo issues found.",
        "## Summary\n- Critical: the query can be injected\n\n## Findings\nNo issues found.",
        "# The query can be injected\n\nLGTM",
        "I found two problems.\n\nLGTM",
        "# Code review\n\n## Findings\n",
        "Error: rate limit exceeded",
        "<think>\nNo issues found.",
        "- Typo (low)\n\nThe query can also be injected.",
        "- The query can be injected, which is critical",
        "- ✅ Tests pass\n- Leak in a.py:3",
        "1. **Leak** (a.py:9) — retracted",
        "- Could not review db.py",
        "### 1. Leak (a.py:3)\nBad.\n\n**Other**\nThe query can be injected.",
        "- Typo (low)\n\n## Withdrawn\n- A key leaks",
    ],
)
def test_a_review_with_something_left_over_is_not_exact(text):
    with pytest.raises(FreeFormError):
        read("review", text)


def test_text_beside_numbered_steps_is_named_as_unused():
    answer = read("plan", "Keep it small.\n\n1. Build\n2. Ship\n\n## Risks\n- Slow.\n\n## Notes\n- Ask first.")
    assert ([step.title for step in answer.steps], answer.risks) == (["Build", "Ship"], ["Slow."])
    assert answer.unused == ["Keep it small.", "## Notes", "- Ask first."]


@pytest.mark.parametrize(
    "text",
    [
        "Keep it small.\n\n- Build\n- Ship",
        "1. Build\n\nOr else:\n\n2. Buy",
        "1. Build\n2. Ship\n\n## Later\n1. Tune",
        "I need to know more.\n\n1. Which database?\n2. How many rows?",
    ],
)
def test_a_plan_whose_steps_do_not_stand_apart_is_not_exact(text):
    with pytest.raises(FreeFormError):
        read("plan", text)


def test_checkboxes_with_ids_are_the_steps():
    text = (
        "# Tasks\n\n- **[P]**: parallel\n\n## Phase 1\n\n- [x] T001 [P] Add it in `a.py`\n- [ ] T002 [US1] Use it\n\n"
        "```\n- [ ] T002 An example\n```\n\n## Validation Checklist\n- [ ] All tasks name a file\n"
    )
    steps = read("plan", text).steps
    assert [(s.id, s.title, s.files) for s in steps] == [("T001", "Add it in `a.py`", ["a.py"]), ("T002", "Use it", [])]
    with pytest.raises(FreeFormError):
        read("plan", "- [ ] T001 Add it\n- [ ] Use it")


def test_each_numbered_task_of_kiro_is_a_step():
    text = (
        "# Plan\n\n- [ ] 1. Store\n  - [-] 1.1 Model\n    - _Requirements: 2.1_\n\n  - [ ]* 1.2 Tests\n- [x] 2. Serve"
    )
    assert [(s.id, s.title, s.detail) for s in read("plan", text).steps] == [
        ("1", "Store", ""),
        ("1.1", "Model", "- _Requirements: 2.1_"),
        ("1.2", "Tests", ""),
        ("2", "Serve", ""),
    ]


def test_the_todos_of_cursor_are_the_steps():
    todos = (
        "- {id: a, content: Count}\n- {id: b, content: Refuse, dependencies: [a]}\n- {content: Log, status: cancelled}"
    )
    answer = read("plan", f"---\nname: Limit\ntodos:\n{todos}\n---\n\n- Nothing is counted")
    assert [(step.title, step.depends_on) for step in answer.steps] == [("Count", []), ("Refuse", ["a"])]
    assert answer.summary == "- Nothing is counted"
