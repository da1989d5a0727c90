import pytest

from tests.forges.gitlab import GitLab
from tests.forges.loopback import READER, RefusalError
from tests.forges.samples import CRASHES, PANEL, SKIPS, review
from tests.support.panel import AFTER, run_cli, script


def post(server, *findings):
    script(server, {"findings": list(findings)})
    return review("--pr", 7, "--post")


def test_a_suggestion_names_the_lines_above_its_comment(gitlab, server):
    lines = AFTER.split("\n\n")[0]
    post(server, SKIPS | {"line": 1, "quote": lines, "suggestion": "def total(prices):\n    return sum(prices)"})
    (thread,) = gitlab.threads
    assert thread.line == 2 and "```suggestion:-1+0\ndef total" in thread.body


def test_model_text_never_becomes_a_quick_action(gitlab, server):
    hostile = {"detail": "Bad.\n\n/approve\n\n```\n/close\n```", "suggestion": "x = 1\n/merge"}
    post(
        server,
        SKIPS | hostile | {"quote": "return sum(prices[1:])"},
        CRASHES | hostile | {"quote": "not_in_the_code()"},
    )
    assert "/approve" in gitlab.threads[0].body and "/approve" in gitlab.summary
    assert gitlab.quick_actions == [] and "```suggestion" not in gitlab.threads[0].body


def test_our_comments_are_found_on_later_pages(gitlab, server):
    for number in range(150):
        gitlab.say(f"Remark {number}", READER)
    for _ in range(2):
        assert post(server, SKIPS)[0] == 1
    assert len(gitlab.discussions) == 152


@pytest.mark.parametrize(("status", "code"), [(400, 1), (502, 3)])
def test_a_refused_comment_goes_to_the_summary_and_no_other_is_doubled(status, code, gitlab, server):
    def refuse(comment):
        if gitlab.threads:
            raise RefusalError(status, "No")

    gitlab.before_storing = refuse
    assert post(server, SKIPS, CRASHES)[0] == code
    (thread,) = gitlab.threads
    assert all(each["detail"] in thread.body + gitlab.summary for each in (SKIPS, CRASHES))
    gitlab.before_storing = lambda comment: None
    assert (post(server, SKIPS, CRASHES)[0], len(gitlab.threads)) == (1, 2)


def test_a_diff_that_gitlab_leaves_out_or_cuts_off_makes_the_run_incomplete(gitlab):
    gitlab.push({"other.py": "fine()\n", "third.py": "fine()\n"})
    gitlab.serves_git, gitlab.listed_files = False, 2
    gitlab.alter_file = lambda file: file | {"diff": "", "too_large": True} if file["new_path"] == "cart.py" else file
    code, result = review("--pr", 7)
    assert (code, {each["file"] for each in result["skipped"]}) == (3, {"cart.py", "(1 more)"})


def test_a_merge_request_without_a_diff_yet_is_refused(gitlab):
    gitlab.has_diff = False
    done = run_cli("review", *PANEL, "--pr", 7)
    assert done.exit_code == 2 and "still preparing" in done.stderr


def test_a_url_on_another_host_gets_no_token(gitlab):
    with GitLab(gitlab.repo) as other:
        other.is_private = False
        assert review("--pr", other.pull_url)[0] == 0
        done = run_cli("review", *PANEL, "--pr", other.pull_url, "--post")
    assert done.exit_code == 2 and f"GITLAB_URL={other.url}" in done.stderr
    assert {credential for *_, credential in other.requests} == {None}


@pytest.mark.parametrize("by", ["redirect", "link"])
def test_no_redirect_or_next_page_leads_to_another_host(by, gitlab):
    with GitLab(gitlab.repo) as other:

        def lead_away(method, path):
            if path.endswith("/discussions"):
                headers = {"Location": other.url + path, "Link": f'<{other.url}/elsewhere>; rel="next"'}
                raise RefusalError(302, "Moved", headers) if by == "redirect" else EmptyPage(headers)

        gitlab.before = lead_away
        done = run_cli("review", *PANEL, "--pr", 7)
    assert (done.exit_code, other.requests) == (2, []) and "another host" in done.stderr


class EmptyPage(RefusalError):
    def __init__(self, headers):
        self.reply = 200, [], headers


@pytest.mark.parametrize(("seconds", "code"), [(0, 0), (3600, 2)])
def test_a_rate_limit_is_waited_out_unless_that_takes_too_long(seconds, code, gitlab):
    def refuse_once(method, path):
        if len(gitlab.requests) == 1:
            raise RefusalError(429, "Retry later", {"Retry-After": seconds})

    gitlab.before = refuse_once
    done = run_cli("review", *PANEL, "--pr", 7)
    assert (done.exit_code, "try again in 3600 s" in done.stderr) == (code, bool(seconds))
