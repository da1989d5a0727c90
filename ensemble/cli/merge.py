"""`ensemble merge`"""

from glob import glob
from pathlib import Path
from typing import Any, Literal

import click

from ensemble.cli.options import fail_on_option, model_options, output_options, strategy_option


@click.command()
@click.argument("kind", type=click.Choice(["review", "plan"], case_sensitive=False))
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--task", default="", metavar="TEXT", help="What the answers respond to, for the arbiter.")
@click.option("--pick", metavar="MEMBER", help="Take this member's whole answer.")
@strategy_option
@fail_on_option
@model_options
@click.option("--dry-run", is_flag=True, help="Read the files and show an estimate, and call no model.")
@output_options
def command(
    kind: Literal["review", "plan"], files: tuple[Path, ...], task: str, pick: str | None, **options: Any
) -> None:
    """Merge reviews or plans that were made elsewhere: JSON, SARIF or Markdown.

    A file's stem names its member. `--strategy vote` needs no model and no key.
    """
    from ensemble.api import merge
    from ensemble.cli.performing import Invocation
    from ensemble.reports import check_format
    from ensemble.request import Request
    from ensemble.runs.merge_files import preview_answers, read_answers

    call = Invocation(options)
    check_format(call.output.format, kind)
    if call.dry_run:
        request = Request.of(call.options, task=task)
        call.finish_dry(preview_answers(kind, read_answers(kind, _expanded(files)), request, pick))
    call.finish(call.wait(lambda options: merge(kind, _expanded(files), task=task, pick=pick, **options)))


def _expanded(files: tuple[Path, ...]) -> list[Path]:
    """Windows' shells leave `*.json` to the program."""
    matches = ([] if file.exists() else sorted(map(Path, glob(str(file)))) for file in files)  # noqa: PTH207
    return [path for file, found in zip(files, matches, strict=True) for path in found or [file]]
