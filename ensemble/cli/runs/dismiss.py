"""`ensemble runs dismiss`"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ensemble.cli.options import run_argument
from ensemble.errors import UsageError
from ensemble.reports.text import one_line
from ensemble.store.lookup import find_of_kind
from ensemble.store.store import Store

if TYPE_CHECKING:
    from ensemble.results import Finding


@click.command("dismiss")
@run_argument
@click.argument("finding", required=False)
@click.option("--reason", default="", metavar="TEXT", help="Why; shown with the finding from now on.")
def command(run: str, finding: str | None, reason: str) -> None:
    """Decline a finding for good, so that it no longer fails a review.

    FINDING is its FILE:LINE as the report shows it, words from its title, its SARIF fingerprint, or its number.
    Leave it out to list the findings of RUN with their numbers.
    """
    from ensemble import api
    from ensemble.results import ReviewResult

    with closing(Store()) as store:
        found = find_of_kind(store, run, "review")
        result = store.load(found)
    if not isinstance(result, ReviewResult) or not result.findings:
        raise UsageError(f"Run {found.id} has no findings. `ensemble runs list` shows the other runs.")
    if finding is None:
        click.echo(_listing(result.findings))
        click.echo(f"Dismiss one with `ensemble runs dismiss {found.id} NUMBER --reason TEXT`.", err=True)
        return
    chosen = _choose(result.findings, finding.strip())
    folder = Path(found.folder)
    titles, path = api.dismiss(chosen, result, reason, folder if folder.is_dir() else Path.cwd())
    for title in titles:
        click.echo(f"Dismissed: {one_line(title)}")
    click.echo(f"It counts for you now, and for the team once {one_line(str(path))} is on the target branch.")


def _choose(findings: "list[Finding]", name: str) -> "Finding":
    from ensemble.reports.fingerprint import fingerprints
    from ensemble.reports.words import place

    matches = [
        each
        for each, code in zip(findings, fingerprints(findings), strict=True)
        if name and name in {str(each.number), code, f"ensemble/{code}", place(each), f"{each.file}:{each.line}"}
    ]
    if not matches and name and not name.isdecimal():
        matches = [each for each in findings if name.casefold() in each.title.casefold()]
    if len(matches) != 1:
        problem = "More than one finding fits" if matches else "No finding fits"
        raise UsageError(f"{problem} '{name}'. Name one by its number:\n{_listing(matches or findings)}")
    return matches[0]


def _listing(findings: "list[Finding]") -> str:
    from ensemble.reports.words import place

    return "\n".join(
        f"{each.number:>3}  {each.standing:<11}  {each.severity:<8}  {one_line(f'{place(each)} {each.title}')}"
        for each in findings
    )
