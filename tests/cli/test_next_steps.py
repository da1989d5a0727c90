"""The commands that follow a review or a plan, typed as a newcomer would."""

import re
import shlex

import pytest

from ensemble.cli.options import numbers_in
from ensemble.runs.plans import goal_of, read_plan
from tests.support.panel import AFTER, BEFORE, SEATS, finding, is_merge, run_cli, run_json, script, small_change, step

ONE = ["-m", "openai/alpha"]
EXACT = finding(quote="return sum(prices[1:])", suggestion="    return sum(prices)")


@pytest.fixture
def change(repo, server):
    small_change(repo)


def review(server):
    server.respond = lambda request: {"findings": [EXACT]}
    return run_json("review", *ONE, "--strategy", "vote")[1]["id"]


def plan(server, *args, stdin=None):
    server.respond = lambda request: {"summary": "Cache.", "steps": [step("Add the cache")]}
    return run_json("plan", *ONE, *args or ["Add a cache"], stdin=stdin)[1]["id"]


def test_last_is_the_newest_run_of_the_kind_that_is_needed(change, server):
    plan(server, "An older task")
    planned = plan(server)
    review(server)
    assert f"runs revise {planned}" in run_cli("runs", "revise", "last").stderr
    assert "Add the cache" in run_cli("review", *ONE, "--plan", "last", "--dry-run").stdout
    assert "Add a cache" in run_cli("runs", "show", "--format", "tasks").stdout
    plan(server, "A newer task")
    assert "The first price" in run_cli("runs", "show", "--format", "sarif").stdout
    assert "Dismissed: The first price" in run_cli("runs", "dismiss", "last", "1").stdout


def test_last_never_reaches_for_another_projects_plan(change, server, repo, tmp_path, monkeypatch):
    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(other)
    plan(server)
    monkeypatch.chdir(repo.root)
    reviewed = review(server)
    assert f"Run {reviewed} is a review, not a plan" in run_cli("runs", "revise", "last", "shorter").stderr


def test_a_wish_needs_no_run_before_it(change, server):
    planned = plan(server)
    revision = run_json("runs", "revise", "use Redis")[1]["revision"]
    assert (revision["of"], revision["wish"]) == (planned, "use Redis")


def test_a_plan_to_criticise_can_be_piped_in(change, server):
    done = run_cli("plan", *ONE, "--from", "-", "--dry-run", stdin="# Cache\n\n1. Add Redis\n2. Test it\n")
    assert (done.exit_code, "Add Redis" in done.stdout) == (0, True)
    assert run_cli("plan", *ONE, "--from", "-", stdin="").exit_code == 2


def test_fix_leaves_alone_what_was_dismissed_after_the_review(change, server, repo):
    review(server)
    run_cli("runs", "dismiss", "last", "1")
    assert "no open findings" in run_cli("fix", "-y").stdout
    assert "no open finding 1" in run_cli("fix", "1", "-y").stderr
    assert (repo.root / "cart.py").read_text() == AFTER


def test_a_reviews_footer_names_a_fix_command_that_works(change, server, repo):
    review(server)
    command = re.search(r"To fix: +ensemble (.*)", run_cli("runs", "show", "--format", "terminal").stdout)[1]
    run_cli(*shlex.split(command), "1,1", "--yes")
    assert (repo.root / "cart.py").read_text() == BEFORE


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
def test_a_plan_without_decisions_or_questions_says_how_to_revise_it(change, server, form):
    planned = plan(server)
    assert f"ensemble runs revise {planned}" in run_cli("runs", "show", "--format", form).stdout


@pytest.mark.parametrize(
    ("text", "items"), [("1,3", "1 3"), ("1, 3-5", "1 3 4 5"), ("5-3", "5-3"), ("T1 2.1", "T1 2.1"), ("", "")]
)
def test_lists_of_numbers(text, items):
    assert numbers_in(text) == items.split()


@pytest.mark.parametrize("word", ["revise", "dismiss"])
def test_a_command_of_runs_is_pointed_to(word):
    assert f"`ensemble runs {word}`" in run_cli(word).stderr


def test_the_arbiter_first_meets_a_dismissed_title_at_the_claim_that_repeats_it(change, server):
    script(server, {"findings": [EXACT]})
    run_cli("review", *SEATS)
    run_cli("runs", "dismiss", "last", "1", "--reason", "It is a header.")
    server.requests.clear()
    run_cli("review", *SEATS, "--fresh")
    before, _, after = next(filter(is_merge, server.requests)).text.partition(EXACT["title"])
    assert re.search(r"\nid: \w+\ntitle: \Z", before)
    assert "dismissed before in cart.py. Reason: It is a header." in after


@pytest.mark.parametrize(
    "text", ["# Cache\r\r1. Add Redis\r", "# Cache\r\n\r\nIn prose.\r\n", "#\xa0Cache\n\nIn prose.\n"]
)
def test_a_plans_heading_is_its_task_however_it_was_saved(text):
    assert goal_of(read_plan(text, "plan.md")) == "Cache"
