"""`ensemble plan`"""

from pathlib import Path
from typing import Any

import click

from ensemble import limits
from ensemble.cli.options import FILE, read_input, read_task, run_options, task_file_option
from ensemble.common.files import decode


@click.command()
@click.argument("task", nargs=-1)
@task_file_option
@click.option("--from", "own", type=FILE, help="Have the members criticise and improve your own plan; - is stdin.")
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
    draft = api.read_plan(decode(read_input(own, limits.INPUT_FILE_BYTES)), "stdin") if own == Path("-") else own
    call.perform(api.plan_request(text, call.options, draft))
