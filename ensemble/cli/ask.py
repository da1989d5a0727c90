"""`ensemble ask`"""

from pathlib import Path
from typing import Any

import click

from ensemble.cli import completion
from ensemble.cli.options import acting_options, fail_on_option, numbers_in, read_task, run_options, task_file_option


@click.command()
@click.argument("text", nargs=-1, shell_complete=completion.mentions)
@task_file_option
@click.option("--plan", metavar="RUN|FILE", help="Give the agents this plan, to carry it out.")
@click.option("--steps", default="", metavar="1,3-5", help="Only these steps of the plan.")
@click.option(
    "--context",
    multiple=True,
    metavar="RUN",
    shell_complete=completion.runs,
    help="Give them this run's result. Repeat it.",
)
@acting_options
@click.option("--concurrency", type=click.IntRange(1), metavar="N", help="How many agents of a group work at once.")
@click.option("--fail-fast", is_flag=True, help="Stop a group's other agents when one fails.")
@click.option("--foreground", is_flag=True, help="Wait for the result, even if the agent's file says `background`.")
@fail_on_option
@run_options
def command(
    text: tuple[str, ...], file: Path | None, concurrency: int | None, fail_fast: bool, foreground: bool, **options: Any
) -> None:
    """Give a task to an agent: "@Agent TASK".

    \b
      "@tester @architect TASK"                      both at once
      "@tester TASK and @architect TASK"             both at once, each on its own task
      "@Plan add caching -> @architect critique it"  the second gets the first one's result
      "TASK"                                         a main agent answers, or hands it on
    """
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    plan, steps = options.pop("plan"), numbers_in(options.pop("steps"))
    context = options.pop("context")
    call = Invocation(options)
    request = api.ask_request(
        read_task(text, file),
        call.options,
        plan=plan,
        steps=steps,
        context=context,
        concurrency=concurrency,
        fail_fast=fail_fast,
    )
    # A script that reads stdout or a file expects the result there, whatever an agent's file prefers.
    call.background |= not foreground and call.output.on_screen and api.prefers_background(request)
    call.perform(request)
