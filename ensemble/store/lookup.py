"""Finds a run for a command that needs one kind of result."""

from pathlib import Path

from ensemble.store.run import Run
from ensemble.store.store import Store


def find_of_kind(store: Store, name: str, kind: str, cwd: Path = Path()) -> Run:
    """Like `Store.find`, but "last" looks past that project's results of other kinds. An empty `kind` is any."""
    found = store.find(name, cwd)
    if not kind or name.strip().lower() != "last":
        return found
    return next((run for run in store.runs() if run.folder == found.folder and _may_be(store, run, kind)), found)


def _may_be(store: Store, run: Run, kind: str) -> bool:
    """A run that has no result yet may be the one that is meant, so an older one must not be taken for it."""
    if run.state == "running" or not store.has_result(run):
        return run.parent is None
    return store.load(run).kind == kind
