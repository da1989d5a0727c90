"""Checks that the functions and classes that a plan names exist, or are created by one of its steps."""

import builtins
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from ensemble.repo.git.command import Git
from ensemble.results import Step

_FENCED = re.compile(r"^ *(```|~~~).*?^ *\1", re.S | re.M)
_NAME = re.compile(r"(?<![\w./@$-])(`?)((?:[A-Za-z_]\w*(?:\.|::))*)([A-Za-z_]\w*)(?![\w/-]|\.\w|::)(\(?)", re.ASCII)
_COMPOUND = re.compile(r"[a-z]_[a-z]|[a-z][A-Z]")
_CREATING = (
    r"\b(?:add|creat|defin|introduc|writ|implement|extract|new|def|class|fn|func|function|named|called|renam\w+ \S+ to)"
    r"(?:s|e|es|ing)?(?: (?:a|an|the|new|small|private|public|async|helper|function|method|class|test))* `?(?:\w+\.)*"
)
# A saved plan must not vouch for its own names.
_CODE_ONLY = [f":(exclude)*.{suffix}" for suffix in ("md", "rst", "txt", "json")]


def in_repository(root: Path) -> Callable[[str], bool]:
    """A test for whether a word occurs in the repository's code. An import counts, so a library in use is known."""
    git = Git(root, {"GIT_WORK_TREE": str(root), "GIT_LITERAL_PATHSPECS": "0"})

    @cache
    def occurs(word: str) -> bool:
        search = ("--untracked", "-I", "-l", "-w", "-F", "-e", word, "--", *_CODE_ONLY)
        return bool(git.run("grep", *search, ok=(0, 1)))

    return occurs


def flag_unknown_names(steps: Sequence[Step], exists: Callable[[str], bool]) -> None:
    whole = "\n".join(f"{step.title}\n{step.detail}" for step in steps)
    created = {
        word for step in steps for name in [*step.new_names, *step.new_files] for word in re.findall(r"\w+", name)
    }
    for step in steps:
        for owner, name in _mentions(f"{step.title}\n{step.detail}"):
            if name in created or re.search(rf"(?i:{_CREATING}){name}\b", whole) or exists(name):
                continue
            # `redis.incr` is a library's business, while `Group.incr` is the project's if it has a Group.
            if owner in ("", "self", "cls", "this") or (owner[0].isupper() and exists(owner)):
                step.flags.append(f"`{name}` is not in the repository, and no step creates it.")


def _mentions(text: str) -> list[tuple[str, str]]:
    """Each name that is written as a function or a class, with the name before its dot. Sample code is skipped."""
    found: dict[str, str] = {}
    for quoted, path, name, called in _NAME.findall(_FENCED.sub("", text)):
        private, compound = bool(re.match("_[a-zA-Z]", name) and name[-1] != "_"), bool(_COMPOUND.search(name))
        if (private or (compound and (quoted or called or path)) or (quoted and called)) and not hasattr(
            builtins, name
        ):
            found.setdefault(name, (re.findall(r"\w+", path) or [""])[-1])
    return [(owner, name) for name, owner in found.items()]
