"""`ensemble mcp`"""

import sys
from pathlib import Path
from typing import Any

import click

from ensemble.cli.options import fail_on_option, model_options


@click.command()
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder to work in. Default: the client's root, else the working directory.",
)
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=45,
    show_default=True,
    metavar="SECONDS",
    help="How long a call waits before it returns the run's id. Keep it below the client's timeout.",
)
@model_options
@fail_on_option
def command(project: Path | None, wait: float, yes: bool, **given: Any) -> None:
    """Serve plan, review and ask to a coding agent, over MCP on stdin and stdout.

    `ensemble init --client NAME` writes the entry that starts this. The options hold for every run.
    """
    import asyncio

    from ensemble.mcp.server import serve

    if sys.stdin.isatty():
        click.echo("Waiting for an MCP client on stdin. `ensemble init --client NAME` sets one up.", err=True)
    options: Any = {**given, "confirm": lambda warning: yes}
    asyncio.run(serve(project, wait, options))
