"""`ensemble bench`"""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ensemble.cli.options import fresh_option, limit_options, models_option, output_options
from ensemble.cli.output import Output
from ensemble.errors import UsageError
from ensemble.reports import REVIEW_FORMATS


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--mine", is_flag=True, help="Write cases from this repository's history, with no model call.")
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d", "%Y-%m", "%Y"]), metavar="DATE", help="Mine only later fixes."
)
@models_option("A live member. Repeat it.")
@click.option("--panel", "panels", multiple=True, metavar="NAME", help="A live panel, or a,b,c. Repeat it to compare.")
@click.option("--solo", metavar="MODEL", help="Also try this one model in all seats.")
@click.option("--reviewers", multiple=True, metavar="A,B,C", help="A panel of recorded answers. Repeat it to compare.")
@click.option("--strategy", "strategies", multiple=True, metavar="NAME", help="Only these, and vote. Repeat it.")
@click.option("--arbiter", metavar="MODEL", help="The model that merges. Recorded answers get only vote without one.")
@click.option("--grader", metavar="MODEL", help="Judges plans blind, or matches live findings to the known bugs.")
@click.option("--record", type=click.Path(dir_okay=False, path_type=Path), help="Save the live answers as .jsonl.")
@click.option("--jobs", type=click.IntRange(1), default=4, metavar="N", help="Cases at once. Default: 4.")
@fresh_option
@click.option("--dry-run", is_flag=True, help="Check the cases and estimate the cost, and call no model.")
@limit_options
@output_options
def command(
    mine: bool, since: datetime | None, record: Path | None, jobs: int, dry_run: bool, yes: bool, **options: Any
) -> None:
    """Compare strategies and panels on changes with known bugs, or on planning tasks.

    FILES hold recorded answers (.jsonl) or your own cases (.yaml), which run live. With no file it takes the
    shipped suite: its recorded answers, which need no key, or live with -m or --panel.

    \b
      ensemble bench
      ensemble bench --mine --since 2025-01-01 -o cases.yaml
      ensemble bench cases.yaml --panel default --panel fast --budget 20 -o bench.html
      ensemble bench reviews.jsonl --reviewers a,b,c --arbiter MODEL
    """
    from ensemble.bench.benchmark import BenchOptions, set_up_benchmark
    from ensemble.bench.formats import render
    from ensemble.cli.bench.steps import announce, measure, mine_cases, recording_output
    from ensemble.common.project import Project

    output = Output.take(options)
    if mine:
        if any(options[name] for name in ("files", "models", "panels")):
            raise UsageError("--mine only writes cases. Pass -o cases.yaml, and then run `ensemble bench cases.yaml`.")
        mine_cases(since, output)
        return
    if since:
        raise UsageError("--since chooses the history to mine. Pass --mine too.")
    if output.format in REVIEW_FORMATS:
        raise UsageError(f"{REVIEW_FORMATS[output.format]} holds reviews only. Use terminal, markdown, json or html.")
    bench = set_up_benchmark(BenchOptions(**options), Project.at(Path.cwd()))
    recording = recording_output(record, bench)
    announce(bench, agreed=yes or dry_run)
    if not dry_run:
        report = measure(bench, jobs, recording)
        output.write(render(report, output.format, **output.style))
        sys.exit(3 if report.problems else 0)
