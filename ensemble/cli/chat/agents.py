"""The chat's /agents, which runs the commands of `ensemble agents`."""

import io
import shlex
import sys
from contextlib import chdir
from itertools import takewhile
from pathlib import Path

import click

from ensemble.cli import agents
from ensemble.errors import UsageError

_ACTIONS = {"create": "new", "help": "--help"}


def run_agents_command(text: str, folder: Path, *, interactive: bool) -> None:
    try:
        action, *words = shlex.split(text) or ["list"]
    except ValueError as error:
        raise UsageError(f"/agents cannot read that: {str(error).lower()}. Check the quotes.") from error
    if action not in ("duplicate", "check"):  # the others take one name, so "Fast Context" needs no quotes
        name = list(takewhile(lambda word: not word.startswith("-"), words))
        words = [" ".join(name), *words[len(name) :]] if name else words
    stdin = sys.stdin
    sys.stdin = stdin if interactive else io.StringIO()  # a question must not swallow the next turns of a pipe
    try:
        with chdir(folder):
            agents.command.main([_ACTIONS.get(action, action), *words], "/agents", standalone_mode=False)
    except click.ClickException as error:
        raise UsageError(f"{error.format_message()} See /agents help.") from error
    finally:
        sys.stdin = stdin
