"""`ensemble chat`"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import click

from ensemble import limits
from ensemble.cli.options import acting_options, cwd_option, fail_on_option, model_options, read_input
from ensemble.common.files import decode
from ensemble.common.project import Project
from ensemble.errors import SignalledError, StoppedError, UsageError, did_you_mean
from ensemble.reports.text import plain

COMMANDS = {
    "/fork": "Before @Name: let the agent see this conversation",
    "/ask": "Before a question about the last run, or the one whose id follows",
    "/accept": "Stop revising the plan that was just made",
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


@click.command()
@acting_options
@model_options
@fail_on_option
@cwd_option
def command(**options: Any) -> None:
    """Talk to the agents. Type @ for a menu of them, and /help for more. Piped input is one turn for each line."""
    ChatSession(options).run()


class ChatSession:
    """Reads a line, runs it as a turn, shows the result, and starts again."""

    def __init__(self, options: dict[str, Any]) -> None:
        from ensemble import api
        from ensemble.cli.invocation import Invocation
        from ensemble.config import load_settings
        from ensemble.request import Request

        self._call = Invocation({**options, "format": "terminal", "output": None})
        self._base = Request.of(self._call.options)
        self._chat = api.Chat()
        self._interactive = sys.stdin.isatty() and sys.stdout.isatty()
        load_settings(Project.at(self._base.cwd), self._base.flags)  # a bad option would fail every turn

    def run(self) -> NoReturn:
        """Chat until the input ends. With piped input, exit with the worst code of any turn."""
        worst = 0
        for line in filter(None, map(str.strip, self._lines())):
            if line.lower().removeprefix("/") in ("exit", "quit"):
                break
            try:
                worst = max(worst, self._handle(line))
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

    def _handle(self, line: str) -> int:
        word, *rest = line.split(maxsplit=1)
        match word.lower():
            case "/fork" if rest:
                return self._turn(rest[0], fork=True)
            case "/fork":
                raise UsageError("/fork needs an agent and a task, such as: /fork @architect is this sound?")
            case "/ask" if rest:
                named = re.fullmatch(r"(last|(?=[a-f]*\d)[0-9a-f]{4,8}|[0-9a-f]{8})\s+(.+)", rest[0], re.DOTALL)
                run, question = named.groups() if named else ("", rest[0])
                return self._call.run(lambda options: self._chat.ask_about(question, options, run))
            case "/ask":
                raise UsageError("/ask needs a question, such as: /ask why is 2 a problem?")
            case "/accept":
                accepted, self._chat.plan = self._chat.plan, ""
                click.echo(f"Plan {accepted} is accepted." if accepted else "No plan is being revised.", err=True)
            case "/clear":
                self._chat.turns.clear()
                self._chat.plan = ""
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
        code = self._call.run(lambda options: self._chat.say(text, options, fork=fork))
        if self._chat.plan and self._interactive:
            click.secho("Say what should change, or answer a question. /accept ends the revising.", dim=True, err=True)
        return code


def _piped_lines() -> Iterator[str]:
    """Read the lines of a pipe. One that is too long is an error, as its rest would be read as further turns."""
    while line := sys.stdin.buffer.readline(limits.INPUT_FILE_BYTES + 1):
        if len(line) > limits.INPUT_FILE_BYTES:
            raise UsageError(f"A line is over the limit of {limits.INPUT_FILE_BYTES // limits.MB} MB. Pass less.")
        yield decode(line)
