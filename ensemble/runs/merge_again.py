"""Merges of a stored run's answers."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.engine.status import appraise
from ensemble.errors import UsageError
from ensemble.repo.change.unchanged import Unchanged
from ensemble.repo.git import revisions
from ensemble.repo.git.command import repository_at
from ensemble.repo.snapshot import commit
from ensemble.request import Request
from ensemble.results import (
    Decision,
    PlanResult,
    Result,
    ReviewResult,
    Usage,
)
from ensemble.runs.context import RunContext
from ensemble.runs.merging import run_merge
from ensemble.runs.recording import stored_request
from ensemble.store.store import Store

_BY_THE_USER = "Chosen by the user."
_MERGED_FIELDS = {"status", "problems", "notes", "findings", "steps", "decisions", "claims", "mergers"}


async def merge_again(
    run: str, request: Request, context: RunContext, pick: str | None, choose: Mapping[int, int]
) -> Result:
    """A new run from a stored one's answers. `choose` maps a decision to an option, both counted from 1."""
    with closing(Store()) as store:
        found = store.find(run)
        earlier, first = store.load(found), stored_request(store, found)
    if len(earlier.all_runs) > 1:
        raise UsageError(f"Run {found.id} is made of several. `ensemble runs status {found.id}` lists them: name one.")
    if not earlier.answers:
        raise UsageError(f"No member of run {found.id} answered. `ensemble runs resume {found.id}` asks them again.")
    if context.accept:
        context.accept(earlier.kind)
    return await merge_result(earlier, first, request, context, pick, choose)


async def merge_result(
    earlier: Result, first: Request, request: Request, context: RunContext, pick: str | None, choose: Mapping[int, int]
) -> Result:
    """A new run from the answers in `earlier`, the result of `first`."""
    kept = {name: first.flags[name] for name in ("arbiter", "timeout", "fail_on") if name in first.flags}
    request = request.model_copy(update={"cwd": first.cwd, "seated": first.seated, "flags": kept | request.flags})
    request.dismissed, request.effort = first.dismissed, first.effort
    result = type(earlier).model_validate(earlier.model_dump(exclude=_MERGED_FIELDS))
    result.members = [report.model_copy(update={**dict(Usage()), "seconds": 0.0}) for report in result.members]
    result.notes = [*earlier.notes, f"Merged again from the answers of run {earlier.id}."]
    for problem in _lasting_problems(earlier):
        result.degrade(problem, "incomplete")
    if pick and choose:
        raise UsageError("--pick takes one answer whole, which leaves nothing to --choose. Pass only one of them.")
    with _project_of(earlier, request.cwd) as project:
        settings = load_settings(project, request.flags)
        if isinstance(result, ReviewResult) and "fail_on" in request.flags:
            result.fail_on = settings.fail_on
        if "strategy" not in request.flags:
            settings.strategy = earlier.strategy
        return await run_merge(
            result, request, project, settings, context, pick, [] if pick else _settled(earlier, choose)
        )


def _lasting_problems(earlier: Result) -> list[str]:
    """Why a run is incomplete where its data does not show it, as when a delegate did not run. No merge mends that."""
    if earlier.status != "incomplete":
        return []
    shown = earlier.model_copy(update={"status": "complete", "problems": []}, deep=True)
    appraise(shown)
    return [problem for problem in earlier.problems if problem not in shown.problems]


@contextmanager
def _project_of(result: Result, cwd: Path) -> Iterator[Project]:
    """A change has no say in its own merge: the project's files come from its base, or there are none."""
    project, change = Project.at(cwd), result.change if isinstance(result, ReviewResult) else None
    if not (change and (git := repository_at(project.root))):
        yield Unchanged(project, change.files, lambda _: None).project if change else project
        return
    base = change.base and revisions.find(git, change.base)
    with commit(git, base or revisions.empty_tree(git)) as files:
        yield Project(project.root, files) if change.head else Unchanged(project, change.files, files.read).project


def _settled(earlier: Result, choose: Mapping[int, int]) -> list[Decision]:
    """The user's choices: the new ones, and those that the earlier run already held."""
    decisions = earlier.decisions if isinstance(earlier, PlanResult) else []
    for number, option in choose.items():
        if not 1 <= number <= len(decisions):
            raise UsageError(f"Run {earlier.id} has no decision {number}: it has {len(decisions)}.")
        decision = decisions[number - 1]
        if not 1 <= option <= len(decision.options):
            raise UsageError(f"Decision {number} has options 1 to {len(decision.options)}, so there is no {option}.")
        decision.chosen, decision.reason = option - 1, _BY_THE_USER
    return [decision for decision in decisions if decision.reason == _BY_THE_USER]
