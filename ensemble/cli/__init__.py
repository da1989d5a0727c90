"""The `ensemble` command. Each subcommand is a module of this package, imported only when it is called."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from ensemble.cli import completion
from ensemble.cli.streams import prepare_streams
from ensemble.common.network import use_system_settings
from ensemble.errors import EnsembleError, StoppedError, did_you_mean
from ensemble.reports.text import plain

COMMANDS = {
    "review": "Review a change with several models.",
    "fix": "Mend a review's findings, or apply an agent's patch.",
    "plan": "Plan a task with several models.",
    "ask": 'Give a task to an agent: "@Agent TASK".',
    "merge": "Merge reviews or plans that were made elsewhere.",
    "chat": "Talk to the agents.",
    "agents": "List and manage agent files.",
    "runs": "Show, ask about, revise, resume or stop stored runs; dismiss a finding.",
    "models": "List models and panels.",
    "bench": "Compare strategies and panels.",
    "mcp": "Serve the agents to coding tools over MCP.",
    "init": "Write a first config.",
    "doctor": "Check git, settings and keys.",
    "trust": "Let this project's files set endpoints, commands and hooks.",
}
EXIT_USAGE, EXIT_INCOMPLETE, EXIT_INTERRUPTED = 2, 3, 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ensemble.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0].startswith("@"):
            args = ["ask", *args]
        elif args[0] not in COMMANDS and not ctx.resilient_parsing:
            raise click.UsageError(f"There is no command '{args[0]}'. {_advice(args[0])}", ctx)
        return args[0], self.get_command(ctx, args[0]), args[1:]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(COMMANDS.items())

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Complete a command or an @agent. Click's own method would import every command."""
        if incomplete.startswith("@"):
            return [CompletionItem(name) for name in completion.mentions(ctx, None, incomplete)]
        commands = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_codes(ctx):  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_codes(ctx):
            return super().invoke(ctx)


def _advice(word: str) -> str:
    from ensemble.cli import runs

    if word in runs.command.commands:
        return f"Did you mean `ensemble runs {word}`?"
    return 'Give a task to `ensemble ask "…"`.' if " " in word else did_you_mean(word, COMMANDS)


@contextmanager
def _exit_codes(ctx: click.Context) -> Iterator[None]:
    """Turn errors into a message and an exit code. Python's own code, 1, here means a blocking finding."""
    try:
        yield
        return
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (KeyboardInterrupt, click.Abort, StoppedError):
        message, code = "Stopped. The answers so far are kept, so the same command goes on from here.", EXIT_INTERRUPTED
    except EnsembleError as error:
        message, code = f"Error: {error}", EXIT_USAGE
    except Exception as error:
        from ensemble.repo.secrets.mask import mask

        if ctx.params.get("debug"):
            raise
        cause = f"Error: {error}" if isinstance(error, OSError) else f"Unexpected error: {error!r}"
        message, code = f"{mask(cause)}. `ensemble --debug …` shows where.", EXIT_INCOMPLETE
    click.echo(plain(message), err=True)
    raise click.exceptions.Exit(code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="ensemble-engine")
@click.option("--debug", is_flag=True, help="Show the traceback of an unexpected error.")
def cli(debug: bool) -> None:
    """Give one task to several language models at once, and merge their answers.

    \b
      ensemble review
      ensemble plan "Add rate limiting to the API"
      ensemble "@Fast Context where are sessions stored?"

    Exit codes: 0 nothing blocks, 1 a finding blocks, 2 bad usage or input, 3 incomplete.
    """


def main() -> None:
    prepare_streams()
    use_system_settings()
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    atexit.register(gc.freeze)  # spares a last collection of what is about to go
    cli(prog_name="ensemble", windows_expand_args=False)  # or click would put variables' values into a task
