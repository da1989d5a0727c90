"""The part of a call that cannot be stored: its listeners, its id, and what it shares with other runs."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ensemble.events import Listener, ignore
from ensemble.members.dispatch import Meter
from ensemble.models.budget import Budget
from ensemble.request import Options
from ensemble.results import KindName
from ensemble.store.store import new_run_id


@dataclass(frozen=True)
class RunContext:
    emit: Listener = ignore
    confirm: Callable[[str], bool] | None = None
    check_kind: Callable[[KindName], None] | None = None
    """Learns the kind of answer before anything is spent, and may refuse it."""
    run_id: str = field(default_factory=new_run_id)
    stored: bool = True
    """False for the many runs of a benchmark: only their answers are kept, in the cache."""
    meter: Meter | None = None
    parent: str | None = None
    """The run of the group or main agent that this run is part of, whose `budget` it shares."""
    budget: Budget | None = None
    cost_approved: bool = False
    """The run's estimate has been checked, together with those of its group."""

    @staticmethod
    def of(options: Options, check_kind: Callable[[KindName], None] | None = None) -> "RunContext":
        return RunContext(options.get("on_event") or ignore, options.get("confirm"), check_kind)
