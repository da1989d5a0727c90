"""Whether a command line stays within patterns such as `git:*`."""

import re
import shlex
from fnmatch import fnmatchcase

from ensemble.tools.context import RefusalError
from ensemble.tools.grants import ANYTHING, Grant, patterns

_WORD = r"""(?:[^\s;&|<>()`$\\'"\#]|(?<=\S)\#|'[^']*+'|"(?:[^"`$\\]|\\[^\n`$])*+"|\\[^\n])++"""
_TOKEN = re.compile(rf"[ \t]*+(?:(?P<merge>2>&1(?!\S))|(?P<join>&&|\|\||[;|\n])|(?P<word>{_WORD}))")
# The usual ways to make git start another program or write to any file.
_GIT_ESCAPE = re.compile(
    r" (-c|--config-env|config|--exe|--upl|--rece|--outp|--open|--template|-O|difftool|mergetool|filter-branch)"
    r"| (submodule .*foreach|bisect run|rebase (.* )?-[a-z]*x|clone (.* )?-u)"
)
_GIT_READING = re.compile(r"git (log|show|diff|status|blame|ls-files|add|commit|switch)( (?!--outp)\S*+)*+")


def confined(command: str, grant: Grant) -> str:
    """The line to give to the shell. Raises RefusalError unless the grant covers every command in it.

    Under a pattern the line is quoted anew, so that the shell sees exactly the words that were checked.
    """
    allowed, denied = patterns(grant.allowed, "bash"), patterns(grant.denied, "bash")
    if ANYTHING in allowed and not denied:
        return command
    line = ""
    for words, ending in _split(command.strip()):
        if any(_denies(pattern, words) for pattern in denied) or not any(_allows(p, words) for p in allowed):
            raise RefusalError("not_granted", tool="bash", target=shlex.join(words), allowed=allowed)
        line += f"{shlex.join(words)} {ending} "
    return line


def _split(command: str) -> list[tuple[list[str], str]]:
    """Each simple command's words, with the operators after it."""
    commands: list[tuple[list[str], str]] = []
    words: list[str] = []
    ending, position = "", 0
    while token := _TOKEN.match(command, position):
        position = token.end()
        if token["word"]:
            words += shlex.split(token["word"])
        elif token["merge"]:
            ending = "2>&1 "
        elif words:
            commands.append((words, ending + token["join"]))
            words, ending = [], ""
    commands += [(words, ending)] if words else []
    if position < len(command) or any("=" in words[0] for words, _ in commands):
        raise RefusalError("plain_commands_only")
    return commands


def _allows(pattern: str, words: list[str]) -> bool:
    line = shlex.join(words)
    glob = re.sub(r"[\[?]", r"[\g<0>]", pattern.replace('"', "'"))
    stem = re.sub(r"[: ]\*$", "", glob)
    if pattern != ANYTHING and _escapes(words) and not _escapes(stem.split()):
        return False
    return fnmatchcase(line, stem) or (stem != glob and fnmatchcase(line, f"{stem} *"))


def _escapes(words: list[str]) -> bool:
    line = " ".join(" ".join(words).split())
    return line.startswith("git ") and bool(_GIT_ESCAPE.search(line)) and not _GIT_READING.fullmatch(line)


def _denies(pattern: str, words: list[str]) -> bool:
    """The pattern's words in order anywhere, so `git push` also stops `env /bin/git -C . push` and `sh -c '…'`."""
    rest = iter(re.split(r"[\s;&|()`]+", re.sub(r"['\"\\]", "", " ".join(words).lower())))
    wanted = re.sub(r"[: ]\*$|['\"]", "", pattern.lower()).split()
    return all(any(fnmatchcase(word, part) or fnmatchcase(word, f"*/{part}") for word in rest) for part in wanted)
