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
@click.option("--pr", metavar="N|URL", help="A pull request on GitHub, GitLab, Gitea or Forgejo.")
@click.option("--post", is_flag=True, help="Post the review to that pull request.")
@click.option("--focus", default="", metavar="TEXT", help="What to look at above all.")
@click.option("--plan", metavar="RUN|FILE", help="Also check the change against this plan.")
@click.option("--fail-on-missing", is_flag=True, help="Exit 1 unless every step of that plan is done.")
@click.option("--prove", is_flag=True, help="Try to reproduce each blocking finding with a test, in a sandbox.")
@click.option("--allow-shell", is_flag=True, help="Let --prove run its tests where there is no sandbox.")
@fail_on_option
@run_options
def command(paths: tuple[str, ...], **options: Any) -> None:
    """Review a change with several models, and merge their findings.

    By default: all your work since the default branch, committed or not. PATHS narrow the change;
    paths without a change are reviewed whole.
    """
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    change = {name: options.pop(name) for name in ("uncommitted", "staged", "base", "commit", "diff")}
    review_options = {name: options.pop(name) for name in ("focus", "plan", "fail_on_missing", "pr", "post", "prove")}
    call = Invocation(options)
    if diff := Path("-") if "-" in paths else change["diff"]:
        change["diff"] = read_input(diff, limits.DIFF_BYTES)
    named = [path for path in paths if path != "-"]
    request = api.review_request(named, change, call.options, report=call.output.file, **review_options)
    call.perform(request)  # api.run, and then the report in the chosen format
