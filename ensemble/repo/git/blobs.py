"""Reading a file from git or from disk. Both read one byte past the size limit, so callers can see the excess."""

import os
import stat
import subprocess
import weakref
from collections.abc import Iterator, Sequence
from threading import Lock

from ensemble import limits
from ensemble.errors import UsageError
from ensemble.repo.git.command import Git, failure

BATCH = 50
"""The most ids to ask for at once. They fit the smallest pipe, so writing them never blocks."""


class Blobs:
    """Reads objects through one long-lived `git cat-file` process, from any thread."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._lock = Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, blob: str) -> bytes:
        return self.read_all([blob])[0]

    def read_all(self, blobs: Sequence[str]) -> list[bytes]:
        """Read up to BATCH objects in one request, which is faster than asking for each."""
        found: list[bytes] = []
        with self._lock:
            while len(found) < len(blobs):
                found += self._ask(blobs[len(found) :])
        return found

    def _ask(self, blobs: Sequence[str]) -> Iterator[bytes]:
        """Yield each object's content. Stop after the first one that is past the size limit."""
        if self._process is None:
            self._process = self._git.start("cat-file", "--batch")
            self._stop = weakref.finalize(self, _stop, self._process)
        process = self._process
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), "".join(f"{blob}\n" for blob in blobs).encode())
        for blob in blobs:
            header = process.stdout.readline().split()
            if len(header) != 3:
                raise failure("cat-file", self._close() or f"object {blob} is missing. Run `git fetch`.".encode())
            if (size := int(header[2])) > limits.SOURCE_FILE_BYTES:
                yield process.stdout.read(limits.SOURCE_FILE_BYTES + 1)
                self._close()  # quicker than reading to the end
                return
            yield process.stdout.read(size + 1)[:-1]

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> bytes | None:
        process, self._process = self._process, None
        return self._stop() if process else None


def _stop(process: "subprocess.Popen[bytes]") -> bytes:
    process.kill()
    return process.communicate()[1]


def read_from_disk(path: str) -> bytes | None:
    """Read a regular file. Return None for anything else, since a pipe or a device might never end."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a Path for each file doubles the time of a search)
            return file.read(min(status.st_size, limits.SOURCE_FILE_BYTES) + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
