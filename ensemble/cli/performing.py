"""Runs what a command asked for, with progress on stderr, and prints the result."""

import asyncio
import json
import signal
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NoReturn, TypeVar, cast

import click

from ensemble.cli.output import Output
from ensemble.cli.progress import show_progress
from ensemble.delegation.background import prefers_background, start_in_background
from ensemble.delegation.stages import Stages, preview_stages, run_stages
from ensemble.errors import UsageError
from ensemble.reports import check_format
from ensemble.reports.preview import render_preview
from ensemble.request import Options, Request
from ensemble.results import Preview, Result
from ensemble.runs.context import RunContext
from ensemble.runs.stopping import until_signalled

T = TypeVar("T")


class Invocation:
    """A command's shared options: those for the command line itself, and the rest for the API."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.output = Output.take(options)
        self.dry_run = options.pop("dry_run", False)
        self.background = options.pop("background", False)
        self.agent_may_detach = not options.pop("foreground", True)
        self.at_once, self.fail_fast = options.pop("concurrency", None), options.pop("fail_fast", False)
        self.yes = options.pop("yes")
        confirm = (lambda warning: True) if self.yes else ask_on_terminal
        self.options = cast(Options, {**options, "confirm": confirm})

    def perform(self, request: Request | Stages) -> NoReturn:
        stages = [[request]] if isinstance(request, Request) else request
        if self.dry_run:
            self.finish_dry(preview_stages(stages, RunContext()))
        whole = Request.joining(stages, self.at_once, self.fail_fast)
        # A script that reads stdout or a file expects the result there, whatever an agent's file prefers.
        if self.background or (self.agent_may_detach and self.output.on_screen and prefers_background(whole)):
            self._detach(whole)
        run = partial(run_stages, stages, concurrency=self.at_once, fail_fast=self.fail_fast)
        self.finish(self.wait(lambda options: run(self.context(options))))

    def context(self, options: Options) -> RunContext:
        """One that refuses, before anything is spent, a result that has no such format."""
        return RunContext.of(options, lambda kind: check_format(self.output.format, kind))

    def _detach(self, request: Request) -> NoReturn:
        if self.output.file:
            raise UsageError("A background run writes no file. Pass -o to `ensemble runs wait` instead.")
        with show_progress() as listener:
            run_id = start_in_background(request, RunContext.of({**self.options, "on_event": listener}), yes=self.yes)
        as_json = json.dumps({"id": run_id, "state": "running"})
        self.output.write(f"{as_json if self.output.format == 'json' else run_id}\n")
        click.echo(f"Running in the background. `ensemble runs wait {run_id}` prints the result.", err=True)
        sys.exit(0)

    def wait(self, work: Callable[[Options], Coroutine[Any, Any, T]]) -> T:
        with show_progress() as listener:
            return asyncio.run(until_signalled(work({**self.options, "on_event": listener})))

    def finish(self, result: Result) -> NoReturn:
        self.output.show(result)
        sys.exit(result.exit_code)

    def finish_dry(self, preview: Preview) -> NoReturn:
        self.output.write(render_preview(preview, self.output.format))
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
