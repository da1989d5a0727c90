"""The diff of a notebook: its cells' source is compared, and the lines then get their numbers in the real file."""

from dataclasses import dataclass

from ensemble.repo.diff.comparing import Comparison
from ensemble.repo.diff.filechange import FileChange, Hunk, Line
from ensemble.repo.notebooks import source_lines

NOTEBOOK_NOTE = "a notebook, shown as its cells' source without outputs"


@dataclass
class NotebookComparison(Comparison):
    old_numbers: list[int]
    """For each line of `old`, its number in the file."""
    new_numbers: list[int]

    def renumber(self) -> None:
        """Give the lines their real numbers. A hunk ends where lines were left out, so that its header stays true."""
        hunks: list[Hunk] = []
        old_at = new_at = 0
        for line in self.file.lines:
            old = line.old and self.old_numbers[line.old - 1]
            new = line.new and self.new_numbers[line.new - 1]
            if not hunks or not _follows(hunks[-1], old_at, new_at, old, new):
                hunks.append(Hunk([], starts=(old or old_at, new or new_at)))
            hunks[-1].lines.append(Line(line.mark, old, new, line.text))
            old_at, new_at = old or old_at, new or new_at
        # A diff has no hunks of context alone.
        self.file.hunks = [hunk for hunk in hunks if any(line.mark != " " for line in hunk.lines)]


def by_source(comparison: Comparison) -> Comparison:
    """Return the comparison of the cells' source if a side is a notebook, or else the comparison as it is."""
    file = comparison.file
    old, new = source_lines(file.old_path or file.path, comparison.old), source_lines(file.path, comparison.new)
    # If a notebook turns into another kind of file, its outputs may turn into code.
    if file.link or (old is None and comparison.old) or (new is None and comparison.new) or old is new:
        return comparison
    file.notes.append(NOTEBOOK_NOTE)
    old, new = old or {}, new or {}
    old_text, new_text = ("".join(f"{line}\n" for line in side.values()) for side in (old, new))
    return NotebookComparison(file, old_text, new_text, list(old), list(new))


def _follows(hunk: Hunk, old_at: int, new_at: int, old: int | None, new: int | None) -> bool:
    old_gap = old and old != old_at + 1 and any(line.old for line in hunk.lines)
    new_gap = new and new != new_at + 1 and any(line.new for line in hunk.lines)
    return not (old_gap or new_gap)


def both_sides(file: FileChange, at_hand: str) -> Comparison | None:
    """Rebuild both sides of a given diff from the file at hand. Return None if that file is neither side."""
    old = {line.old: line.text for line in file.lines if line.old}
    new = {line.new: line.text for line in file.lines if line.new}
    if file.status in ("added", "deleted"):
        return Comparison(file, "\n".join(old.values()), "\n".join(new.values()))
    if (rebuilt := _other_side(at_hand, new, old)) is not None:
        return Comparison(file, rebuilt, at_hand)
    if (rebuilt := _other_side(at_hand, old, new)) is not None:
        return Comparison(file, at_hand, rebuilt)
    return None


def _other_side(text: str, this: dict[int, str], other: dict[int, str]) -> str | None:
    lines = dict(enumerate(text.split("\n"), 1))
    if not this.items() <= lines.items():
        return None
    rebuilt = [line for number, line in lines.items() if number not in this]
    for number, line in other.items():
        rebuilt.insert(number - 1, line)
    return "\n".join(rebuilt)
