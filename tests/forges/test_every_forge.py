"""What holds on GitHub, GitLab and Gitea alike."""

from ensemble.forges import changes
from ensemble.repo.git.command import GitError
from tests.forges.samples import CRASHES, PANEL, SKIPS, SKIPS_REWORDED, review
from tests.support.panel import AFTER, BEFORE, finding, run_cli, script


def post(forge, server, *findings):
    script(server, {"findings": list(findings)})
    return review("--pr", forge.pull_url, "--post")


def test_numbered_comments_a_suggestion_and_one_summary_with_no_repeats(forge, server):
    removed = finding("The plain sum is gone", quote="return sum(prices)\n", detail="It was right before.")
    unchanged = finding("mean() divides by zero", line=5, quote="def mean(prices):", detail="An empty cart crashes.")
    fixable = SKIPS | {"quote": "return sum(prices[1:])", "suggestion": "return sum(prices)"}
    for _ in range(2):
        code, result = post(forge, server, fixable, removed, unchanged)
        assert (code, result["problems"], "comes from the API" in str(result["notes"])) == (1, [], False)
        threads = {(each.side, each.line): each.body for each in forge.threads}
        assert (len(forge.threads), set(threads)) == (3, {("new", 2), ("old", 2), ("new", 5)})
        for found in result["findings"]:
            assert f"**Finding {found['number']}**" in threads[found["side"], found["line"]]
    assert "```suggestion" in threads["new", 2] and "\n    return sum(prices)\n```" in threads["new", 2]
    assert "Changes requested" in forge.summary


def test_a_moved_finding_is_not_repeated_but_another_bug_is_posted(forge, server):
    post(forge, server, SKIPS)
    forge.push({"cart.py": "# moved\n" * 5 + AFTER}, force=True)
    post(forge, server, SKIPS_REWORDED | {"line": 7}, CRASHES | {"line": 7})
    assert [each.line for each in forge.threads] == [2, 7]


def test_a_comment_finds_its_line_in_a_renamed_file(forge, server):
    forge.push({"cart.py": None, "Ávila/pay #1.py": AFTER}, force=True)
    assert post(forge, server, SKIPS | {"file": "Ávila/pay #1.py"})[0] == 1
    assert [(each.path, each.line) for each in forge.threads] == [("Ávila/pay #1.py", 2)]


def test_without_git_the_change_comes_from_the_api(forge, server, monkeypatch):
    def no_git(*args):
        raise GitError("No git here.")

    monkeypatch.setattr(changes, "_find_commits", no_git)
    forge.push({"docs/new.py": BEFORE, "empty.py": ""})
    code, result = post(forge, server, SKIPS)
    assert (code, result["skipped"], len(result["change"]["files"]), len(forge.threads)) == (1, [], 3, 1)


def test_a_bad_token_spends_nothing_and_is_not_shown(forge, server, monkeypatch):
    monkeypatch.setenv(f"{type(forge).__name__.upper()}_TOKEN", "an-expired-credential")
    done = run_cli("review", *PANEL, "--pr", forge.pull_url, "--post")
    assert (done.exit_code, server.requests) == (2, [])
    assert "wrong or has expired" in done.stderr and "an-expired-credential" not in done.stderr


def test_a_broken_caller_is_posted_at_its_cause_without_a_suggestion(origin, github, server):
    origin.commit({"till.py": "import cart\n\ndue = cart.total(basket)\n"})
    github.push({"cart.py": AFTER}, force=True)
    caller = finding("The till undercharges", file="till.py", line=3, quote="due = cart.total(basket)")
    cause = "cart.py:2"
    post(github, server, caller | {"caused_by": cause, "suggestion": "due = cart.total([0, *basket])"})
    (thread,) = github.threads
    assert (thread.path, thread.line) == ("cart.py", 2)
    assert "`till.py:3`" in thread.body and "[0, *basket]" in thread.body and "```suggestion" not in thread.body
