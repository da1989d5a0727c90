import json

import pytest

from tests.support.panel import SEATS, confirm_by_title, is_merge, run_cli, run_json, small_change
from tests.support.paths import SHARED

FOREIGN = SHARED / "foreign"
REVIEW = "The lookup puts the email into its query.\n\n## Style\nNo issues found.\n"
PLAN = "We first sum the prices, and\nthen add a test.\n"
FOUND = {"title": "SQL injection", "severity": "critical", "source_start": 1, "source_end": 1}
CITED = FOUND | {"source_quote": "the *email* into"}
REST = {"source_start": 2, "source_end": 4, "holds": "other"}
STEPS = [
    {"title": "Sum the prices", "source_start": 1, "source_end": 1, "source_quote": "sum the prices"},
    {"title": "Add a test", "source_start": 2, "source_end": 2, "source_quote": "add a test"},
]
MERGE = ["merge", "review", "notes.md", "--arbiter", "openai/alpha"]


@pytest.fixture(autouse=True)
def files(repo, tmp_path):
    small_change(repo)
    repo.write({"notes.md": REVIEW})
    (tmp_path / "plan.md").write_text(PLAN)


def reads(server, extract):
    def respond(request):
        if "You transcribe" in request.text:
            return extract
        return confirm_by_title(request) if is_merge(request) else {"findings": []}

    server.respond = respond


def test_the_arbiter_reads_prose_once_and_the_rest_is_shown(server):
    reads(server, {"findings": [CITED], "unused": [REST]})
    code, result = run_json(*MERGE)
    assert (code, result["status"], [f["title"] for f in result["findings"]]) == (1, "complete", ["SQL injection"])
    assert result["notes"][-2:] == [
        "Read 1 finding from notes.md, with alpha.",
        'Not used from notes.md, lines 3-4: "## Style No issues found."',
    ]
    assert result["usage"]["calls"] == len(server.requests) == 2
    assert result["answers"][0]["raw"] == REVIEW
    assert run_json(*MERGE)[1]["usage"]["calls"] == 0


@pytest.mark.parametrize(
    ("extract", "shown"),
    [
        ({"findings": []}, "puts the email"),
        ({"findings": [], "unused": [REST]}, "puts the email"),
        ({"findings": [FOUND | {"source_quote": "made up"}], "unused": [REST]}, "is not in the lines"),
        ({"findings": [CITED | {"source_end": 99}]}, "is not in the lines"),
        ({"findings": [], "unused": [REST | {"source_start": 1, "holds": "failure"}]}, "tells of a failure"),
        ("I cannot.", "malformed"),
    ],
)
def test_a_reading_that_fails_its_check_is_incomplete_and_not_cached(server, extract, shown):
    reads(server, extract)
    code, result = run_json(*MERGE)
    assert (code, result["findings"], result["answers"][0]["raw"]) == (3, [], REVIEW)
    assert shown in " ".join(result["problems"])
    assert run_json("runs", "merge", result["id"], "--strategy", "vote")[0] == 3
    reads(server, {"findings": [CITED], "unused": [REST]})
    assert run_json(*MERGE)[0] == 1


def test_a_partial_reading_keeps_what_it_cited(server):
    reads(server, {"findings": [CITED]})
    code, result = run_json(*MERGE)
    assert (code, len(result["findings"])) == (3, 1)


def test_a_reading_with_no_finding_is_never_a_silent_pass(server):
    reads(server, {"findings": [], "unused": [REST | {"source_start": 1}]})
    shown = run_cli(*MERGE, "--format", "markdown").stdout
    assert "one model's word" in shown and "puts the email" in shown


def test_vote_and_a_dry_run_call_no_model(server, tmp_path):
    for command in (MERGE, ["review", *SEATS, "--plan", tmp_path / "plan.md"]):
        refused = run_cli(*command, "--strategy", "vote")
        assert refused.exit_code == 2 and "--strategy judge" in refused.stderr
        assert "the arbiter reads it" in run_cli(*command, "--dry-run").stdout
    assert run_json(*MERGE, "--dry-run")[1]["estimate"]["calls"] == 2
    assert not server.requests


def test_secrets_are_masked_before_the_reading(server, repo):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    repo.write({"notes.md": f"The token {token} is committed.\n"})
    reads(server, {"findings": []})
    assert token not in json.dumps(run_json(*MERGE)[1]) + "".join(request.text for request in server.requests)
    assert "is committed" in server.requests[0].text


def test_a_change_is_checked_against_a_plan_in_prose(server, tmp_path):
    reads(server, {"steps": STEPS})
    _, result = run_json("review", *SEATS, "--plan", tmp_path / "plan.md")
    assert [step["title"] for step in result["plan_check"]["steps"]] == ["Sum the prices", "Add a test"]
    assert "Add a test" in server.requests[-1].text
    assert (result["status"], result["usage"]["calls"]) == ("complete", len(server.requests))
    reads(server, {"steps": STEPS[:1]})
    assert run_json("review", *SEATS, "--plan", tmp_path / "plan.md", "--fresh")[0] == 3


def test_text_beside_the_steps_of_a_plan_is_never_dropped_in_silence(server, repo):
    repo.write({"a.md": "1. Build\n2. Ship\n\n## Testing\n- Add a test\n"})
    result = run_json("merge", "plan", "a.md", "--strategy", "vote")[1]
    assert "Not used from a: ## Testing - Add a test" in result["notes"]
    assert "the arbiter reads it" in run_cli("review", *SEATS, "--plan", "a.md", "--dry-run").stdout


def test_an_absolute_path_is_found_in_this_checkout(repo):
    repo.write({"a.json": json.dumps([{"title": "Leak", "file": "/srv/shop/cart.py", "line": 2}])})
    result = run_json("merge", "review", "a.json", "--strategy", "vote")[1]
    assert result["findings"][0]["file"] == "cart.py" and "Read 1 finding from a." in result["notes"]


@pytest.mark.skipif(not FOREIGN.exists(), reason="needs the files of other tools")
@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("plan-spec-kit.md", 3),
        ("plan-tasks-and-steps.md", 2),
        ("plan-cursor.md", 3),
        ("review-codex.json", 1),
        ("plan-files-to-change.md", None),
        ("review-coderabbit-cli.txt", None),
        ("review-with-retractions.md", None),
    ],
)
def test_vote_reads_the_files_of_other_tools_rightly_or_refuses(name, items):
    done = run_cli("merge", name.partition("-")[0], FOREIGN / name, "--strategy", "vote")
    assert f"Read {items} " in done.stdout if items else done.exit_code == 2 and "no exact form" in done.stderr
