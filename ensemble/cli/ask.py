"""`ensemble ask`"""

from pathlib import Path
from typing import Any

import click

from ensemble.cli import completion
from ensemble.cli.options import acting_options, fail_on_option, read_task, run_options, task_file_option


@click.command()
@click.argument("text", nargs=-1, shell_complete=completion.mentions)
@task_file_option
@acting_options
@click.option("--concurrency", type=click.IntRange(1), metavar="N", help="How many agents of a group work at once.")
@click.option("--fail-fast", is_flag=True, help="Stop a group's other agents when one fails.")
@click.option("--foreground", is_flag=True, help="Wait for the result, even if the agent's file says `background`.")
@fail_on_option
@run_options
def command(text: tuple[str, ...], file: Path | None, **options: Any) -> None:
    """Give a task to an agent: "@Agent TASK".

    \b
      "@tester @architect TASK"                      both at once
      "@Plan add caching -> @architect critique it"  the second gets the first one's result
      "TASK"                                         a main agent answers, or hands it on
    """
    from ensemble.cli.performing import Invocation
    from ensemble.delegation.mentions import address
    from ensemble.request import Request

    call = Invocation(options)
    call.perform(address(Request.of(call.options, task=read_task(text, file))))
