"""Finds what a project's tests need besides its code: its installed dependencies, and the user's toolchains.

Folders are named one by one, since their parents hold keys: ~/.cargo has credentials, and ~/.local has everything.
"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from ensemble.repo.git.command import repository_at
from ensemble.repo.secrets.mask import environment_without_keys

_DEPENDENCIES = ("node_modules", "vendor", "*.egg-info", "*.so", "*.node", "_version.py")
"""Among a project's ignored files, besides environments."""
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules")
"""A folder that has one of these is a whole installation: of Python, conda, Go or Java."""
_MOVABLE = {
    "PYENV_ROOT": (".pyenv", [""]),
    "RUSTUP_HOME": (".rustup", [""]),
    "CARGO_HOME": (".cargo", ["bin", "registry", "git/checkouts", "git/db"]),
    "GOPATH": ("go", ["pkg/mod"]),
    "GOMODCACHE": ("go/pkg/mod", [""]),
    "PYTHONUSERBASE": (".local", ["lib"]),
    "VOLTA_HOME": (".volta", [""]),
    "ASDF_DATA_DIR": (".asdf", [""]),
    "NUGET_PACKAGES": (".nuget/packages", [""]),
}
"""For the variable that moves a toolchain: its usual folder in the home, and the readable parts of that."""
_IN_HOME = (".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs", ".local/pipx/venvs")
_KEPT_VARIABLES = re.compile(r"LANG|LC_\w+|TZ|\w+ENV_VERSION|RUSTUP_TOOLCHAIN|GOROOT|JAVA_HOME|SYSTEMROOT")


@dataclass(frozen=True)
class Installed:
    in_project: dict[str, Path] = field(default_factory=dict)
    """Where each dependency really is, by its path in the project."""
    toolchains: list[Path] = field(default_factory=list)
    programs: list[Path] = field(default_factory=list)
    """The folders of PATH."""
    variables: dict[str, str] = field(default_factory=dict)
    git_objects: Path | None = None

    @staticmethod
    def find(checkout: Path, *, history: bool = False) -> "Installed":
        in_project = dict(_dependencies(checkout))
        own = [checkout / name / "bin" for name, real in in_project.items() if _is_environment(real)]
        own.sort(key=lambda folder: (len(folder.parts), folder.parent.name != ".venv"))
        path = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]
        programs = [*own, checkout / "node_modules/.bin", *path, Path(sys.executable).parent]

        home, variables = Path.home(), environment_without_keys()
        kept = {name: value for name, value in variables.items() if _KEPT_VARIABLES.fullmatch(name)}
        found = [home / name for name in _IN_HOME]
        for name, (usual, parts) in _MOVABLE.items():
            if (folder := Path(variables.get(name) or home / usual)).is_dir():
                kept[name] = str(folder)
                found += [folder / part for part in parts]
        # A branch can make any path in the checkout a link to a private folder, so those paths open nothing.
        outside = [folder for folder in programs if not folder.is_relative_to(checkout)]
        environments = [real / "bin" for real in in_project.values() if (real / "bin").resolve() == real / "bin"]
        found += outside
        found += [part for folder in [*outside, *environments] for part in _installation(folder.resolve())]
        # No rule above may open the home or the checkout as a whole, nor a part of the checkout.
        toolchains = {
            folder
            for folder in found
            if folder.exists()
            and not any(private.is_relative_to(folder.resolve()) for private in (home.resolve(), checkout))
            and not folder.is_relative_to(checkout)
        }
        outermost = sorted(folder for folder in toolchains if toolchains.isdisjoint(folder.parents))
        git = repository_at(checkout) if history else None
        objects = checkout / git.line("rev-parse", "--git-path", "objects") if git else None
        return Installed(in_project, outermost, list(dict.fromkeys(programs)), kept, objects)

    def environment(self, home: Path) -> dict[str, str]:
        """All the variables that a command gets."""
        offline = {"CARGO_NET_OFFLINE": "true", "GOPROXY": "off", "UV_NO_SYNC": "1", "UV_OFFLINE": "1"}
        plain = {"NO_COLOR": "1", "CI": "true", "PYTHONDONTWRITEBYTECODE": "1"}
        places = {"HOME": str(home), "TMPDIR": str(home), "PATH": os.pathsep.join(map(str, self.programs))}
        return self.variables | offline | plain | places

    def link_into(self, copy: Path) -> list[Path]:
        """Link the dependencies into a copy, where they cannot be mounted. Returns the links."""
        links = []
        for name, real in self.in_project.items():
            link = copy / name
            if link.parent.is_dir() and link.resolve() == link and not link.exists():
                link.symlink_to(real)
                links.append(link)
        return links


def _dependencies(checkout: Path) -> Iterator[tuple[str, Path]]:
    if git := repository_at(checkout):
        ignored = git.records("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        names = [os.fsdecode(name).rstrip("/") for name in ignored]
    else:
        names = [path.name for path in checkout.iterdir()]
    # A virtual environment may ignore itself from within, and git then lists what it holds.
    for name in dict.fromkeys(name.removesuffix("/pyvenv.cfg") for name in names):
        real = (checkout / name).resolve()
        if _is_environment(real) or any(fnmatch(real.name, pattern) for pattern in _DEPENDENCIES):
            yield name, real


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)  # noqa: PTH110 (it never raises)


def _installation(programs: Path) -> Iterator[Path]:
    """What the programs in a folder of PATH need in order to run."""
    prefix = programs.parent
    yield programs
    if programs.name == "shims" or (programs.name == "bin" and _is_environment(prefix)):
        yield prefix
    elif programs.name == "bin" and prefix != Path.home():
        yield from (prefix / part for part in ("lib", "lib64", "libexec", "include"))
    # A virtual environment's python is a chain of links to the real one.
    for python in (programs / "python", programs / "python3"):
        if python.is_symlink() and python.exists():
            target = Path(os.path.normpath(programs / python.readlink())).parent
            if target != programs and target.name == "bin":
                yield from _installation(target)
