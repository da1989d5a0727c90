import asyncio
import tempfile

import pytest

from ensemble.errors import UsageError
from tests.support.repository import Repository
from tests.support.toolset import hands


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def state(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def apply(repo, patch):
    (repo.root.parent / "patch").write_bytes(patch.encode())
    repo.git("apply", "../patch")


async def test_the_patch_applies_to_the_users_current_state(repo, scratch):
    repo.commit(
        {"a": "1\n", "gone": "x", "crlf": "a\r\nb\r\n", "latin": b"caf\xe9\n", ".gitignore": "out\n", "was": ""}
    )
    repo.write({"a": "2\n", "untracked": "u\n", "was": None, ".env": "x"})
    repo.git("add", "a")
    status, before = repo.git("status", "-sb").replace("?? .env\n", ""), state(repo.root)
    async with hands(repo.root, isolated=True) as use:
        assert await use.patch() is None
        assert await use("bash", command="git status -sb") == status + "[exit code 0]"
        for path, old in {"a": "2", "untracked": "u", "crlf": "b", "latin": "caf"}.items():
            await use("edit", path=path, old_string=old, new_string="new")
        own_history = "git checkout -b mine && git -c user.name=a -c user.email=a@b commit -am x && git branch -D main"
        answer = await use("bash", command=f"rm gone; printf 'a\\0b' > 'é b.bin'; echo > out; {own_history}")
        assert answer.endswith("[exit code 0]")
        patch = await use.patch()
    assert state(repo.root) == before
    assert not list(scratch.iterdir()) and "-2\n+new\n" in patch
    apply(repo, patch)
    changed = {"a": b"new\n", "untracked": b"new\n", "crlf": b"a\r\nnew\r\n", "latin": b"new\xe9\n", "é b.bin": b"a\0b"}
    assert state(repo.root) == {path: data for path, data in (before | changed).items() if path != "gone"}


async def test_members_work_apart_even_before_the_first_commit(repo):
    async def member(name):
        async with hands(repo.root, isolated=True, scope="src") as use:
            await use("write", path=f"src/{name}", content="x\n")
            return await use("list"), (await use.patch()).count("diff --git")

    assert await asyncio.gather(*map(member, "abc")) == [(f"src/{name}", 1) for name in "abc"]


async def test_no_git_hook_or_filter_runs(repo, tmp_path):
    repo.commit({"a": "1\n", ".gitattributes": "* filter=x diff=x\n"})
    touch = f"touch {tmp_path / 'ran'}"
    for setting in ("filter.x.clean", "filter.x.smudge", "diff.x.textconv", "core.fsmonitor"):
        repo.git("config", "--global", setting, touch)
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        repo.write({f".git/hooks/{hook}": f"#!/bin/sh\n{touch}\n"})
        (repo.root / ".git/hooks" / hook).chmod(0o755)
    async with hands(repo.root, isolated=True) as use:
        await use("write", path="a", content="2\n")
        assert "+2" in await use.patch()
    assert not (tmp_path / "ran").exists()


async def test_a_linked_worktree_of_a_shallow_clone_with_a_nested_repository(repo, tmp_path):
    repo.commit({"a": "1\n"}, "First")
    repo.commit({"a": "2\n"}, "Second")
    repo.git("clone", "--depth=1", repo.root.as_uri(), "../clone")
    Repository(tmp_path / "clone").git("worktree", "add", "--detach", "../linked")
    Repository.create(tmp_path / "linked/lib").commit({"b": "b\n"})
    async with hands(tmp_path / "linked", isolated=True) as use:
        assert await use("bash", command="git log --format=%s; cat lib/b") == "Second\nb\n[exit code 0]"


@pytest.mark.parametrize("moment", ["tree", "tree/repo/busy"])
async def test_cancelling_leaves_nothing_behind(repo, scratch, moment):
    async def member():
        async with hands(repo.root, isolated=True) as use:
            await use("bash", command="touch busy; sleep 60")

    task = asyncio.create_task(member())
    while not list(scratch.glob(f"*/{moment}")) and not task.done():
        await asyncio.sleep(0.001)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not list(scratch.iterdir())


async def test_outside_git_only_isolation_is_refused(tmp_path):
    async with hands(tmp_path) as use:
        await use("write", path="a", content="x")
        assert await use("read", path="a") == "1\tx"
    with pytest.raises(UsageError, match="git init"):
        async with hands(tmp_path, isolated=True):
            pass
