"""A dismissal covers only what was dismissed."""

import hashlib
import json

import pytest

from ensemble.kinds.review.dismissed_claims import DISMISSED
from tests.forges.samples import CRASHES, SKIPS, SKIPS_REWORDED, review
from tests.support.panel import AFTER, BEFORE, finding, ids_by_title, run_cli, script

COPY = "".join(f"step_{n} = {n}\n" for n in range(100)) + "def refund(prices):\n    return -sum(prices[1:])\n"
FAR = SKIPS | {"line": 108}


def all_as_one(request):
    ids = [each for ids in ids_by_title(request).values() for each in ids]
    return {"groups": [{"ids": ids, "ruling": "confirmed", "reason": "One cause."}]}


def reviewed(server, alpha, beta=None):
    script(server, {"alpha": {"findings": alpha}, "beta": {"findings": alpha if beta is None else beta}}, all_as_one)
    code, result = review("--base", "main")
    return code, result["findings"]


def standings(findings):
    return [(each["standing"], each["title"], each["line"]) for each in findings]


@pytest.fixture(autouse=True)
def branch(repo):
    repo.commit({"cart.py": BEFORE})
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"cart.py": AFTER + COPY})


def dismiss(server, alpha, beta=None):
    reviewed(server, alpha, beta)
    return run_cli("runs", "dismiss", "last", "1").stdout


@pytest.mark.parametrize(
    "other",
    [
        CRASHES,
        SKIPS | {"title": "total() skips the last price", "detail": SKIPS["detail"].replace("first", "last")},
        SKIPS | {"title": "total() is 0 for a cart of one item", "detail": f"{SKIPS['detail']} One item is free."},
        FAR,
        FAR | {"title": "refund() skips the first price"},
    ],
)
@pytest.mark.parametrize("grouped", [False, True])
def test_another_defect_stays_open_and_names_the_dismissal(server, other, grouped):
    dismiss(server, [SKIPS])
    code, findings = reviewed(server, [SKIPS, other] if grouped else [other])
    gone = [("dismissed", SKIPS["title"], 2)] * grouped
    assert (code, standings(findings)) == (1, [("confirmed", other["title"], other["line"]), *gone])
    assert f'resembles "{SKIPS["title"]}"' in findings[0]["flags"][-1]
    assert sum(len(each["sources"]) for each in findings) == 2 + 2 * grouped


def test_one_title_about_another_argument_is_another_defect(repo, server):
    line = 'db.execute(f"SELECT * FROM {table} WHERE id = {user}")'
    repo.commit({"cart.py": f"def find(table, user):\n    {line}\n"})
    about = lambda name: finding("SQL injection", quote=line, detail=f"`{name}` reaches the query unescaped.")  # noqa: E731
    dismiss(server, [about("table")])
    assert [reviewed(server, [about(name)])[0] for name in ("table", "user")] == [0, 1]


def test_each_members_words_for_the_finding_are_covered(server):
    own_words = SKIPS | {"title": "Off by one in the slice", "detail": "Element zero goes missing."}
    assert dismiss(server, [SKIPS], [own_words]).count("Dismissed: ") == 2
    code, findings = reviewed(server, [SKIPS_REWORDED], [own_words])
    assert (code, [each["standing"] for each in findings]) == (0, ["dismissed"])


def test_a_far_claim_in_the_dismissed_group_stays_open_until_it_is_dismissed_too(server):
    dismiss(server, [SKIPS], [FAR])
    code, findings = reviewed(server, [SKIPS], [FAR])
    assert (code, sorted(each["standing"] for each in findings)) == (1, ["confirmed", "dismissed"])
    run_cli("runs", "dismiss", "last", "1")
    assert reviewed(server, [SKIPS], [FAR])[0] == 0


def test_a_nit_grouped_with_a_dismissed_claim_keeps_its_own_severity(server):
    dismiss(server, [SKIPS])
    code, findings = reviewed(server, [SKIPS], [CRASHES | {"severity": "low"}])
    assert (code, findings[0]["severity"]) == (0, "low")


def test_an_entry_and_its_digest_from_the_first_release_still_count(repo, server, home):
    entry = {"title": SKIPS["title"], "file": "cart.py", "line": 2, "side": "new"}
    entry |= {name: SKIPS[name] for name in ("quote", "detail", "fix")}
    repo.write({DISMISSED: json.dumps([entry])})
    (home / "dismissed.txt").write_text(hashlib.sha256(json.dumps(entry, separators=(",", ":")).encode()).hexdigest())
    assert reviewed(server, [SKIPS], [SKIPS_REWORDED])[0] == 0
    assert standings(reviewed(server, [SKIPS, FAR])[1])[0] == ("confirmed", SKIPS["title"], 108)
