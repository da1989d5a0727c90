"""`ensemble fix`"""

import sys
from typing import TYPE_CHECKING, Any, cast

import click

from ensemble.cli import completion
from ensemble.cli.options import if_declined, models_option, numbers_in, yes_option
from ensemble.reports.text import one_line, plain

if TYPE_CHECKING:
    from ensemble.api import Fix, Fixes

_LONGEST_NUMBER = 4
"""More digits are the start of a run's id."""
_COLORS = {"+": "green", "-": "red", "@": "cyan"}
_TESTS = {"passes": "Its test now passes.", "fails": "Its test still fails:", "not run": "Its test was not run:"}


@click.command()
@click.argument("words", metavar="[RUN] [NUMBER]...", nargs=-1, shell_complete=completion.runs)
@click.option("--member", metavar="NAME", help="Whose patch to apply, where an agent's run has several.")
@click.option("--dry-run", is_flag=True, help="Show the diff, but write nothing, run nothing and call no model.")
@yes_option
@models_option("The model that writes fixes. Default: the review's first member.")
@click.option("--timeout", type=float, metavar="SECONDS", help="For each fix that a model writes.")
@click.option("--budget", type=float, metavar="USD", help="A hard cap on what may be spent.")
@click.option("--allow-shell", is_flag=True, help="Run the tests of proofs even where there is no sandbox.")
def command(words: tuple[str, ...], member: str | None, dry_run: bool, yes: bool, **given: Any) -> None:
    """Mend a review's open findings in the working tree, or apply an agent's patch.

    RUN is by default this project's last review or run with a patch. NUMBERs choose findings.
    It shows the diff and asks. It never overwrites lines that changed since the review, and never commits.
    """
    import asyncio

    from ensemble import api
    from ensemble.cli.invocation import ask_on_terminal
    from ensemble.cli.progress import show_progress
    from ensemble.request import Options

    run, numbers = _parse(words)
    with show_progress() as listener:
        options = cast(Options, given | {"on_event": listener, "confirm": lambda cost: yes or ask_on_terminal(cost)})
        proposing = api.propose_fixes(run, numbers, options, member=member, dry_run=dry_run)
        fixes = asyncio.run(api.until_signalled(proposing))
    _show(fixes)
    if dry_run:
        click.echo("Nothing was written, as this is a dry run.", err=True)
        return
    if fixes.diff:
        click.echo(err=True)
        with if_declined("Nothing was written. Pass --yes to apply the change without a question."):
            _ = yes or click.confirm(f"Apply this in {one_line(str(fixes.root))}?", abort=True, err=True)
        fixes.apply()
        click.echo("Applied, but not staged or committed. `ensemble review` checks the result.", err=True)
    sys.exit(fixes.exit_code)


def _parse(words: tuple[str, ...]) -> tuple[str, list[int]]:
    named = bool(words) and not all(map(_is_number, numbers_in(words[0]) or [""]))
    run, *rest = words if named else ("last", *words)
    numbers = [number for word in rest for number in numbers_in(word) or [word]]
    for word in numbers:
        if not _is_number(word):
            raise click.UsageError(f"'{word}' is not the number of a finding. The run comes first, then the numbers.")
    return run, [int(word.lstrip("#")) for word in numbers]


def _is_number(word: str) -> bool:
    return word.lstrip("#").isdecimal() and len(word) <= _LONGEST_NUMBER


def _show(fixes: "Fixes") -> None:
    from ensemble.common.wording import money

    for line in plain(fixes.diff).splitlines():
        click.secho(line, fg=_COLORS.get(line[:1]))
    if not (fixes.diff or fixes.findings):
        click.echo(f"Run {fixes.run} has no open findings.")
    for fix in fixes.findings:
        click.echo(f"\n{fix.number:>3}  {one_line(fix.title)}")
        for line in _outcome(fix):
            click.echo(f"     {line}")
    if fixes.usage.calls:
        click.echo(f"\nCost: {money(fixes.usage.cost)}")


def _outcome(fix: "Fix") -> list[str]:
    if fix.problem:
        return [f"Not mended. {one_line(fix.problem)}"]
    made = "Mended by its suggestion." if fix.by == "suggestion" else f"Mended by {one_line(fix.by)}."
    output = [] if fix.test == "passes" else plain(fix.test_output).splitlines()
    return [f"{made} {_TESTS.get(fix.test or '', '')}".rstrip(), *output]
