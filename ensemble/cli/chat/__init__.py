"""`ensemble chat`"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from ensemble import limits
from ensemble.cli.options import acting_options, cwd_option, fail_on_option, model_options, read_input
from ensemble.common.files import decode
from ensemble.common.project import Project
from ensemble.errors import SignalledError, StoppedError, UsageError, did_you_mean
from ensemble.reports.text import plain

if TYPE_CHECKING:
    from ensemble.request import Request
    from ensemble.results import Result

COMMANDS = {
    "/agents": "List them; or show, create, edit, disable, enable or delete one",
    "/background": "Before a task: go on chatting, and get its result when it is done",
    "/stop": "Stop what runs in the background, or the run whose id follows",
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
    "@A TASK and @B TASK": "The same, each on its own task",
    "@A TASK -> @B TASK": "B gets A's result",
}
_NEEDS = {
    "/fork": "an agent and a task, such as: /fork @architect is this sound?",
    "/ask": "a question, such as: /ask why is 2 a problem?",
    "/background": "a task, such as: /background @tester cover cart.py",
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
        from ensemble.cli.chat.background import BackgroundRuns
        from ensemble.cli.invocation import Invocation
        from ensemble.config import load_settings
        from ensemble.request import Request

        self._call = Invocation({**options, "format": "terminal", "output": None})
        self._base = Request.of(self._call.options)
        self._chat = api.Chat()
        self._background = BackgroundRuns(self._show_late)
        self._interactive = sys.stdin.isatty() and sys.stdout.isatty()
        load_settings(Project.at(self._base.cwd), self._base.flags)  # a bad option would fail every turn

    def run(self) -> NoReturn:
        """Chat until the input ends. With piped input, exit with the worst code of any turn."""
        worst = 0
        for line in filter(None, map(str.strip, self._lines())):
            if line.lower().removeprefix("/") in ("exit", "quit"):
                break
            try:
                self._background.report()
                worst = max(worst, self._handle(line))
            except UsageError as error:
                click.secho(plain(f"Error: {error}"), fg="red", err=True)
                worst = max(worst, 2)
            except (KeyboardInterrupt, click.Abort, StoppedError) as stop:
                if not self._interactive or isinstance(stop, SignalledError):
                    raise
                click.secho("\nStopped.", dim=True, err=True)
        if self._interactive:
            self._background.leave()
            sys.exit(0)
        self._background.wait()
        sys.exit(max(worst, self._background.worst))

    def _lines(self) -> Iterator[str]:
        if self._interactive:
            from ensemble.cli.chat.prompt import typed_lines

            return typed_lines(self._base, COMMANDS, self._background)
        if sys.stdin.buffer.seekable():  # a file, whose encoding shows only as a whole
            return iter(decode(read_input(Path("-"), limits.INPUT_FILE_BYTES)).split("\n"))
        return _piped_lines()

    def _handle(self, line: str) -> int:
        word, *rest = line.split(maxsplit=1)
        text = "".join(rest)
        if not text and (needs := _NEEDS.get(word.lower())):
            raise UsageError(f"{word.lower()} needs {needs}")
        match word.lower():
            case "/fork":
                return self._turn(text, fork=True)
            case "/ask":
                named = re.fullmatch(r"(last|(?=[a-f]*\d)[0-9a-f]{4,8}|[0-9a-f]{8})\s+(.+)", text, re.DOTALL)
                run, question = named.groups() if named else ("", text)
                return self._call.run(lambda options: self._chat.ask_about(question, options, run))
            case command if command.startswith("/") and command[1:].isalpha():
                self._command(command, text)
                return 0
        return self._turn(line, fork=False)

    def _command(self, command: str, text: str) -> None:
        """Carry out a command that waits for no model."""
        match command:
            case "/agents":
                from ensemble.cli.chat.agents import run_agents_command

                run_agents_command(text, self._base.cwd, interactive=self._interactive)
            case "/background":
                self._start(self._chat.request(text, self._call.options, isolated=True))
            case "/stop":
                self._background.stop(text)
            case "/accept":
                accepted, self._chat.plan = self._chat.plan, ""
                click.echo(f"Plan {accepted} is accepted." if accepted else "No plan is being revised.", err=True)
            case "/clear":
                self._chat.turns.clear()
                self._chat.plan = ""
                click.echo("The conversation is forgotten.", err=True)
            case "/help":
                rows = [f"  {typed:<22}{meaning}" for typed, meaning in (_EXAMPLES | COMMANDS).items()]
                click.echo("\n".join([*rows, _KEYS]), err=True)
            case _:
                raise UsageError(f"There is no command '{command}'. {did_you_mean(command, COMMANDS)}")

    def _turn(self, text: str, *, fork: bool) -> int:
        from ensemble import api

        # It works in a private copy, as the user goes on meanwhile.
        request = self._chat.request(text, self._call.options, fork=fork, isolated=True)
        if self._interactive and api.prefers_background(request):
            self._start(request)
            return 0
        code = self._call.run(lambda options: self._chat.say(text, options, fork=fork))
        if self._chat.plan and self._interactive:
            click.secho("Say what should change, or answer a question. /accept ends the revising.", dim=True, err=True)
        return code

    def _start(self, request: "Request") -> None:
        self._background.add(self._call.start(request))

    def _show_late(self, result: "Result") -> None:
        self._call.output.show(result)
        self._chat.hear(result.task, result, self._call.options)


def _piped_lines() -> Iterator[str]:
    """Read the lines of a pipe. One that is too long is an error, as its rest would be read as further turns."""
    while line := sys.stdin.buffer.readline(limits.INPUT_FILE_BYTES + 1):
        if len(line) > limits.INPUT_FILE_BYTES:
            raise UsageError(f"A line is over the limit of {limits.INPUT_FILE_BYTES // limits.MB} MB. Pass less.")
        yield decode(line)
