"""Sets stdout and stderr to UTF-8, and keeps the exit code when a reader such as `head` leaves early."""

import errno
import io
import sys
from typing import Any, TextIO

_READER_LEFT = (errno.EPIPE, errno.EINVAL)  # Windows calls a closed pipe invalid


class _OutputFile(io.FileIO):
    """Drops all that follows a failed or interrupted write, or Python would try it again at exit."""

    def __init__(self, descriptor: int, must_succeed: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._must_succeed, self._failed = must_succeed, False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._failed else super().write(data)
        except KeyboardInterrupt:
            self._failed = True
            raise
        except OSError as error:
            self._failed = True
            if self._must_succeed and error.errno not in _READER_LEFT:
                raise
            return len(data)


def prepare_streams() -> None:
    sys.stdout, sys.stderr = _prepared(sys.stdout, must_succeed=True), _prepared(sys.stderr, must_succeed=False)


def _prepared(stream: TextIO, *, must_succeed: bool) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if not stream.isatty():
        stream = io.TextIOWrapper(
            io.BufferedWriter(_OutputFile(stream.fileno(), must_succeed)), "utf-8", line_buffering=True
        )
    stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")  # CRLF would spoil a patch
    return stream
