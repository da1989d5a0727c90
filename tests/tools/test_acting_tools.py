import asyncio
import json

import pytest

from ensemble import limits
from ensemble.repo.secrets.markers import without_tags
from ensemble.repo.secrets.mask import mask
from ensemble.tools.grants import Hook
from tests.support.toolset import hands

KEY = "AKIA" + "Q7ZK2LM9XW4RT8VB"


async def test_reading_sees_what_was_changed(repo):
    repo.commit({"a.py": "old\n"})
    async with hands(repo.root) as use:
        assert await use("grep", pattern="old") == "a.py:1:old"
        await use("edit", path="a.py", old_string="old", new_string=r"new \1")
        await use("write", path="docs/b.md", content="new\n")
        assert await use("grep", pattern="new") == "a.py:1:new \\1\ndocs/b.md:1:new"
        await use("bash", command="echo new > c; rm a.py")
        assert await use("grep", pattern="new") == "c:1:new\ndocs/b.md:1:new"
        assert [name for name, tool in use.tools.items() if not tool.repeatable] == [
            "edit",
            "write",
            "bash",
            "web-fetch",
        ]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"), [("", "utf-8"), ("", "cp1252"), *(("\ufeff", e) for e in ("utf-8", "utf-16-le", "utf-16-be"))]
)
async def test_encoding_and_line_ends_are_kept(repo, bom, encoding, ending):
    def saved(text):
        return (bom + text.replace("\n", ending)).encode(encoding)

    repo.write({"a": saved("café\nb\nc\n")})
    async with hands(repo.root) as use:
        await use("edit", path="a", old_string="é\nb", new_string="è\nx\ny")
        assert (repo.root / "a").read_bytes() == saved("cafè\nx\ny\nc\n")
        await use("write", path="a", content="é\n")
        assert (repo.root / "a").read_bytes() == saved("é\n")


async def test_edits_change_only_what_they_name(repo):
    repo.write({"a": "x\r\nx\ny\nz", "old": "é".encode("cp1252")})
    async with hands(repo.root) as use:
        assert "2 times" in await use("edit", path="a", old_string="x", new_string="w")
        assert "not in the file" in await use("edit", path="a", old_string="q", new_string="w")
        assert "cp1252" in await use("write", path="old", content="世界")
        edits = [use("edit", path="a", old_string=old, new_string=old.upper(), replace_all=True) for old in "xyz"]
        await asyncio.gather(*edits)
    assert (repo.root / "a").read_bytes() == b"X\r\nX\nY\nZ"
    assert (repo.root / "old").read_bytes() == b"\xe9"


async def test_edits_neither_reveal_nor_damage_a_secret(repo):
    repo.write({"a.py": f"id = '{KEY}'  # old\r\n"})
    async with hands(repo.root) as use:
        right, wrong = [await use("edit", path="a.py", old_string=guess, new_string="") for guess in (KEY[:5], "AKIAZ")]
        assert right == wrong
        assert "marker" in await use("edit", path="a.py", old_string="aws", new_string="")
        assert "marker" in await use("write", path="a.py", content="id = '[masked: aws key]'\n")
        await use("edit", path="a.py", old_string="old", new_string="new")
        assert (repo.root / "a.py").read_bytes().decode() == f"id = '{KEY}'  # new\r\n"
        await use("edit", path="a.py", old_string=repr(mask(KEY)), new_string="load()")
        assert (repo.root / "a.py").read_bytes() == b"id = load()  # new\r\n"


@pytest.mark.parametrize(
    "path", ["../x", "away/x", "dangling", ".git/config", ".GIT/x", "a/.git/x", "inner/config", ".env", "out/x"]
)
async def test_writes_stay_out_of_what_is_not_theirs(repo, path):
    repo.commit({".gitignore": "out/\n"})
    for name, target in {"away": "..", "dangling": "../x", "inner": ".git"}.items():
        (repo.root / name).symlink_to(target)
    async with hands(repo.root) as use:
        assert (await use("write", path=path, content="spoiled")).startswith("Denied")
    assert not [file for file in repo.root.parent.rglob("*") if file.is_file() and file.read_bytes() == b"spoiled"]


@pytest.mark.parametrize(
    "limit",
    [{"scope": "docs"}, {"allowed": ["write(docs/**)"]}, {"denied": ["edit(src/**)"]}, {"denied": ["read(src)"]}],
)
async def test_path_limits_never_widen(repo, limit):
    repo.write({"docs/a.md": "", "src/a.py": ""})
    (repo.root / "docs/link").symlink_to("../src")
    async with hands(repo.root, **limit) as use:
        assert await use("write", path="docs/b.md", content="") == "Wrote docs/b.md."
        for path in ("src/b.py", "docs/../src/b.py", "docs/link/b.py"):
            assert (await use("write", path=path, content="")).startswith("Denied")
    assert not (repo.root / "src/b.py").exists()


async def test_commands_get_no_keys_and_have_limits(repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a")
    monkeypatch.setenv("GITHUB_TOKEN", "b")
    async with hands(repo.root) as use:
        answer = await use("bash", command=f'echo "<$OPENAI_API_KEY$GITHUB_TOKEN>"; echo {KEY} >&2; exit 3')
        assert without_tags(answer) == "<>\n[masked: aws key]\n[exit code 3]"
        assert (await use("bash", command="echo begun; sleep 60", timeout=1)).startswith("begun\n[Timed out")
        long = await use("bash", command="seq 400000")
    assert len(long) <= limits.TOOL_OUTPUT_CHARS and long.startswith("1\n") and long.endswith("400000\n[exit code 0]")


WIDENINGS = [
    *(f"git status{glue}touch made" for glue in (";", " && ", " || ", " | ", " & ", "\n", "\r\n", " #\n", " \\\\\n")),
    *(f"git status {rest}" for rest in ("> made", ">>made", "2>made", "&>made", "2>&1>made", "<(touch made)")),
    *(f"git status {rest}" for rest in ("`touch made`", "$(touch made)", '"$(touch made)"', "$'\\'' ; touch made #'")),
    "GIT_TRACE=./made git status",
    "gitk",
    "./git status",
    "git -c 'alias.x=!touch made' x",
    "git config alias.x '!touch made'",
    "git rebase -x 'touch made' HEAD",
    "git diff --output=made",
    "git status 'unclosed",
]


@pytest.mark.parametrize("command", WIDENINGS)
async def test_a_command_pattern_never_widens(repo, command):
    async with hands(repo.root, ["bash(git:*)"]) as use:
        assert (await use("bash", command=command)).startswith("Denied")
    assert not (repo.root / "made").exists()


@pytest.mark.parametrize(
    ("pattern", "command", "runs"),
    [
        ("git:*", "git status && git log --format='%s; $(x)' 2>&1 | git stripspace", True),
        ("git:*", "git log -c -- config", True),
        ("git diff *", "git diff", True),
        ("git diff *", 'git diff HEAD -- "*.py"', True),
        ("git diff *", "git difftool", False),
        ("git diff *", "git log", False),
        ("git status", "git status -s", False),
        ("git config:*", "git config core.bare", True),
        ("git log:*, echo:*", "echo hi", True),
        ("", "echo hi", False),
        ("*", "echo $(echo hi) > x", True),
    ],
)
async def test_what_a_command_pattern_covers(repo, pattern, command, runs):
    repo.commit()
    async with hands(repo.root, [f"bash({pattern})"]) as use:
        assert (await use("bash", command=command)).endswith("[exit code 0]" if runs else "Do without it.")


@pytest.mark.parametrize(
    "command",
    ["git tag x", "true; git tag x", "env git -C . tag x", "/usr/bin/git t''ag x", "sh -c 'git tag x'", "git $'tag' x"],
)
async def test_a_denial_wins(repo, command):
    async with hands(repo.root, ["bash"], ["bash(git tag:*)"]) as use:
        assert (await use("bash", command=command)).startswith("Denied")
        assert (await use("bash", command="git status")).endswith("[exit code 0]")


async def test_hooks_get_claude_codes_spelling(repo):
    hooks = [Hook("pre", 'cat > "$CLAUDE_PROJECT_DIR/pre"', ("write",)), Hook("post", "cat > post", ("write", "read"))]
    async with hands(repo.root, hooks=hooks) as use:
        await use("write", path="a", content="x")
        assert not use.tools["read"].repeatable and use.tools["grep"].repeatable
    before, after = (json.loads((repo.root / name).read_text()) for name in ("pre", "post"))
    assert (before["hook_event_name"], before["tool_name"]) == ("PreToolUse", "Write")
    assert before["tool_input"] == {"file_path": str(repo.root / "a"), "content": "x"}
    assert (after["hook_event_name"], after["tool_response"]) == ("PostToolUse", "Wrote a.")


DENY = json.dumps({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "not today"}})


@pytest.mark.parametrize(
    ("hook", "written", "said"),
    [
        (Hook("pre", "echo not today >&2; exit 2"), False, "not today"),
        (Hook("pre", f"echo '{DENY}'"), False, "not today"),
        (Hook("pre", "sleep 60", timeout=0.1), False, "timed out"),
        (Hook("pre", "echo '[1]'; exit 1"), True, "Wrote"),
        (Hook("post", "echo lint failed >&2; exit 2"), True, "lint failed"),
    ],
)
async def test_what_a_hook_decides(repo, hook, written, said):
    async with hands(repo.root, hooks=[hook]) as use:
        assert said in await use("write", path="a", content="x")
    assert (repo.root / "a").exists() == written
