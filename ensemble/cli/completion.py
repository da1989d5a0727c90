"""What the shell offers on Tab. Each function imports only what it needs, when it is called."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import click

from ensemble.errors import UsageError

Completer = Callable[[click.Context, click.Parameter | None, str], list[str]]
_SHELL_SAFE = re.compile(r"[\w@][\w./:+#-]*")
"""Only such names are offered: a project chooses them, and the shell inserts them without quotes."""


def _offering(names: Callable[[], Iterable[str]]) -> Completer:
    def complete(context: click.Context, parameter: click.Parameter | None, typed: str) -> list[str]:
        try:
            return [name for name in names() if name.lower().startswith(typed.lower()) and _SHELL_SAFE.fullmatch(name)]
        except UsageError:  # the command itself will say what is wrong with the settings
            return []

    return complete


@_offering
def strategies() -> Iterable[str]:
    from importlib.metadata import entry_points

    from ensemble.merging.strategies import BUILT_IN, ENTRY_POINT_GROUP

    return [*BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names]


@_offering
def panels() -> Iterable[str]:
    from ensemble.common.project import Project
    from ensemble.config import load_settings
    from ensemble.models.panels import panels

    return panels(load_settings(Project.at(Path.cwd())))


@_offering
def severities() -> Iterable[str]:
    from ensemble.results import SEVERITIES

    return SEVERITIES


@_offering
def runs() -> Iterable[str]:
    from ensemble.common.project import Project
    from ensemble.store.store import Store

    root = Project.at(Path.cwd()).root
    with closing(Store()) as store:
        return ["last", *(run.id for run in store.runs() if Path(run.folder) == root)]


@_offering
def agents() -> Iterable[str]:
    """All agents, including those that cannot run, as they are the ones to enable, mend or delete."""
    from ensemble.agents.registry import agents_at

    return [entry.agent.slug for entry in agents_at(Path.cwd()).entries if entry.holds_name]


@_offering
def _mentions() -> Iterable[str]:
    from ensemble.agents.registry import agents_at

    return [f"@{agent.slug}" for agent in agents_at(Path.cwd()).available]


def mentions(context: click.Context, parameter: click.Parameter | None, typed: str) -> list[str]:
    words = context.params.get("text") or ()
    if words and words[-1] == "@":  # bash hands over "@na" as two words, and replaces both
        typed = f"@{typed}"
    return _mentions(context, parameter, typed) if typed.startswith("@") or not words else []
