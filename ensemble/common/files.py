"""Reading what users hand over: bytes to text, and a folder of files."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from ensemble import limits
from ensemble.errors import UsageError

BOM = "\ufeff"


def decode(data: bytes) -> str:
    """Return the text, with Unix line ends and without a byte order mark."""
    return data.decode(encoding_of(data)).removeprefix(BOM).replace("\r\n", "\n")


def encoding_of(data: bytes) -> str:
    """Return the first encoding that fits. Nothing is guessed, so the text always encodes back to the same bytes."""
    marked = [
        name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be") if data.startswith(BOM.encode(name))
    ]
    for name in (*marked, "utf-8", "cp1252"):
        with suppress(UnicodeDecodeError):
            data.decode(name)
            return name
    return "latin-1"


def read_bytes(path: Path, limit: int = limits.INPUT_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit // limits.MB} MB. Split it or pass less.")
    return data


def read_text(path: Path, limit: int = limits.INPUT_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit))


def lines_of(text: str) -> list[str]:
    """Split text into lines as git does: a form feed or a Unicode separator does not end a line."""
    return text.removesuffix("\n").split("\n") if text else []


def shipped(name: str) -> Path:
    """Locate a data folder, which is inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


class Files(Protocol):
    """Files by relative path with forward slashes: a folder on disk, or a git revision."""

    def read(self, path: str) -> bytes | None:
        """The content, or None where there is no such file. Raises UsageError past the size limit."""

    def under(self, folder: str) -> list[str]:
        """The sorted paths of all files below a folder; "" is the top."""


@dataclass(frozen=True)
class Folder:
    """Files on disk. A confined folder is untrusted, so it follows no link that leads out of it, into `.git`,
    or to another kind of file, as AGENTS.md -> .env would."""

    root: Path
    confined: bool = True

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        return read_bytes(file, limits.SOURCE_FILE_BYTES) if file.is_file() and self._allows(file) else None

    def under(self, folder: str) -> list[str]:
        paths: list[str] = []
        seen: set[Path] = set()
        for parent, subfolders, names in os.walk(self.root / folder, followlinks=True):
            here = Path(parent)
            if here.resolve() in seen or not self._allows(here):
                subfolders.clear()
                continue
            seen.add(here.resolve())
            prefix = "".join(f"{part}/" for part in here.relative_to(self.root).parts)
            paths += [prefix + name for name in names]
        return sorted(paths)

    def _allows(self, path: Path) -> bool:
        if not self.confined:
            return True
        real, root = path.resolve(), self._real_root.parts
        inside = real.parts[: len(root)] == root and real.parts[len(root) :][:1] != (".git",)
        return inside and (_kind(real) == _kind(path) or real.is_dir())

    @cached_property
    def _real_root(self) -> Path:
        return self.root.resolve()


def _kind(file: Path) -> str:
    return file.suffix.lower().replace(".yml", ".yaml")
