import json
from itertools import combinations

import pytest

from ensemble.matching.grouping import group_steps, group_texts
from ensemble.results import Source, Step
from tests.support.paths import SHARED

PLAN_SET = SHARED / "plans" / "dev.jsonl"
OPPOSITES = [
    ("Link existing accounts by email", "Never link existing accounts by email"),
    ("Link existing accounts by email", "Don’t link existing accounts by email"),
    ("Link existing accounts by email", "Unlink existing accounts by email"),
    ("Use Redis for the rate limit counters", "Use memory for the rate limit counters"),
    ("Store sessions in Redis", "Keep session state in process memory"),
    ("Enable the cache in production", "Disable the cache in production"),
    ("Turn the feature flag on", "Turn the feature flag off"),
    ("Add the compatibility shim", "Remove the compatibility shim"),
    ("Remove the compatibility shim", "Do not remove the compatibility shim"),
    ("Keep the old column", "Drop the old column"),
    ("Retry failed requests 3 times", "Retry failed requests 5 times"),
    ("Bump the version to 2.8.0", "Bump the version to 2.0.8"),
    ("Set the timeout to 30 seconds", "Set the timeout to 30 minutes"),
    ("Migrate the data from MySQL to Postgres", "Migrate the data from Postgres to MySQL"),
    ("Run the backfill before the deploy", "Run the backfill after the deploy"),
    ("Run the backfill before the deploy", "Run the deploy before the backfill"),
    ("Use a mutex instead of a channel", "Use a channel instead of a mutex"),
    ("Use a mutex, not a channel", "Use a channel, not a mutex"),
    ("Deploy the change with downtime", "Deploy the change without downtime"),
    ("Use blocking writes for the log", "Use non-blocking writes for the log"),
    ("Write the parser in C", "Write the parser in C++"),
    ("Reject requests where size > limit", "Reject requests where size < limit"),
    ("Retry all of the failed requests", "Retry some of the failed requests"),
    ("Fail open when the store is down", "Fail closed when the store is down"),
    ("Go with option A", "Go with option B"),
    ("The client calls the server", "The server calls the client"),
    ("Konten per E-Mail automatisch verknüpfen", "Konten per E-Mail nicht automatisch verknüpfen"),
    ("按电子邮件自动关联现有的用户账户", "不要按电子邮件自动关联现有的用户账户"),
    ("Yes", "No"),
    ("1", "-1"),
    ("👍", "👎"),
]


def steps(*wordings):
    return [
        Step(title=title, detail=detail, files=["app.py"], sources=[Source(member=str(member), index=0)])
        for member, (title, detail) in enumerate(wordings)
    ]


@pytest.mark.parametrize(("first", "second"), OPPOSITES)
def test_opposites_never_join(first, second):
    common = "Change the handler so that both workers behave alike, and cover it with a test."
    assert len(group_texts([first, second])) == 2
    assert len(group_steps(steps((first, ""), (second, "")))) == 2
    assert len(group_steps(steps((first, common), (second, common)))) == 2
    assert len(group_steps(steps(("Settle the design", first), ("Settle the design", second)))) == 2
    assert (
        len(group_steps(steps(("Settle the design", f"{common} {first}"), ("Settle the design", f"{common} {second}"))))
        == 2
    )


def test_a_step_that_leaves_the_choice_open_does_not_bridge_the_options():
    groups = group_steps(steps(("Add a Redis cache", ""), ("Add a cache", ""), ("Add a memory cache", "")))
    assert not any({0, 2} <= set(group) for group in groups)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("Add rate limit settings", ""), ("add the rate-limit setting.", "")),
        (("Write unit tests for the limiter", ""), ("Add limiter tests", "Cover the window.")),
        (("Update the README", "Describe the flag."), ("Update README", "Describe the new flag with an example.")),
        (("Add tests", "Cover the limit and the window."), ("Add tests", "Check expiry of the window, and the limit.")),
        (("Never link accounts by email", ""), ("Do not link accounts by email", "")),
    ],
)
def test_the_same_work_joins(first, second):
    assert len(group_steps(steps(first, second))) == 1


def test_a_step_that_one_plan_repeats_stays_twice():
    twice = [Step(title="Run the tests", sources=[Source(member=member, index=i)]) for member in "ab" for i in (0, 1)]
    assert sorted(map(sorted, group_steps(twice))) == [[0, 2], [1, 3]]


def test_near_identical_statements_join_with_the_fullest_first():
    texts = [
        "Redis adds a round trip to every request",
        "Old pods fail",
        "redis adds a network round-trip to every request.",
    ]
    assert sorted(group_texts(texts)) == [[1], [2, 0]]


@pytest.mark.skipif(not PLAN_SET.exists(), reason="needs the plan set")
def test_on_the_plan_set_only_the_same_work_joins():
    joins = 0
    for task in map(json.loads, PLAN_SET.read_text("utf-8").splitlines()):
        every = [
            Step(**step, sources=[Source(member=p["source"], index=0)]) for p in task["plans"] for step in p["steps"]
        ]
        for a, b in (pair for group in group_steps(every) for pair in combinations(group, 2)):
            assert any({every[a].id, every[b].id} <= set(same) for same in task["same"])
            joins += 1
    assert joins
