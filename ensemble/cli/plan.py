"""`ensemble plan`"""

from pathlib import Path
from typing import Any

import click

from ensemble.cli.options import FILE, read_task, run_options, task_file_option


@click.command()
@click.argument("task", nargs=-1)
@task_file_option
@click.option("--from", "own", type=FILE, help="Have the members criticise your own plan, and get it back improved.")
@run_options
def command(task: tuple[str, ...], file: Path | None, own: Path | None, **options: Any) -> None:
    """Plan a task with several models, and merge their plans.

    The task comes from the arguments, --file or stdin. `ensemble runs revise` changes the plan, and
    --format tasks is a checklist for a coding agent.
    """
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    call = Invocation(options)
    text = read_task(task, file) if task or file or not own else ""
    call.perform(api.plan_request(text, call.options, own))
