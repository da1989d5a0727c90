"""A later review goes on from the last one."""

import pytest

from tests.support import replies
from tests.support.later import CLEAN, is_recheck, numbers, rechecks, review, ruling
from tests.support.panel import AFTER, BEFORE, SEATS, finding, ids_by_title, is_merge, run_cli, run_json

SKIPS = finding(detail="The slice leaves out element zero, so the total is too low.")
LEAKS = finding(
    "The log file is never closed", file="log.py", line=2, quote="open(path)", detail="Descriptors pile up."
)
LOG = "def log(path):\n    return open(path)\n"
FILLER = "".join(f"step_{n} = {n}\n" for n in range(200))
FIXED = AFTER.replace("prices[1:]", "list(prices)")


@pytest.fixture(autouse=True)
def branch(repo):
    repo.commit({"cart.py": BEFORE})
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"cart.py": AFTER, "log.py": LOG, "steps.py": FILLER})


def found(*findings):
    return {"findings": list(findings)}


def edit(repo, step=100):
    repo.commit({"steps.py": FILLER.replace(f"step_{step} = ", f"step_{step} = -")})


def member_prompts(server):
    return [request.text for request in server.requests if not is_merge(request)]


def test_a_blocker_that_the_members_miss_stays_open_and_they_read_only_the_edit(repo, server):
    _, first = review(server, found(SKIPS))
    edit(repo)
    code, second = review(server, found(LEAKS))
    by_number = {each["number"]: (each["title"], each["since"]) for each in second["findings"]}
    assert by_number == {1: (SKIPS["title"], first["id"]), 2: (LEAKS["title"], second["id"])}
    assert (code, second["continues"], rechecks(server)) == (1, first["id"], ["alpha"])
    for prompt in member_prompts(server):
        assert "step_100 = -100" in prompt and SKIPS["title"] in prompt and "log.py" in prompt
        assert "step_10 = " not in prompt and "prices[1:]" not in prompt


def test_an_unchanged_rerun_makes_no_call_and_fixes_nothing(repo, server):
    review(server, found(SKIPS))
    for _ in range(2):
        repo.git("commit", "-q", "--amend", "--allow-empty", "-m", "Reworded")
        code, result = review(server, CLEAN, "fixed")
        assert (code, numbers(result), result["status"], server.requests) == (1, [1], "complete", [])
        edit(repo)
        review(server)


def test_a_fix_needs_a_second_model_to_open_the_gate_and_its_number_is_not_used_again(repo, server):
    review(server, found(SKIPS))
    repo.commit({"cart.py": FIXED})
    code, result = review(server, CLEAN, "fixed")
    assert (code, numbers(result), numbers(result, "fixed"), rechecks(server)) == (0, [], [1], ["alpha", "beta"])
    assert "no longer there" in server.requests[-1].text and "list(prices)" in server.requests[-1].text
    edit(repo)
    _, result = review(server, found(LEAKS))
    assert (numbers(result), result["fixed"]) == ([2], [])


def test_one_members_finding_whose_code_is_gone_needs_no_second_call(repo, server):
    review(server, {"alpha": CLEAN, "beta": found(SKIPS), "gamma": CLEAN})
    repo.commit({"cart.py": FIXED})
    assert (review(server, CLEAN, "fixed")[0], rechecks(server)) == (0, ["alpha"])


def test_a_panel_of_one_can_rule_its_finding_fixed(repo, server):
    review(server, found(SKIPS), seats=SEATS[:2])
    edit(repo)
    assert review(server, CLEAN, "fixed", seats=SEATS[:2])[0] == 0


def test_a_lone_ruling_is_checked_when_it_would_open_the_gate_however_late(repo, server):
    review(server, found(SKIPS, LEAKS))
    edit(repo)
    _, result = review(server, CLEAN, {SKIPS["title"]: "fixed"})
    assert (numbers(result, "fixed"), rechecks(server)) == ([1], ["alpha"])
    repo.commit({"log.py": "def log(path):\n    return path\n"})
    code, result = review(server, CLEAN, {"alpha": "fixed", LEAKS["title"]: "fixed"})
    assert (code, numbers(result), numbers(result, "fixed")) == (1, [1], [2])
    assert result["findings"][0]["dispute"]["second"]["by"] == "beta"


def test_a_blocker_that_the_first_arbiter_overruled_gets_its_second_opinion_later(repo, server):
    def overruling(request):
        titles = ids_by_title(request)
        against = {"ids": titles[SKIPS["title"]], "ruling": "dismissed", "reason": "Intended."}
        return {"groups": [against, {"ids": titles[LEAKS["title"]], "ruling": "confirmed"}]}

    review(server, found(SKIPS, LEAKS), overruling)
    repo.commit({"log.py": "def log(path):\n    return path\n"})
    code, result = review(server, CLEAN, {LEAKS["title"]: "fixed"})
    assert (code, [(each["title"], each["severity"]) for each in result["findings"]]) == (1, [(SKIPS["title"], "high")])


@pytest.mark.parametrize("answer", ["minor", "dismissed", "fails", "vote"])
def test_only_a_ruling_of_fixed_closes_a_confirmed_finding(repo, server, answer):
    review(server, found(SKIPS))
    repo.commit({"cart.py": FIXED})
    arbiter = (lambda _: replies.status(400)) if answer == "fails" else ruling(answer)
    code, result = review(server, CLEAN, arbiter, *["--strategy", "vote"] * (answer == "vote"))
    assert (code, numbers(result)) == (1, [1])
    assert result["status"] == ("degraded" if answer == "fails" else "complete")
    if answer in ("fails", "vote"):  # the recheck is still owed
        assert review(server, CLEAN, "fixed")[0] == 0


def test_a_repeat_keeps_its_number_and_needs_no_ruling_of_its_own(repo, server):
    review(server, found(SKIPS))
    edit(repo)
    code, result = review(server, found(SKIPS))
    assert (code, numbers(result)) == (1, [1])
    assert [is_recheck(request) for request in server.requests if is_merge(request)] == [True]


def test_the_arbiter_places_a_repeat_in_other_words(repo, server):
    def as_one(request):
        return {"groups": [{"ids": [i for ids in ids_by_title(request).values() for i in ids], "ruling": "confirmed"}]}

    review(server, found(SKIPS))
    edit(repo)
    _, result = review(server, found(finding("Customers are undercharged", detail="One item is free.")), as_one)
    assert numbers(result) == [1] and SKIPS["title"] in str(result["findings"][0]["also_said"])


def test_a_finding_follows_a_rename_a_rebase_and_moved_lines(repo, server):
    review(server, found(LEAKS))
    repo.git("checkout", "-q", "main")
    repo.commit({"other.py": "x = 1\n"})
    repo.git("checkout", "-q", "feature")
    repo.git("rebase", "-q", "main")
    repo.write({"log.py": None, "audit.py": f"import os\n\n\n{LOG}"})
    repo.git("add", "-A")
    repo.git("commit", "-q", "--amend", "-m", "Rewritten")
    repo.git("reflog", "expire", "--expire=all", "--all")
    repo.git("gc", "-q", "--prune=now")
    code, result = review(server)
    assert (code, [(each["number"], each["file"], each["line"]) for each in result["findings"]]) == (
        1,
        [(1, "audit.py", 5)],
    )


def test_lines_that_were_only_taken_out_are_reviewed(repo, server):
    review(server)
    repo.commit({"steps.py": FILLER.replace("".join(f"step_{n} = {n}\n" for n in range(60, 140)), "")})
    review(server)
    assert all("step_59 = " in prompt and "step_140 = " in prompt for prompt in member_prompts(server))
    assert len(member_prompts(server)) == 3


@pytest.mark.parametrize("weakness", ["panel", "failure", "focus", "vote"])
def test_a_weaker_review_vouches_for_nothing(repo, server, weakness):
    members = {"alpha": CLEAN, "beta": CLEAN, "gamma": replies.status(400) if weakness == "failure" else CLEAN}
    args = {"focus": ["--focus", "naming"], "vote": ["--strategy", "vote"]}.get(weakness, [])
    review(server, members, "confirmed", *args, seats=SEATS[:4] if weakness == "panel" else SEATS)
    edit(repo)
    review(server)
    assert [("step_10 = " in prompt) for prompt in member_prompts(server)] == [True] * 3


def test_an_edit_that_too_few_read_is_read_by_the_next_review(repo, server):
    review(server)
    edit(repo)
    assert review(server, replies.status(400))[0] == 3
    assert review(server)[0] == 0
    assert [("-100" in prompt, "step_10 = " in prompt) for prompt in member_prompts(server)] == [(True, False)] * 3


def test_fresh_starts_anew(repo, server):
    review(server, found(SKIPS))
    code, result = review(server, CLEAN, "confirmed", "--fresh")
    assert (code, result["findings"], result["continues"]) == (0, [], "")
    assert review(server)[0] == 0


def test_a_carried_finding_is_dismissed_by_its_number_and_the_reason_reaches_the_arbiter(repo, server):
    review(server, found(SKIPS, LEAKS))
    repo.commit({"cart.py": FIXED})
    review(server, CLEAN, {SKIPS["title"]: "fixed"})
    assert LEAKS["title"] in run_cli("runs", "dismiss", "last", "2", "--reason", "The caller closes it.").stdout
    edit(repo)
    code, result = review(server, found(finding("A nit", severity="low")), "fixed")
    assert (code, {each["number"]: each["standing"] for each in result["findings"]}[2]) == (0, "dismissed")
    assert all("The caller closes it." in request.text for request in server.requests if is_merge(request))
    repo.commit({".ensemble/dismissed.yaml": None})
    assert review(server)[0] == 1


def test_merging_again_keeps_what_was_carried_and_fixed(repo, server):
    review(server, found(SKIPS, LEAKS))
    repo.commit({"cart.py": FIXED})
    review(server, found(finding("A nit", severity="low", line=6, quote="len(prices)")), {SKIPS["title"]: "fixed"})
    code, result = run_json("runs", "merge", "last", "--strategy", "vote")
    assert (code, numbers(result), numbers(result, "fixed")) == (1, [2, 3], [1])
    review(server)
    assert run_json("runs", "merge", "last", "--strategy", "vote")[0] == 1


@pytest.mark.parametrize("narrowing", [["steps.py"], ["--uncommitted"], ["--staged"]])
def test_a_narrower_review_is_not_held_up_and_forgets_nothing(repo, server, narrowing):
    review(server, found(SKIPS))
    repo.write({"steps.py": FILLER + "more = 1\n"})
    repo.git("add", "-A")
    for _ in range(2):
        code, result = review(server, CLEAN, "confirmed", *narrowing)
        assert code == 0 and "1 earlier open finding" in str(result["notes"])
    code, result = review(server)
    assert (code, numbers(result)) == (1, [1])


def test_a_finding_in_an_unstaged_file_waits_until_that_is_staged_again(repo, server):
    repo.write({"new.py": LOG, "steps.py": FILLER + "more = 1\n"})
    repo.git("add", "-A")
    review(server, found(LEAKS | {"file": "new.py"}), "confirmed", "--staged")
    repo.git("reset", "-q", "new.py")
    code, result = review(server, CLEAN, "confirmed", "--staged")
    assert (code, result["fixed"]) == (0, []) and "1 earlier open finding" in str(result["notes"])
    repo.git("add", "-A")
    code, result = review(server, CLEAN, "confirmed", "--staged")
    assert (code, numbers(result)) == (1, [1])


def test_a_finding_in_staged_work_goes_on_once_it_is_committed(repo, server):
    repo.write({"new.py": LOG})
    repo.git("add", "-A")
    review(server, found(LEAKS | {"file": "new.py"}), "confirmed", "--staged")
    repo.commit()
    assert review(server, CLEAN, "confirmed", "--base", "main")[0] == 1


@pytest.mark.parametrize("next_work", ["other branch", "same name", "merged", "commit"])
def test_unrelated_work_starts_anew(repo, server, next_work):
    review(server, found(SKIPS))
    repo.git("checkout", "-q", "main")
    if next_work == "merged":
        repo.git("merge", "-q", "feature")
    if next_work == "same name":
        repo.git("branch", "-q", "-D", "feature")
    repo.git("checkout", "-q", "-B", "other" if next_work == "other branch" else "feature")
    repo.commit({"cart.py": (repo.root / "cart.py").read_text() + FILLER.replace("step", "rate")})
    code, result = review(server, CLEAN, "confirmed", *["--commit", "HEAD"] * (next_work == "commit"))
    assert (code, result["findings"], result["continues"]) == (0, [], "")


@pytest.mark.parametrize("format", ["terminal", "markdown", "html", "sarif"])
def test_every_format_shows_numbers_and_what_is_new_open_and_fixed(repo, server, format):
    review(server, found(SKIPS, LEAKS))
    repo.commit({"cart.py": FIXED})
    review(server, found(finding("A nit", severity="low", line=6, quote="len(prices)")), {SKIPS["title"]: "fixed"})
    shown = run_cli("runs", "show", "last", "--format", format).stdout
    numbered = ["Finding 2", "Finding 3"] if format == "sarif" else [f"2. {LEAKS['title']}", "3. A nit"]
    for expected in (*numbered, SKIPS["title"], "still open", "new", "Fixed"):
        assert expected in shown.replace("\\.", ".")


def test_a_file_that_is_ignored_now_is_not_sent_for_a_recheck(repo, server, home):
    review(server, found(LEAKS))
    (home / "config.yaml").write_text("review:\n  ignore: [log.py]\n")
    edit(repo)
    assert review(server)[0] == 0
    assert not any("open(path)" in request.text for request in server.requests)


def test_a_finding_that_a_narrower_review_comes_upon_keeps_its_number(repo, server):
    review(server, found(SKIPS))
    repo.write({"steps.py": FILLER + "more = 1\n"})
    assert numbers(review(server, found(SKIPS), "confirmed", "--uncommitted")[1]) == [1]
    assert numbers(review(server)[1]) == [1]
