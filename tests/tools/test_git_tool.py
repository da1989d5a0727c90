import pytest

from ensemble.repo.change.change import Target, load_change
from ensemble.tools.grants import READ_ONLY, Grant, Permissions, granted
from tests.support.toolset import hands

KEY = "AKIA" + "Q7ZK2LM9XW4RT8VB"


@pytest.fixture
def commits(repo):
    first = repo.commit({"src/a.py": "one\ntwo\n", "private/b.py": "hidden\n", "notes.txt": "hidden\n"}, "Start")
    repo.write({".env": "hidden\n", "private/b.py": "hidden too\n", "notes.txt": None, ".gitignore": "notes.txt\n"})
    second = repo.commit({"src/a.py": f"one\nid = '{KEY}'\n"}, f"Use {KEY}")
    return first, second, repo.commit({"src/a.py": "one\nmended\n"}, "The later fix")


async def test_a_review_sees_the_past_of_its_commit_and_nothing_later(repo, commits):
    first, second, later = commits
    repo.git("tag", "v2")
    repo.write({"src/a.py": "mended on disk\n"})
    change = load_change(repo.root, Target(commit=second))
    async with hands(repo.root, READ_ONLY, snapshot=change.snapshot) as use:
        assert await use("read", path="src/a.py", old=True) == "1\tone\n2\ttwo"
        assert await use("git", command="show", rev="HEAD~1:src/a.py") == "1\tone\n2\ttwo"
        assert "\n-two\n+id = '[masked" in await use("git", command="diff")
        log, blame = await use("git", command="log"), await use("git", command="blame", path="src/a.py")
        assert [line.split()[0] for line in log.split("\n")] == [second[:7], first[:7]]
        assert [line.split()[0] for line in blame.split("\n")] == [first[:7], "1", second[:7], "2"]
        for command in ("diff", "log", "show", "blame"):
            for rev in ("", later, "main", "v2", "HEAD..main", "main..", ":/later", "HEAD@{0}", "main:src/a.py"):
                said = await use("git", command=command, rev=rev, path="src/a.py", staged=True)
                assert not any(word in said for word in ("mended", "later fix", KEY))
    change.close()


async def test_uncommitted_and_staged_work(repo, commits):
    repo.write({"src/a.py": "one\nstaged\n"})
    repo.git("add", "-A")
    repo.write({"src/a.py": "one\non disk\n", "new.py": "fresh\n"})
    async with hands(repo.root, READ_ONLY) as use:
        everything, staged = await use("git", command="diff"), await use("git", command="diff", staged=True)
        assert "+on disk" in everything and "=== new.py (added)\n@@ -0,0 +1 @@\n+fresh" in everything
        assert staged.endswith("-mended\n+staged")
        assert (await use("git", command="blame", path="src/a.py", offset=2)) == "Not committed yet\n2\ton disk"
        assert await use("read", path="src/a.py", old=True) == "1\tone\n2\tmended"
        assert "no readable file" in await use("read", path="new.py", old=True)


async def test_a_link_at_a_commit_is_called_a_link(repo):
    repo.write({"src/a.py": "one\n", "private/b.py": "hidden\n"})
    for name, target in {"a.py": "src/a.py", "lib": "src", "b.py": "private/b.py", "out": "../elsewhere"}.items():
        (repo.root / name).symlink_to(target)
    repo.commit({})
    for name in ("b.py", "out"):
        (repo.root / name).unlink()
    async with hands(repo.root, READ_ONLY, denied=["read(private/**)"]) as use:
        for path, hint in {"a.py": "src/a.py", "lib/a.py": "src/a.py", "b.py": "out of reach", "out": "reach"}.items():
            said = await use("git", command="show", rev=f"HEAD:{path}")
            assert "symbolic link" in said and hint in said and "private" not in said


@pytest.mark.parametrize(
    "limit", [{"denied": ["read(private/**)"]}, {"scope": "src"}, {"allowed": ["read(src/**)", "git"]}]
)
async def test_history_is_no_way_around_what_is_closed(repo, commits, limit):
    async with hands(repo.root, **limit) as use:
        said = [await use("git", command="show", rev=each) for each in commits]
        said += [await use("git", command="diff", rev=rev) for rev in ("", commits[0], f"{commits[0]}..HEAD")]
        for path in ("private/b.py", ".env", "notes.txt", "../outside"):
            said.append(await use("read", path=path, old=True))
            for each in commits:
                said.append(await use("git", command="show", rev=f"{each}:{path}"))
                said.append(await use("git", command="blame", rev=each, path=path))
    assert "+mended" in "".join(said) and "hidden" not in "".join(said)


async def test_no_argument_becomes_an_option(repo, commits):
    option = f"--output={repo.root}/written"
    async with hands(repo.root, READ_ONLY) as use:
        assert "bad arguments" in await use("git", command=f"log {option}")
        for command in ("diff", "log", "show", "blame"):
            assert "is not a commit" in await use("git", command=command, rev=option, path="src/a.py")
            await use("git", command=command, path=option)
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("allowed", "denied", "gets_it"),
    [
        (("read", "bash"), (), True),
        (("read", "bash(git diff:*)"), (), True),
        (("read", "bash(make:*)"), (), False),
        (("read", "bash"), ("bash(git:*)",), False),
        (("read", "grep"), (), False),
        (("git",), ("read",), False),
    ],
)
def test_an_agent_that_would_run_git_in_the_shell_gets_the_tool(allowed, denied, gets_it):
    assert ("git" in granted(Grant(allowed, denied), Permissions())) == gets_it


async def test_grep_shows_each_line_around_its_matches_once(repo):
    repo.commit({"a": "1\n2\nx\n4\nx\n6\n7\n8\nx\n"})
    async with hands(repo.root, READ_ONLY) as use:
        shown = await use("grep", pattern="x", context=1)
    assert shown.split() == ["a-2-2", "a:3:x", "a-4-4", "a:5:x", "a-6-6", "a-8-8", "a:9:x"]
