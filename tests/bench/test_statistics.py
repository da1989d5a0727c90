from ensemble.bench.bootstrap import difference
from ensemble.bench.cases import Bug
from ensemble.bench.grading import label_findings
from ensemble.results import Finding

LEASE = Bug(
    description="clock.rs now counts milliseconds, but LEASE is still in seconds, so leases run out early.",
    file="src/queue.rs",
    line=23,
)


def shares(parts):
    return [{str(case): (part, 10) for case, part in enumerate(parts)}]


def test_a_small_steady_lead_is_real_however_much_the_cases_vary():
    gap = difference(shares([1, 9, 3, 7, 5, 10, 2, 8]), shares([0, 8, 2, 6, 4, 9, 1, 7]))
    assert (gap.points, gap.within_noise) == (10, False)


def test_a_lead_that_comes_and_goes_is_noise_and_the_interval_repeats():
    ours, theirs = shares([9, 1] * 5), shares([2, 7] * 5)
    gap = difference(ours, theirs)
    assert gap.low < 0 < gap.points < gap.high
    assert gap.within_noise
    assert gap == difference(ours, theirs)


def test_a_few_cases_prove_nothing_and_only_shared_ones_count():
    gap = difference(shares([10] * 3), shares([0] * 20))
    assert (gap.cases, gap.low, gap.within_noise) == (3, None, True)


def test_a_bug_may_be_cited_in_its_other_file():
    finding = Finding(title="Milliseconds shrink the leases, which are in seconds", file="src/clock.rs", line=6)
    assert label_findings([LEASE], [finding]) == [{0}]


def test_another_complaint_about_the_same_line_is_no_match():
    finding = Finding(title="unwrap panics on a poisoned mutex", file="src/queue.rs", line=23)
    assert label_findings([LEASE], [finding]) == [set()]
