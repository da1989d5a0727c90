"""`ensemble doctor`"""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from ensemble.cli import EXIT_INCOMPLETE, EXIT_USAGE
from ensemble.cli.options import listing_format, member_options
from ensemble.cli.output import echo_json
from ensemble.common.project import Project
from ensemble.reports.text import one_line, plain

if TYPE_CHECKING:
    from ensemble.onboarding.checks import Check

_COLORS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.option("--live", is_flag=True, help="Also make one short call to each member.")
@member_options
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), default=60, metavar="SECONDS", help="For each live call."
)
@listing_format
def command(live: bool, models: tuple[str, ...], panel: str | None, timeout: float, form: str) -> None:
    """Check git, the store, settings, trust, agent files, keys and the panel, and name each fix.

    Exit codes: 0 ready, 2 something must be mended, 3 a live call failed.
    """
    import asyncio

    from ensemble.onboarding.checks import Doctor, probe
    from ensemble.repo.secrets.mask import mask
    from ensemble.request import Request

    doctor = Doctor(Project.at(Path.cwd()), Request.of({"models": models, "panel": panel}).flags)
    checks = doctor.checks()
    calls = asyncio.run(probe(doctor.models, timeout, doctor.settings.budget)) if live else []
    code = EXIT_USAGE if _failed(checks) else EXIT_INCOMPLETE if _failed(calls) else 0
    checks = [replace(check, detail=mask(check.detail)) for check in [*checks, *calls]]
    if form == "json":
        echo_json({"ok": code == 0, "live": bool(calls), "checks": [asdict(check) for check in checks]})
    else:
        _show(checks)
        untried = "" if calls else " No model was called: --live tries each."
        click.echo(f"\nNot ready: {_failed(checks)} to mend." if code else f"\nReady.{untried}")
    sys.exit(code)


def _failed(checks: list["Check"]) -> int:
    return sum(check.state == "failed" for check in checks)


def _show(checks: list["Check"]) -> None:
    width = max(len(one_line(check.name)) for check in checks)
    for check in checks:
        first, newline, rest = plain(check.detail).partition("\n")
        state = click.style(f"{check.state:<7}", fg=_COLORS[check.state])
        click.echo(f"{state}  {one_line(check.name):<{width}}  {first}{newline}{indent(rest, ' ' * (width + 11))}")
