"""Changes that review tools misread, from the command line to the prompt and the report."""

import json
import subprocess

import pytest

from tests.support.panel import AFTER, BEFORE, SEATS, finding, run_cli, run_json, script, small_change

CLEAN = {"findings": []}
BODY = "".join(f"step_{number}()\n" for number in range(60))


@pytest.fixture(params=["on disk", "staged", "commit", "pipe"])
def review(request, repo, server):
    """Reviews the work on disk, by each way to it and with colour forced. Gives the exit code, result and prompt."""

    def run(answer=CLEAN):
        script(server, answer)
        repo.git("config", "color.ui", "always")
        repo.git("add", "-A")
        diff = subprocess.run(["git", "diff", "--cached"], capture_output=True, check=True).stdout
        if request.param == "commit":
            repo.commit()
        way = {"on disk": [], "staged": ["--staged"], "commit": ["--commit", "HEAD"], "pipe": ["--diff", "-"]}
        return *run_json("review", *SEATS, *way[request.param], stdin=diff), server.requests[0].text

    return run


def places(result):
    return sorted((each["file"], each["line"]) for each in result["findings"])


def test_a_name_with_an_accent_is_shown_and_reported_as_it_is(repo, review):
    repo.commit({"Ávila/pay.py": BEFORE})
    repo.write({"Ávila/pay.py": AFTER})
    code, result, prompt = review({"findings": [finding(file="Ávila/pay.py")]})
    assert (code, places(result)) == (1, [("Ávila/pay.py", 2)])
    assert all(text in prompt for text in ("=== Ávila/pay.py", "sum(prices[1:])"))
    assert "\x1b" not in prompt


def test_a_rename_alone_is_a_change(repo, review):
    repo.commit({"util.py": BODY})
    repo.git("mv", "util.py", "helpers.py")
    code, _, prompt = review()
    assert code == 0
    assert any("util.py" in line for line in prompt.splitlines() if line.startswith("=== helpers.py"))


def test_a_rename_with_a_mode_and_an_edit_beside_a_file_of_one_line(repo, review):
    repo.commit({"run.sh": BODY})
    repo.write({"run.sh": None, "go.sh": BODY.replace("step_7()", "wipe()"), "one.py": "only()\n"})
    (repo.root / "go.sh").chmod(0o755)
    found = [finding("Wipes", file="go.sh", quote="wipe()"), finding("Alone", file="one.py", quote="only()")]
    _, result, prompt = review({"findings": found})
    assert places(result) == [("go.sh", 8), ("one.py", 1)]
    assert all(text in prompt for text in ("run.sh", "executable", "wipe()", "only()"))


def test_a_picture_with_new_bytes_and_a_new_mode_is_listed_as_not_reviewed(repo, review):
    repo.commit({"logo.png": b"\x89PNG\0old", "cart.py": BEFORE})
    repo.write({"logo.png": b"\x89PNG\0new", "cart.py": AFTER})
    (repo.root / "logo.png").chmod(0o755)
    code, result, _ = review()
    assert (code, [(each["file"], each["reason"]) for each in result["skipped"]]) == (0, [("logo.png", "binary file")])


def test_the_marker_for_a_missing_newline_moves_no_line(repo, review):
    repo.commit({"a.c": "{\n}"})
    repo.write({"a.c": "{\n}\nint x;\n"})
    _, result, prompt = review({"findings": [finding(file="a.c", line=None, quote="int x;")]})
    assert (places(result), "No newline" in prompt) == ([("a.c", 3)], False)


def test_a_long_lock_file_is_named_and_not_paid_for_and_a_rerun_is_free(repo, server, home):
    prices = {"input_price": 1000, "output_price": 1000}
    (home / "config.yaml").write_text(json.dumps({"model_settings": {"openai/alpha": prices}}))
    small_change(repo)
    repo.write({"uv.lock": "".join(f"package_{number} = 1\n" for number in range(20_000))})
    first, again = (run_cli("review", "-m", "openai/alpha", "--yes") for _ in range(2))
    (request,) = server.requests
    assert (first.exit_code, again.exit_code, "package_1" in request.text) == (0, 0, False)
    assert any("uv.lock" in line and "lock file" in line for line in first.stdout.splitlines())
    assert any("alpha" in line and "$" in line for line in first.stdout.splitlines())


def test_gits_error_in_a_pipe_calls_no_model_and_a_leading_blank_line_does_no_harm(repo, server):
    small_change(repo)
    done = run_cli("review", "--diff", "-", *SEATS, stdin="fatal: bad revision 'x'\n")
    assert (done.exit_code, done.stdout, "bad revision" in done.stderr, server.requests) == (2, "", True, [])
    assert run_cli("review", "--diff", "-", *SEATS, stdin="\n" + repo.git("diff")).exit_code == 0


def test_the_report_names_the_commits_though_both_branches_move_during_the_run(repo, server):
    base = repo.commit({"cart.py": BEFORE})
    repo.git("checkout", "-q", "-b", "feature")
    head = repo.commit({"cart.py": AFTER})

    def move_branches(request):
        repo.git("update-ref", "refs/heads/main", repo.commit({"cart.py": "gone\n"}))
        return {"findings": [finding()]}

    script(server, move_branches)
    _, result = run_json("review", "--base", "main", "-m", "openai/alpha")
    assert (result["change"]["base"], result["change"]["head"], places(result)) == (base, head, [("cart.py", 2)])
    assert f"{base[:7]}..{head[:7]}" in run_cli("runs", "show").stdout


def test_a_git_that_is_too_old_is_quoted_with_the_version_needed(repo, server, tmp_path, monkeypatch):
    small_change(repo)
    (tmp_path / "git").write_text("#!/bin/sh\necho 'unknown option' >&2; exit 128\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    done = run_cli("review", *SEATS)
    assert (done.exit_code, server.requests) == (2, [])
    assert all(text in done.stderr for text in ("unknown option", "git 2.31"))
