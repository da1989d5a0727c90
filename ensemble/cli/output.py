"""Writes results and listings to stdout or a file."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ensemble.errors import UsageError
from ensemble.reports import Format, render
from ensemble.reports.text import one_line

if TYPE_CHECKING:
    from ensemble.results import Result

_WIDEST_COLUMN = 44
_BY_SUFFIX: dict[str, Format] = {".json": "json", ".sarif": "sarif", ".html": "html", ".htm": "html"}


@dataclass(frozen=True)
class Output:
    format: Format
    file: Path | None = None
    chosen: bool = True
    """False where the result goes to stdout and the user named no format."""

    @staticmethod
    def take(options: dict[str, Any]) -> "Output":
        """Take --format and -o out of a command's options, and check the file before anything is spent."""
        chosen, file = options.pop("format"), options.pop("output")
        if file is None or str(file) == "-":
            return Output(chosen or ("terminal" if sys.stdout.isatty() else "markdown"), chosen=bool(chosen))
        if not os.access(file if file.exists() else file.parent, os.W_OK):
            raise UsageError(f"Cannot write {file}. Check that its folder exists and is writable.")
        return Output(chosen or _BY_SUFFIX.get(file.suffix.lower(), "markdown"), file)

    @property
    def on_screen(self) -> bool:
        return self.file is None and sys.stdout.isatty()

    @property
    def style(self) -> dict[str, Any]:
        color = self.on_screen and not os.environ.get("NO_COLOR")
        return {"color": color, "width": shutil.get_terminal_size().columns if self.on_screen else 100}

    def show(self, result: "Result") -> None:
        as_written = result.kind == "text" and not self.chosen  # Markdown would escape what a script reads
        text = render(result, "terminal" if as_written else self.format, **self.style)
        if not self.on_screen and any(run.kind != "text" for run in result.all_runs):  # text alone may be code
            from ensemble.repo.change.own_files import remember_output

            remember_output(text)
        self.write(text)

    def write(self, text: str) -> None:
        """Write the text, or exit as an incomplete run if that fails."""
        try:
            if self.file:
                self.file.write_text(text, encoding="utf-8", errors="replace", newline="")
                click.echo(f"Wrote {self.file}", err=True)
            else:
                sys.stdout.write(text)
                sys.stdout.flush()
        except OSError as error:
            # The store may be on the same full disk, and then this is the only copy.
            advice = "It goes to stdout instead." if self.file else "`ensemble runs show` prints it again."
            click.echo(f"Error: cannot write to {self.file or 'stdout'}: {error.strerror}. {advice}", err=True)
            if self.file:
                Output(self.format).write(text)
            raise click.exceptions.Exit(3) from error


def echo_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align rows in columns without rich, which is slow to load. Lines are cut at the terminal's edge."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    if not sys.stdout.isatty():
        return lines
    edge = shutil.get_terminal_size().columns
    return [line if len(line) <= edge else f"{line[: edge - 1]}…" for line in lines]
