"""The run store, as far as a client may see it: only the runs of its own project."""

from contextlib import closing
from pathlib import Path

from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.results import PlanResult, Result
from ensemble.store.lookup import find_of_kind
from ensemble.store.run import Run
from ensemble.store.store import Store


def find(name: str, folder: Path, kind: str = "") -> Run:
    with closing(Store()) as store:
        run = find_of_kind(store, name, kind, folder)
    if Path(run.folder) != Project.at(folder).root:
        raise UsageError(f"This project has no run '{name}'. Pass the id that `plan`, `review` or `ask` gave.")
    return run


def result_of(run: Run) -> Result | None:
    with closing(Store()) as store:
        return store.load(run) if run.state != "running" and store.has_result(run) else None


def plan(name: str, folder: Path) -> PlanResult:
    if not isinstance(result := result_of(find(name, folder, "plan")), PlanResult):
        raise UsageError(f"Run {name} holds no plan. Pass the id that the `plan` tool gave.")
    return result


def request_stop(run_id: str) -> None:
    with closing(Store()) as store:
        store.request_stop(run_id)


def log(run_id: str, skip: int) -> list[str]:
    """The run's log lines after the first `skip`, or none if the store cannot be read."""
    with closing(Store(warn=lambda problem: None)) as store:
        return [line for _, line in store.logs(run_id, skip)]
