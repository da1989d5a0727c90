"""Changed code as models see it: each line with its number and its mark."""

from collections.abc import Iterable

from ensemble.repo.diff.filechange import FileChange, Line
from ensemble.results import CodeLine


def code_lines(lines: Iterable[Line]) -> list[CodeLine]:
    return [CodeLine(line.old if line.mark == "-" else line.new, line.mark, line.text) for line in lines]


def numbered(lines: Iterable[Line]) -> str:
    return "\n".join(map(str, code_lines(lines)))


def headline(file: FileChange) -> str:
    status = f"{file.status} from {file.old_path}" if file.status in ("renamed", "copied") else file.status
    return f"{file.path} ({'; '.join([status, *file.notes])})".replace("\n", "\\n")


def listing(files: Iterable[FileChange]) -> str:
    def hunks(file: FileChange) -> str:
        return "".join(f"\n{f'@@ {hunk.heading}'.strip()}\n{numbered(hunk.lines)}" for hunk in file.hunks)

    return "\n\n".join(f"=== {headline(file)}{hunks(file)}" for file in files)
