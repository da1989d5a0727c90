"""A stored run's summary: everything but its request and its result."""

import time
from typing import Literal, NamedTuple

RunState = Literal["running", "completed", "failed", "cancelled"]
_CLOCK_SLACK_SECONDS = 5


class Run(NamedTuple):
    id: str
    created: float
    """When its process started on it, in seconds since 1970, like `ended`."""
    ended: float | None
    agent: str
    title: str
    folder: str
    """The root of its project."""
    parent: str | None
    """The group that it belongs to."""
    state: RunState
    outcome: str
    """The verdict or status of its result, or why there is none."""
    pid: int
    cost: float | None
    """US dollars; None without a result, or where a price is unknown."""

    @property
    def seconds(self) -> float | None:
        """How long it has run, or None if its process died at an unknown time."""
        end = time.time() if self.state == "running" else self.ended
        return None if end is None else round(end - self.created, 3)

    @property
    def why_no_result(self) -> str:
        if self.state == "running":
            return f"Run {self.id} is still running. `ensemble runs wait {self.id}` waits for its result."
        cause = "it could not be saved" if self.state == "completed" else self.outcome.rstrip(".")
        return f"Run {self.id} has no result: {cause}. `ensemble runs resume {self.id}` goes on with it."

    def process_lives(self) -> bool:
        import psutil

        try:
            process = psutil.Process(self.pid)
            # A later start means that the number was given to another process.
            same = process.create_time() <= self.created + _CLOCK_SLACK_SECONDS
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
