import json
import re

import pytest
import yaml

from ensemble.bench.benchmark import SUITE
from ensemble.bench.cases import read_changes
from ensemble.bench.recorded import read_recorded
from tests.support.panel import confirm_by_title
from tests.support.paths import SHARED
from tests.support.replies import status

REAL_REVIEWS = SHARED / "reviews" / "panels.jsonl"
LEAK = {"title": "The database connection leaks when the query fails", "bugs": [0]}
RACE = {"title": "Two workers race on the shared counter", "bugs": [1]}
NIT = {"title": "Rename this variable", "bugs": []}
REVIEWS = {"bugs": ["SECRET-LABEL leak", "SECRET-LABEL race"], "reviews": {"a": [LEAK, NIT], "b": [LEAK, RACE]}}
PLANS = {
    "task": "Limit the rate of requests",
    "plans": [
        {"source": "a", "steps": [{"id": "a1", "title": "Count in Redis"}, {"id": "a2", "title": "Write tests"}]},
        {
            "source": "b",
            "steps": [
                {"id": "b1", "title": "Keep tallies in memory"},
                {"id": "b2", "title": "Cover it with checks"},
                {"id": "b3", "title": "Trust the proxy header"},
            ],
        },
    ],
    "same": [["a2", "b2"]],
    "conflicts": [{"topic": "Store", "options": [["a1"], ["b1"]]}],
    "vital_minority": ["b3"],
}


def ids_by_title(request):
    return {title: claim for claim, title in re.findall(r"id: (\w+)\ntitle: (.*)", request.text)}


def test_the_suite_runs_with_no_model_even_where_keys_are_set(bench, server):
    done = bench()
    assert (done.exit_code, done.report["cases"], server.requests) == (0, 30, [])
    assert set(done.report["not_measured"]) == {"judge", "synthesis", "council", "pick"}
    assert done.rows["vote"]["measures"]["f1"] > done.rows["concatenation"]["measures"]["f1"]
    assert "model-written" in done.report["notes"][0]


def test_the_suites_answers_belong_to_its_cases():
    def facts(cases):
        return [(case.id, case.diff, [bug.description for bug in case.bugs]) for case in cases]

    assert facts(read_recorded(SUITE / "answers.jsonl")) == facts(read_changes(SUITE / "cases.yaml"))


@pytest.mark.skipif(not REAL_REVIEWS.exists(), reason="needs the recorded real reviews")
def test_the_baselines_on_real_reviews_are_the_known_ones(bench):
    panels = (
        "claude+gemini+copilot augment+bugbot+propel qodo+greptile+coderabbit claude+baz+bugbot gemini+augment+greptile"
    )
    rows = bench(REAL_REVIEWS, *(f"--reviewers={panel}" for panel in panels.split())).rows
    baselines = [rows[name]["measures"]["f1"] for name in ("average member", "best member", "concatenation")]
    assert baselines == pytest.approx([38.5, 45.3, 29.9], abs=0.05)


def test_hits_duplicates_and_false_alarms_are_counted(bench, jsonl):
    rows = bench(jsonl(REVIEWS, {"bugs": [], "reviews": {"a": [NIT], "b": []}})).rows
    expected = {"f1": 400 / 7, "precision": 40, "recall": 100, "duplicates": 1, "false_alarms": 100}
    assert rows["concatenation"]["measures"] == pytest.approx(expected)
    expected = {"f1": 200 / 3, "precision": 100, "recall": 50, "duplicates": 0, "false_alarms": 0}
    assert rows["vote"]["measures"] == pytest.approx(expected)
    assert (rows["b"]["unique"], rows["b"]["cost"], rows["b"]["unique_per_dollar"]) == (1, None, None)
    assert rows["best member"]["measures"] == rows["b"]["measures"]


def test_a_reviewer_missing_from_a_case_said_nothing(bench, jsonl):
    done = bench(jsonl(REVIEWS, {**REVIEWS, "reviews": {"a": [LEAK]}}))
    assert done.rows["b"]["measures"]["recall"] == 50
    assert any(note.startswith("b is missing from 1") for note in done.report["notes"])


def test_many_reviewers_are_dealt_into_panels_of_three(bench, jsonl):
    report = bench(jsonl({**REVIEWS, "reviews": {name: [LEAK] for name in "abcdefg"}})).report
    assert [panel["name"] for panel in report["panels"]] == ["a+b+c", "d+e+f", "g+a+b"]


def test_an_arbiter_rules_without_seeing_labels(bench, jsonl, server):
    def rule(request):
        ids = ids_by_title(request)
        return {"groups": [{"ids": [ids[each["title"]]], "ruling": "confirmed"} for each in (LEAK, RACE)]}

    server.respond = rule
    done = bench(jsonl(REVIEWS), "--arbiter=openai/alpha", "--strategy=judge")
    assert done.rows["judge"]["measures"]["f1"] == 100
    assert "SECRET-LABEL" not in server.requests[0].text


def test_an_arbiter_sees_the_diff_of_a_recorded_case(bench, jsonl, server):
    bench(
        jsonl({**REVIEWS, "diff": str(SUITE / "diffs/rs-job-leases.diff")}), "--model=openai/alpha", "--strategy=judge"
    )
    assert "pub fn requeue_overdue" in server.requests[0].text


def test_a_recorded_diff_is_needed_only_by_an_arbiter(bench, jsonl, server):
    file = jsonl({**REVIEWS, "diff": "gone.diff"})
    assert bench(file).exit_code == 0
    assert "recorded.jsonl, line 1: Cannot read" in bench(file, "--arbiter=openai/alpha").stderr


def test_a_merge_that_fell_back_is_counted_and_not_scored(bench, jsonl, server):
    server.respond = lambda request: status(401)
    done = bench(jsonl(REVIEWS), "--arbiter=openai/alpha", "--strategy=judge")
    assert (done.exit_code, done.rows["judge"]["failed"], done.rows["judge"]["measures"]["f1"]) == (3, 1, None)
    assert done.report["problems"][0].startswith("The merge by judge failed on 1")


def test_a_strategy_that_raises_is_not_passed_off_as_a_vote(bench, jsonl, server, home):
    (home / "prompts/review").mkdir(parents=True)
    (home / "prompts/review/judge.j2").write_text("{{ missing }}")
    done = bench(jsonl(REVIEWS), "--arbiter=openai/alpha", "--strategy=judge")
    assert done.rows["judge"]["failed"] == 1
    assert "judge.j2" in done.report["problems"][0]


def test_plans_are_measured_by_vital_steps_conflicts_and_losses(bench, jsonl, server):
    def write(request):
        ids = ids_by_title(request)
        redis, memory = ids["Count in Redis"], ids["Keep tallies in memory"]
        options = [{"summary": "Redis", "sources": [redis]}, {"summary": "Memory", "sources": [memory]}]
        tests = [ids["Write tests"], ids["Cover it with checks"]]
        return {
            "summary": "Use Redis.",
            "decisions": [{"topic": "Store", "options": options, "chosen": 0, "reason": "Shared."}],
            "steps": [
                {"id": "1", "title": "Redis", "sources": [redis]},
                {"id": "2", "title": "Test", "sources": tests},
            ],
            "dropped": [{"ids": [memory, ids["Trust the proxy header"]], "reason": "Not needed."}],
        }

    server.respond = write
    rows = bench(jsonl(PLANS), "--arbiter=openai/alpha", "--strategy=synthesis").rows
    names = ("vital_kept", "conflicts_surfaced", "steps_lost", "duplicates")
    assert [rows["synthesis"]["measures"][name] for name in names] == [0, 100, 1, 0]
    assert [rows["concatenation"]["measures"][name] for name in names] == [100, 0, 0, 1]


def test_a_grader_that_always_prefers_the_first_plan_gives_a_tie(bench, jsonl, server):
    server.respond = lambda request: {"better": "first"}
    assert bench(jsonl(PLANS), "--grader=openai/alpha").rows["vote"]["measures"]["preferred"] == 50
    assert not any(re.search(r"\b(vote|concatenation|a1|b1)\b", request.text) for request in server.requests)


def test_a_graders_preference_counts_in_either_order(bench, jsonl, server):
    def prefer_longer(request):
        first, second = request.text.partition("The first plan:")[2].split("The second plan:")
        return {"better": "first" if len(first) > len(second) else "second"}

    server.respond = prefer_longer
    assert bench(jsonl(PLANS), "--grader=openai/alpha").rows["vote"]["measures"]["preferred"] == 100


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_gives_the_same_figures(bench, jsonl, tmp_path, encoding):
    case = {"id": "é", **REVIEWS}
    saved = tmp_path / "saved.JSONL"
    saved.write_bytes(f"\r\n{json.dumps(case, ensure_ascii=False)}\r\n\r\n".encode(encoding))
    assert bench(saved).report == bench(jsonl(case)).report


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("{", "not valid JSON"),
        ("[]", "`reviews` or `plans`"),
        (json.dumps({"bugs": [], "reviews": {"a": [LEAK]}}), "names bug 0"),
        (json.dumps({"bugs": [], "reviews": {"a": [{}]}}), "reviews.a.0.title"),
        (json.dumps({**PLANS, "vital_minority": ["z9"]}), "z9"),
        (json.dumps(PLANS), "not the same sort"),
    ],
)
def test_a_bad_line_is_named(bench, tmp_path, line, complaint):
    (tmp_path / "bad.jsonl").write_text(f"{json.dumps(REVIEWS)}\n\n{line}\n")
    done = bench("bad.jsonl")
    assert done.exit_code == 2
    assert "bad.jsonl, line 3" in done.stderr
    assert complaint in done.stderr


@pytest.mark.parametrize("format", ["html", "markdown", "terminal"])
def test_a_reviewers_name_stays_text(bench, jsonl, format):
    text = bench(jsonl({**REVIEWS, "reviews": {"<img src=x>\x1b[31m": [LEAK], "b": []}}), format=format).stdout
    assert "img src" in text
    assert "\x1b" not in text
    assert format == "terminal" or "<img" not in text


def test_an_arbiter_gets_the_code_and_the_checks_of_a_large_recorded_diff(bench, jsonl, server, tmp_path):
    lines = "".join(f"+value_{n} = compute_the_value({n}, scale={n})\n" for n in range(1, 2001))
    (tmp_path / "large.diff").write_text(f"--- /dev/null\n+++ b/values.py\n@@ -0,0 +1,2000 @@\n{lines}")
    real = {"title": "Wrong scale", "file": "values.py", "quote": "compute_the_value(1500, scale=1500)"}
    invented = {"title": "Runs a shell", "file": "values.py", "quote": "os.system(command)"}
    case = {"diff": "large.diff", "bugs": [], "reviews": {"a": [real], "b": [invented]}}
    bench(jsonl(case), "--arbiter=openai/alpha", "--strategy=judge")
    assert "1501 +value_1501 = " in server.requests[0].text
    assert "check: The quote is not in the code." in server.requests[0].text


def test_every_pair_is_scored_and_the_smallest_panel_that_ties_the_best_is_chosen(bench, jsonl):
    case = {**REVIEWS, "reviews": {"a": [LEAK], "b": [RACE], "c": [NIT]}}
    done = bench(jsonl(*[case] * 30))
    pairs = {row["name"]: row["measures"]["f1"] for row in done.report["subsets"][0]["rows"]}
    assert [pairs[f"{pair}: vote + unconfirmed"] for pair in ("a+b", "a+c", "b+c")] == [100, 50, 50]
    assert pairs["a+b: vote"] == 0
    answer = done.report["recommendation"]
    assert (yaml.safe_load(answer["config"]), answer["more_cases"]) == ({"models": ["a", "b"], "strategy": "vote"}, 0)
    assert bench(jsonl(*[case] * 30), format="terminal").stdout.endswith("strategy: vote\n")


def test_a_pair_gets_the_judges_rulings_without_another_call(bench, jsonl, server):
    server.respond = confirm_by_title
    case = {**REVIEWS, "reviews": {"a": [LEAK], "b": [RACE], "c": [LEAK]}}
    rows = bench(jsonl(case), "--arbiter=openai/alpha", "--strategy=judge").report["subsets"][0]["rows"]
    recall = {row["name"]: row["measures"]["recall"] for row in rows}
    assert (recall["b+c: judge"], recall["a+c: judge"], len(server.requests)) == (100, 50, 1)


def test_too_few_cases_say_how_many_more_it_takes(bench, jsonl):
    def more_cases(times):
        cases = [{"bugs": ["leak"], "reviews": {name: [LEAK] for name in names}} for names in ["ab"] * 6 + ["a", "b"]]
        return bench(jsonl(*cases * times)).report["recommendation"]["more_cases"]

    few = bench(jsonl(REVIEWS)).report["recommendation"]
    assert (few["config"], few["more_cases"]) == ("", 29)
    assert "29 more" in few["sentence"]
    assert more_cases(1) > more_cases(3) > 0


def test_the_page_opens_with_the_answer_and_plots_no_unknown_cost(bench):
    page = bench(format="html").stdout
    assert page.index("within noise of the best") < page.index("<table>")
    assert "<circle" not in page
    assert "<dt>False alarms</dt>" in page
