import json
import re

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble import limits
from ensemble.repo.git.command import Git
from ensemble.repo.secrets.markers import without_tags
from ensemble.repo.snapshot import commit
from ensemble.tools.grants import READ_ONLY, Grant, Permissions, granted
from ensemble.tools.grep import _needed_words
from tests.support.toolset import hands

KEY = "AKIA" + "Q7ZK2LM9XW4RT8VB"


@pytest.fixture
async def use(repo):
    repo.commit({"a.py": "one\ntwo\x0c\nthree", "src/b.py": "two\n", "src/deep/c.ts": "Two\n", ".gitignore": "out/\n"})
    repo.write({"out/x": "hidden", ".env": "hidden", "key.py": f"id = '{KEY}'\n", "logo.png": b"\x89PNG\0hidden"})
    (repo.root.parent / "outside").write_text("hidden")
    (repo.root / "link").symlink_to("../outside")
    async with hands(repo.root, READ_ONLY) as use:
        yield use


def test_acting_tools_need_a_grant_and_a_flag():
    grant = Grant(("read", "grep", "edit", "bash(git:*)", "web-fetch"), denied=("grep", "bash(git push:*)"))
    assert granted(grant, Permissions()) == ["read"]
    assert granted(grant, Permissions(shell=True)) == ["read", "bash"]
    assert granted(Grant(), Permissions(True, True, True)) == list(READ_ONLY)


async def test_the_definitions_are_small_and_repeatable(use):
    tools = use.tools.values()
    functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools]
    assert len(json.dumps([{"type": "function", "function": function} for function in functions])) / 4 < 410
    assert all(tool.repeatable for tool in tools)


async def test_read_numbers_lines_and_says_how_to_go_on(use, repo):
    assert await use("read", path="a.py") == "1\tone\n2\ttwo\x0c\n3\tthree"
    assert await use("read", file_path=str(repo.root / "a.py"), offset="3", limit=None) == "3\tthree"
    assert await use("read", path="./a.py", limit=1) == "1\tone\n[3 lines in all. Go on with offset=2.]"
    assert "only 3 lines" in await use("read", path="a.py", offset=9)
    assert "Did you mean src/b.py?" in await use("read", path="b.py")
    assert "is a folder" in await use("read", path="src")


@pytest.mark.parametrize("path", ["out/x", ".env", "link", "../outside", ".git/config", "logo.png", "a\0b", "\ud800"])
async def test_what_is_out_of_reach_is_neither_read_nor_searched(use, path):
    assert (await use("read", path=path)).startswith(("Error", "Denied"))
    assert (await use("grep", pattern=".", path=path)).startswith(("Error", "Denied"))


async def test_grep_is_no_oracle(use):
    assert await use("grep", pattern="hidden") == await use("grep", pattern=KEY[:6]) == "No matches."
    answers = {await use("grep", pattern=pattern) for pattern in ("masked|AKIAQ", "masked|AKIAZ", "aws", "id = '[^A]")}
    assert set(map(without_tags, answers)) == {"key.py:1:id = '[masked: aws key]'"}


async def test_grep_narrows_by_path_and_glob(use):
    assert await use("grep", pattern="^two") == "a.py:2:two\x0c\nsrc/b.py:1:two"
    assert await use("grep", pattern="(?i)TWO", path="src", glob="*.{ts,js}") == "src/deep/c.ts:1:Two"
    assert await use("grep", pattern="e$", path="a.py") == "a.py:1:one\na.py:3:three"
    assert await use("grep", pattern="^$", path="src") == "No matches."


@settings(max_examples=1500)
@given(
    st.lists(
        st.sampled_from([*"ab|?*+()[]^.", r"\b", r"\.", r"\x61", r"\\", "{0}", "(a|b)", "(?i)", "(?!"]), max_size=7
    ),
    st.text("abAB.\\ ", max_size=4),
)
def test_skipping_files_by_word_loses_no_match(pieces, text):
    pattern = "".join(pieces).replace("a", "j").replace("b", "q").replace("\\q", "\\b").replace("x61", "x6a")
    text = text.translate(str.maketrans("abAB", "jqJQ"))
    try:
        found = regex.search(pattern, text)
    except regex.error:
        return
    assert not found or any(word in text.casefold() for word in _needed_words(pattern))


async def test_glob_and_list(use):
    assert await use("glob", pattern="**/*.py") == "a.py\nkey.py\nsrc/b.py"
    assert await use("glob", pattern="deep/*", path="src") == "src/deep/c.ts"
    assert await use("list", path="src/") == "src/b.py\nsrc/deep/ (1)"
    assert "src/ (2)" in await use("list") and "out/" not in await use("list", path=".")


@pytest.mark.parametrize(
    ("tool", "arguments", "total"),
    [("read", {"path": "long"}, 700), ("grep", {"pattern": "row"}, 700), ("list", {"path": "many"}, 400)],
)
async def test_pages_are_bounded_and_lose_nothing(repo, tool, arguments, total):
    repo.write({"long": f"row {'x' * 200}\n" * 700, **{f"many/{n}": "" for n in range(400)}})
    seen, offset = [], [0]
    async with hands(repo.root) as use:
        while offset:
            answer = await use(tool, offset=offset[0], **arguments)
            assert len(answer) <= limits.TOOL_OUTPUT_CHARS
            offset = re.findall(r"offset=(\d+)", answer)
            seen += [line for line in answer.split("\n") if not line.startswith("[")]
    assert len(seen) == len(set(seen)) == total


async def test_a_very_long_line_is_shown_around_the_match(repo):
    repo.write({"min.js": "x" * 90_000 + "needle" + "x" * 90_000})
    async with hands(repo.root) as use:
        found, read = await use("grep", pattern="needle"), await use("read", path="min.js")
    assert "needle" in found and len(found) < 500 and "180006 characters" in read


async def test_patterns_that_backtrack_are_stopped(repo, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0.2)
    repo.write({"a" * 200: "a" * 60 + "!"})
    async with hands(repo.root) as use:
        assert "incomplete" in await use("grep", pattern="(a|aa)+$")
        assert await use("glob", pattern="*a" * 12 + "*[bc]") in ("No matches.", "Error: regex timed out")


@pytest.mark.parametrize(
    "pattern", ["(", "(a{9999}){9999}", "(?R)", "(" * 499 + ")" * 499, "x" * 2000, "", [], "(?au)"]
)
async def test_a_bad_pattern_is_a_message(use, pattern):
    assert (await use("grep", pattern=pattern)).startswith("Error")


async def test_bad_arguments_are_named(use):
    assert "path: Field required" in await use("read")
    assert "limit" in await use("read", path="a.py", limit="many")
    assert "bad arguments" in await use.tools["read"].run(["a.py"])


@pytest.mark.parametrize("limit", [{"scope": "src"}, {"denied": ["read(./PRIVATE/**)"]}])
async def test_scope_and_denials_hold_through_links(repo, limit):
    repo.write({"src/a.py": "open", "private/plan.txt": "closed", "src2/b.py": ""})
    (repo.root / "src/file").symlink_to("../private/plan.txt")
    (repo.root / "src/folder").symlink_to("../private")
    async with hands(repo.root, **limit) as use:
        for path in ("private/plan.txt", "src/../private/plan.txt", "src/file", "src/folder/plan.txt"):
            assert (await use("read", path=path)).startswith("Denied")
        assert await use("grep", pattern="open|closed") == "src/a.py:1:open"
        listings = [
            await use("list", path="src/folder"),
            await use("glob", pattern="*"),
            await use("read", path="src/x"),
        ]
        assert "plan.txt" not in "".join(listings)


async def test_a_commit_is_read_as_it_was(repo):
    revision = repo.commit({"a.py": "old\n"})
    repo.write({"a.py": "new\n"})
    with commit(Git(repo.root), revision) as snapshot:
        async with hands(repo.root, READ_ONLY, snapshot=snapshot, isolated=True) as use:
            assert await use("grep", pattern="old|new") == "a.py:1:old"
            assert await use.patch() is None
