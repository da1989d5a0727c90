"""A review covers all of the user's work, and says what it leaves out."""

import hashlib
import json

import pytest

import ensemble
from ensemble.errors import UsageError
from ensemble.repo.change.change import Target, load_change
from ensemble.repo.change.sources import has_unpushed_work
from ensemble.repo.git.command import repository_at
from tests.support.panel import SEATS, finding, run_cli, run_json, script, step
from tests.support.repository import Repository

BUG = 'os.system(request.args["c"])'
CLEAN = {"findings": []}
CODE = "".join(f"line_{number} = {number}\n" for number in range(30))


def load(repo, **target):
    return load_change(repo.root, Target(**target))


def paths(change):
    return [file.path for file in change.files]


def notes(change):
    return "\n".join(change.notes)


def pointer(data):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(data).hexdigest()}\nsize 9\n"


@pytest.fixture
def feature(repo):
    """A branch with a committed bug in app.py."""
    repo.commit({"app.py": "pass\n", "lib.py": "x = 1\n"})
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"app.py": f"{BUG}\n"}, "Run commands")
    return repo


@pytest.fixture
def panel(server):
    """Members that find the bug if they are shown it."""
    found = {"findings": [finding("Command injection", file="app.py", line=1, quote=BUG)]}
    script(server, lambda request: found if BUG in request.text else CLEAN)
    return server


@pytest.mark.parametrize("stray", ["notes.txt", "review.md", "plan.md", ".ensemble/dismissed.yaml"])
@pytest.mark.parametrize("command", [["review"], ["ask", "@Reviewer look"], ["ask", "@Reviewer a -> @Reviewer b"]])
def test_a_stray_file_does_not_hide_the_commits(feature, panel, stray, command):
    feature.write({stray: "# Nothing yet\n"})
    assert run_cli(*command, *SEATS).exit_code == 1


def test_commits_the_index_and_the_working_tree_are_one_change(feature):
    feature.write({"lib.py": "x = 2\n"})
    feature.git("add", "lib.py")
    feature.write({"app.py": f"{BUG}\nmore()\n", "new.py": "y = 1\n"})
    change = load(feature)
    assert (paths(change), change.messages, change.notes) == (["app.py", "lib.py", "new.py"], ["Run commands"], [])
    assert change.files[0].patch == f"@@ -1 +1,2 @@\n-pass\n+{BUG}\n+more()\n"


def test_uncommitted_leaves_out_the_commits_and_says_so(feature, panel):
    feature.write({"lib.py": "x = 2\n"})
    code, result = run_json("review", "--uncommitted", *SEATS)
    assert (code, [file["path"] for file in result["change"]["files"]]) == (0, ["lib.py"])
    assert "leaves out 1 commit made since main" in result["notes"][0]
    assert ensemble.review_sync(uncommitted=True, models=["openai/alpha"]).verdict == "approve"


def test_a_stray_file_gives_the_branch_no_say_in_its_settings(feature):
    feature.commit({".ensemble/config.yaml": "strategy: pick\n"})
    feature.write({"notes.txt": "x\n"})
    project = load(feature).project
    assert project.files.read(".ensemble/config.yaml") is project.edited.files.read(".ensemble/config.yaml") is None


@pytest.mark.parametrize("remote", ["origin", "upstream"])
def test_unpushed_commits_on_the_default_branch_are_covered(repo, remote):
    repo.commit({"lib.py": "x\n"})
    mine = repo.clone("--origin", remote)
    mine.commit({"app.py": BUG})
    mine.write({"notes.txt": "x\n"})
    assert paths(load(mine)) == ["app.py", "notes.txt"]


def test_a_detached_head_is_a_branch_like_any_other(feature):
    feature.git("checkout", "-q", "--detach")
    feature.write({"notes.txt": "x\n"})
    assert paths(load(feature)) == ["app.py", "notes.txt"]


def test_a_merge_in_progress_does_not_bring_in_the_default_branch(feature):
    feature.git("checkout", "-q", "main")
    feature.commit({"theirs.py": "x\n"})
    feature.git("checkout", "-q", "feature")
    feature.git("merge", "-q", "--no-commit", "main")
    assert paths(load(feature)) == ["app.py"]


def test_where_the_start_of_the_work_is_unknown_the_review_is_refused(feature):
    feature.git("checkout", "-q", "main")
    shallow = feature.clone("--depth=1", "-b", "feature")
    feature.git("checkout", "-q", "feature")
    feature.git("branch", "-m", "main", "stable")
    for each in (feature, shallow):
        each.write({"notes.txt": "x\n"})
        with pytest.raises(UsageError, match="--uncommitted"):
            load(each)
        assert paths(load(each, uncommitted=True)) == ["notes.txt"]
    feature.git("branch", "-D", "stable")
    assert paths(load(feature)) == ["notes.txt"]


@pytest.mark.parametrize("target", [{}, {"uncommitted": True}])
def test_what_is_staged_and_then_taken_back_on_disk_is_reviewed(feature, target):
    feature.write({"lib.py": "evil()\n", "new.py": "worse()\n"})
    feature.git("add", "-A")
    feature.write({"lib.py": "x = 1\n", "new.py": None})
    patches = "".join(file.patch for file in load(feature, **target).files)
    assert ("+evil()" in patches, "+worse()" in patches) == (True, True)
    feature.write({"lib.py": "x = 3\n"})
    assert "staged version that was edited since is not part of this review: lib.py" in notes(load(feature, **target))


def test_reports_and_plans_are_no_part_of_the_change(feature, server):
    script(server, {"summary": "Do it", "steps": [step("Run commands")]})
    assert run_cli("plan", "Run commands", "-m", "openai/alpha", "-o", "plan.md").exit_code == 0
    script(server, CLEAN)
    run_cli("review", *SEATS, "-o", "first.html")
    feature.write({"piped.md": run_cli("review", *SEATS).stdout, "mine.md": "1. Run commands\n", "out.json": "old"})
    run_cli("review", *SEATS, "--plan", "mine.md", "-o", "out.json")
    result = json.loads((feature.root / "out.json").read_text())
    assert [file["path"] for file in result["change"]["files"]] == ["app.py"]
    assert "first.html, mine.md, out.json, piped.md, plan.md" in "\n".join(result["notes"])


def test_no_code_hides_as_a_report(feature, server):
    script(server, CLEAN)
    for name in ("edited.html", "tracked.md", "report.py", "AGENTS.md"):
        run_cli("review", "--base", "main", *SEATS, "-o", name)
    feature.git("add", "tracked.md")
    feature.write({"edited.html": (feature.root / "edited.html").read_text() + "<script>evil()</script>"})
    change = load_change(feature.root, Target().without("report.py", "tracked.md", "AGENTS.md"))
    assert paths(change) == ["AGENTS.md", "app.py", "edited.html", "report.py", "tracked.md"]


def test_a_pull_request_knows_of_local_work_beyond_it(feature):
    git, pushed = repository_at(feature.root), feature.git("rev-parse", "HEAD").strip()
    assert not has_unpushed_work(git, pushed)
    feature.write({"app.py": "fixed()\n"})
    assert has_unpushed_work(git, pushed)
    feature.commit()
    assert has_unpushed_work(git, pushed)
    feature.git("checkout", "-q", "main")
    assert not has_unpushed_work(git, pushed)


def test_a_stale_local_base_does_not_bring_in_a_teammates_commits(repo):
    repo.commit({"lib.py": "x\n"})
    mine = repo.clone()
    repo.commit({"theirs.py": "x\n"})
    mine.git("fetch", "-q")
    mine.git("checkout", "-q", "-b", "feature", "origin/main")
    mine.commit({"app.py": BUG})
    assert paths(load(mine, base="main")) == paths(load(mine)) == ["app.py"]


@pytest.mark.parametrize("target", [{"base": "main"}, {"commit": "HEAD"}, {"staged": True}, {"paths": ["lib.py"]}])
def test_every_target_names_the_uncommitted_fix_that_it_leaves_out(feature, target):
    feature.write({"lib.py": "x = 2\n"})
    feature.git("add", "lib.py")
    feature.write({"app.py": "fixed()\n"})
    assert "is not part of this review: app.py" in notes(load(feature, **target))


@pytest.mark.parametrize("target", [{}, {"base": "main"}])
def test_work_in_a_submodule_is_named(feature, tmp_path, target):
    Repository.create(tmp_path / "library").commit({"x.py": "x\n"})
    feature.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(tmp_path / "library"), "sub")
    feature.commit()
    assert load(feature, **target).notes == [
        "sub is a submodule: the review covers which commit it points to, and not the code there."
    ]
    feature.write({"sub/x.py": "evil()\n"})
    assert "Uncommitted work in a submodule is not part of this review: sub" in notes(load(feature, **target))


@pytest.mark.parametrize("piped", [False, True])
def test_git_lfs_files_are_named_as_unread(repo, piped):
    repo.commit({"model.bin": pointer(b"1"), "deploy": "run()\n"})
    files = {"model.bin": pointer(b"2"), "big.py": pointer(b"3"), "deploy": pointer(b"4")}
    repo.commit({**files, "fake.py": pointer(b"5") + "evil()\n"})
    change = load(repo, diff=repo.git("show").encode()) if piped else load(repo, commit="HEAD")
    unread = {path: each.by_rule for path, each in change.skipped.items() if "Git LFS" in each.reason}
    assert unread == {"model.bin": True, "big.py": False, "deploy": False}


def test_a_vendor_folder_counts_only_at_the_root_or_beside_a_manifest(repo):
    repo.commit({"web/package.json": "{}\n"})
    vendored = ["vendor/a.go", "web/node_modules/x/b.js"]
    own = ["app/controllers/vendor/payouts.rb", "new/go.mod", "new/vendor/c.go"]
    repo.write(dict.fromkeys(vendored + own, "x\n"))
    assert sorted(load(repo).skipped) == vendored


@pytest.mark.parametrize("changed", [["uv.lock"], ["docs/a.md"], ["uv.lock", "docs/a.md", ".env"]])
def test_only_lock_files_or_ignored_paths_are_skipped_and_never_approved(repo, server, changed):
    repo.commit({".ensemble/config.yaml": "review: {ignore: [docs/]}\n"})
    repo.write(dict.fromkeys(changed, "x\n"))
    code, result = run_json("review", *SEATS)
    assert (code, result["verdict"], result["status"], server.requests) == (0, "skipped", "complete", [])
    for name in ("terminal", "markdown", "html", "sarif"):
        done = run_cli("review", *SEATS, "--format", name)
        assert (done.exit_code, "skipped" in done.stdout, "Approved" in done.stdout) == (0, True, False)
        assert "No findings" not in done.stdout


@pytest.mark.parametrize("options", [[], ["--dry-run"], ["--arbiter", "openai/alpha", "--budget", "1"]])
def test_a_dependency_bump_needs_no_key(repo, options):
    repo.write({"uv.lock": "x\n"})
    done = run_cli("review", *options)
    assert (done.exit_code, "uv.lock" in done.stdout, "answers from" in done.stdout) == (0, True, False)


@pytest.mark.parametrize("name", ["review.md", "review.json", "review.sarif"])
def test_a_skipped_review_is_no_clean_answer_in_a_merge(repo, name):
    repo.write({"uv.lock": "x\n"})
    run_cli("review", "-o", name)
    done = run_cli("merge", "review", name, "--strategy", "vote")
    assert (done.exit_code, "did not finish" in done.stderr) == (2, True)


@pytest.mark.parametrize("unread", ["vendor/a.go", "app.min.js", "logo.png"])
def test_any_other_change_that_is_wholly_unread_is_incomplete(repo, server, unread):
    repo.write({"uv.lock": "x\n", unread: b"\0\1"})
    code, result = run_json("review", *SEATS)
    assert (code, result["verdict"]) == (3, "incomplete")


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("line", "encoding", "stray"),
    [
        ("label = '表示'  # 価格を計算する", "shift_jis", b""),
        ("# Проверка прав доступа", "cp1251", b""),
        ("# 检查用户权限", "gbk", b""),
        ("name = 'José Muñoz'", "cp1252", b""),
        ("# Проверка прав доступа", "utf-8", b"# \xe9\n"),
        ("# café", "utf-8", b"\xff"),
    ],
)
def test_other_encodings_are_read_and_the_guess_is_noted(repo, line, encoding, stray, piped):
    data = f"{line}\n{CODE}".encode(encoding) + stray
    repo.write({"a.py": data})
    rows = [b"+" + row + b"\n" for row in data.splitlines()]
    diff = b"--- /dev/null\n+++ b/a.py\n@@ -0,0 +1,%d @@\n%b" % (len(rows), b"".join(rows))
    change = load(repo, diff=diff) if piped else load(repo)
    assert (f"+{line}\n" in change.files[0].patch, "not valid UTF-8" in notes(change)) == (True, True)


def test_the_guess_is_noted_for_a_deleted_file_too(repo):
    repo.commit({"a.py": "# Проверка прав доступа\n".encode("cp1251")})
    repo.write({"a.py": None})
    change = load(repo)
    assert "-# Проверка прав доступа\n" in change.files[0].patch and "not valid UTF-8" in notes(change)
