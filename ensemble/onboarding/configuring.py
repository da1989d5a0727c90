"""Writes the first config."""

from collections.abc import Iterator
from pathlib import Path

from ensemble.common.files import read_text
from ensemble.common.project import Project, user_folder
from ensemble.common.templates import Prompts
from ensemble.config import PROJECT_CONFIG, Settings
from ensemble.errors import UsageError
from ensemble.models.panels import choose_panel
from ensemble.onboarding.editing import inside, replace_file


def config_path(project: Project, *, shared: bool) -> Path:
    return inside(project.root, PROJECT_CONFIG) if shared else user_folder() / "config.yaml"


def write_config(path: Path, wanted: Settings, *, shared: bool) -> Iterator[str]:
    """Write a config with the models or panel in `wanted`, and yield a line for the user about each file."""
    try:
        models = [model.name for model in choose_panel(wanted).models]
    except UsageError:
        if wanted.models or wanted.panel:
            raise
        models = []  # the keys that are set later will choose
    if not is_blank(path, shared=shared):
        backup = inside(path.parent.resolve(), f"{path.name}.bak")
        replace_file(backup, read_text(path))
        yield f"Saved the old config as {backup}"
    replace_file(path, _text(models, wanted.panel, shared))
    yield f"Wrote {path}"


def is_blank(path: Path, *, shared: bool) -> bool:
    """Whether the config is missing, or still as `init` wrote it when no key was set."""
    return not path.exists() or read_text(path) == _text([], None, shared)


def _text(models: list[str], panel: str | None, shared: bool) -> str:
    return Prompts().render("init/config", models=models, panel=panel, project=shared) + "\n"
