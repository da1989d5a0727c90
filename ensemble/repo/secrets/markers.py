"""The markers that replace secrets. Each names the kind, and has a tag that tells different values apart."""

import hmac
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from ensemble.common.project import data_folder

MARKER = "[masked: "
ANY_MARKER = re.compile(r"\[masked: [a-z ]{1,30}(?:#[0-9a-f]{8})?\]")
_TAG = re.compile(r"(\[masked: [a-z ]{1,30}) #[0-9a-f]{8}\]")


def marker(kind: str, value: str) -> str:
    """Make a secret's marker. The tag is an HMAC, so nobody without this machine's key can test guesses against it."""
    tag = hmac.digest(_key(data_folder()), value.encode(errors="backslashreplace"), "sha256")
    return f"{MARKER}{kind} #{tag[:4].hex()}]"


def without_tags(text: str) -> str:
    """Remove the markers' tags, so that text masked on different machines can be compared."""
    return _TAG.sub(r"\1]", text)


@cache
def _key(folder: Path) -> bytes:
    """Load or create the key for the tags. It is saved, so that a rerun sends the same text and hits the cache."""
    path, fresh = folder / "masking.key", os.urandom(32)
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=folder, buffering=0) as draft:
            draft.write(fresh)
            path.hardlink_to(draft.name)  # fails if there is a key, so runs that start together agree
    with suppress(OSError):
        return path.read_bytes() or fresh
    return fresh
