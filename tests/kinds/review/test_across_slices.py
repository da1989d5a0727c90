import pytest

from ensemble.kinds.review.callers import callers
from ensemble.kinds.review.slices import slice_change
from ensemble.repo.diff.filechange import FileChange, Hunk, Line
from tests.kinds.review.test_large_changes import added, large_change, paths
from tests.support.panel import SEATS, confirm_by_title, finding, ids_by_title, run_json, script
from tests.support.runs import take_calls

FIRST, LAST = "marker_0_0 ", "marker_39_99 "
CAUSE, EFFECT = "The timeout is now in milliseconds", "A timeout in seconds is passed where milliseconds are expected"


def reporting(titles):
    return lambda r: {"findings": [finding(title, quote=quote) for quote, title in titles.items() if quote in r.text]}


def ruling(ids, standing):
    return {"ids": ids, "ruling": standing, "reason": "Checked."}


def places(result):
    return [{f["file"], *(place["file"] for place in f["also_at"])} for f in result["findings"]]


@pytest.mark.parametrize("strategy", ["judge", "vote"])
def test_one_title_in_two_slices_is_one_finding_with_both_places(server, repo, strategy):
    large_change(repo)
    script(server, reporting(dict.fromkeys([FIRST, LAST], "Errors are swallowed")))
    _, result = run_json("review", *SEATS, "--strategy", strategy)
    assert places(result) == [{"app/part00.py", "app/part39.py"}]
    assert any(f"in {len(result['parts'])} slices" in note for note in result["notes"])
    assert take_calls(server).count("merge") == (2 if strategy == "judge" else 0)


def test_the_arbiter_joins_other_wordings_but_cannot_undo_their_rulings(server, repo):
    def arbiter(request):
        ids = ids_by_title(request)
        return (
            {"groups": [ruling(ids[CAUSE] + ids[EFFECT], "dismissed")]} if len(ids) > 1 else confirm_by_title(request)
        )

    large_change(repo)
    script(server, reporting({FIRST: CAUSE, LAST: EFFECT}), arbiter)
    code, result = run_json("review", *SEATS)
    assert (code, places(result), take_calls(server).count("merge")) == (1, [{"app/part00.py", "app/part39.py"}], 3)
    for again in (["runs", "merge", "last"], ["review", *SEATS]):
        assert (places(run_json(*again)[1]), take_calls(server)) == (places(result), [])


@pytest.mark.parametrize("titles", [("Errors are swallowed",) * 2, (CAUSE, EFFECT)])
def test_the_second_opinion_counts_two_members_in_two_slices(server, repo, titles):
    def arbiter(request):
        standing = "confirmed" if "second opinion" in request.text else "dismissed"
        return {"groups": [ruling(ids, standing) for ids in ids_by_title(request).values()]}

    large_change(repo)
    members = {"alpha": reporting({}), "beta": reporting({FIRST: titles[0]}), "gamma": reporting({LAST: titles[1]})}
    script(server, members, arbiter)
    code, result = run_json("review", *SEATS)
    assert (code, all(f["dispute"] for f in result["findings"])) == (1, True)


def edited(path, heading, code):
    hunk = Hunk(lines=[Line("+", None, 1, code), *added(path, 20).hunks[0].lines], heading=heading)
    return FileChange(path=path, old_path=None, status="modified", hunks=[hunk])


@pytest.mark.parametrize(
    "definition",
    [
        "async def charge(order):",
        "pub fn charge<T>(order: T) -> u32 {",
        "func (s *Shop) charge(order Order) error {",
        "export const charge = async (order: Order): Promise<void> => {",
        "    public static List<Item> charge(Order order) throws IOException {",
        "  async charge(order: Order): Promise<void> {",
        "static int *Shop::charge(struct order *o)",
    ],
)
def test_a_changed_function_and_its_changed_callers_share_a_slice(definition):
    files = [added(f"pkg{n % 4}/mod{n}.py", 20) for n in range(60)]
    files += [edited("aaa/pay.x", definition, "fee = 2"), edited("zzz/cart.x", "", "  if (shop.charge(cart)) {")]
    assert any({"aaa/pay.x", "zzz/cart.x"} <= set(each) for each in paths(slice_change(files, 1000)))


def test_callers_that_do_not_fit_go_elsewhere_and_a_name_defined_twice_ties_nothing():
    files = [edited("pay.py", "def charge():", "fee = 2"), *(edited(f"c{n}.py", "", "charge()") for n in range(20))]
    sliced = paths(slice_change(files, 1000))
    assert sorted(path for each in sliced for path in each) == sorted(file.path for file in files)
    assert max(map(len, sliced)) == len(next(each for each in sliced if "pay.py" in each)) < 6
    assert callers([*files, edited("other.py", "def charge():", "fee = 3")]) == []
