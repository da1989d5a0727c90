"""`ensemble review`"""

from pathlib import Path
from typing import Any

import click

from ensemble import limits
from ensemble.cli.options import FILE, fail_on_option, read_input, run_options


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--uncommitted", is_flag=True, help="Only what is not committed yet.")
@click.option("--staged", is_flag=True, help="What is staged.")
@click.option("--base", metavar="REF", help="The branch, from where it left REF.")
@click.option("--commit", metavar="REV", help="One commit.")
@click.option("--diff", type=FILE, help="A diff file; - is stdin.")
@click.option("--pr", metavar="N|URL", help="A pull request on GitHub.")
@click.option("--post", is_flag=True, help="Post the review to that pull request.")
@click.option("--focus", default="", metavar="TEXT", help="What to look at above all.")
@click.option("--plan", metavar="RUN|FILE", help="Also check the change against this plan.")
@fail_on_option
@run_options
def command(
    paths: tuple[str, ...],
    uncommitted: bool,
    staged: bool,
    base: str | None,
    commit: str | None,
    diff: Path | None,
    pr: str | None,
    post: bool,
    focus: str,
    plan: str | None,
    **options: Any,
) -> None:
    """Review a change with several models, and merge their findings.

    By default: all your work since the default branch, committed or not. PATHS narrow the change;
    paths without a change are reviewed whole.
    """
    from ensemble.agents.agent import REVIEWER
    from ensemble.cli.performing import Invocation
    from ensemble.request import Request, target_of
    from ensemble.runs.plans import planned_steps

    call = Invocation(options)
    diff = Path("-") if "-" in paths else diff
    data = read_input(diff, limits.DIFF_BYTES) if diff else None
    named = [path for path in paths if path != "-"]
    target = target_of(named, uncommitted=uncommitted, staged=staged, base=base, commit=commit, diff=data)
    target = target.without(plan, call.output.file)
    steps = planned_steps(plan) if plan else []
    call.perform(Request.of(call.options, agent=REVIEWER, task=focus, target=target, plan=steps, pr=pr, post=post))
