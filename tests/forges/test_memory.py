"""Review, fix and review again on each forge. Every review runs on a fresh runner, so only the comments remember."""

import base64
import json
import random
from contextlib import closing
from pathlib import Path

import pytest

from ensemble.forges.addresses import find_address
from ensemble.forges.forge import Account, Comment, InlineComment
from ensemble.forges.pull_requests import _forge_at
from ensemble.forges.records import SummaryRecord, summary_record
from ensemble.results import Finding, Memory, Tracked
from tests.forges.gitea import Gitea
from tests.forges.loopback import READER, WRITER, RefusalError
from tests.forges.samples import CRASHES, PANEL, SKIPS
from tests.support.panel import AFTER, BEFORE, finding, ids_by_title, is_merge, run_json, script
from tests.support.replies import status

FIXED = BEFORE.replace("sum(prices)", "sum(list(prices))")
EMPTY = finding("mean() divides by zero", line=6, quote="len(prices)", detail="An empty cart crashes.")


@pytest.fixture
def review(server, tmp_path_factory, monkeypatch):
    def run(forge, *findings, fixed=(), args=("--post",), complete=True):
        def rule(request):
            done = [each["title"] for each in fixed]
            groups = ids_by_title(request).items()
            rulings = [(ids, "fixed" if title in done else "confirmed") for title, ids in groups]
            return {"groups": [{"ids": ids, "ruling": ruling, "reason": "Checked."} for ids, ruling in rulings]}

        monkeypatch.setenv("ENSEMBLE_HOME", str(tmp_path_factory.mktemp("runner")))
        server.requests.clear()
        script(server, {"findings": list(findings)}, rule)
        code, result = run_json("review", *PANEL, "--pr", forge.pull_url, *args)
        assert (result["problems"] == []) == complete, result["problems"]
        return code, result

    return run


def numbered(findings):
    return {each["number"]: each["title"] for each in findings}


def is_closed(forge, thread):
    return thread.resolved if forge.resolves else "resolve it by hand" in thread.body


def test_a_finding_blocks_until_it_is_fixed_and_then_its_thread_is_closed(forge, review):
    _, first = review(forge, SKIPS)
    forge.push({"cart.py": "# moved\n" * 3 + AFTER}, force=True)
    code, missed = review(forge)
    assert (code, numbered(missed["findings"]), missed["findings"][0]["since"]) == (1, {1: SKIPS["title"]}, first["id"])
    assert "Changes requested" in forge.summary and "still open" in forge.summary
    assert not is_closed(forge, *forge.threads)

    head = forge.push({"cart.py": FIXED}, force=True)
    code, mended = review(forge, fixed=[SKIPS])
    (thread,) = forge.threads
    assert (code, numbered(mended["fixed"])) == (0, {1: SKIPS["title"]})
    assert is_closed(forge, thread) and f"Fixed as of {head[:7]}" in thread.body and SKIPS["title"] in thread.body
    assert "Approved" in forge.summary and "Fixed since" in forge.summary

    forge.push({"cart.py": AFTER})
    assert review(forge, SKIPS)[0] == 1
    assert forge.threads[0] == thread and not is_closed(forge, forge.threads[1])


def test_a_writer_dismisses_by_replying_and_the_arbiter_hears_why(forge, review, server):
    review(forge, SKIPS)
    forge.reply(0, "/dismiss It is fine.", READER)
    forge.reply(0, "Should we dismiss this?", WRITER)
    code, result = review(forge)
    assert code == 1 and "takes write access" in str(result["notes"])

    forge.reply(0, "/dismiss 1 The first entry is a header.", WRITER)
    code, result = review(forge)
    assert (code, result["findings"][0]["reason"]) == (0, f"Dismissed by @{WRITER}: The first entry is a header.")
    assert is_closed(forge, *forge.threads)

    forge.push({"cart.py": AFTER + "# more\n"})
    code, result = review(forge, SKIPS, CRASHES)
    assert {each["title"]: each["standing"] for each in result["findings"]} == {
        SKIPS["title"]: "dismissed",
        CRASHES["title"]: "confirmed",
    }
    assert any("The first entry is a header." in each.text for each in server.requests if is_merge(each))
    assert (review(forge)[0], len(forge.threads)) == (1, 2)


def test_a_finding_without_a_thread_is_dismissed_by_number_but_never_in_advance(forge, review):
    review(forge, SKIPS | {"quote": "not_in_the_code()"})
    assert not forge.threads and "### 1" in forge.summary
    forge.say("/dismiss 2 A slip of the finger.", WRITER)
    forge.say("/dismiss 1 Invented.", WRITER)
    forge.push({"cart.py": AFTER + "# more\n"})
    for _ in range(2):
        code, result = review(forge, CRASHES)
        assert (code, {each["number"]: each["standing"] for each in result["findings"]}[1]) == (1, "dismissed")


def test_comments_of_the_first_release_are_remembered_numbered_and_closed(forge, review):
    record = {name: SKIPS[name] for name in ("title", "file", "line", "quote", "detail", "fix")}
    marker = f"<!-- ensemble:finding {base64.b64encode(json.dumps(record).encode()).decode()} -->"
    summary = (
        "<!-- ensemble:summary -->\n\n## Ensemble: Changes requested\n\nCommented in the diff:\n\n"
        f"- **high** · `cart.py:2` · {SKIPS['title']}\n\n### {EMPTY['title']}\n\n"
        "**medium** · `cart.py:6` · raised by alpha\n\nAn empty cart crashes.\n\n<details>\n</details>\n"
    )
    with closing(_forge_at(find_address(forge.pull_url, Path.cwd()))) as api:
        body = f"{marker}\n\n**high** · {SKIPS['title']}\n\n{SKIPS['detail']}\n"
        api.add_review(api.pull_request().head, "Review", [InlineComment(api.files()[0], "new", 2, 2, body)])
        api.add_comment(summary)

    code, result = review(forge)
    assert (code, numbered(result["findings"])) == (1, {1: SKIPS["title"], 2: EMPTY["title"]})
    assert [each["severity"] for each in result["findings"]] == ["high", "medium"]
    assert [each.body.count(SKIPS["title"]) for each in forge.threads if "**Finding 1**" in each.body] == [1]
    forge.push({"cart.py": FIXED})
    assert review(forge, fixed=[SKIPS])[0] == 0 and is_closed(forge, forge.threads[0])


def test_a_record_in_someone_elses_comment_counts_for_nothing(forge, review):
    review(forge)
    forge.say(clean := forge.summary, WRITER)
    forge.push({"cart.py": AFTER + "# more\n"})
    review(forge, SKIPS)
    forge.say(clean, READER)
    assert review(forge)[0] == 1


def test_the_memory_is_read_without_posting_and_outlives_a_deleted_summary(github, review):
    review(github, SKIPS)
    github.requests.clear()
    assert (review(github, args=())[0], github.writes) == (1, [])
    github.conversation.clear()
    assert numbered(review(github, CRASHES)[1]["findings"]) == {1: SKIPS["title"], 2: CRASHES["title"]}


def test_a_force_push_of_other_work_does_not_drop_a_finding_unchecked(github, review):
    review(github, SKIPS)
    github.push({"other.py": "rewritten = True\n"}, force=True)
    code, result = review(github, fixed=[SKIPS])
    assert (code, numbered(result["fixed"])) == (0, {1: SKIPS["title"]}) and github.threads[0].resolved


def test_a_run_that_fails_or_is_skipped_forgets_nothing(github, review, server):
    review(github, SKIPS | {"quote": "not_in_the_code()"})
    github.push({"cart.py": AFTER + "# more\n"})
    server.respond = lambda request: status(401)
    assert run_json("review", *PANEL, "--pr", 7, "--post")[0] == 3
    assert numbered(review(github)[1]["findings"]) == {1: SKIPS["title"]}
    github.push({"uv.lock": "x\n"}, force=True)
    run_json("review", *PANEL, "--pr", 7, "--post")
    github.push({"cart.py": AFTER})
    assert numbered(review(github)[1]["findings"]) == {1: SKIPS["title"]}


def test_a_thread_that_could_not_be_closed_is_closed_by_the_next_review(github, review):
    def break_off(method, path):
        if method == "PATCH" and "/pulls/" in path:
            raise RefusalError(502, "Server Error")

    review(github, SKIPS)
    github.push({"cart.py": FIXED})
    github.before = break_off
    assert review(github, fixed=[SKIPS], complete=False)[0] == 3
    github.before = lambda method, path: None
    assert review(github, fixed=[SKIPS])[0] == 0 and "> Fixed" in github.threads[0].body


def test_the_thread_of_a_dismissed_finding_is_closed_even_if_its_code_is_gone(github, review):
    review(github, SKIPS)
    github.reply(0, "/dismiss Meant so.", WRITER)
    github.push({"cart.py": FIXED})
    assert review(github)[0] == 0 and github.threads[0].resolved


def test_deleting_a_dismissal_opens_the_finding_again(github, review):
    review(github, SKIPS)
    github.reply(0, "/dismiss Meant so.", WRITER)
    assert review(github)[0] == 0
    github.inline.pop()
    assert review(github)[0] == 1 and [each.resolved for each in github.threads] == [True, False]


def test_a_fresh_review_keeps_the_threads_that_it_finds_again_and_closes_the_others(github, review):
    review(github, SKIPS, EMPTY | {"line": 5, "quote": "def mean(prices):"})
    code, result = review(github, SKIPS, args=("--post", "--fresh"))
    kept, dropped = sorted(github.threads, key=lambda each: each.line)
    assert (code, kept.resolved, dropped.resolved) == (1, False, True)
    assert f"**Finding {result['findings'][0]['number']}**" in kept.body
    assert len(review(github)[1]["findings"]) == 1


def test_a_token_that_cannot_resolve_says_so_on_the_comment_once(github, review):
    github.resolves = False
    review(github, SKIPS)
    github.push({"cart.py": FIXED})
    for _ in range(2):
        assert review(github, fixed=[SKIPS])[0] == 0
    assert github.threads[0].body.count("resolve it by hand") == 1


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("/dismiss", "."),
        ("/dismiss 404 is right here", ": 404 is right here"),
        ("@ensemble dismiss: meant\r\nso", ": meant so"),
        ("Dismiss: #1, a header", ": a header"),
        ("> /dismiss 1 REASON\n\nNo, it is real.", None),
        ("/dismissed too early", None),
    ],
)
def test_what_counts_as_a_dismissal(reply, reason, github, review):
    review(github, SKIPS)
    github.reply(0, reply, WRITER)
    (found,) = review(github)[1]["findings"]
    assert found["reason"] == f"Dismissed by @{WRITER}{reason}" if reason else found["standing"] == "confirmed"


def test_a_reply_must_say_which_of_two_findings_in_one_thread_it_means(gitea, review):
    review(gitea, SKIPS, CRASHES)
    gitea.reply(0, "/dismiss Meant so.", WRITER)
    assert [each["standing"] for each in review(gitea)[1]["findings"]] == ["confirmed"] * 2
    gitea.reply(0, "/dismiss 2 Meant so.", WRITER)
    assert {each["number"]: each["standing"] for each in review(gitea)[1]["findings"]} == {
        1: "confirmed",
        2: "dismissed",
    }


def test_a_team_that_only_reads_cannot_dismiss_on_gitea(gitea, review):
    gitea.api("POST", "/orgs", {"username": "guild"})
    units = {"repo.code": "read", "repo.pulls": "read", "repo.issues": "read"}
    team = {"name": "readers", "permission": "read", "includes_all_repositories": True, "units_map": units}
    gitea.api("PUT", f"/teams/{gitea.api('POST', '/orgs/guild/teams', team)['id']}/members/{READER}")
    forge = Gitea(gitea.url, gitea.tokens, gitea.repo, "guild")
    forge.push({"cart.py": AFTER})
    review(forge, SKIPS)
    forge.reply(0, "/dismiss Fine.", READER)
    code, result = review(forge)
    assert code == 1 and "administrator" in str(result["notes"])
    forge.call("PUT", "collaborators/reviewer", {"permission": "admin"})
    assert review(forge)[0] == 1
    forge.reply(0, "/dismiss Fine.", WRITER)
    assert review(forge)[0] == 0


def test_a_persons_pending_review_on_gitea_is_not_published(gitea, server):
    draft = {"event": "PENDING", "body": "Draft", "comments": [{"path": "cart.py", "new_position": 2, "body": "Hm"}]}
    gitea.call("POST", "pulls/1/reviews", draft, "reviewer")
    script(server, {"findings": [SKIPS]})
    code, result = run_json("review", *PANEL, "--pr", gitea.pull_url, "--post")
    assert (code, gitea.threads) == (3, []) and "pending review" in result["problems"][0]


def test_a_record_that_is_too_large_loses_words_but_no_finding():
    noise = random.Random(1)
    found = [Finding(title="Bug", number=n, detail=noise.randbytes(2000).hex()) for n in range(1, 61)]
    files = {"a.py": noise.randbytes(50_000).hex()}
    memory = Memory(run="r", last_number=60, findings=[Tracked(finding=each) for each in found], files=files)
    marker = SummaryRecord(memory=memory).marker(40_000)
    kept = summary_record(Comment(1, marker, Account(1, "reviewer"), True)).memory
    assert (len(marker) < 41_000, kept.files, len(kept.findings), kept.last_number) == (True, {}, 60, 60)
