"""Gives stored runs to an agent as context."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress

from ensemble import limits
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.delegation.handover import hand_over
from ensemble.errors import UsageError
from ensemble.request import Request
from ensemble.store.store import Store

_RUN_ID = re.compile(r"(\brun\s+)?(?<![\w/.-])([0-9a-f]{8})(?![\w/-])", re.I)


def with_runs(request: Request, names: Sequence[str]) -> Request:
    """Add stored runs to the request as context. Each name is a run's id, the start of one, or "last"."""
    if not names:
        return request
    with closing(Store()) as store:
        runs = {run.id: run for run in (store.find(name, request.cwd) for name in names)}
        told = hand_over([store.load(run) for run in runs.values()], Prompts(Project.at(request.cwd)))
    request = request.model_copy(update={"earlier": [*dict.fromkeys([*request.earlier, *told])]})
    return request.noting(*(f"Run {run.id} ({run.agent}) is given as context." for run in runs.values()))


def with_runs_in(request: Request, text: str) -> Request:
    """Add the runs whose whole id the text holds. Eight such digits may also be a commit, which stays text."""
    stored = []
    for called_run, name in _RUN_ID.findall(text)[: limits.AGENTS_PER_CALL]:
        with closing(Store()) as store, suppress(UsageError):
            stored.append(store.find(name).id)
        if called_run and name.lower() not in stored:
            request = request.noting(f"No run {name} is stored, so the agent gets only that id.")
    return with_runs(request, stored)
