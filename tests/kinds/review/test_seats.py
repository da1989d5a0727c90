"""What each member is told, and findings outside the changed lines."""

import pytest

from tests.support.panel import AFTER, BEFORE, SEATS, finding, run_cli, run_json, script


@pytest.mark.parametrize(
    ("written", "after", "cause"),
    [
        ("cart.py:2", AFTER, {"file": "cart.py", "line": 2, "side": "new"}),
        ("./cart.py:4 (total)", AFTER, {"file": "cart.py", "line": 2, "side": "new"}),
        ("cart.py:5", BEFORE.partition("\n\n")[0] + "\n", {"file": "cart.py", "line": 5, "side": "old"}),
        ("till.py:1", AFTER, None),
        (["odd"], AFTER, None),
    ],
)
def test_a_finding_in_a_caller_stays_there_and_names_the_changed_line(repo, server, written, after, cause):
    repo.commit({"cart.py": BEFORE, "till.py": "charge(mean(prices))\n"})
    repo.write({"cart.py": after})
    script(server, {"findings": [finding(file="till.py", line=1, quote="charge(mean(prices))", caused_by=written)]})
    (found,) = run_json("review", *SEATS)[1]["findings"]
    assert (found["file"], found["line"], found["caused_by"]) == ("till.py", 1, cause)
    assert ("caused by the changed line: cart.py:" in server.requests[-1].text) == bool(cause)


def test_a_finding_on_a_changed_line_is_its_own_cause(repo, server):
    repo.commit({"cart.py": BEFORE})
    repo.write({"cart.py": AFTER})
    script(server, {"findings": [finding(caused_by="cart.py:2")]})
    assert run_json("review", *SEATS)[1]["findings"][0]["caused_by"] is None


@pytest.mark.parametrize("seats", [1, 2, 3, 4])
def test_the_seats_share_one_prompt_and_between_them_every_emphasis(repo, server, seats):
    repo.commit({"cart.py": BEFORE})
    repo.write({"cart.py": AFTER})
    script(server, {"findings": []})
    preview = run_cli("review", "--dry-run", *(SEATS * 2)[: 2 * seats]).stdout
    run_json("review", *(SEATS * 2)[: 2 * seats])
    shared, own = zip(*(request.text.split("go deepest on this:\n") for request in server.requests), strict=True)
    assert len(set(shared)) == 1 and "sum(prices[1:])" in shared[0]
    emphases = [line for text in own for line in text.splitlines()]
    assert (len(set(own)), len(set(emphases)), len(emphases)) == (min(seats, 3), 3, max(seats, 3))
    assert all(line in preview for line in emphases)
