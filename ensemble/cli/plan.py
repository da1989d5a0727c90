"""`ensemble plan`"""

from pathlib import Path
from typing import Any

import click

from ensemble.cli.options import read_task, run_options, task_file_option


@click.command()
@click.argument("task", nargs=-1)
@task_file_option
@run_options
def command(task: tuple[str, ...], file: Path | None, **options: Any) -> None:
    """Plan a task with several models, and merge their plans.

    The task comes from the arguments, --file or stdin. The Markdown can be handed to a coding agent as it is.
    """
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    call = Invocation(options)
    call.perform(api.plan_request(read_task(task, file), call.options))
