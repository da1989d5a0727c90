import pytest
from click.testing import CliRunner

import ensemble
from ensemble.cli.runs.dismiss import command
from ensemble.errors import UsageError
from ensemble.kinds.review.dismissed_claims import DISMISSED
from tests.forges.samples import CRASHES, PANEL, SKIPS, SKIPS_REWORDED, review
from tests.support.panel import AFTER, BEFORE, run_cli, script


def dismiss(*args):
    return CliRunner().invoke(command, ["last", *args], catch_exceptions=False).stdout


def become_someone_else(home):
    (home / "dismissed.txt").unlink()


@pytest.fixture
def branch(repo, server):
    """A branch whose review found two bugs on one line."""
    repo.commit({"cart.py": BEFORE})
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"cart.py": AFTER})
    script(server, {"findings": [SKIPS, CRASHES]})
    assert review("--base", "main")[0] == 1
    script(server, {"findings": [SKIPS]})
    return repo


def test_a_dismissal_outlasts_commits_moves_and_new_wording(branch, server):
    dismiss("skips the first", "--reason", "The first entry is a header.")
    branch.commit({"other.py": "x = 1\n", "cart.py": "# moved\n" * 50 + AFTER})
    script(server, {"findings": [SKIPS_REWORDED | {"line": 52}]})
    code, result = review("--base", "main")
    assert (code, result["verdict"], result["findings"][0]["standing"]) == (0, "approve", "dismissed")
    assert "The first entry is a header." in result["findings"][0]["reason"]


@pytest.mark.parametrize("found", [[CRASHES], [SKIPS_REWORDED, CRASHES]])
def test_another_bug_on_the_same_line_still_blocks(found, branch, server):
    dismiss("skips the first")
    script(server, {"findings": found})
    code, result = review("--base", "main")
    assert (code, result["findings"][0]["title"]) == (1, CRASHES["title"])


def test_a_change_cannot_dismiss_its_own_findings(branch, home, tmp_path):
    dismiss("skips the first")
    branch.commit()
    become_someone_else(home)
    (tmp_path / "change.diff").write_text(branch.git("diff", "main"))
    assert review("--base", "main")[0] == 1
    assert review("--diff", tmp_path / "change.diff")[0] == 1


def test_the_teams_file_counts_from_the_base_also_after_a_rename_and_another_merge(branch, server, home):
    dismiss("skips the first")
    become_someone_else(home)
    branch.git("checkout", "-q", "main")
    branch.commit()
    branch.git("checkout", "-q", "-b", "second")
    branch.commit({"cart.py": None, "basket.py": AFTER, DISMISSED: None})
    script(server, {"findings": [SKIPS | {"file": "basket.py"}]})
    assert review("--base", "main")[0] == 0
    for _ in range(2):
        assert ensemble.merge_again_sync("last", strategy="vote").findings[0].standing == "dismissed"


def test_deleting_the_entry_undoes_it(branch):
    dismiss("skips the first")
    assert ensemble.merge_again_sync("last").findings[1].standing == "dismissed"
    branch.write({DISMISSED: None})
    assert review("--base", "main")[0] == 1


def test_a_dismissed_finding_is_not_posted(github, server):
    script(server, {"findings": [SKIPS]})
    review("--pr", 7)
    dismiss("cart.py:2", "--reason", "Meant so.")
    assert review("--pr", 7, "--post")[0] == 0
    assert not github.inline and "Meant so." in github.summary


def test_a_finding_with_few_words_is_recognised_too(branch, server):
    script(server, {"findings": [SKIPS | {"title": "A", "detail": "", "fix": ""}]})
    review("--base", "main")
    dismiss("1")
    assert review("--base", "main")[0] == 0


@pytest.mark.parametrize(
    "saved", [b"# Ours\n- title: Old one\n", "- Title: Old one\r\n".encode("utf-16"), b"[{title: Old one}]"]
)
def test_the_file_keeps_its_entries_and_gets_each_once(saved, branch):
    branch.write({DISMISSED: saved})
    dismiss("1")
    first = (branch.root / DISMISSED).read_text()
    dismiss("1", "--reason", "Better reason")
    text = (branch.root / DISMISSED).read_text()
    assert ("# Ours" in first) == saved.startswith(b"#")
    assert (text.lower().count("title:"), "Old one" in text, "Better reason" in text) == (2, True, True)


def test_findings_are_listed_when_none_or_several_are_named(branch):
    assert "  2  confirmed    high      cart.py:2 total() skips" in dismiss()
    for name, problem in [("cart.py:2", "More than one"), ("0", "No finding"), ("", "No finding")]:
        with pytest.raises(UsageError, match=rf"(?s){problem}.*  2  confirmed"):
            dismiss(name)
    assert not (branch.root / DISMISSED).exists()


@pytest.mark.parametrize("text", ["title: Not a list\n", "- titel: Typo\n", "- [\n"])
def test_a_damaged_file_is_named_before_anything_is_spent(text, branch, server):
    branch.commit({DISMISSED: text})
    branch.write({"cart.py": BEFORE})
    server.requests.clear()
    done = run_cli("review", "--uncommitted", *PANEL)
    assert (done.exit_code, server.requests) == (2, [])
    assert DISMISSED in done.stderr
