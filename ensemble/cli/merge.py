"""`ensemble merge`"""

import sys
from glob import glob
from pathlib import Path
from typing import Any, Literal

import click

from ensemble.cli.options import fail_on_option, model_options, output_options, pick_option


@click.command()
@click.argument("kind", type=click.Choice(["review", "plan"], case_sensitive=False))
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--task", default="", metavar="TEXT", help="What the answers respond to, for the arbiter.")
@pick_option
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
    from ensemble import api
    from ensemble.cli.invocation import Invocation

    call = Invocation(options)
    api.check_format(call.output.format, kind)
    if call.dry_run:
        call.show_preview(api.preview_merge(kind, _expanded(files), call.options, task=task, pick=pick))
    sys.exit(call.run(lambda options: api.merge(kind, _expanded(files), task=task, pick=pick, **options)))


def _expanded(files: tuple[Path, ...]) -> list[Path]:
    """Expand patterns such as `*.json`, which Windows' shells leave to the program."""
    matches = ([] if file.exists() else sorted(map(Path, glob(str(file)))) for file in files)  # noqa: PTH207
    return [path for file, found in zip(files, matches, strict=True) for path in found or [file]]
