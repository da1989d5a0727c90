import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.matching.grouping import group_findings, match_findings, repeated_findings, same_finding
from ensemble.results import Finding, Source

RACE = "Race condition: the counter is incremented without holding the lock"
RACE_REWORDED = "Concurrent calls increment the counter outside the lock and lose updates"
OVERFLOW = "The 32-bit total wraps around after two billion requests"


def said(member, title, **fields):
    return Finding(title=title, sources=[Source(member=member, index=0)], **fields)


def joined(a, b):
    return len(group_findings([a, b])) == 1


@pytest.mark.parametrize(
    ("first", "second", "other"),
    [
        (RACE, RACE_REWORDED, OVERFLOW),
        ("SQL injection", "Possible SQL injection in the login query", "Query result is never closed"),
        ("`parseConfig` crashes on empty files", "Crash in parse_config if the file is empty", "`parseConfig` is slow"),
        (
            "Die Datenbankverbindung wird bei einem Fehler nicht geschlossen",
            "Im Fehlerfall wird die Verbindung zur Datenbank nie geschlossen",
            "Das Passwort wird bei der Anmeldung nicht geprüft",
        ),
        ("Деление на ноль при пустом списке", "Пустой список приводит к делению на ноль", "Пароль попадает в журнал"),
        ("列表为空时会发生除零错误", "空列表导致除零错误", "密码以明文写入日志"),
        (
            "ファイルハンドルが閉じられていません",
            "ファイルハンドルを閉じていないためリークする",
            "パスワードが検証されていません",
        ),
    ],
)
def test_rewordings_join_and_another_bug_on_the_line_does_not(first, second, other):
    a, b, c = (
        said(member, title, file="a.py", line=5) for member, title in zip("abc", (first, second, other), strict=True)
    )
    assert joined(a, b) and not joined(a, c) and not joined(b, c)
    assert sorted(map(sorted, group_findings([a, b, c]))) == [[0, 1], [2]]


@pytest.mark.parametrize(
    ("place", "same"),
    [
        ({"file": "src/a.py", "line": 14}, True),
        ({"file": ".\\src\\a.py"}, True),
        ({"file": "a.py", "line": 10}, True),
        ({}, True),
        ({"file": "src/a.py", "line": 200}, False),
        ({"file": "src/b.py", "line": 10}, False),
        ({"file": "lib/a.py", "line": 10}, False),
        ({"file": "src/b.py", "detail": "It is called from a.py."}, True),
    ],
)
def test_the_same_words_elsewhere_are_another_bug(place, same):
    assert joined(said("a", RACE, file="src/a.py", line=10), said("b", RACE, **place)) is same


def test_a_finding_without_a_place_does_not_bridge_two_files():
    assert len(group_findings([said("a", RACE, file="a.py"), said("b", RACE), said("c", RACE, file="b.py")])) == 2


def test_one_sentence_about_two_functions_is_two_bugs():
    assert not joined(said("a", "SQL injection in find_user"), said("b", "SQL injection in find_order"))


def test_a_shared_name_alone_joins_nothing():
    assert not joined(said("a", "SQL injection in find_user_by_email"), said("b", "find_user_by_email leaks a cursor"))


def test_a_members_own_findings_join_only_as_copies():
    assert not joined(said("a", RACE), said("a", RACE_REWORDED))
    assert joined(said("a", RACE), said("a", RACE))


def test_the_fullest_wording_comes_first():
    assert group_findings([said("a", RACE), said("b", RACE, detail="Two threads read the same value.")]) == [[1, 0]]


def test_every_bug_is_matched_among_a_thousand_alike():
    findings = [
        said(member, f"{words} handler_{number}", file="a.py")
        for number in range(500)
        for member, words in (("a", "Missing null check in"), ("b", "No check for null in"))
    ]
    assert sorted(map(sorted, group_findings(findings))) == [[index, index + 1] for index in range(0, 1000, 2)]


TITLES = st.lists(st.sampled_from(["lock", "counter", "null", "leak", "get_user", "the", "!"]), max_size=5).map(
    " ".join
)
FINDINGS = st.builds(
    said,
    st.sampled_from("abc"),
    TITLES,
    file=st.sampled_from([None, "a.py", "b.py"]),
    line=st.sampled_from([None, 1, 30]),
)


@given(st.lists(FINDINGS, max_size=20), st.randoms())
def test_order_and_member_names_change_nothing(findings, random):
    def contents(items):
        groups = group_findings(items)
        assert sorted(index for group in groups for index in group) == list(range(len(items)))
        return sorted([repr((items[i].title, items[i].file, items[i].line)) for i in group] for group in groups)

    names = dict(zip("abc", "zyx", strict=True))
    renamed = [said(names[f.members[0]], f.title, file=f.file, line=f.line) for f in findings]
    random.shuffle(renamed)
    assert contents(renamed) == contents(findings)


@given(TITLES, FINDINGS)
def test_being_in_one_place_never_keeps_findings_apart(title, other):
    elsewhere = said("z", title, file="a.py", line=20)
    beside = said("z", title, file=other.file, line=other.line)
    assert joined(beside, other) >= joined(elsewhere, other)


def test_parts_repeat_a_finding_by_a_named_cause_or_the_same_title():
    caller = "`load_user` now returns None, which this caller does not handle"
    findings = [
        said("a", caller, file="a.py", part=0),
        said("a", caller, file="b.py", part=1),
        said("a", "Missing null check", file="c.py", part=0),
        said("a", "Missing null check", file="d.py", part=1),
    ]
    assert sorted(map(sorted, repeated_findings(findings))) == [[0, 1], [2, 3]]
    assert len(repeated_findings([findings[0], findings[1].model_copy(update={"part": 0})])) == 2


def test_an_earlier_finding_is_recognised_reworded_and_moved():
    before = said("a", RACE, file="a.py", line=10, quote="total += 1")
    assert same_finding(before, said("a", RACE_REWORDED, file="a.py", line=15, quote="total += 1"))
    assert same_finding(before, said("a", RACE, file="a.py", line=300, quote="total += 1"))
    assert not same_finding(before, said("a", OVERFLOW, file="a.py", line=10, quote="total += 1"))
    assert not same_finding(before, said("a", RACE, file="b.py", line=10, quote="total += 1"))
    assert not same_finding(before, said("a", RACE, file="a.py", line=300, quote="hits += 1"))


def test_one_earlier_finding_matches_only_its_best_successor():
    at = [said("a", RACE, file="a.py", line=line, quote="total += 1") for line in (10, 200, 12)]
    assert match_findings(at[:1], at[1:]) == {1: 0}
