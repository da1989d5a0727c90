"""What a run tells its listeners while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ensemble.results import Answer, Finding, MemberReport


@dataclass(frozen=True)
class Notice:
    """A line for the user: what is being reviewed, which models were chosen, a warning."""

    text: str


@dataclass(frozen=True)
class Started:
    run_id: str
    agent: str
    color: str | None
    members: list[str]
    parts: int


@dataclass(frozen=True)
class Progress:
    """A seat changed state. `report` is live: it holds the seat's totals so far."""

    run_id: str
    role: Literal["member", "merge", "proof"]
    report: MemberReport
    state: Literal["working", "done", "failed"]
    detail: str = ""


@dataclass(frozen=True)
class Answered:
    """A member's answer to one part, not yet ruled on."""

    run_id: str
    answer: Answer


@dataclass(frozen=True)
class Ruled:
    """The rulings on one part, made before its last member answered. That member or a second opinion may raise them."""

    run_id: str
    part: int
    findings: list[Finding]
    waiting_for: str


Event = Notice | Started | Progress | Answered | Ruled
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    pass
