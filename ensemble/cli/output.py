"""Where a result goes, and in which format."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ensemble.errors import UsageError
from ensemble.reports import Format, render

if TYPE_CHECKING:
    from ensemble.results import Result

_BY_SUFFIX: dict[str, Format] = {".json": "json", ".sarif": "sarif", ".html": "html", ".htm": "html"}


@dataclass(frozen=True)
class Output:
    format: Format
    file: Path | None = None
    chosen: bool = True
    """False where stdout's format was left to us."""

    @staticmethod
    def take(options: dict[str, Any]) -> "Output":
        """Removes its options from a command's. Checks the file now, before anything is spent."""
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
        """A result that cannot be written is an incomplete run."""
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
