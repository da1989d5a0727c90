"""The runs that a chat has started in the background."""

import time
from collections.abc import Callable
from contextlib import closing

import click

from ensemble.errors import UsageError
from ensemble.reports.text import one_line
from ensemble.results import Result
from ensemble.store.run import Run
from ensemble.store.store import POLL_SECONDS, Store, load_result


class BackgroundRuns:
    def __init__(self, show: Callable[[Result], None]) -> None:
        self._show = show
        self._agents: dict[str, str] = {}
        """The runs that are not reported yet: each one's agent, by its id."""
        self.worst = 0
        """The worst exit code so far."""

    @property
    def summary(self) -> str:
        """Empty if nothing is running."""
        return one_line(", ".join(f"{agent} ({run_id})" for run_id, agent in self._agents.items()))

    def add(self, run_id: str) -> None:
        with closing(Store()) as store:
            self._agents[run_id] = agent = store.find(run_id).agent
        _say(f"{agent} works in the background (run {run_id}), and reports here when it is done.")

    def stop(self, start: str) -> None:
        """Stop the runs whose id starts like this: all of them for ""."""
        if not (chosen := [run_id for run_id in self._agents if run_id.startswith(start)]):
            raise UsageError(f"No such run is in the background. Running: {self.summary or 'none'}.")
        with closing(Store()) as store:
            for run_id in chosen:
                store.request_stop(run_id)

    def ended(self) -> list[str]:
        return [run_id for run_id in self._agents if not (run := _find(run_id)) or run.state != "running"]

    def report(self) -> None:
        """Show each run that has ended, once."""
        for run_id in self.ended():
            agent = self._agents.pop(run_id)
            try:
                result = load_result(run_id)
            except UsageError as error:
                _say(f"{agent} did not finish. {error}")
                self.worst = max(self.worst, 3)
                continue
            _say(f"{agent} is done (run {run_id}): {result.task[:200]}")
            self._show(result)
            self.worst = max(self.worst, result.exit_code)

    def wait(self) -> None:
        while self._agents:
            time.sleep(POLL_SECONDS)
            self.report()

    def leave(self) -> None:
        self.report()
        for run_id, agent in self._agents.items():
            _say(f"{agent} is still working. `ensemble runs wait {run_id}` prints its result.")


def _find(run_id: str) -> Run | None:
    try:
        with closing(Store()) as store:
            return store.find(run_id)
    except UsageError:  # it was cleared meanwhile
        return None


def _say(text: str) -> None:
    click.secho(one_line(text), fg="cyan", err=True)
