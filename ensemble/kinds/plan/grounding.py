"""Checks that the files of a plan exist, or are created by one of its steps."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ensemble.results import Step


class KnownFiles:
    def __init__(self, paths: Sequence[str]) -> None:
        self._listing = "".join(f"/{path}/\n" for path in paths)
        self._paths = paths

    def __contains__(self, name: str) -> bool:
        """Whether a known file matches this whole path, bare file name, folder or pattern."""
        if "*" in name:
            return any(fnmatchcase(f"/{path}", f"*/{name}") for path in self._paths)
        return name in ("", ".") or f"/{name}/" in self._listing


def flag_unknown_files(steps: Sequence[Step], existing: KnownFiles) -> None:
    for step in steps:
        step.new_files = [name for name in step.files if _plain(name) not in existing and _creates(step, name)]
    created = KnownFiles([_plain(name) for step in steps for name in step.new_files])
    for step in steps:
        unknown = [name for name in step.files if _plain(name) not in existing and _plain(name) not in created]
        step.flags += [f"{name} does not exist, and no step creates it." for name in unknown]


def _plain(name: str) -> str:
    return re.sub(r"::?[\w-]+$| \(new\)$", "", name.strip(" `")).replace("\\", "/").removeprefix("./").strip("/")


def _creates(step: Step, name: str) -> bool:
    """Whether the step creates this file, by its `new_files` or by its words."""
    in_words = rf"\b(create|add|write|new)( (a|an|the|new|file|module))* `?{re.escape(name)}|^create\b"
    return name in step.new_files or bool(re.search(in_words, f"{step.title} {step.detail}", re.IGNORECASE))
