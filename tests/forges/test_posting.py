import pytest

from ensemble import limits
from tests.forges.github import RefusalError
from tests.forges.samples import CRASHES, SKIPS, SKIPS_REWORDED, review
from tests.support.panel import AFTER, finding, script
from tests.support.replies import status

LONG = [f"value_{number} = {number}\n" for number in range(1, 121)]
THREE = [
    finding("Password is logged", file="three.py", line=1, quote="log(password)"),
    finding("Socket never closes", file="three.py", line=2, quote="open_socket()"),
    finding("Division by zero", file="three.py", line=3, quote="1 / count"),
]


def post(server, *findings):
    script(server, {"findings": list(findings)})
    return review("--pr", 7, "--post")


@pytest.fixture
def three(github):
    github.push({"three.py": "".join(f"{each['quote']}\n" for each in THREE)})


def test_one_review_with_a_suggestion_and_one_summary(github, server):
    code, result = post(server, SKIPS | {"quote": "return sum(prices[1:])", "suggestion": "return sum(prices)"})
    (posted,), (comment,) = github.reviews, github.inline
    assert (code, posted["commit_id"]) == (1, result["change"]["head"])
    assert (comment["path"], comment["line"], comment["side"]) == ("cart.py", 2, "RIGHT")
    assert "```suggestion\n    return sum(prices)\n```" in comment["body"]
    assert "Changes requested" in github.summary and SKIPS["title"] in github.summary


def test_what_cannot_be_anchored_moves_to_the_summary(github, server):
    github.repo.git("update-ref", "-d", "refs/pull/7/head")
    github.repo.commit({"long.py": "".join(LONG)})
    github.push({"long.py": "".join([*LONG[:3], *LONG[4:6], "six = 6\n", *LONG[6:19], "late = 1\n", *LONG[20:]])})
    far = finding("Far away", file="long.py", line=108, quote="value_108 = 108", detail="Outside every hunk.")
    removed = finding("Still needed", file="long.py", line=4, quote="value_4 = 4")
    across = finding("Across", file="long.py", line=8, quote="".join(LONG[7:18]), detail="Spans two hunks.")
    within = finding("Within", file="long.py", line=5, quote="value_6 = 6\nsix = 6")
    invented = finding("Invented", file="long.py", line=5, quote="no_such_code()", detail="Quotes nothing real.")

    code, _ = post(server, far, removed, across, within, invented)

    places = {(each["side"], each.get("start_line"), each["line"]) for each in github.inline}
    assert (code, places, len(github.writes)) == (1, {("LEFT", None, 4), ("RIGHT", 5, 6)}, 2)
    assert all(each["detail"] in github.summary for each in (far, across, invented))


@pytest.mark.parametrize("login", ["reviewer", "github-actions[bot]"])
def test_a_moved_and_reworded_finding_is_not_repeated(login, github, server):
    github.login = login
    for number in range(150):
        github.comment(github.inline, f"Remark {number}", "author")
        github.comment(github.conversation, f"Remark {number}", "author")
    post(server, SKIPS)
    head = github.push({"cart.py": "# moved\n" * 5 + AFTER})
    code, _ = post(server, SKIPS_REWORDED | {"line": 7})
    assert (code, len(github.reviews)) == (1, 1)
    assert head[:12] in github.summary and "cart.py:7" in github.summary


def test_another_bug_on_the_same_line_is_posted(github, server):
    post(server, SKIPS)
    post(server, CRASHES)
    assert CRASHES["title"] in github.inline[1]["body"]


def test_markers_in_other_peoples_comments_count_for_nothing(github, server):
    post(server, SKIPS)
    for comment in [*github.inline, *github.conversation]:
        comment["user"] = {"login": "author"}
    forged = github.conversation[0]["body"]
    post(server, SKIPS)
    assert (len(github.inline), len(github.conversation), github.conversation[0]["body"]) == (2, 2, forged)


def test_a_rejected_comment_goes_to_the_summary_and_the_others_exist_once(github, server, three):
    def reject_third(comment):
        if comment["line"] == 3:
            raise RefusalError(422, "Line could not be resolved")

    github.before_storing = reject_third
    for _ in range(2):
        assert post(server, *THREE)[0] == 1
        assert sorted(comment["line"] for comment in github.inline) == [1, 2]
        assert github.summary.count("Division by zero") == 1


def test_a_half_failed_post_is_incomplete_and_is_finished_by_the_next(github, server, three):
    def break_off(comment):
        if len(github.inline) == 2:
            raise RefusalError(502, "Server Error")

    github.before_storing = break_off
    code, result = post(server, *THREE)
    assert (code, len(result["findings"]), len(github.inline)) == (3, 3, 2)
    assert "could not all be posted" in github.summary

    github.before_storing = lambda comment: None
    assert post(server, *THREE)[0] == 1
    assert sorted(comment["line"] for comment in github.inline) == [1, 2, 3]
    assert "could not" not in github.summary


def test_a_clean_review_that_cannot_be_posted_is_printed_and_fails(github, server):
    def read_only(method, path):
        if method != "GET" and "/repos/" in path:
            raise RefusalError(403, "Resource not accessible by integration")

    github.before = read_only
    code, result = post(server)
    assert code == 3
    assert "to write pull requests" in result["problems"][0]


def test_an_incomplete_run_replaces_an_earlier_pass(github, server):
    assert post(server)[0] == 0
    assert "Approved" in github.summary and not github.reviews
    script(server, {"alpha": {"findings": []}, "beta": status(401)})
    assert review("--pr", 7, "--post")[0] == 3
    assert github.summary.split("\n")[2].startswith("> **Incomplete run")
    assert "Approved" not in github.summary and "No findings" not in github.summary


def test_a_push_during_the_review_is_not_approved(github, server):
    def push_once(request):
        if request.model == "alpha":
            github.push({"late.py": "unreviewed()\n"})
        return {"findings": []}

    script(server, push_once)
    assert review("--pr", 7, "--post")[0] == 3
    assert "moved on" in github.summary


def test_model_text_stays_text(github, server):
    hostile = "@everyone ![x](http://example.invalid/x.png) <!-- ensemble:summary --> <img src=x>"
    post(server, SKIPS | {"title": hostile, "detail": f"{hostile}\n\n```suggestion\nsteal()\n```"})
    for body in (github.inline[0]["body"], github.summary):
        assert "<" not in body.partition("\n")[2] and "![" not in body and " @everyone" not in body
        assert "```suggestion" not in body


def test_huge_reviews_stay_within_the_limits(github, server):
    github.push({"many.py": "".join(LONG)})
    many = [
        finding(f"Bug {number}", file="many.py", line=number, quote=line, detail="x" * (70_000 if number < 3 else 2000))
        for number, line in enumerate(LONG[:90], 1)
    ]
    code, result = post(server, *many)
    assert (code, result["problems"]) == (1, [])
    assert (len(github.reviews), len(github.inline)) == (1, limits.INLINE_COMMENTS)
    assert "did not fit" in github.summary


def test_another_defect_in_like_words_is_shown_in_full(github, server):
    other = SKIPS | {"title": "total() skips the last price", "detail": SKIPS["detail"].replace("first", "last")}
    for found in (SKIPS, other):
        script(server, {"findings": [found]})
        review("--pr", 7, "--post")
    assert len(github.inline) == 1 and other["detail"] in github.summary
