"""Reading the working tree, the index, a commit, and a folder outside any repository."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ensemble import limits
from ensemble.errors import UsageError
from ensemble.repo.git.command import repository_at
from ensemble.repo.snapshot import commit, index, working_tree

SOURCES = {f"src/m{number}.py": f"m = {number}\n" for number in range(30)}


@pytest.fixture(params=["working tree", "index", "commit", "folder"])
def snapshot(request, repo):
    (repo.root.parent / "outside.txt").write_text("outside")
    repo.write(
        {".gitignore": "*.log\n", "debug.log": "log", ".env": "A=1\n", "logo.png": b"\0", "src.txt": "", **SOURCES}
    )
    repo.write({"wide.txt": "é\r\n".encode("utf-16"), "token.txt": "ghp_" + "a1B2" * 9})
    links = {"in": "src/m1.py", "lib": "src", "out": "../outside.txt", "up": "..", "loop": "loop", "env": ".env"}
    links |= {"abs": repo.root.parent / "outside.txt", "log": "debug.log", "config": ".git/config"}
    for name, target in links.items():
        (repo.root / name).symlink_to(target)
    head, git = repo.commit(), repository_at(repo.root)
    if request.param == "folder":
        shutil.rmtree(repo.root / ".git")
    stored = {"index": lambda: index(git), "commit": lambda: commit(git, head)}
    with stored.get(request.param, lambda: working_tree(repo.root))() as opened:
        yield opened


def test_files_are_listed_and_read(snapshot):
    assert snapshot.under("src") == snapshot.under("./src/") == sorted(SOURCES)
    assert snapshot.under("lib")[0] == "lib/m0.py"
    assert {"src/m0.py", "wide.txt"} <= set(snapshot.under("")) - {"debug.log"}
    assert [snapshot.text(path) for path in ("in", "lib/m1.py", "src/../src/m1.py")] == ["m = 1\n"] * 3
    assert (snapshot.text("wide.txt"), snapshot.text("logo.png")) == ("é\n", None)
    assert snapshot.text("token.txt").startswith("[masked")


def test_nothing_hidden_or_outside_can_be_read(snapshot):
    outside = ["../outside.txt", str(snapshot.root.parent / "outside.txt"), "out", "abs", "up/outside.txt"]
    hidden = ["debug.log", "log", ".git/config", "config", ".env", "env", "loop", "src", "", "missing", "a\0b"]
    assert list(snapshot.contents(outside + hidden)) == []
    assert snapshot.under("..") == snapshot.under("up") == snapshot.under(".git") == []
    assert "debug.log" not in snapshot.under("")


def test_many_threads_read_at_once_even_after_close(snapshot):
    snapshot.read("src/m0.py")
    snapshot.close()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(snapshot.text, [*SOURCES] * 5)) == [*SOURCES.values()] * 5


def test_a_file_past_the_limit_is_refused_and_the_next_is_read(snapshot, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_FILE_BYTES", 20)
    with pytest.raises(UsageError, match="larger than the limit"):
        snapshot.read("token.txt")
    assert list(snapshot.contents(["token.txt", "src/m2.py"])) == [("src/m2.py", b"m = 2\n")]


def test_the_working_tree_has_untracked_files_but_not_deleted_ones(repo):
    latin = os.fsdecode("café.py".encode("latin-1"))
    repo.commit({"gone.py": "x", "sub/kept.py": "x"})
    repo.write({"gone.py": None, latin: "new"})
    snapshot = working_tree(repo.root / "sub")
    assert (snapshot.root, snapshot.under("")) == (repo.root, ["café.py", "sub/kept.py"])
    assert snapshot.text("café.py") == "new"


def test_a_folder_outside_a_repository_is_bounded_and_keeps_hidden_folders_closed(tmp_path, monkeypatch):
    for name in [".aws/credentials", "node_modules/x.js", "top.py", *(f"d{number}/a.py" for number in range(20))]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    snapshot = working_tree(tmp_path)
    assert (len(snapshot.under("")), snapshot.truncated) == (21, False)
    assert (snapshot.read(".aws/credentials"), snapshot.under(".aws")) == (None, [])
    monkeypatch.setattr(limits, "FOLDER_ENTRIES", 25)
    assert (len(snapshot.under("")), snapshot.truncated) == (3, True)


def test_a_file_past_the_limit_does_not_cost_those_read_with_it(snapshot, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_FILE_BYTES", 10)
    paths = [*list(SOURCES)[:5], "token.txt", *list(SOURCES)[5:], *(f"lib/m{number}.py" for number in range(30))]
    expected = [(path, SOURCES[path.replace("lib", "src")].encode()) for path in paths if path != "token.txt"]
    assert list(snapshot.contents(paths)) == expected
