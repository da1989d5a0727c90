"""Generated repositories: under any settings, from git or from a pipe, we see what git's plain diff shows."""

import random
import re
import subprocess

import pytest

from ensemble.repo.change.change import Target, load_change

NAMES = [
    "a.py", "b/a.py", "a/b/c.txt", "Ávila/pay.py", "my file.py", "x b/y z.c", 'quo"te.py', "tab\t.py", "back\\slash",
    "-rf", "日本/語.go", "new\nline", ":(glob)*", "--- a", "trailing ",
]  # fmt: skip
LINES = [
    "", " ", "-- ", "-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a/x b/x", "\\ No newline at end of file", "\tx ",
    "form\ffeed", "line\u2028separator", "lone\rreturn", "é", "fatal: no", "Binary files a and b differ",
]  # fmt: skip
SETTINGS = [
    "color.ui=always", "diff.noprefix=true", "diff.mnemonicPrefix=true", "core.quotePath=false", "diff.context=0",
    "diff.suppressBlankEmpty=true", "diff.interHunkContext=9", "diff.colorMoved=zebra", "diff.wsErrorHighlight=all",
    "core.abbrev=20", "format.pretty=oneline", "diff.relative=true",
]  # fmt: skip
UNRELATED_TO_A_PIPE = [
    "diff.algorithm=patience",
    "diff.renames=false",
    "diff.indentHeuristic=false",
    "diff.renameLimit=1",
]
PIPES = [
    ["diff", "HEAD~", "HEAD"],
    ["diff", "--src-prefix=left/", "--dst-prefix=right/", "HEAD~", "HEAD"],
    ["diff", "--src-prefix=OLD:", "--dst-prefix=NEW:", "HEAD~", "HEAD"],
    ["diff", "HEAD~"],
    ["show", "--stat", "-p"],
    ["format-patch", "-1", "--stdout"],
    ["log", "-1", "-p", "--graph"],
]


def random_lines(rng, count):
    return [rng.choice(LINES) if rng.random() < 0.3 else f"v{rng.getrandbits(30)}" for _ in range(count)]


def as_file(rng, lines):
    return "\n".join(lines) + rng.choice(["\n", "\n", ""])


def generate(repo, rng):
    """Commits an old and a new state, and gives both as {path: text}."""
    names = rng.sample(NAMES, 10)
    old = {name: as_file(rng, random_lines(rng, rng.choice([1, 5, 90]))) for name in names[:6]}
    repo.commit(old)
    new = {names[6]: as_file(rng, random_lines(rng, 3)), names[7]: "", names[8]: old[names[0]]}
    for name in names[2:6]:
        lines = old[name].split("\n")
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(lines) + 1)
            lines[at : at + rng.randint(0, 3)] = random_lines(rng, rng.randint(0, 3))
        new[names[9] if name == names[2] else name] = as_file(rng, lines)
    repo.write({**dict.fromkeys(old), **new})
    (repo.root / names[3]).chmod(0o755)
    repo.commit()
    return old, new


def changed_according_to_git(repo):
    """{path: (numbers of removed lines, numbers of added lines)}, read without our parser."""
    records = iter(repo.git("diff", "--name-status", "-z", "HEAD~", "HEAD").split("\0")[:-1])
    expected = {}
    for status in records:
        paths = [next(records) for _ in range(2 if status.startswith("R") else 1)]
        patch = repo.git("--literal-pathspecs", "diff", "-U3", "HEAD~", "HEAD", "--", *paths)
        removed, added, old, new = [], [], None, None
        for line in patch.split("\n"):
            if header := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
                old, new = int(header[1]), int(header[2])
            elif old is not None and line[:1] in (" ", "+", "-"):
                removed += [old] * (line[0] == "-")
                added += [new] * (line[0] == "+")
                old, new = old + (line[0] != "+"), new + (line[0] != "-")
        expected[paths[-1]] = (removed, added)
    return expected


@pytest.mark.parametrize("seed", range(14))
def test_paths_hunks_and_line_numbers_agree(repo, seed):
    rng = random.Random(seed)
    old, new = generate(repo, rng)
    expected = changed_according_to_git(repo)
    for setting in rng.sample(SETTINGS, 5):
        repo.git("config", *setting.split("="))
    piped = subprocess.run(["git", *PIPES[seed % len(PIPES)]], capture_output=True, check=True).stdout
    for setting in UNRELATED_TO_A_PIPE:
        repo.git("config", *setting.split("="))

    changes = [load_change(repo.root, target) for target in (Target(commit="HEAD"), Target(diff=piped))]
    repo.git("reset", "-q", "--soft", "HEAD~")
    changes += [load_change(repo.root, target) for target in (Target(staged=True), Target())]
    repo.write({name: f"{text}\nstaged" for name, text in new.items()})
    repo.git("add", "-A")
    repo.write(new)  # now every file on disk differs from the index
    changes.append(load_change(repo.root, Target()))

    for change in changes:
        seen = {}
        for file in (file for file in change.files if "as staged" not in "".join(file.notes)):
            lines = [line for hunk in file.hunks for line in hunk.lines]
            seen[file.path] = ([ln.old for ln in lines if ln.mark == "-"], [ln.new for ln in lines if ln.mark == "+"])
            for line in lines:
                assert not line.old or old[file.old_path or file.path].split("\n")[line.old - 1] == line.text
                assert not line.new or new[file.path].split("\n")[line.new - 1] == line.text
        assert seen == expected, change.description
