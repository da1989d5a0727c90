"""The edit and write tools."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from ensemble import limits
from ensemble.common.files import BOM, encoding_of, read_bytes
from ensemble.repo.git.command import Git
from ensemble.repo.secrets.markers import MARKER
from ensemble.repo.secrets.mask import mask, withheld
from ensemble.tools.context import RefusalError, ToolContext
from ensemble.tools.reading import FileTool

# Windows and macOS take these spellings for .git too.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE)


@dataclass(frozen=True)
class _TextFile:
    """A file's text with its own line ends, and how it was stored."""

    text: str = ""
    bom: str = ""
    encoding: str = "utf-8"

    @staticmethod
    def load(file: Path, path: str) -> "_TextFile":
        data = read_bytes(file, limits.SOURCE_FILE_BYTES)
        if "\0" in (text := data.decode(encoding := encoding_of(data))):
            raise RefusalError("not_text", path=path)
        return _TextFile(text.removeprefix(BOM), BOM if text.startswith(BOM) else "", encoding)

    def with_line_ends(self, text: str) -> str:
        mostly_crlf = self.text.count("\r\n") * 2 > self.text.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n" if mostly_crlf else "\n")

    def store(self, file: Path, text: str) -> None:
        try:
            data = (self.bom + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise RefusalError("encoding", encoding=self.encoding) from error
        if len(data) > limits.SOURCE_FILE_BYTES:
            raise RefusalError("too_large")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


class Write(FileTool):
    content: str

    def answer(self, context: ToolContext) -> str:
        file = _target(context, "write", self.path)
        saved = _TextFile.load(file, self.path) if file.exists() else _TextFile()
        if MARKER in self.content and mask(saved.text, self.path) != saved.text:
            raise RefusalError("masked_text")
        saved.store(file, saved.with_line_ends(self.content) if saved.text else self.content)
        context.written.add(context.locate(self.path))
        context.refresh()
        return context.say("written", path=self.path)


class Edit(FileTool):
    old_string: str = Field(min_length=1)
    new_string: str
    replace_all: bool = False

    def answer(self, context: ToolContext) -> str:
        file = _target(context, "edit", self.path)
        if not file.exists():
            raise RefusalError("missing", path=self.path, similar=[])
        saved = _TextFile.load(file, self.path)
        # Match against the masked text, so that a model cannot find out a secret by trial and error.
        seen, old = mask(saved.text.replace("\r\n", "\n"), self.path), self.old_string.replace("\r\n", "\n")
        starts = [match.start() for match in re.finditer(re.escape(old), seen)]
        if not starts or (len(starts) > 1 and not self.replace_all):
            raise RefusalError("ambiguous" if starts else "no_such_text", count=len(starts))
        if len(starts) * len(self.new_string) > limits.SOURCE_FILE_BYTES:
            raise RefusalError("too_large")
        saved.store(file, self._replaced(saved, seen, [edge for start in starts for edge in (start, start + len(old))]))
        context.written.add(context.locate(self.path))
        context.refresh()
        return context.say("edited", path=self.path, count=len(starts))

    def _replaced(self, saved: _TextFile, seen: str, edges: list[int]) -> str:
        places = [0, *_places(saved.text, seen, edges), len(saved.text)]
        kept = [saved.text[start:end] for start, end in zip(places[::2], places[1::2], strict=True)]
        if MARKER in self.new_string and seen.count(MARKER) > saved.text.count(MARKER):
            raise RefusalError("masked_text")
        return saved.with_line_ends(self.new_string).join(kept)


def _places(text: str, seen: str, edges: list[int]) -> list[int]:
    """Map positions in the masked text to positions in the real text. Both have the same lines."""
    places, pending = [], edges[::-1]
    real_start = seen_start = 0
    for real, shown in zip(text.split("\n"), seen.split("\n"), strict=True):
        line = real.removesuffix("\r") if not shown.endswith("\r") else real
        untouched = line == shown
        while pending and (column := pending[-1] - seen_start) <= len(shown):
            pending.pop()
            places.append(real_start + (column if untouched else _column(line, shown, column)))
        real_start, seen_start = real_start + len(real) + 1, seen_start + len(shown) + 1
    return places


def _column(line: str, shown: str, column: int) -> int:
    if column <= shown.find(MARKER):
        return column
    if column > shown.find("]", shown.rfind(MARKER)):
        return len(line) - (len(shown) - column)
    raise RefusalError("masked_text")


def _target(context: ToolContext, tool: str, path: str) -> Path:
    """Return the file to change, if the tool may touch both the path and the place that its links lead to."""
    named = context.permitted(tool, path)
    real = context.permitted(tool, str((context.root / named).resolve()))
    file = context.root / real
    if any(_GIT_FOLDER.fullmatch(part) for part in real.split("/")) or withheld(real) or _ignored(context.root, real):
        raise RefusalError("protected", path=path)
    if file.exists() and not file.is_file():
        raise RefusalError("not_text", path=path)
    return file


def _ignored(root: Path, path: str) -> bool:
    git = Git(root, {"GIT_LITERAL_PATHSPECS": "0"})  # check-ignore refuses that setting
    return (root / ".git").exists() and bool(git.line("check-ignore", "--", f"./{path}"))
