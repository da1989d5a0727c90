"""`ensemble runs merge` and `resume`: new work on a stored run."""

import re
from typing import Any

import click

from ensemble.cli.options import (
    fail_on_option,
    limit_options,
    model_options,
    output_options,
    run_argument,
    strategy_option,
)
from ensemble.errors import UsageError

_CHOICE = re.compile(r"\s*(\d{1,6})\s*=\s*(\d{1,6})\s*")


@click.command()
@run_argument
@strategy_option
@click.option("--pick", metavar="MEMBER", help="Take this member's whole answer.")
@click.option("--choose", multiple=True, metavar="DECISION=OPTION", help="Overrule a plan's decision: 1=2. Repeat it.")
@fail_on_option
@model_options
@output_options
def merge(run: str, pick: str | None, choose: tuple[str, ...], **options: Any) -> None:
    """Merge a run's answers anew, without asking its members again."""
    from ensemble.cli.performing import Invocation
    from ensemble.request import Request
    from ensemble.runs.merge_again import merge_again

    call, choices = Invocation(options), dict(map(_choice, choose))
    request = Request.of(call.options)
    call.finish(call.wait(lambda options: merge_again(run, request, call.context(options), pick, choices)))


@click.command()
@run_argument
@limit_options
@output_options
def resume(run: str, **options: Any) -> None:
    """Do a run again, paying only for the answers that are missing."""
    from ensemble.cli.performing import Invocation
    from ensemble.delegation import resume
    from ensemble.request import Request

    call = Invocation(options)
    flags = Request.of(call.options).flags
    call.finish(call.wait(lambda options: resume.resume(run, flags, call.context(options))))


def _choice(text: str) -> tuple[int, int]:
    if not (numbers := _CHOICE.fullmatch(text)):
        raise UsageError(f"--choose takes two numbers, not '{text}'. --choose 1=2 takes option 2 of decision 1.")
    return int(numbers[1]), int(numbers[2])
