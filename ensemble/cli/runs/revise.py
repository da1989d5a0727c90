"""`ensemble runs revise`"""

import re
from typing import Any

import click

from ensemble.cli.options import (
    choices_in,
    choose_option,
    model_options,
    output_options,
    read_task,
    run_and_words,
    run_argument,
    task_file_option,
)
from ensemble.errors import UsageError


@click.command("revise")
@run_argument
@click.argument("wish", nargs=-1)
@task_file_option
@click.option("--answer", multiple=True, metavar="QUESTION=TEXT", help='Answer a question: 1="per user". Repeat it.')
@choose_option
@click.option("--replan", is_flag=True, help="Have the whole panel plan again, starting from this plan.")
@model_options
@click.option("--dry-run", is_flag=True, help="Show an estimate, and call no model.")
@output_options
def command(
    run: str, wish: tuple[str, ...], answer: tuple[str, ...], choose: tuple[str, ...], replan: bool, **options: Any
) -> None:
    """Change a plan with one call: "drop step 4; use Redis".

    Steps that the wish does not touch keep their number and words. The earlier plan stays among your runs.
    """
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    (run, wish), file = run_and_words(run, wish), options.pop("file")
    text = read_task(wish, file) if wish or file or not (answer or choose or replan) else ""
    call = Invocation(options)
    answers, choices = dict(map(_answer, answer)), choices_in(choose)
    call.perform(api.revision_request(run, text, call.options, answers=answers, choose=choices, replan=replan))


def _answer(text: str) -> tuple[int, str]:
    if not (parts := re.fullmatch(r"\s*(\d{1,6})\s*=(.*\S.*)", text, re.DOTALL)):
        raise UsageError(f"--answer takes a question's number and a text, not '{text}'. Try --answer 1=\"per user\".")
    return int(parts[1]), parts[2]
