import json
import os

import pytest

import ensemble
from ensemble.kinds.review.grounding import NO_QUOTE, NOT_FOUND, PARTLY_FOUND, UNTOUCHED, QuoteLocator
from ensemble.repo.change.change import Target, load_change
from ensemble.results import Finding
from tests.support.panel import SEATS, finding, run_json, script, small_change
from tests.support.runs import write_agent

PADDING = "".join(f"filler_{n} = {n}\n" for n in range(200))
BEFORE = f"def pay(order):\n    check(order)\n    charge(order)\n    log(order)\n{PADDING}far_away = setting()\n"
AFTER = BEFORE.replace("    check(order)\n    charge(order)", "    log(order)\n    charge(order, twice=True)")


@pytest.fixture
def check(repo):
    repo.commit({"shop/pay.py": BEFORE})
    repo.write({"shop/pay.py": AFTER})
    change = load_change(repo.root, Target())

    def checked(**fields):
        found = Finding(**{"title": "Bug", "file": "shop/pay.py", "line": 99, **fields})
        QuoteLocator(change.files, change.files, change.snapshot, may_read=lambda path: True).check(found)
        return found

    yield checked
    change.close()


@pytest.mark.parametrize(
    ("fields", "lines", "side", "flags"),
    [
        ({"quote": "charge(order,twice=True)"}, (3, 3), "new", []),
        ({"quote": "3 +    charge(order, twice=True)"}, (3, 3), "new", []),
        ({"quote": "twice=True", "file": "b/shop/pay.py"}, (3, 3), "new", []),
        ({"quote": "twice=True", "file": "shop/../shop/pay.py"}, (3, 3), "new", []),
        ({"quote": "twice=True", "file": "wrong.py"}, (3, 3), "new", []),
        ({"quote": "log(order)\n\ncharge(order, twice=True)"}, (2, 3), "new", []),
        ({"quote": "check(order)"}, (2, 2), "old", []),
        ({"quote": "log(order)", "line": 4}, (4, 4), "new", [UNTOUCHED]),
        ({"quote": "log(order)", "line": 3}, (2, 2), "new", []),
        ({"quote": "far_away = setting()"}, (205, 205), "new", [UNTOUCHED]),
        ({"quote": "charge(order, twice=True)\ninvented()"}, (3, 3), "new", [PARTLY_FOUND]),
        ({"quote": "refund(order)"}, (99, None), "new", [NOT_FOUND]),
        ({"quote": ""}, (99, None), "new", [NO_QUOTE]),
    ],
)
def test_the_quote_fixes_the_place(check, fields, lines, side, flags):
    found = check(**fields)
    assert (found.file, (found.line, found.end_line), found.side, found.flags) == ("shop/pay.py", lines, side, flags)


def test_a_suggestion_is_kept_only_where_it_can_be_applied(check):
    assert check(quote="charge(order, twice=True)", suggestion="charge(order)").suggestion == "    charge(order)"
    assert check(quote="twice=True", suggestion="twice=False").suggestion == ""
    assert check(quote="check(order)", suggestion="check(order)").suggestion == ""


@pytest.mark.parametrize("words", ["Charge it only once.", "charge(order"])
def test_a_suggestion_that_would_break_the_file_stays_as_advice(check, words):
    found = check(quote="charge(order, twice=True)", suggestion=words)
    assert (found.suggestion, found.fix) == ("", words)


def test_the_arbiter_is_told_and_nothing_is_dropped(server, repo):
    small_change(repo)
    script(server, {"findings": [finding("Invented", quote="drop_table()"), finding("Old", quote="len(prices)")]})
    _, result = run_json("review", *SEATS)
    assert all(text in server.requests[-1].text for text in (NOT_FOUND, UNTOUCHED, "2 +    return sum(prices[1:])"))
    assert len(result["findings"]) == 2


@pytest.fixture
def cites_outside(server, repo):
    repo.commit({"src/cart.py": "total = 0\n", "vault/terms.py": "margin = 41\nrebate = 17\n"})
    repo.write({"src/cart.py": "total = 1\n"})

    def review(*args, **fields):
        script(server, {"findings": [finding(**{"file": "vault/terms.py", "line": 1, "quote": "margin"} | fields)]})
        code, result = run_json(*args, *SEATS)
        assert (code, len(result["findings"])) == (1, 1)
        return "rebate" in json.dumps(result) + server.requests[-1].text

    return review


@pytest.mark.parametrize("fields", [{}, {"quote": ""}, {"file": "src/../vault/terms.py"}])
def test_a_file_outside_cwd_is_not_read_for_a_finding_that_cites_it(cites_outside, fields):
    assert cites_outside("review", **fields)
    assert not cites_outside("review", "--cwd", "src", **fields)


@pytest.mark.skipif(os.name != "posix", reason="makes a link")
def test_nor_through_a_link_that_the_change_adds(cites_outside, repo):
    (repo.root / "src/terms.py").symlink_to("../vault/terms.py")
    assert not cites_outside("review", "--cwd", "src", file="src/terms.py")


def test_nor_a_file_that_the_agent_may_not_read(cites_outside, home):
    write_agent(home, "careful", "output: review", "disallowedTools: Read(vault/**)")
    assert not cites_outside("@careful look")


async def test_nor_in_a_merge_of_files(cites_outside, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"findings": [finding(file="vault/terms.py", quote="margin")]}))
    for cwd, shown in ((None, True), ("src", False)):
        result = await ensemble.merge("review", [tmp_path / "a.json"], strategy="vote", cwd=cwd)
        assert ("rebate" in result.findings[0].code) == shown
