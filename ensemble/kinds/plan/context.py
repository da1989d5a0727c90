"""What planners are shown of the project at once, so that they need few tool calls."""

import posixpath
import re
from contextlib import suppress
from typing import Any

from ensemble.errors import UsageError
from ensemble.models.calls import fitting
from ensemble.repo.snapshot import Snapshot

_LISTING_TOKENS = 3_000
_NAMED_TOKENS = 12_000
_NAMED_FILES = 8


def project_context(task: str, snapshot: Snapshot, paths: list[str], window: int) -> dict[str, Any]:
    """The files nearest the top, and the content of those that the task names."""
    listed = fitting(sorted(paths, key=lambda path: path.count("/")), min(window // 16, _LISTING_TOKENS))
    words = {word.strip(".") for word in re.findall(r"[\w./-]+", task) if "." in word.strip(".") or "/" in word}
    texts = []
    for path in [path for path in paths if path in words or posixpath.basename(path) in words][:_NAMED_FILES]:
        with suppress(UsageError):
            if text := snapshot.text(path):
                texts.append(f"=== {path}\n{text}")
    named = fitting(sorted(texts, key=len), min(window // 8, _NAMED_TOKENS))
    return {"paths": sorted(listed), "unlisted": len(paths) - len(listed), "named": named}
