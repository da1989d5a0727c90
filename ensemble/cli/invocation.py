"""Hands a command's request to the API, shows progress on stderr, and prints the result."""

import asyncio
import json
import signal
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NoReturn, cast

import click

from ensemble import api
from ensemble.cli.output import Output
from ensemble.cli.plan_offer import ask_for_changes
from ensemble.cli.progress import show_progress
from ensemble.errors import UsageError
from ensemble.reports.preview import render_preview
from ensemble.request import Options, Request
from ensemble.results import Preview, Result


class Invocation:
    """One call of a command. It keeps the options that are for the command line; `options` are those for the API."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.output = Output.take(options)
        self.dry_run = options.pop("dry_run", False)
        self.background = options.pop("background", False)
        self.yes = options.pop("yes")
        self.options = cast(Options, {**options, "confirm": lambda warning: self.yes or ask_on_terminal(warning)})

    def perform(self, request: Request) -> NoReturn:
        """Preview the request, start it in the background or run it, and exit."""
        if self.dry_run:
            self.show_preview(api.preview(request))
        if self.background:
            self._start_and_exit(request)
        result = self._show(partial(api.run, request, format=self.output.format))
        while result.kind == "plan" and result.kept_steps and self._may_offer and (asked := ask_for_changes(result)):
            revision = api.revision_request(result.id, options=self.options, **asked)
            result = self._show(partial(api.run, revision, format=self.output.format))
        sys.exit(result.exit_code)

    def run(self, work: Callable[[Options], Coroutine[Any, Any, Result]]) -> int:
        """Wait for an API call while showing its progress, print its result, and return its exit code."""
        return self._show(work).exit_code

    @property
    def _may_offer(self) -> bool:
        """Whether a person is reading a report on the screen, and can answer."""
        on_terminal = self.output.on_screen and sys.stdin.isatty() and sys.stderr.isatty()
        return on_terminal and self.output.format == "terminal" and not self.yes

    def _show(self, work: Callable[[Options], Coroutine[Any, Any, Result]]) -> Result:
        with show_progress() as listener:
            result = asyncio.run(api.until_signalled(work({**self.options, "on_event": listener})))
        self.output.show(result)
        return result

    def show_preview(self, preview: Preview) -> NoReturn:
        self.output.write(render_preview(preview, self.output.format))
        sys.exit(0)

    def start(self, request: Request) -> str:
        """Start the request in the background, and return its run's id."""
        with show_progress() as listener:
            return api.start(request, {**self.options, "on_event": listener}, yes=self.yes)

    def _start_and_exit(self, request: Request) -> NoReturn:
        if self.output.file:
            raise UsageError("A background run writes no file. Pass -o to `ensemble runs wait` instead.")
        run_id = self.start(request)
        as_json = json.dumps({"id": run_id, "state": "running"})
        self.output.write(f"{as_json if self.output.format == 'json' else run_id}\n")
        click.echo(f"Running in the background. `ensemble runs wait {run_id}` prints the result.", err=True)
        sys.exit(0)


def ask_on_terminal(warning: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    # asyncio's handler of Ctrl-C only cancels the task, which would go on waiting for the answer.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(f"{warning} Go on?", err=True)
    finally:
        signal.signal(signal.SIGINT, handler)
