"""Diffs as people hand them over."""

import random
import subprocess

import pytest

from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import Line
from ensemble.repo.diff.parser import parse_diff

PLAIN = b"""diff --git a/app.py b/app.py
index 1111111..2222222 100644
--- a/app.py
+++ b/app.py
@@ -1,3 +1,3 @@ def main():
 one
 
-two
+caf\xc3\xa9
"""  # noqa: W293


def raw(repo, *args):
    return subprocess.run(["git", *args], cwd=repo.root, capture_output=True).stdout


def changed(file):
    return [line.mark + line.text for hunk in file.hunks for line in hunk.lines if line.mark != " "]


def test_lines_carry_their_numbers_and_the_patch_is_rebuilt():
    [file] = parse_diff(PLAIN)
    assert file.hunks[0].lines[1:] == [Line(" ", 2, 2, ""), Line("-", 3, None, "two"), Line("+", None, 3, "café")]
    assert (file.path, file.status, file.added, file.removed) == ("app.py", "modified", 1, 1)
    assert file.patch.encode() == PLAIN[PLAIN.index(b"@@") :]


@pytest.mark.parametrize(
    "data",
    [
        b"\n\n" + PLAIN,
        b"\xef\xbb\xbf" + PLAIN,
        PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.decode().replace("\n", "\r\n").encode("utf-16"),
        PLAIN.decode().encode("latin-1"),
        PLAIN.replace(b"\n \n", b"\n\n"),
        PLAIN.rstrip(),
        b"Look at this:\n```diff\n" + PLAIN + b"```\n",
        PLAIN + b"-- \n2.39.5\n",
        PLAIN + b"\\ Kein Zeilenumbruch am Dateiende\n",
        PLAIN[PLAIN.index(b"---") :],
        b"You wrote:\n> " + PLAIN.replace(b"\n", b"\n> ").replace(b">  \n", b">\n"),
        b"    " + PLAIN.replace(b"\n", b"\n    "),
        PLAIN.replace(b"-two", b"\x1b[31m-two\x1b[0m"),
    ],
)
def test_a_diff_as_people_save_it_reads_like_the_clean_one(data):
    assert parse_diff(data) == parse_diff(PLAIN)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"fatal: bad revision 'x'\n", "fatal: bad revision"),
        (PLAIN + b"fatal: unable to read 1234\n", "unable to read"),
        (b"fatal: unable to read 1234\n" + PLAIN, "unable to read"),  # stdout is flushed after stderr
        (b"| " + PLAIN.replace(b"\n", b"\n| ") + b"| " + PLAIN.replace(b"\n", b"\n| | "), "--graph"),
        (b" app.py | 2 +-\n 1 file changed\n", "--stat"),
        (PLAIN[: PLAIN.index(b"+caf")], "cut off"),
        (PLAIN[: PLAIN.index(b"@@")], "missing"),
        (PLAIN + PLAIN[: PLAIN.index(b"---")], "missing"),
        (PLAIN + b"diff --git a/b.py b/b.py\n", "missing"),
        (PLAIN + b"+one more\n", "more lines"),
        (PLAIN + b" context\n-one more\n", "more lines"),
        (PLAIN + b"\n@@ -9 +9 @@\n-a\n+b\n", "no file header"),
        (PLAIN.replace(b"-1,3 +1,3", b"-1,2 +1,3"), "counts"),
        (PLAIN + b"* Unmerged path b.py\n", "conflicts"),
        (PLAIN + b"Only in new: b.py\n", "diff -ruN"),
        (b"Content-Transfer-Encoding: quoted-printable\n\n" + PLAIN, "git am"),
        (b"diff --git " + b"a " * 5000 + b"\n", "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_in_full_is_refused(data, message):
    with pytest.raises(UsageError, match=message):
        parse_diff(data)


@pytest.mark.parametrize("style", ["plain", "color", "porcelain"])
@pytest.mark.parametrize("indent", ["", "    "])
def test_a_word_diff_is_refused(repo, style, indent):
    repo.commit({"a.py": f"{indent}x = 1\n"})
    repo.write({"a.py": f"{indent}x = 2\n"})
    with pytest.raises(UsageError):
        parse_diff(raw(repo, "diff", f"--word-diff={style}"))


def test_a_rename_with_a_new_mode_and_a_one_line_file_keep_their_hunks(repo):
    body = "".join(f"line {number}\n" for number in range(20))
    repo.commit({"run.sh": body})
    repo.write({"run.sh": None, "go.sh": body.replace("line 7", "seven"), "one.txt": "x\n"})
    (repo.root / "go.sh").chmod(0o755)
    repo.commit()
    moved, new = parse_diff(raw(repo, "show"))
    assert (moved.old_path, moved.path, moved.status) == ("run.sh", "go.sh", "renamed")
    assert changed(moved) == ["-line 7", "+seven"]
    assert "executable" in moved.notes[0]
    assert new.patch == "@@ -0,0 +1 @@\n+x\n"


def test_the_no_newline_marker_is_not_a_line(repo):
    repo.commit({"a.c": "{\n}"})
    repo.write({"a.c": "{\n}\nint x;\n"})
    [file] = parse_diff(raw(repo, "diff"))
    assert file.hunks[0].lines[1:] == [Line("-", 2, None, "}"), Line("+", None, 2, "}"), Line("+", None, 3, "int x;")]


def test_each_file_and_side_has_its_own_encoding(repo):
    repo.commit({"a.py": "é = 1\n".encode("latin-1"), "b.py": "x\n"})
    repo.write({"a.py": "é = 2\n", "b.py": "日本\n"})
    assert [changed(file) for file in parse_diff(raw(repo, "diff"))] == [["-é = 1", "+é = 2"], ["-x", "+日本"]]


@pytest.mark.parametrize(
    "command",
    [
        ["format-patch", "--stdout", "-2"],
        ["format-patch", "--stdout", "--attach", "-2"],
        ["log", "-p", "--stat", "-2", "--reverse"],
        ["log", "-p", "--stat", "-2", "--reverse", "--format="],
    ],
)
def test_a_series_keeps_every_hunk(repo, command):
    repo.commit({"a.py": "1\n"})
    repo.commit({"a.py": "2\n"}, "First\n\n- a list\n+ another\n--- a rule")
    repo.commit({"a.py": "3\n", "b.py": "new\n"})
    a, b = parse_diff(raw(repo, *command))
    assert (changed(a), changed(b)) == (["-1", "+2", "-2", "+3"], ["+new"])
    assert "several patches" in a.notes[0]


def test_a_commit_message_in_a_mail_may_say_anything(repo):
    repo.commit({"a.py": "1\n"})
    repo.commit({"a.py": "2\n"}, "Fix\n\nOnly in production: this\nfatal: no\n+++ good\n@@ -1 is wrong")
    assert parse_diff(raw(repo, "format-patch", "--stdout", "-1")) == parse_diff(raw(repo, "diff", "HEAD~"))


def test_a_coloured_diff_keeps_the_escapes_of_its_files(repo):
    repo.commit({"a.py": "\tred = '\x1b[31m' \n"})
    repo.write({"a.py": "\tred = '\x1b[32m' \n"})
    assert parse_diff(raw(repo, "diff", "--color")) == parse_diff(raw(repo, "diff"))


def test_the_older_words_for_a_rename():
    [file] = parse_diff(b"diff --git a/x b/y\nrename old x\nrename new y\n")
    assert (file.old_path, file.path, file.status) == ("x", "y", "renamed")


@pytest.mark.parametrize("options", [[], ["--binary"]])
def test_binary_files_are_marked(repo, options):
    repo.commit({"a and b.png": b"\0old", "z.py": "1\n"})
    repo.write({"a and b.png": b"\0new", "z.py": "2\n"})
    files = parse_diff(raw(repo, "diff", *options))
    assert [(file.path, file.binary) for file in files] == [("a and b.png", True), ("z.py", False)]


def test_a_change_of_type_is_one_file(repo):
    repo.commit({"a": "text\n"})
    repo.write({"a": None})
    (repo.root / "a").symlink_to("/etc/passwd")
    [file] = parse_diff(raw(repo, "diff"))
    assert (file.status, changed(file)) == ("modified", ["-text", "+/etc/passwd"])
    assert file.notes == ["mode changed from 100644 (regular file) to 120000 (symbolic link)"]


def test_a_submodule_log_becomes_a_note():
    module, _ = parse_diff(b"Submodule lib/x 1234567..89abcde:\n  > Fix it\n  < Break it\n" + PLAIN)
    assert (module.path, module.notes) == ("lib/x", ["1234567..89abcde", "submodule"])


def test_a_combined_diff_is_read_against_the_first_parent(repo):
    repo.commit({"a.py": "top\nbase\n"})
    repo.git("checkout", "-q", "-b", "side")
    repo.commit({"a.py": "top\ntheirs\n"})
    repo.git("checkout", "-q", "main")
    repo.commit({"a.py": "top\nours\n"})
    repo.git("merge", "-s", "ours", "--no-commit", "side")
    repo.commit({"a.py": "top\nmerged\n"})
    [file] = parse_diff(raw(repo, "show"))
    assert file.patch == "@@ -1,2 +1,2 @@\n top\n-ours\n+merged\n"
    conflict = b"remerge CONFLICT (content): Merge conflict in app.py\nindex"
    assert parse_diff(PLAIN.replace(b"index", conflict)) == parse_diff(PLAIN)


def test_plain_diff_of_two_folders():
    data = (
        b"diff -ruN old/my file.c new/my file.c\n"
        b"--- old/my file.c\t1970-01-01 00:00:00.000000000 +0000\n"
        b"+++ new/my file.c\t2024-05-01 10:00:00.000000000 +0000\n@@ -0,0 +1 @@\n+x\n"
        b"Binary files old/a and b.png and new/a and b.png differ\n"
        b"--- src/b.c.orig\n+++ src/b.c\n@@ -1 +1 @@\n-x\n+y\n"
    )
    files = [(file.path, file.status) for file in parse_diff(data)]
    assert files == [("my file.c", "added"), ("a and b.png", "modified"), ("src/b.c", "modified")]


def test_a_damaged_diff_is_refused_or_loses_no_changed_line():
    rng = random.Random(0)
    whole = (PLAIN + PLAIN.replace(b"app", b"lib")).splitlines(keepends=True)
    read = 0
    for _ in range(3000):
        lines = list(whole)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(lines))
            lines[at : at + 1] = rng.choice([[], [lines[at]] * 2, [lines[at][: rng.randrange(1, 9)].rstrip() + b"\n"]])
        try:
            files = parse_diff(b"".join(lines))
        except UsageError:
            continue
        read += 1
        assert sum(changed(file).count("+café") for file in files) == lines.count("+café\n".encode()), lines
    assert read > 100
