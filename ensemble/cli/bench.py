"""`ensemble bench`"""

import sys
from pathlib import Path
from typing import Any

import click

from ensemble.cli.options import fresh_option, limit_options, models_option, output_options
from ensemble.cli.output import Output
from ensemble.errors import UsageError


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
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
def command(record: Path | None, jobs: int, dry_run: bool, yes: bool, **options: Any) -> None:
    """Compare strategies and panels on changes with known bugs, or on labelled plans.

    FILES hold recorded answers (.jsonl) or your own cases (.yaml), which run live. With no file it takes the
    shipped suite: its recorded answers, which need no key, or live with -m or --panel.

    \b
      ensemble bench
      ensemble bench --panel default --panel fast --budget 20 -o bench.html
      ensemble bench reviews.jsonl --reviewers a,b,c --arbiter MODEL
    """
    from ensemble.bench.benchmark import BenchOptions, set_up_benchmark
    from ensemble.bench.formats import render
    from ensemble.cli.bench_steps import announce, measure, recording_output
    from ensemble.common.project import Project

    output = Output.take(options)
    if output.format == "sarif":
        raise UsageError("SARIF holds reviews only. Use terminal, markdown, json or html.")
    bench = set_up_benchmark(BenchOptions(**options), Project.at(Path.cwd()))
    recording = recording_output(record, bench)
    announce(bench, agreed=yes or dry_run)
    if not dry_run:
        report = measure(bench, jobs, recording)
        output.write(render(report, output.format, **output.style))
        sys.exit(3 if report.problems else 0)
