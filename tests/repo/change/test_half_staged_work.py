"""Whatever is staged, moved or only touched, the hunks lead from HEAD to what is on disk, or in the index."""

import os
import random
import subprocess

import pytest

from ensemble.repo.change.change import Target, load_change

NAMES = ["a.py", "b.py", "c d.py", "é/e.py", "é/f.py", "g/h/i.py"]


def text(dice):
    return "".join(f"v{dice.getrandbits(30)}\n" for _ in range(dice.choice([1, 12])))


def meddle(repo, dice):
    """One thing that people do. Git may refuse it."""
    one, other = (repo.root / name for name in dice.sample(NAMES, 2))
    commands = [["mv", one, other], ["add", one], ["add", "-A"], ["add", "-N", one], ["rm", "--cached", one]]
    if dice.random() < 0.5:
        subprocess.run(["git", *dice.choice(commands)], capture_output=True)
    elif not one.exists():
        one.write_text(other.read_text() if other.exists() else text(dice))
    else:
        edits = [lambda: one.write_text(one.read_text() + "more\n")] * 3
        dice.choice([*edits, one.unlink, lambda: one.replace(other), lambda: os.utime(one, (1, 1))])()


def applied(change, before):
    after = {path: content for path, content in before.items() if path not in {f.old_path for f in change.files}}
    for file in change.files:
        lines = [line for hunk in file.hunks for line in hunk.lines]
        old = [] if file.status == "added" else before[file.old_path or file.path].splitlines()
        removed = {line.old for line in lines if line.mark == "-"}
        new = [content for number, content in enumerate(old, 1) if number not in removed]
        for line in (line for line in lines if line.mark == "+"):
            new.insert(line.new - 1, line.text)
        after[file.path] = "".join(f"{line}\n" for line in new)
    return {path: content for path, content in after.items() if content}


@pytest.mark.parametrize("seed", range(15))
def test_the_hunks_lead_from_head_to_the_work(repo, seed):
    dice = random.Random(seed)
    before = {name: text(dice) for name in NAMES[1::2]}
    repo.commit(before)
    for _ in range(12):
        meddle(repo, dice)
    repo.write({"sure.py": "x\n"})
    repo.git("add", "sure.py")
    disk = {name: (repo.root / name).read_text() for name in [*NAMES, "sure.py"] if (repo.root / name).exists()}
    index = {name: repo.git("show", f":{name}") for name in repo.git("ls-files", "-z").split("\0")[:-1]}
    work = load_change(repo.root, Target())
    only_staged = {file.path: index.get(file.path) for file in work.files if "as staged" in "".join(file.notes)}
    assert applied(work, before) == {path: content for path, content in (disk | only_staged).items() if content}
    assert applied(load_change(repo.root, Target(staged=True)), before) == {k: v for k, v in index.items() if v}
