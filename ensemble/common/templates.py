"""Prompts: Jinja2 files that a project or user may override by name."""

from collections.abc import Callable, Sequence
from functools import partial

from ensemble.common.files import Folder, decode, shipped
from ensemble.common.project import Project, user_folder
from ensemble.common.template_sandbox import Sandbox, Worker
from ensemble.errors import UsageError

PROJECT_PROMPTS = ".ensemble/prompts"
_Read = Callable[[str], bytes | None]


class _OverriddenError(Exception):
    """Raised when a template is overridden, so that rendering starts again in the process that has limits."""


class Prompts:
    def __init__(self, project: Project | None = None) -> None:
        overrides: list[_Read] = [
            lambda name: project.files.read(f"{PROJECT_PROMPTS}/{name}") if project else None,
            Folder(user_folder() / "prompts", confined=False).read,
        ]
        # A kind of answer may keep its prompts in its own folder.
        own = [Folder(shipped(folder), confined=False).read for folder in ("prompts", "kinds")]

        def load_shipped(name: str) -> str | None:
            if _load(overrides, name) is not None:
                raise _OverriddenError
            return _load(own, name)

        self._load = partial(_load, [*overrides, *own])
        self._shipped, self._worker = Sandbox(load_shipped), Worker(self._load)

    def source(self, name: str) -> str:
        """The text of `<name>.j2`, or of its override."""
        return self._load(f"{name}.j2") or ""

    def render(self, name: str, /, **values: object) -> str:
        """Fill `<name>.j2`. Untrusted text goes in through the `fenced` filter: {{ diff | fenced("diff") }}."""
        try:
            try:
                return self._shipped.get_template(f"{name}.j2").render(values).strip()
            except _OverriddenError:
                return self._worker.render(f"{name}.j2", values).strip()
        except Exception as error:  # a template is a program, and may raise anything
            raise UsageError(f"The prompt {name}.j2 cannot be used: {error}. Mend or remove your override.") from error


def _load(sources: Sequence[_Read], name: str) -> str | None:
    if not name.endswith(".j2") or ".." in name or name.startswith(("/", "\\")) or ":" in name:
        return None
    return next((decode(data) for read in sources if (data := read(name)) is not None), None)
