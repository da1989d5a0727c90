"""Changed code as models see it: each line with its number and its mark."""

from collections.abc import Iterable

from ensemble.repo.diff.filechange import FileChange, Line


def numbered(lines: Iterable[Line]) -> str:
    """Removed lines carry their number in the old file, all others that in the new one."""
    return "\n".join(f"{line.old if line.mark == '-' else line.new} {line.mark}{line.text}" for line in lines)


def headline(file: FileChange) -> str:
    status = f"{file.status} from {file.old_path}" if file.status in ("renamed", "copied") else file.status
    return f"{file.path} ({'; '.join([status, *file.notes])})".replace("\n", "\\n")


def listing(files: Iterable[FileChange]) -> str:
    def hunks(file: FileChange) -> str:
        return "".join(f"\n{f'@@ {hunk.heading}'.strip()}\n{numbered(hunk.lines)}" for hunk in file.hunks)

    return "\n\n".join(f"=== {headline(file)}{hunks(file)}" for file in files)
