"""Later reviews where they meet dismissals, renames, `runs merge` and the estimate."""

from contextlib import closing

import pytest

from ensemble.store.store import Store
from tests.kinds.review.test_later_reviews import LEAKS, LOG, SKIPS, branch, edit, found, member_prompts  # noqa: F401
from tests.support import replies
from tests.support.later import CLEAN, numbers, review
from tests.support.panel import AFTER, SEATS, ids_by_title, run_cli, run_json, script

ONLY_ALPHA = {"alpha": found(SKIPS), "beta": CLEAN, "gamma": CLEAN}


def dismissing(request):
    return {"groups": [{"ids": ids, "ruling": "dismissed", "reason": "No."} for ids in ids_by_title(request).values()]}


def stopping(run_id):
    with closing(Store()) as store:
        store.request_stop(run_id)
    return replies.HANG


def merge_with_another_arbiter(server, run="last"):
    script(server, CLEAN)
    return run_json("runs", "merge", run, "--arbiter", "openai/delta")


@pytest.mark.parametrize("committed", [False, True])
def test_a_dismissal_costs_no_call(repo, server, committed):
    review(server, found(SKIPS))
    run_cli("runs", "dismiss", "last", "1")
    if committed:
        repo.commit()
    code, result = review(server)
    assert (code, numbers(result), result["status"], server.requests) == (0, [1], "complete", [])


def test_the_dismissals_of_others_are_read_and_no_finding_moves_into_them(repo, server):
    review(server, found(LEAKS))
    repo.commit({"log.py": None, ".ensemble/dismissed.yaml": "- title: A leak\n  quote: open(path)\n"})
    _, result = review(server)
    assert [each["file"] for each in result["findings"]] == ["log.py"]
    assert ["title: A leak" in prompt for prompt in member_prompts(server)] == [True] * 3


def test_a_dismissal_follows_a_file_that_the_branch_added_and_renamed(repo, server):
    review(server, found(LEAKS))
    run_cli("runs", "dismiss", "last", "1")
    for old, new in [("log.py", "audit.py"), ("audit.py", "trail.py")]:
        repo.commit({old: None, new: LOG})
        code, result = review(server, found(LEAKS | {"file": new}))
        assert (code, [(each["number"], each["standing"]) for each in result["findings"]]) == (0, [(1, "dismissed")])


def test_a_repeat_under_the_files_old_name_is_no_new_finding(repo, server):
    answers = {"alpha": found(LEAKS), "beta": CLEAN, "gamma": CLEAN}
    review(server, answers)
    repo.commit({"log.py": None, "audit.py": LOG})
    assert [(each["number"], each["file"]) for each in review(server, answers)[1]["findings"]] == [(1, "audit.py")]


def test_a_renamed_branch_keeps_its_findings(repo, server):
    review(server, found(SKIPS))
    repo.git("branch", "-m", "second")
    repo.git("branch", "-m", "third")
    edit(repo)
    code, result = review(server)
    assert (code, numbers(result)) == (1, [1])


def test_the_same_bug_at_a_second_place_does_not_take_the_first_ones_number(repo, server):
    review(server, found(LEAKS))
    repo.commit({"log.py": LOG + "\n" * 20 + LOG.replace("log", "trace")})
    _, result = review(server, found(LEAKS | {"line": 24}))
    places = {place["line"] for each in result["findings"] for place in [each, *each["also_at"]]}
    assert places == {2, 24}


def test_a_blocker_that_a_new_merge_confirms_goes_on(repo, server):
    assert review(server, ONLY_ALPHA, dismissing)[0] == 0
    for _ in range(2):
        code, merged = merge_with_another_arbiter(server)
        assert (code, sum("Merged again" in note for note in merged["notes"])) == (1, 1)
    edit(repo)
    code, result = review(server)
    assert (code, numbers(result), result["continues"]) == (1, [1], merged["id"])
    assert not any("step_10 = " in prompt for prompt in member_prompts(server))


def test_a_new_merge_keeps_carried_findings_in_the_memory_and_an_older_run_has_no_say(repo, server):
    _, first = review(server, found(SKIPS))
    edit(repo)
    review(server, found(LEAKS))
    merge_with_another_arbiter(server)
    merge_with_another_arbiter(server, first["id"])
    code, result = review(server)
    assert (code, sorted(numbers(result)), server.requests) == (1, [1, 2], [])


def test_a_new_merge_keeps_a_finding_that_the_members_repeated(repo, server):
    review(server, found(SKIPS))
    edit(repo)
    review(server, found(SKIPS))
    assert (merge_with_another_arbiter(server)[0], review(server)[0]) == (1, 1)


def test_an_older_run_that_is_resumed_and_stopped_does_not_replace_the_memory(repo, server):
    _, first = review(server, replies.status(400))
    review(server, found(SKIPS))
    edit(repo)
    script(server, lambda request: stopping(first["id"]))
    assert run_cli("runs", "resume", first["id"]).exit_code != 0
    assert review(server)[0] == 1


def test_a_finding_that_is_shown_is_not_counted_as_not_shown(repo, server):
    review(server, found(SKIPS))
    repo.write({"cart.py": AFTER + "\n\nRATE = 2\n"})
    _, result = review(server, found(SKIPS), "confirmed", "--uncommitted")
    assert numbers(result) == [1] and "Not shown" not in str(result["notes"])


def test_a_review_that_asked_no_member_names_none(repo, server):
    review(server)
    edit(repo)
    review(server)
    assert "answers from" in run_cli("runs", "show").stdout
    review(server)
    assert "answers from" not in run_cli("runs", "show").stdout


def test_the_estimate_counts_rechecks(repo, server):
    def calls_after(answer, step):
        review(server, answer, "confirmed", "--fresh")
        edit(repo, step)
        return run_json("review", *SEATS, "--dry-run")[1]["estimate"]["calls"]

    assert calls_after(found(SKIPS), 50) == calls_after(CLEAN, 150) + 1


@pytest.mark.parametrize(("run", "code"), [("first", 1), ("last", 0)])
def test_a_dismissal_covers_only_the_claims_that_its_run_showed(repo, server, run, code):
    def as_one(request):
        return {"groups": [{"ids": [i for ids in ids_by_title(request).values() for i in ids], "ruling": "confirmed"}]}

    crashes = SKIPS | {"title": "total crashes on None", "detail": "Slicing None raises a TypeError."}
    _, first = review(server, found(SKIPS))
    edit(repo)
    review(server, found(crashes), as_one)
    review(server)
    run_cli("runs", "dismiss", first["id"] if run == "first" else run, "1")
    exit_code, result = review(server)
    still_open = [each["title"] for each in result["findings"] if each["standing"] == "confirmed"]
    assert (exit_code, still_open) == (code, [crashes["title"]] * code)


def test_a_dismissal_of_an_older_run_follows_a_file_that_was_moved_and_edited(repo, server):
    _, first = review(server, found(LEAKS))
    repo.commit({"log.py": None, "audit.py": f"import os\n{LOG}"})
    review(server)
    run_cli("runs", "dismiss", first["id"], "1")
    assert review(server)[0] == 0


def test_a_finding_reopens_when_its_fix_is_undone(repo, server):
    review(server, found(SKIPS))
    repo.commit({"cart.py": AFTER.replace("prices[1:]", "list(prices)")})
    assert review(server, CLEAN, "fixed")[0] == 0
    edit(repo)
    assert review(server)[1]["fixed"] == []
    repo.commit({"cart.py": AFTER})
    code, result = review(server)
    assert (code, numbers(result)) == (1, [1])
