"""A result in each format. A format is imported when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal, get_args

from ensemble.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from ensemble.results import Result

Format = Literal["terminal", "markdown", "json", "sarif", "codequality", "html", "tasks"]
FORMATS: tuple[Format, ...] = get_args(Format)
REVIEW_FORMATS = {"sarif": "SARIF", "codequality": "A Code Quality report"}


def kind_for(format: str) -> str:
    """The only kind of result that this format holds. Empty if it holds any."""
    return "review" if format in REVIEW_FORMATS else "plan" if format == "tasks" else ""


def check_format(format: str, kind: str) -> None:
    """Raise UsageError where a result of this kind has no such format. Call it before anything is spent."""
    if format not in FORMATS:
        raise UsageError(f"There is no format '{format}'. {did_you_mean(format, FORMATS)}")
    if (only := kind_for(format)) and kind != only:
        name = REVIEW_FORMATS.get(format, f"The {format} format")
        raise UsageError(f"{name} holds {only}s only, and this is a {kind} result. Use markdown, json or html.")


def render(result: "Result", format: Format = "markdown", *, color: bool = False, width: int = 100) -> str:
    """The whole report, ending in a newline. `color` and `width` apply to the terminal format."""
    check_format(format, result.kind)
    writer = import_module(f"ensemble.reports.{'data' if format == 'json' else format}")
    return str(writer.report(result, color, width) if format == "terminal" else writer.report(result))


def render_answers(
    result: "Result", format: Format = "markdown", *, member: str | None = None, color: bool = False, width: int = 100
) -> str:
    """The members' own answers side by side, or only that of `member`."""
    from ensemble.reports import answers

    check_format(format, result.kind)
    return answers.report(result, format, member, color, width)
