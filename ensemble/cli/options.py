"""The options that several commands share."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ensemble import limits
from ensemble.cli import completion
from ensemble.common.files import decode, read_bytes
from ensemble.errors import UsageError
from ensemble.reports import FORMATS

Decorator = Callable[[Any], Any]
FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def _together(*options: Decorator) -> Decorator:
    def add(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def models_option(meaning: str) -> Decorator:
    return click.option("-m", "--model", "models", multiple=True, metavar="MODEL", callback=_models, help=meaning)


def _models(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """Read `-m a,b` by the same rule as `models: a,b` in the settings."""
    if not given or ctx.resilient_parsing:
        return given
    from ensemble.config import Settings

    if not (models := Settings.model_validate({"models": ",".join(given)}).models):
        raise UsageError("-m names no model. `ensemble models` lists some.")
    return tuple(models)


output_options = _together(
    click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="Default: by the suffix of -o, else terminal on a terminal and markdown elsewhere.",
    ),
    click.option("-o", "--output", type=FILE, help="Write the result to this file."),
)
limit_options = _together(
    click.option("--timeout", type=float, metavar="SECONDS", help="For each member and each merge call."),
    click.option("--budget", type=float, metavar="USD", help="A hard cap on what the run may spend."),
    click.option("-y", "--yes", is_flag=True, help="Do not ask before a costly run."),
)
member_options = _together(
    models_option("A member: any litellm id. Repeat it."),
    click.option(
        "--panel",
        metavar="NAME",
        shell_complete=completion.panels,
        help="A named panel: default, fast, latest, classic, local, tiny or your own.",
    ),
)
fresh_option = click.option(
    "--fresh", is_flag=True, help="Ask the models anew: use no cached answer, and continue no earlier review."
)
model_options = _together(
    member_options,
    click.option("--arbiter", metavar="MODEL", help="The model that merges. Default: the first member that answers."),
    fresh_option,
    limit_options,
    click.option(
        "--strategy",
        metavar="NAME",
        shell_complete=completion.strategies,
        help="judge, synthesis, vote, council, pick or your own.",
    ),
)
fail_on_option = click.option(
    "--fail-on",
    metavar="SEVERITY",
    shell_complete=completion.severities,
    help="Exit 1 from this severity up: critical, high (default), medium or low.",
)
cwd_option = click.option(
    "--cwd", type=click.Path(path_type=Path), help="Work in this folder, and let the agent see only it."
)
acting_options = _together(
    click.option("--allow-write", is_flag=True, help="Let the agent edit and write files."),
    click.option("--allow-shell", is_flag=True, help="Let the agent run commands."),
    click.option("--sandbox", is_flag=True, help="Let it run commands, but only in a sandbox and a private copy."),
    click.option("--allow-web", is_flag=True, help="Let the agent fetch public web pages."),
    click.option("--allow-mcp", is_flag=True, help="Let the agent call the tools of your MCP servers."),
)
run_options = _together(
    model_options,
    click.option("--quorum", type=int, metavar="N", help="How many members must answer. Default: 2."),
    cwd_option,
    click.option("--background", is_flag=True, help="Print a run id at once, for `ensemble runs wait`."),
    click.option("--dry-run", is_flag=True, help="Show the prompts and an estimate, and call no model."),
    output_options,
)
listing_format = click.option(
    "--format", "form", type=click.Choice(["terminal", "json"], case_sensitive=False), default="terminal"
)
pick_option = click.option("--pick", metavar="MEMBER", help="Take this member's whole answer.")
choose_option = click.option(
    "--choose", multiple=True, metavar="DECISION=OPTION", help="Overrule a plan's decision: 1=2. Repeat it."
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
run_argument = click.argument("run", default="last", shell_complete=completion.runs)
task_file_option = click.option("-f", "--file", type=FILE, help="Read the text from this file; - is stdin.")


@contextmanager
def if_declined(message: str) -> Iterator[None]:
    """Report a "no", Ctrl-C or the end of the input at a question with this message, and not as a stopped run."""
    try:
        yield
    except click.Abort:
        raise UsageError(message) from None


def choices_in(texts: tuple[str, ...]) -> dict[int, int]:
    """The values of --choose, as the option for each decision."""
    choices = {}
    for text in texts:
        if not (numbers := re.fullmatch(r"\s*(\d{1,6})\s*=\s*(\d{1,6})\s*", text)):
            raise UsageError(f"--choose takes two numbers, not '{text}'. --choose 1=2 takes option 2 of decision 1.")
        choices[int(numbers[1])] = int(numbers[2])
    return choices


def run_and_words(run: str, words: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """A sentence in the place of RUN means that RUN was left out."""
    return ("last", (run, *words)) if " " in run.strip() else (run, words)


def numbers_in(text: str) -> list[str]:
    """The items of a list such as "1,3" or "1 3-5". What is no number stays as it is, for the caller to refuse."""
    items = []
    for item in text.replace(",", " ").split():
        span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", item)
        spanned = range(int(span[1]), int(span[2]) + 1) if span else ()
        items += [str(number) for number in spanned] or [item]
    return items


def read_input(file: Path, limit: int) -> bytes:
    """The file's bytes, or those of stdin for "-"."""
    if str(file) != "-":
        return read_bytes(file, limit)
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise UsageError(f"The input is larger than the limit of {limit // limits.MB} MB. Pass less.")
    return data


def read_task(words: tuple[str, ...], file: Path | None) -> str:
    """Read the task from the arguments and the file. Stdin is read for "-", or when nothing else is given."""
    if file is None and ("-" in words or (not words and not sys.stdin.isatty())):
        file = Path("-")
    typed = " ".join(word for word in words if word != "-")
    return f"{typed}\n\n{decode(read_input(file, limits.INPUT_FILE_BYTES))}".strip() if file else typed
