"""The project that a run works in, the user's own folder, and which project files the user trusts."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from ensemble.common.files import Files, Folder, read_text
from ensemble.errors import UsageError


def user_folder() -> Path:
    """Return the folder of the user's config.yaml, agents/, skills/ and prompts/."""
    return _moved_home() or user_config_path("ensemble", appauthor=False)


def data_folder() -> Path:
    """Return the folder of the run store."""
    return _moved_home() or user_data_path("ensemble", appauthor=False)


def _moved_home() -> Path | None:
    home = os.environ.get("ENSEMBLE_HOME")
    return Path(home).expanduser().absolute() if home else None


@dataclass(frozen=True)
class Project:
    root: Path
    files: Files
    """Where config, agents, prompts and rules come from: the working tree, or the state before a change."""
    edited: "Project | None" = None
    """The working tree as it is, if `files` shows it with a change undone."""

    @staticmethod
    def at(cwd: Path) -> "Project":
        """Return the project of the repository around `cwd`, or of that folder alone outside a repository."""
        cwd = cwd.resolve()
        root = next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd)
        return Project(root, Folder(root))

    def trusts(self, path: str) -> bool:
        """Whether `ensemble trust` saw this file with the content that it has now."""
        trusted = _read_trust().get(str(self.root), {})
        return path in trusted and trusted[path] == self._digest(path)

    def trust(self, paths: list[str]) -> None:
        """Trust exactly these files, as they are now."""
        projects = {**_read_trust(), str(self.root): {path: self._digest(path) for path in paths}}
        write_user_file("trust.json", json.dumps({root: files for root, files in projects.items() if files}, indent=1))

    def _digest(self, path: str) -> str:
        return hashlib.sha256((self.files.read(path) or b"").replace(b"\r\n", b"\n")).hexdigest()


def write_user_file(name: str, text: str) -> Path:
    """Replace a file in the user's folder in one step, so that a crash leaves the old one whole."""
    path = user_folder() / name
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path.resolve())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Set ENSEMBLE_HOME to a writable folder.") from error
    return path


def _read_trust() -> dict[str, dict[str, str]]:
    path = user_folder() / "trust.json"
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is damaged. Delete it and run `ensemble trust` again.") from error
