"""`ensemble runs stats`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ensemble.cli.options import listing_format
from ensemble.cli.output import aligned, echo_json
from ensemble.reports.text import one_line

if TYPE_CHECKING:
    from ensemble.api import Stats

_MISSED_SHOWN = 3
_COLUMNS = ["MODEL", "REVIEWS", "RAISED", "CONFIRMED", "DISMISSED", "FIXED", "ALONE", "COST", "TIME"]


@click.command()
@click.option("--all", "all_projects", is_flag=True, help="Count the reviews of every project, not just this one.")
@listing_format
def stats(all_projects: bool, form: str) -> None:
    """Show what each model has added to your reviews, and what it cost."""
    from ensemble.library import stats_sync

    found = stats_sync(all_projects=all_projects)
    if form == "json":
        echo_json(found.model_dump())
    elif found.reviews:
        click.echo("\n".join(_lines(found)))
    else:
        advice = "" if all_projects else " of this project. Pass --all for those of other projects"
        click.echo(f"There is no stored review{advice}.", err=True)


def _lines(found: "Stats") -> Iterator[str]:
    from ensemble.common.wording import count, duration, money

    yield one_line(
        f"{count(found.reviews, 'review')} of {found.project or 'all projects'}: {count(found.findings, 'finding')},"
        f" each counted once. Cost of the merges: {money(found.merge_cost)}."
    )
    rows = [
        [
            each.model,
            *map(str, (each.reviews, each.raised, each.confirmed, each.dismissed, each.fixed, each.alone)),
            money(each.cost),
            "unknown" if each.seconds is None else duration(each.seconds),
        ]
        for each in found.models
    ]
    yield from ["", *aligned([_COLUMNS, *rows]), ""]
    yield "Dismissed is by people. Alone means that no other model raised it. Time is per review."
    for each in found.models:
        missed = each.missed_without
        lost = count(len(missed), "confirmed or fixed finding") if missed else "no confirmed or fixed finding"
        yield from ["", one_line(f"Without {each.model}, you would have missed {lost}{':' if missed else '.'}")]
        for finding in missed[:_MISSED_SHOWN]:
            yield "  " + one_line(f"{finding.severity}: {finding.title} (run {finding.run})")
        if len(missed) > _MISSED_SHOWN:
            yield f"  and {len(missed) - _MISSED_SHOWN} more, which --format json lists"
