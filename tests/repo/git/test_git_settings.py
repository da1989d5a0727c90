"""No setting, attribute or variable changes what is reviewed, or starts a program."""

import hashlib
import os
import subprocess

import pytest

from ensemble.errors import UsageError
from ensemble.repo.change.change import Target, load_change
from ensemble.repo.git.command import Git
from tests.support.repository import Repository

TARGETS = [Target(), Target(staged=True), Target(base="main"), Target(commit="HEAD")]


@pytest.fixture
def busy(repo):
    """A change of each kind: on the branch, staged and on disk."""
    repo.commit({"a.py": "a = 1\n", "same.py": "s\n", ".gitattributes": "* filter=x=y diff=evil\n"})
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"a.py": "a = 2\n"})
    repo.write({"a.py": "a = 3\n"})
    repo.git("add", "a.py")
    repo.write({"a.py": "a = 4\n"})
    os.utime(repo.root / "same.py", (1, 1))
    return repo


def review_all(repo):
    changes = [load_change(repo.root, target) for target in TARGETS]
    return [(change.files, change.messages, change.snapshot.text("a.py")) for change in changes]


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("driver", ["clean", "process"])
def test_no_setting_runs_a_program(busy, tmp_path, monkeypatch, driver):
    plain = review_all(busy)
    program = script(tmp_path / "post-index-change", f"touch {tmp_path}/ran")
    names = ["diff.external", "diff.evil.textconv", "diff.evil.command", "core.fsmonitor", "core.pager", "gpg.program"]
    for name in [*names, f"filter.x=y.{driver}", "filter.x=y.smudge"]:
        busy.git("config", name, program)
    for name, value in {"filter.x=y.required": "true", "log.showSignature": "true", "core.hooksPath": tmp_path}.items():
        busy.git("config", name, str(value))
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", program)

    assert review_all(busy) == plain
    assert b"+a = 2" in Git(busy.root).run("show")
    Git(busy.root).run("add", "-A")
    assert not (tmp_path / "ran").exists()

    subprocess.run(["git", "diff", "main"], capture_output=True)
    assert (tmp_path / "ran").exists()


def test_variables_and_the_users_config_change_nothing(busy, tmp_path, monkeypatch, home):
    plain = review_all(busy)
    (home.parent / ".gitconfig").write_text("[color]\nui=always\n[diff]\nnoprefix\norderFile=/missing\ncontext=0\n")
    busy.git("config", "core.worktree", str(tmp_path))
    busy.git("config", "i18n.logOutputEncoding", "UTF-16")
    for name, value in {"GIT_DIFF_OPTS": "-u0", "GIT_DIR": "/missing", "GIT_TRACE": "1"}.items():
        monkeypatch.setenv(name, value)
    assert review_all(busy) == plain


def test_nothing_in_the_repository_is_written(busy):
    def state():
        return {path: path.stat().st_mtime_ns for path in busy.root.rglob("*")}

    before = state()
    review_all(busy)
    assert state() == before


def test_line_ends_that_git_converts_are_no_change(repo):
    repo.commit({"a.py": "a\nb\n", "b.py": "x\n"})
    repo.git("config", "core.autocrlf", "true")
    repo.write({"a.py": "a\r\nc\r\n", "b.py": "x\r\n"})
    [file] = load_change(repo.root, Target()).files
    assert (file.patch, file.notes) == ("@@ -1,2 +1,2 @@\n a\n-b\n+c\n", [])


def test_files_that_need_a_filter_are_neither_false_changes_nor_sent_decrypted(repo):
    def pointer(data):
        digest = hashlib.sha256(data).hexdigest()
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(data)}\n"

    repo.commit({"same.psd": pointer(b"\0a"), "edited.psd": pointer(b"\0b"), "prod.yaml": b"\0GITCRYPT\0\1\2"})
    repo.write({"same.psd": b"\0a", "edited.psd": b"\0c", "prod.yaml": "in: the clear\n"})
    change = load_change(repo.root, Target())
    assert [(file.path, file.hunks) for file in change.files] == [("edited.psd", []), ("prod.yaml", [])]
    assert [each.by_rule for each in change.skipped.values()] == [True, True]


def test_new_line_ends_are_noted(repo):
    repo.commit({"run.sh": "a\n"})
    repo.commit({"run.sh": "a\r\n"})
    assert load_change(repo.root, Target(commit="HEAD")).files[0].notes == ["line ends changed from LF to CRLF"]


def test_a_submodule_cannot_be_set_to_hide(repo):
    inner = Repository.create(repo.root / "vendor/lib")
    old = inner.commit({"x": "1"})
    repo.commit({".gitmodules": '[submodule "lib"]\npath = vendor/lib\nurl = ./x\nignore = all\n'})
    repo.git("config", "diff.ignoreSubmodules", "all")
    new = inner.commit({"x": "2"})
    on_disk = load_change(repo.root, Target())
    repo.git("update-index", "--cacheinfo", f"160000,{new},vendor/lib")
    repo.commit()
    for change in (on_disk, load_change(repo.root, Target(commit="HEAD"))):
        assert change.files[0].patch == f"@@ -1 +1 @@\n-Subproject commit {old}\n+Subproject commit {new}\n"
        assert (change.files[0].notes, change.skipped) == (["submodule"], {})


def test_an_old_or_missing_git_is_named(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"Install git 2\.31"):
        load_change(repo.root, Target())
    script(tmp_path / "git", "echo 'unknown option: --frob' >&2; exit 128")
    with pytest.raises(UsageError, match=r"unknown option: --frob\n.*git 2\.31 or newer"):
        load_change(repo.root, Target())
