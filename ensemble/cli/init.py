"""`ensemble init`"""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ensemble.cli import EXIT_USAGE
from ensemble.cli.options import member_options
from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.onboarding.clients import Client, clients
from ensemble.reports.text import plain

if TYPE_CHECKING:
    from ensemble.config import Settings


@click.command()
@member_options
@click.option(
    "--client",
    "names",
    multiple=True,
    type=click.Choice(list(clients()), case_sensitive=False),
    help="Also set up this coding agent to call Ensemble. Repeat it.",
)
@click.option("--project", "shared", is_flag=True, help="Write this project's files, to commit, and not your own.")
@click.option("--force", is_flag=True, help="Replace the config or, with --client, the entry's command and agents.")
def command(models: tuple[str, ...], panel: str | None, names: tuple[str, ...], shared: bool, force: bool) -> None:
    """Find the keys and coding agents, and write a short config. No key is printed or stored.

    \b
    For Tab completion, add this to ~/.bashrc (or the same with zsh_source to ~/.zshrc):
      eval "$(_ENSEMBLE_COMPLETE=bash_source ensemble)"
    """
    from ensemble.config import Settings, load_settings
    from ensemble.onboarding.programs import offer
    from ensemble.onboarding.setup import config_path, is_blank, write_config
    from ensemble.onboarding.variables import keys_set

    if models and panel:
        raise UsageError("-m and --panel both choose the members. Pass only one of them.")
    project, named = Project.at(Path.cwd()), bool(models or panel)
    path = config_path(project, shared=shared)
    if is_blank(path, shared=shared) or (force and (named or not names)):
        for line in write_config(path, Settings(models=list(models), panel=panel), shared=shared):
            _say(line)
    elif named:
        raise UsageError(f"{path} exists already. Edit its models, or pass --force to replace it.")
    else:
        _say(f"Kept {path}" + ("" if names else ". --force replaces it."))
    settings = load_settings(project)
    _say(f"Keys found: {', '.join(keys_set(settings)) or 'none'}")
    ready = _show_panel(settings)
    if offered := offer(settings.models):
        _say(offered)
    connected = [_connect(clients()[name], project, settings, shared, force) for name in dict.fromkeys(names)]
    if names and shared and not shutil.which("ensemble"):
        _say("\nThe project's entry runs `ensemble`, which is not on your PATH. Put it there.")
    if ready:
        _say("\nNext: `ensemble doctor --live` tries each model, and `ensemble review` reviews your change.")
    elif names:
        _say("\nOnce a key is set, run this again, so that the entry passes it on.")
    if not names:
        _say(f"To call Ensemble from a coding agent: ensemble init --client {'|'.join(clients())}")
    sys.exit(0 if all(connected) else EXIT_USAGE)


def _show_panel(settings: "Settings") -> bool:
    from ensemble.models.panels import choose_panel

    try:
        choice = choose_panel(settings)
    except UsageError as error:
        _say(f"\n{error}\n")
        return False
    _say(choice.note or f"Panel: {', '.join(model.name for model in choice.models)}")
    return True


def _connect(client: Client, project: Project, settings: "Settings", shared: bool, force: bool) -> bool:
    """Set up one client. An error is printed and not raised, so that the other clients are still set up."""
    from ensemble.onboarding.setup import connect
    from ensemble.onboarding.variables import to_pass_on

    click.secho(f"\n{client.title}", bold=True)
    try:
        for line in connect(client, to_pass_on(settings), project, shared=shared, force=force):
            _say(f"  {line}")
    except UsageError as error:
        click.echo(plain(f"Error: {error}"), err=True)
        return False
    _say(f"  Start {client.title} again, from a shell in which your keys are set.")
    return True


def _say(line: str) -> None:
    click.echo(plain(line))
