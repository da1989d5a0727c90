"""A given diff in a form that is safe to store, and that is reviewed exactly like the original."""

import os
from itertools import takewhile

from ensemble.repo.change.masking import mask_hunks
from ensemble.repo.diff.hunks import HUNK_HEADER, Reader
from ensemble.repo.diff.parser import FILE_HEADER, sections
from ensemble.repo.secrets.mask import mask_name


def masked_diff(data: bytes) -> bytes:
    """The files' headers and their masked hunks, without mail, commit messages and binary content."""
    reader, start = Reader(data), 0
    kept: list[bytes] = []
    for file, _, _ in sections(reader):
        lines = list(takewhile(lambda line: not HUNK_HEADER.match(line), reader.lines[start : reader.position]))
        # Without git's own line, a header is the two labels before the hunks, or the one line about a binary file.
        first = next((at for at, line in enumerate(lines) if FILE_HEADER.match(line)), -2 if file.hunks else -1)
        mask_hunks(file)
        kept += [*(os.fsencode(mask_name(os.fsdecode(line))) for line in lines[first:]), file.patch.encode()]
        start = reader.position
    return b"\n".join(kept)
