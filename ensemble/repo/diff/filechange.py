"""What changed in one file."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

FileStatus = Literal["added", "modified", "deleted", "renamed", "copied"]

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
_KINDS = {FILE: "regular file", EXECUTABLE: "executable file", SYMLINK: "symbolic link", SUBMODULE: "submodule"}


class Line(NamedTuple):
    mark: str
    """One of " ", "+" and "-"."""
    old: int | None
    new: int | None
    text: str


@dataclass
class Hunk:
    lines: list[Line]
    heading: str = ""
    starts: tuple[int, int] = (0, 0)
    """The old and new start lines from the header, needed for a side that has no lines."""

    @property
    def header(self) -> str:
        old = _span([line.old for line in self.lines if line.old], self.starts[0])
        new = _span([line.new for line in self.lines if line.new], self.starts[1])
        return f"@@ -{old} +{new} @@ {self.heading}".rstrip()


@dataclass
class FileChange:
    path: str
    old_path: str | None = None
    """Set for a rename or a copy."""
    status: FileStatus = "modified"
    notes: list[str] = field(default_factory=list)
    binary: bool = False
    hunks: list[Hunk] = field(default_factory=list)
    link: bool = False
    """A symbolic link or a submodule, on either side."""

    @property
    def lines(self) -> list[Line]:
        return [line for hunk in self.hunks for line in hunk.lines]

    @property
    def added(self) -> int:
        return sum(line.mark == "+" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.mark == "-" for line in self.lines)

    @property
    def patch(self) -> str:
        """The hunks in unified form, from the first "@@"."""
        return "".join(
            f"{hunk.header}\n" + "".join(f"{line.mark}{line.text}\n" for line in hunk.lines) for hunk in self.hunks
        )

    def note_modes(self, old: str | None, new: str | None) -> None:
        """Add a note on the file's mode. None means that the file does not exist on that side."""
        self.link = bool({old, new} & {SYMLINK, SUBMODULE})
        if old and new and old != new:
            self.notes.append(f"mode changed from {old} ({_kind(old)}) to {new} ({_kind(new)})")
        elif self.link or (new == EXECUTABLE and not old):
            self.notes.append(_kind(new or old or FILE))


def _kind(mode: str) -> str:
    return _KINDS.get(mode, _KINDS[FILE])


def _span(numbers: list[int], start: int) -> str:
    return str(numbers[0]) if len(numbers) == 1 else f"{numbers[0] if numbers else start},{len(numbers)}"
