"""What planners are shown of the project at once, so that they need few tool calls."""

import os
import posixpath
import re
from pathlib import Path
from typing import Any

from ensemble.errors import UsageError
from ensemble.models.calls import estimate_tokens, fitting
from ensemble.repo.snapshot import Snapshot

_LISTING_TOKENS = 3_000
_NAMED_TOKENS = 40_000
_NAMED_FILES = 8


def project_context(
    task: str, snapshot: Snapshot, paths: list[str], cwd: Path, window: int
) -> tuple[dict[str, Any], list[str]]:
    """The files nearest the top and the content of those that the task names, with a note on each that is not sent."""
    listed = fitting(sorted(paths, key=lambda path: path.count("/")), min(window // 16, _LISTING_TOKENS))
    named = _named(task, paths)
    texts = {path: _text(snapshot, path) for path in named[:_NAMED_FILES]}
    readable = sorted((path for path, text in texts.items() if text is not None), key=lambda p: len(texts[p] or ""))
    sent = fitting([f"=== {path}\n{texts[path]}" for path in readable], min(window // 4, _NAMED_TOKENS))
    unsent = {
        "too long for the prompt; the members can read it with their tools": [
            f"{path} (about {estimate_tokens(texts[path] or ''):,} tokens)" for path in readable[len(sent) :]
        ],
        f"past the first {_NAMED_FILES} files; the members can read it with their tools": named[_NAMED_FILES:],
        "binary, too large, or withheld as it may hold keys": [path for path in texts if path not in readable],
        "ignored by git, or outside the repository or --cwd; paste it into the task": _out_of_reach(task, named, cwd),
    }
    notes = [
        f"Named in the task, but not sent ({why}): {', '.join(files[:20])}{' and more' * (len(files) > 20)}."
        for why, files in unsent.items()
        if files
    ]
    return {"paths": sorted(listed), "unlisted": len(paths) - len(listed), "named": sent}, notes


def _named(task: str, paths: list[str]) -> list[str]:
    """The paths that the task names: first those named in full, then those named by their last parts."""
    candidates = [path for path in paths if posixpath.basename(path) in task]
    text = task.replace("\\", "/")

    def is_named(name: str) -> bool:
        return bool(re.search(rf"(?<![\w./-])(?:\.{{0,2}}/(?:\S*/)?)?{re.escape(name)}(?!\.?[\w/-])", text, re.ASCII))

    whole = [path for path in candidates if is_named(path)]
    ends = ((path, path.split("/", cut)[-1]) for path in candidates for cut in range(1, path.count("/") + 1))
    return list(dict.fromkeys([*whole, *(path for path, end in ends if "." in end and is_named(end))]))


def _out_of_reach(task: str, named: list[str], cwd: Path) -> list[str]:
    words = dict.fromkeys(word.rstrip(".") for word in re.findall(r"[\w~./-]+", task, re.ASCII))
    sent = {posixpath.basename(path) for path in named}
    paths = [word for word in words if ("." in word or "/" in word) and posixpath.basename(word) not in sent]
    # Unlike Path's methods, these never raise for an overlong word or an unknown user.
    return [word for word in paths if os.path.isfile(cwd / os.path.expanduser(word))]  # noqa: PTH111, PTH113


def _text(snapshot: Snapshot, path: str) -> str | None:
    try:
        return snapshot.text(path)
    except UsageError:
        return None
