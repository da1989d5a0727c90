"""What is put on a diff for people to read: colour, and a margin such as that of `git log --graph`."""

import re

_COLOURED = re.compile(rb"^(?:@@+ [-+\d, ]+ @@+)?\x1b\[[\d;]*m", re.MULTILINE)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_GIT_RESET = b"\x1b[m"
# Git starts a colour only at the start of a line or after its own reset, so a file keeps the escapes that it holds.
_GIT_COLOUR = re.compile(rb"^(?:\x1b\[[\d;]++m)++|\x1b\[m([ \t]*+)(?:\x1b\[[\d;]++m)*+", re.MULTILINE)
_MARGIN = re.compile(rb"^([ \t|>]*+)(?:\x1b\[[\d;]*+m)?diff --(?:git|cc|combined) ", re.MULTILINE)


def without_colour(data: bytes) -> bytes:
    if b"\x1b" not in data or not _COLOURED.search(data):
        return data
    return _GIT_COLOUR.sub(rb"\1", data) if _GIT_RESET in data else _COLOUR.sub(b"", data)


def without_margin(data: bytes) -> bytes:
    """For a diff that is indented, quoted or beside a graph. Margins that vary are left, and so refused."""
    if b"\n@@" in data or len(margins := set(_MARGIN.findall(data))) != 1:
        return data
    (margin,) = margins
    lines = (b"" if line.rstrip(b"\r") == margin.rstrip() else line.removeprefix(margin) for line in data.split(b"\n"))
    return b"\n".join(lines)
