import re

from hypothesis import given
from hypothesis import strategies as st

from ensemble.kinds.review.listing import listing
from ensemble.kinds.review.slices import slice_change
from ensemble.models.calls import estimate_tokens
from ensemble.repo.diff.filechange import FileChange, Hunk, Line
from tests.support.later import is_recheck
from tests.support.panel import SEATS, finding, is_merge, run_json, script
from tests.support.replies import Reply, status

CLEAN = {"findings": []}


def added(path, lines, width=20):
    hunk = Hunk(lines=[Line("+", None, n, "x" * width) for n in range(1, lines + 1)], heading="")
    return FileChange(path=path, old_path=None, status="added", hunks=[hunk])


def paths(slices):
    return [tuple(file.path for file in files) for files in slices]


@given(st.lists(st.tuples(st.integers(1, 300), st.sampled_from([1, 40, 4000])), min_size=1, max_size=12))
def test_every_line_is_in_a_slice_and_every_slice_fits(shapes):
    files = [added(f"d{n % 3}/f{n}.py", lines, width) for n, (lines, width) in enumerate(shapes)]
    slices = slice_change(files, 1000)
    assert all(estimate_tokens(listing(files)) <= 1000 + len(files) for files in slices)
    seen = {(f.path, line.new) for files in slices for f in files for hunk in f.hunks for line in hunk.lines}
    assert seen == {(f.path, line.new) for f in files for line in f.hunks[0].lines}


@given(st.integers(0, 199), st.integers(1, 60))
def test_an_edit_leaves_the_other_slices_alone(index, lines):
    files = [added(f"pkg{n % 4}/mod{n}.py", 20) for n in range(200)]
    before = set(paths(slice_change(files, 3000)))
    files[index] = added(files[index].path, lines)
    assert len(before - set(paths(slice_change(files, 3000)))) <= 2


def test_a_test_stands_beside_its_source():
    files = [added(f"{folder}{name}.py", 30) for name in "abcdefgh" for folder in ("src/", "tests/test_")]
    assert all(len(group) % 2 == 0 for group in paths(slice_change(files, 1200)))


def module(number):
    return "".join(f"marker_{number}_{n} = compute_something({n}, with_option=True)\n" for n in range(100))


def large_change(repo):
    repo.commit()
    repo.write({f"app/part{number:02}.py": module(number) for number in range(40)})


def test_every_member_reads_everything_and_indexes_count_across_slices(server, repo):
    large_change(repo)
    bugs = {"marker_0_0 ": "Rounding drops cents", "marker_39_99 ": "Session token is logged"}
    script(server, lambda r: {"findings": [finding(t, quote=q) for q, t in bugs.items() if q in r.text]})
    code, result = run_json("review", *SEATS)
    asked = [request for request in server.requests if not is_merge(request)]
    for model in ("alpha", "beta", "gamma"):
        assert len({m for r in asked if r.model == model for m in re.findall(r"marker_\d+_\d+", r.text)}) == 4000
    assert all("app/part00.py" in r.text and "app/part39.py" in r.text and len(r.text) < 24_000 * 3 for r in asked)
    assert (code, [(f["file"], {s["index"] for s in f["sources"]}) for f in result["findings"]]) == (
        1,
        [("app/part00.py", {0}), ("app/part39.py", {1})],
    )


def test_after_a_small_edit_only_its_slice_is_sent_again(server, repo):
    large_change(repo)
    script(server, CLEAN)
    run_json("review", *SEATS)
    server.requests.clear()
    repo.write({"app/part17.py": module(17) + "one_more = 1\n"})
    run_json("review", *SEATS)
    assert ["one_more" in request.text for request in server.requests] == [True] * 3


def test_a_slice_that_only_moved_is_not_merged_again(server, repo):
    large_change(repo)
    titles = {"marker_20_0 ": "Rounding drops cents", "marker_39_99 ": "Session token is logged"}
    script(
        server, lambda r: {"findings": [finding(f"{t}: {r.model}", quote=q) for q, t in titles.items() if q in r.text]}
    )
    run_json("review", *SEATS)
    server.requests.clear()
    repo.write({"aaa/one.py": module(98) * 7, "aaa/two.py": module(99) * 7})
    run_json("review", *SEATS)
    assert server.requests
    assert all(map(is_recheck, filter(is_merge, server.requests)))


def test_a_slice_below_quorum_makes_the_run_incomplete(server, repo):
    large_change(repo)
    script(server, lambda r: status(400) if "marker_39_0 " in r.text and r.model != "alpha" else CLEAN)
    code, result = run_json("review", *SEATS)
    unread = {skipped["file"] for skipped in result["skipped"]}
    assert (code, "app/part39.py" in unread, "app/part00.py" in unread) == (3, True, False)


def test_a_finding_raised_in_every_slice_is_shown_once(server, repo):
    large_change(repo)
    script(
        server,
        {"findings": [finding("compute_something is never imported", file="app/part00.py", quote="marker_0_0 ")]},
    )
    _, result = run_json("review", *SEATS)
    (merged,) = result["findings"]
    assert len(merged["sources"]) == 3 * len(result["parts"]) > 3


def test_calls_in_flight_are_limited_and_waiting_is_not_held_against_the_deadline(server, repo, monkeypatch):
    large_change(repo)
    monkeypatch.setenv("ENSEMBLE_CONCURRENCY", "1")
    script(server, Reply(CLEAN, delay=0.5))
    code, result = run_json("review", "-m", "openai/alpha", "--timeout", "2")
    assert (code, result["status"]) == (0, "complete")
    assert result["seconds"] >= 0.5 * len(result["parts"]) > 2
