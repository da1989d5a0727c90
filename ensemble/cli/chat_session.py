"""The chat's loop: read a line, run it as a turn, show the result."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import click

from ensemble import limits
from ensemble.cli.options import read_input
from ensemble.cli.performing import Invocation
from ensemble.common.files import decode
from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.delegation.chat import Chat
from ensemble.errors import SignalledError, StoppedError, UsageError, did_you_mean
from ensemble.reports.text import plain
from ensemble.request import Request

COMMANDS = {
    "/fork": "Before @Name: let the agent see this conversation",
    "/clear": "Forget this conversation",
    "/help": "Show what can be typed",
    "/exit": "Leave",
}
_EXAMPLES = {
    "TASK": "The main agent answers, or hands the task on",
    "@A @B TASK": "These agents, at once; each starts fresh",
    "@A TASK -> @B TASK": "B gets A's result",
}
_KEYS = "Ctrl-C stops a turn. Alt-Enter starts a new line. Ctrl-D leaves."


class Session:
    def __init__(self, options: dict[str, Any]) -> None:
        self._call = Invocation({**options, "format": "terminal", "output": None})
        self._base = Request.of(self._call.options)
        self._chat = Chat()
        self._interactive = sys.stdin.isatty() and sys.stdout.isatty()
        load_settings(Project.at(self._base.cwd), self._base.flags)  # a bad option would fail every turn

    def run(self) -> NoReturn:
        """A script learns the worst of its turns from the exit code."""
        worst = 0
        for line in filter(None, map(str.strip, self._lines())):
            if line.lower().removeprefix("/") in ("exit", "quit"):
                break
            try:
                worst = max(worst, self._obey(line))
            except UsageError as error:
                click.secho(plain(f"Error: {error}"), fg="red", err=True)
                worst = max(worst, 2)
            except (KeyboardInterrupt, click.Abort, StoppedError) as stop:
                if not self._interactive or isinstance(stop, SignalledError):
                    raise
                click.secho("\nStopped.", dim=True, err=True)
        sys.exit(0 if self._interactive else worst)

    def _lines(self) -> Iterator[str]:
        if self._interactive:
            from ensemble.cli.chat_prompt import typed_lines

            return typed_lines(self._base, COMMANDS)
        if sys.stdin.buffer.seekable():  # a file, whose encoding shows only as a whole
            return iter(decode(read_input(Path("-"), limits.INPUT_FILE_BYTES)).split("\n"))
        return _piped_lines()

    def _obey(self, line: str) -> int:
        word, *rest = line.split(maxsplit=1)
        match word.lower():
            case "/fork" if rest:
                return self._turn(rest[0], fork=True)
            case "/fork":
                raise UsageError("/fork needs an agent and a task, such as: /fork @architect is this sound?")
            case "/clear":
                self._chat = Chat()
                click.echo("The conversation is forgotten.", err=True)
            case "/help":
                rows = [f"  {typed:<20}{meaning}" for typed, meaning in (_EXAMPLES | COMMANDS).items()]
                click.echo("\n".join([*rows, _KEYS]), err=True)
            case command if command.startswith("/") and command[1:].isalpha():
                raise UsageError(f"There is no command '{word}'. {did_you_mean(word, COMMANDS)}")
            case _:
                return self._turn(line, fork=False)
        return 0

    def _turn(self, text: str, *, fork: bool) -> int:
        result = self._call.wait(lambda options: self._chat.say(text, options, fork=fork))
        self._call.output.show(result)
        return result.exit_code


def _piped_lines() -> Iterator[str]:
    """An overlong line ends the chat, or its rest would pass for further turns."""
    while line := sys.stdin.buffer.readline(limits.INPUT_FILE_BYTES + 1):
        if len(line) > limits.INPUT_FILE_BYTES:
            raise UsageError(f"A line is over the limit of {limits.INPUT_FILE_BYTES // limits.MB} MB. Pass less.")
        yield decode(line)
