"""Small slips of users and arbiters."""

import pytest

from tests.support.panel import SEATS, finding, run_cli, run_json, script
from tests.support.replies import rate_limit

pytestmark = pytest.mark.usefixtures("change")


@pytest.mark.parametrize(
    ("word", "expected"),
    [("confirmed", [("confirmed", 3)]), ("dismissed", [("unconfirmed", 1), ("unconfirmed", 1), ("dismissed", 1)])],
)
def test_a_forgotten_repeat_joins_only_a_confirmed_finding(server, word, expected):
    script(server, {"findings": [finding()]}, {"groups": [{"ids": ["A1"], "ruling": word, "reason": "Why."}]})
    _, result = run_json("review", *SEATS)
    assert [(f["standing"], len(f["sources"])) for f in result["findings"]] == expected


def test_models_may_be_listed_with_commas(server):
    script(server, {"findings": []})
    _, result = run_json("review", "-m", "openai/alpha, openai/beta", "-m", "openai/gamma")
    assert [member["name"] for member in result["members"]] == ["alpha", "beta", "gamma"]


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["review", "HEAD~1", *SEATS], "--commit"),
        (["review", "../a.diff", *SEATS], "--diff"),
        (["why so?"], "ensemble ask"),
    ],
)
def test_an_argument_in_the_wrong_place_is_shown_the_right_one(server, args, advice):
    done = run_cli(*args)
    assert done.exit_code == 2 and advice in done.stderr


def test_a_timeout_names_the_rate_limit_behind_it(server):
    script(server, {"findings": []})
    run_json("review", "-m", "openai/alpha")  # loads litellm, which must not use up the timeout
    script(server, rate_limit(retry_after=60))
    _, result = run_json("review", "-m", "openai/alpha", "--fresh", "--timeout", 2)
    assert "Timed out after 2 s (rate limited" in result["members"][0]["error"]


@pytest.mark.parametrize(("strategy", "calls"), [("judge", 1), ("vote", 0)])
def test_a_dry_merge_estimates_and_calls_nobody(server, tmp_path, strategy, calls):
    (file := tmp_path / "a.md").write_text("1. It leaks\n2. It hangs")
    code, preview = run_json("merge", "review", file, "--dry-run", "--strategy", strategy, *SEATS)
    assert (code, preview["estimate"]["calls"], preview["notes"]) == (0, calls, ["Read 2 findings from a."])
    assert not server.requests
