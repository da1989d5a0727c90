import pytest
import yaml

from tests.support.panel import SEATS, finding, run_cli, script

FAULTY = "def share(total, people):\n    return total / len(people)\n"
FIXED = "def share(total, people):\n    return total / max(len(people), 1)\n"


@pytest.fixture
def culprit(repo):
    repo.commit({"app.py": "start()\n"}, "Start")
    return repo.commit({"pay.py": FAULTY}, "Split the bill (#12)")


def mined(*args):
    done = run_cli("bench", "--mine", *args)
    assert done.exit_code == 0 or "No fix" in done.stderr, done.stderr
    return yaml.safe_load(done.stdout)["cases"] if done.stdout else []


@pytest.mark.parametrize(
    "words",
    [
        'Fixes: {short} ("Split the bill")',
        "Fixes #12",
        "A regression from\n#12.",
        "It was introduced in commit {full}.",
        "This broke with https://example.invalid/o/r/pull/12",
        "Caused by https://example.invalid/o/r/commit/{full}",
        "`{short}` broke this.",
    ],
)
def test_a_fix_that_names_its_cause_is_paired_with_it(repo, culprit, words):
    named = words.format(short=culprit[:9], full=culprit)
    fix = repo.commit({"pay.py": FIXED}, f"Allow an empty list\n\n{named}\n\nSigned-off-by: A <a@example.invalid>")
    (case,) = mined()
    (bug,) = case["bugs"]
    assert (case["commit"], case["mined"]) == (culprit, "message")
    assert (bug["file"], bug["line"], bug["fixed_by"]) == ("pay.py", 2, fix)
    assert bug["description"].startswith("Allow an empty list.")
    assert "Signed" not in bug["description"]


def test_a_pull_request_is_found_by_its_merge(repo, culprit):
    repo.git("checkout", "-qb", "tips")
    repo.commit({"tip.py": "tip = total * 10\n"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "tips", "-m", "Merge pull request #30 from a/tips")
    merge = repo.git("rev-parse", "HEAD").strip()
    repo.commit({"tip.py": "tip = total / 10\n"}, "Tip a tenth\n\nRegression in #30")
    assert mined()[0]["commit"] == merge


def test_blame_pairs_a_plain_fix_and_is_marked(repo, culprit):
    repo.commit({"pay.py": FIXED}, "Fix the division by zero for nobody")
    assert [(case["commit"], case["mined"]) for case in mined()] == [(culprit, "blame")]


def test_blame_is_not_trusted_where_the_line_was_only_reworded(repo, culprit):
    repo.commit({"pay.py": FAULTY.replace("total /", "amount /")}, "Rename")
    repo.commit({"pay.py": FIXED.replace("total /", "amount /")}, "Fix the division by zero for nobody")
    assert mined() == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pay.py": None}, 'Revert "Split the bill"\n\nRegression from #12'),
        ({"docs/pay.md": "Pay.", "tests/test_pay.py": "x = 1", "Makefile": "all:"}, "Mend it\n\nRegression from #12"),
        ({"pay.py": f"# Shares.\n{FAULTY}"}, "Mend it\n\nRegression from #12"),
        ({"pay.py": FIXED}, "Fix the build\n\nBroken by #12"),
        ({"pay.py": FIXED}, "Allow an empty list\n\nRegression from other/project#12"),
        ({"app.py": "start()\nstop()\n"}, "Stop at the end\n\nFixes #12"),
    ],
)
def test_what_fixes_no_bug_of_that_commit_is_left_out(repo, culprit, files, message):
    repo.commit(files, message)
    assert mined() == []


def test_since_leaves_out_earlier_fixes(repo, culprit):
    repo.commit({"pay.py": FIXED}, "Regression from #12")
    assert (len(mined("--since", "2001-02-03")), mined("--since", "2999")) == (1, [])


def test_mined_cases_run_from_any_folder_and_lead_with_the_bugs_caught(bench, repo, culprit, server, tmp_path):
    clean = repo.commit({"tax.py": "rate = 20\n"}, "Add tax")
    repo.commit({"pay.py": FIXED}, "Fix the division by zero when there are no people\n\nRegression from #12")
    file = tmp_path / "cases.yaml"
    assert (run_cli("bench", "--mine", "-o", file).exit_code, server.requests) == (0, [])
    assert yaml.safe_load(file.read_text())["cases"][1] == {"commit": clean, "mined": "clean", "bugs": []}
    script(server, {"findings": [finding("Division by zero if there are no people", file="pay.py")]})
    bench(file, *SEATS, "--strategy=vote", "--record", tmp_path / "answers.jsonl")
    done = bench(tmp_path / "answers.jsonl", "--arbiter=openai/alpha", "--strategy=judge")
    assert done.report["quality"] == "recall"
    assert done.rows["judge"]["measures"] == {"recall": 100, "other_findings": 1, "duplicates": 0, "false_alarms": 100}


def test_outside_a_repository_the_error_says_so(bench):
    assert "Run it in a repository" in bench("--mine").stderr
