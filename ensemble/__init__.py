"""Give one task to several language models at once, and merge their answers into one plan or code review."""

from importlib import import_module
from typing import TYPE_CHECKING

from ensemble.errors import EnsembleError, UsageError

if TYPE_CHECKING:
    from ensemble.library import (
        ask,
        ask_about,
        ask_about_sync,
        ask_sync,
        fix,
        fix_sync,
        merge,
        merge_again,
        merge_again_sync,
        merge_sync,
        plan,
        plan_sync,
        review,
        review_sync,
        revise,
        revise_sync,
        stats,
        stats_sync,
    )
    from ensemble.merging.hearing import Hearing
    from ensemble.merging.outcome import Group, Merged
    from ensemble.reports import render
    from ensemble.request import Options
    from ensemble.results import PlanResult, Result, ReviewResult, TextResult

__all__ = [
    "EnsembleError",
    "Group",
    "Hearing",
    "Merged",
    "Options",
    "PlanResult",
    "Result",
    "ReviewResult",
    "TextResult",
    "UsageError",
    "ask",
    "ask_about",
    "ask_about_sync",
    "ask_sync",
    "fix",
    "fix_sync",
    "merge",
    "merge_again",
    "merge_again_sync",
    "merge_sync",
    "plan",
    "plan_sync",
    "render",
    "review",
    "review_sync",
    "revise",
    "revise_sync",
    "stats",
    "stats_sync",
]
_MODULES = {"render": "reports", "Hearing": "merging.hearing", "Group": "merging.outcome", "Merged": "merging.outcome"}


def __getattr__(name: str) -> object:
    """The API loads on first use, so that commands such as `--help` start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'ensemble' has no attribute '{name}'")
    module = "results" if name.endswith("Result") else _MODULES.get(name, "library")
    return getattr(import_module(f"ensemble.{module}"), name)
