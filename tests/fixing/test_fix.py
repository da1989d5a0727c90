import click
import pytest

import ensemble
from tests.support.panel import AFTER, BEFORE, SEATS, finding, run_cli, script, small_change
from tests.support.proofs import needs_sandbox, prove, reproduction, script_proofs
from tests.support.replies import ToolCall, smallest
from tests.support.runs import write_agent

QUOTE = "return sum(prices[1:])"
EXACT = finding(quote=QUOTE, suggestion="    return sum(prices)")
EDIT = {"file": "cart.py", "old_string": "prices[1:]", "new_string": "prices"}
TWIN = "def tail(prices):\n    return sum(prices[1:])\n\n\n"


def reviewed(server, *findings, options=()):
    script(server, {"findings": list(findings)})
    run_cli("review", *SEATS, *options)
    server.requests.clear()


def cart(repo):
    return (repo.root / "cart.py").read_text()


@pytest.mark.parametrize("state", ["uncommitted", "committed", "diff"])
def test_a_suggestion_is_applied_with_no_call_where_its_lines_now_stand(repo, server, tmp_path, state):
    small_change(repo)
    (tmp_path / "change.diff").write_text(repo.git("diff"))
    if state == "committed":
        repo.commit()
    options = {"uncommitted": [], "committed": ["--commit", "HEAD"], "diff": ["--diff", tmp_path / "change.diff"]}
    reviewed(server, EXACT, options=options[state])
    repo.write({"cart.py": "import math\n\n" + AFTER})
    log = repo.git("log")
    done = run_cli("fix", "--yes")
    assert (done.exit_code, cart(repo), server.requests) == (0, "import math\n\n" + BEFORE, [])
    assert "+    return sum(prices)\n" in done.stdout
    assert (repo.git("log"), repo.git("diff", "--cached")) == (log, "")


def test_it_follows_a_function_that_moved(repo, server):
    small_change(repo)
    reviewed(server, EXACT)
    total, mean = AFTER.split("\n\n\n")
    repo.write({"cart.py": f"{mean}\n\n{total}\n"})
    run_cli("fix", "-y")
    assert cart(repo) == f"{mean}\n\n{total}\n".replace("[1:]", "")


@pytest.mark.parametrize("found", [EXACT, finding()])
def test_a_line_that_changed_is_kept_and_so_is_its_twin(repo, server, found):
    repo.commit({"cart.py": BEFORE + TWIN})
    repo.write({"cart.py": AFTER + TWIN})
    reviewed(server, found)
    repo.write({"cart.py": (mine := AFTER.replace("[1:]", "[0:]") + TWIN)})
    done = run_cli("fix", "-y")
    assert (done.exit_code, cart(repo), server.requests) == (1, mine, [])
    assert "changed since the review" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encoding_line_ends_and_mode_are_kept(repo, server, encoding):
    def saved(text):
        return (text + "# café").replace("\n", "\r\n").encode(encoding)

    repo.commit({"cart.py": saved(BEFORE)})
    repo.write({"cart.py": saved(AFTER)})
    (file := repo.root / "cart.py").chmod(0o755)
    reviewed(server, EXACT)
    run_cli("fix", "-y")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (saved(BEFORE), 0o755)


@pytest.mark.parametrize(
    ("options", "stdin", "code", "text"),
    [([], "y\n", 0, BEFORE), ([], "n\n", 2, AFTER), ([], "", 2, AFTER), (["--dry-run", "-y"], "", 0, AFTER)],
)
def test_it_shows_the_diff_and_asks(repo, server, options, stdin, code, text):
    small_change(repo)
    reviewed(server, EXACT)
    done = run_cli("fix", *options, stdin=stdin)
    assert (done.exit_code, cart(repo)) == (code, text)
    assert "-    return sum(prices[1:])" in done.stdout


def test_an_edit_during_the_question_is_kept(repo, server, monkeypatch):
    small_change(repo)
    reviewed(server, EXACT)
    monkeypatch.setattr(click, "confirm", lambda *_, **__: repo.write({"cart.py": "mine"}))
    assert (run_cli("fix").exit_code, cart(repo)) == (2, "mine")


def test_numbers_choose_findings(repo, server):
    small_change(repo)
    quote = "return total(prices) / len(prices)"
    other = finding("An empty list divides by zero", line=6, quote=quote, suggestion="return 0", severity="medium")
    reviewed(server, EXACT, other)
    assert "Choose from: 1, 2." in run_cli("fix", "3").stderr
    run_cli("fix", "2", "-y")
    assert cart(repo) == AFTER.replace(quote, "return 0")
    assert ensemble.fix_sync("last", 1).applied
    assert cart(repo) == BEFORE.replace(quote, "return 0")


@pytest.mark.parametrize("how", ["answer", "tool"])
def test_a_model_writes_what_has_no_suggestion(repo, server, how):
    small_change(repo)
    reviewed(server, finding())
    assert (run_cli("fix", "--dry-run").exit_code, server.requests) == (0, [])
    call = ToolCall("edit", {"path": "cart.py", "old_string": "prices[1:]", "new_string": "prices"})
    server.respond = lambda r: {"edits": [EDIT]} if how == "answer" else {"edits": []} if r.tool_results else call
    assert (run_cli("fix", stdin="n\n").exit_code, cart(repo)) == (2, AFTER)
    assert (run_cli("fix", "-y").exit_code, cart(repo)) == (0, BEFORE)


@pytest.mark.parametrize(
    "answer",
    [
        {"edits": [EDIT, {"file": "cart.py", "old_string": "MINE = 1", "new_string": "MINE = 2"}]},
        {"edits": [EDIT, {"file": "../outside.py", "old_string": "a", "new_string": "b"}]},
        {"edits": [EDIT, {"file": ".git/config", "old_string": "[core]", "new_string": ""}]},
        "No idea.",
        None,
    ],
)
def test_a_bad_fix_changes_nothing(repo, server, answer):
    small_change(repo)
    reviewed(server, finding())
    repo.write({"cart.py": AFTER + "MINE = 1\n"})
    server.respond = lambda request: answer or smallest(request.schema)
    done = run_cli("fix", "-y")
    assert (done.exit_code, cart(repo)) == (1, AFTER + "MINE = 1\n")
    assert "Not mended." in done.stdout


@needs_sandbox
@pytest.mark.parametrize(("code", "said", "status"), [("sum(prices)", "now passes", 0), ("0", "still fails", 1)])
def test_the_proof_is_run_again(repo, server, code, said, status):
    small_change(repo)
    script_proofs(server, reproduction(), [finding(quote=QUOTE, suggestion=f"return {code}")])
    prove()
    done = run_cli("fix", "-y")
    assert (done.exit_code, repo.git("ls-files", "--others")) == (status, "")
    assert said in done.stdout


def test_last_is_never_a_run_of_another_project(repo, server, tmp_path, monkeypatch):
    small_change(repo)
    reviewed(server, EXACT)
    monkeypatch.chdir(tmp_path)
    assert (run_cli("fix", "-y").exit_code, cart(repo)) == (2, AFTER)


def test_it_applies_a_members_patch(repo, server, home):
    small_change(repo)
    write_agent(home, "Mender", "tools: read, write")
    server.respond = lambda r: "Done." if r.tool_results else ToolCall("write", {"path": "by.txt", "content": r.model})
    run_cli("ask", "@Mender mend it", *SEATS, "--allow-write", "--strategy", "vote")
    assert "2  Mender: beta" in run_cli("fix", "-y").stderr
    assert run_cli("fix", "2", "-y").exit_code == 0
    assert run_cli("fix", "--member", "alpha", "-y").exit_code == 2
    assert (repo.root / "by.txt").read_text() == "beta"
