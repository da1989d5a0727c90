"""Keeping the user's own keys out of a patch. Other secrets stay, or the patch would no longer apply."""

import base64
import re
import zlib

from ensemble.common.files import decode
from ensemble.repo.secrets.mask import mask_keys

_FILE_HEADER = re.compile(r"^(?=diff --git )", re.MULTILINE)
_BINARY_HUNK = re.compile(r"^(?:literal|delta) \d+\n((?:\S+\n)+)", re.MULTILINE)


def without_keys(patch: str) -> str:
    """Mask the user's keys in text files, and drop any binary file that holds one."""
    return "".join(mask_keys(file) for file in _FILE_HEADER.split(patch) if not _hides_key(file))


def _hides_key(file: str) -> bool:
    for hunk in _BINARY_HUNK.findall(file):
        packed = base64.b85decode("".join(line[1:] for line in hunk.split()))  # each line starts with its length
        text = decode(zlib.decompressobj().decompress(packed))
        if mask_keys(text) != text:
            return True
    return False
