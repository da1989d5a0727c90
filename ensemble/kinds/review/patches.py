"""Changes to the text of files that keep their encoding and line ends: suggestions, and a model's replacements."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ensemble.common.files import BOM, encoding_of
from ensemble.members.schemas import Schema
from ensemble.repo.notebooks import as_stored
from ensemble.repo.secrets.markers import MARKER
from ensemble.repo.snapshot import Snapshot
from ensemble.results import Finding


class Replacement(Schema):
    file: str = ""
    old_string: str = ""
    new_string: str = ""


class Splice(NamedTuple):
    """New lines in place of those from `start` up to `end`, counted from 0."""

    start: int
    end: int
    lines: list[str]


@dataclass(frozen=True)
class SourceFile:
    data: bytes

    @property
    def lines(self) -> list[str]:
        """The lines without their ends. The last one is empty if the file ends with a line break."""
        return re.split(r"\r?\n", self._text.removeprefix(BOM))

    def spliced(self, splices: Sequence[Splice]) -> bytes:
        """Raises ValueError if the file's encoding cannot hold the new lines."""
        ends = re.findall(r"\r?\n", self._text)
        usual = "\r\n" if ends.count("\r\n") * 2 > len(ends) else "\n"
        rows = list(zip(self.lines, [*ends, usual], strict=True))
        for start, end, lines in sorted(splices, reverse=True):
            rows[start:end] = [(line, usual) for line in lines]
        text = "".join(line + end for line, end in rows).removesuffix(rows[-1][1]) if rows else ""
        return (BOM * self._text.startswith(BOM) + text).encode(encoding_of(self.data))

    def splices_to(self, lines: list[str]) -> list[Splice]:
        steps = difflib.SequenceMatcher(None, self.lines, lines).get_opcodes()
        return [Splice(start, end, lines[first:last]) for tag, start, end, first, last in steps if tag != "equal"]

    @property
    def _text(self) -> str:
        return self.data.decode(encoding_of(self.data))


def suggestion_at(finding: Finding, start: int) -> Splice:
    """The finding's suggestion, for a file in which its first line has the index `start`."""
    length = (finding.end_line or 0) - (finding.line or 0) + 1
    return Splice(start, start + length, re.split(r"\r?\n", finding.suggestion))


def suggested(finding: Finding, snapshot: Snapshot) -> dict[str, bytes]:
    """The reviewed file with the finding's suggestion applied. Empty if it has none that can be."""
    if not (finding.suggestion and finding.file and finding.line and finding.end_line):
        return {}
    try:
        return {finding.file: _open(snapshot, finding.file).spliced([suggestion_at(finding, finding.line - 1)])}
    except ValueError:
        return {}


def replaced(edits: Sequence[Replacement], snapshot: Snapshot) -> dict[str, bytes]:
    """The files that the edits change. Raises ValueError unless all of them apply."""
    files: dict[str, bytes] = {}
    for edit in edits:
        path = edit.file.removeprefix("./")
        file = SourceFile(files[path]) if path in files else _open(snapshot, path)
        text = "\n".join(file.lines)
        old, new = (as_stored(path, each.replace("\r\n", "\n")) for each in (edit.old_string, edit.new_string))
        if not old or text.count(old) != 1 or MARKER in new:
            raise ValueError(f"the text to replace does not stand exactly once in {path}")
        files[path] = file.spliced(file.splices_to(text.replace(old, new).split("\n")))
    return files


def unified_diff(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
    """A diff for people to read. It shows neither encodings nor line ends."""

    def shown(data: bytes) -> list[str]:
        lines = SourceFile(data).lines
        return lines if lines[-1] else lines[:-1]

    return "".join(
        f"{line}\n"
        for path in sorted(after)
        for line in difflib.unified_diff(
            shown(before.get(path, b"")), shown(after[path]), f"a/{path}", f"b/{path}", lineterm=""
        )
    )


def _open(snapshot: Snapshot, path: str) -> SourceFile:
    data = dict(snapshot.contents([path])).get(path) if snapshot.resolve(path) == path else None
    if data is None:
        raise ValueError(f"{path} is not a file of the project")
    return SourceFile(data)
