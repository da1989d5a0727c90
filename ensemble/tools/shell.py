"""The bash tool, and the check that a command stays within patterns such as `git:*`."""

import asyncio
import re
import shlex
import shutil
from fnmatch import fnmatchcase

from pydantic import Field

from ensemble import limits
from ensemble.common.files import decode
from ensemble.common.processes import Finished, run_process
from ensemble.repo.secrets.mask import environment_without_keys, mask
from ensemble.tools.context import RefusalError, ToolArguments, ToolContext, shortened
from ensemble.tools.grants import ANYTHING, Grant, patterns

# These would point git at the user's index or repository when Ensemble itself runs inside a git hook.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_WORD = r"""(?:[^\s;&|<>()`$\\'"\#]|(?<=\S)\#|'[^']*+'|"(?:[^"`$\\]|\\[^\n`$])*+"|\\[^\n])++"""
_TOKEN = re.compile(rf"[ \t]*+(?:(?P<merge>2>&1(?!\S))|(?P<join>&&|\|\||[;|\n])|(?P<word>{_WORD}))")
# The usual ways to make git start another program or write to any file.
_GIT_ESCAPE = re.compile(
    r" (-c|--config-env|config|--exe|--upl|--rece|--outp|--open|--template|-O|difftool|mergetool|filter-branch)"
    r"| (submodule .*foreach|bisect run|rebase (.* )?-[a-z]*x|clone (.* )?-u)"
)
_GIT_READING = re.compile(r"git (log|show|diff|status|blame|ls-files|add|commit|switch)( (?!--outp)\S*+)*+")


class Bash(ToolArguments):
    command: str = Field(min_length=1, max_length=limits.TOOL_OUTPUT_CHARS)
    timeout: int = Field(120, gt=0)

    async def run(self, context: ToolContext) -> str:
        seconds = min(self.timeout, limits.COMMAND_SECONDS)
        command = _checked_command(self.command, context.grant)
        if context.sandbox:
            done = await context.sandbox.run(command, context.root, seconds, context.scope)
        else:
            done = await run_shell(context, command, seconds)
        await asyncio.to_thread(context.refresh)
        output = await asyncio.to_thread(_output, done)
        status = context.say("timed_out", seconds=seconds) if done.timed_out else context.say("exited", code=done.code)
        return f"{shortened(context, output)}\n{status}".lstrip("\n")

    def hook_input(self, context: ToolContext) -> dict[str, object]:
        return {"command": self.command, "timeout": self.timeout * 1000}


async def run_shell(context: ToolContext, command: str, seconds: float, stdin: bytes = b"") -> Finished:
    env = {name: value for name, value in environment_without_keys().items() if name not in _GIT_LOCATIONS}
    return await run_process(
        [shutil.which("bash") or "sh", "-c", command],
        cwd=context.root / context.scope,
        env={**env, "CLAUDE_PROJECT_DIR": str(context.project_root)},
        stdin=stdin,
        timeout=seconds,
        max_output=limits.MB,
    )


def _output(done: Finished) -> str:
    return "\n".join(mask(decode(stream)).rstrip("\n") for stream in (done.stdout, done.stderr) if stream)


def _checked_command(command: str, grant: Grant) -> str:
    """Return the line for the shell. Raises RefusalError unless the grant covers every command in it.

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
    """Split a line into commands, each as its words and the operators that follow it."""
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
    """Whether the pattern's words occur in order, so that `git push` also denies `env /bin/git -C . push`."""
    rest = iter(re.split(r"[\s;&|()`]+", re.sub(r"['\"\\]", "", " ".join(words).lower())))
    wanted = re.sub(r"[: ]\*$|['\"]", "", pattern.lower()).split()
    return all(any(fnmatchcase(word, part) or fnmatchcase(word, f"*/{part}") for word in rest) for part in wanted)
