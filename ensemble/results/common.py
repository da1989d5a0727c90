"""What every part of a result is made of: standings, claims and usage."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol, get_args

from pydantic import BaseModel, ConfigDict

KindName = Literal["review", "plan", "text"]
Severity = Literal["critical", "high", "medium", "low"]
Confidence = Literal["high", "medium", "low"]
Standing = Literal["confirmed", "unconfirmed", "minor", "dismissed"]
Status = Literal["complete", "degraded", "incomplete"]
Verdict = Literal["approve", "comment", "request_changes", "incomplete", "skipped"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
STANDINGS: tuple[Standing, ...] = get_args(Standing)


class HasStanding(Protocol):
    standing: Standing


def is_kept(claim: HasStanding) -> bool:
    return claim.standing in ("confirmed", "unconfirmed")


def gravest(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)


class Problem(NamedTuple):
    text: str
    fatal: bool = False
    """Whether it makes the run incomplete, rather than degraded."""


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True, serialize_by_alias=True, validate_by_name=True)


class Usage(Record):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of input_tokens that the provider had cached."""
    reasoning_tokens: int = 0
    """The part of output_tokens spent on thinking."""
    cost: float | None = 0.0
    """US dollars; None where a price is unknown."""

    def add(self, other: "Usage") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cached_tokens += other.cached_tokens
        self.reasoning_tokens += other.reasoning_tokens
        self.cost = None if self.cost is None or other.cost is None else self.cost + other.cost

    @staticmethod
    def total(parts: Sequence["Usage"]) -> "Usage":
        whole = Usage()
        for part in parts:
            whole.add(part)
        return whole


class MemberReport(Usage):
    """How one seat fared: a member, or a model that took part in the merge."""

    name: str
    model: str
    status: Literal["ok", "failed"] = "ok"
    error: str | None = None
    tiny: bool = False
    """Too small to trust."""
    started: float = 0.0
    """Seconds after the run began."""
    seconds: float = 0.0
    reused: int = 0
    """Answers that came from the cache."""
    patch: str | None = None
    """What an acting member changed in its own worktree."""
    patch_problem: str | None = None
    """Why `patch` is not all that it changed."""


class Source(Record, frozen=True):
    member: str
    index: int
    """Counts from 0 in that member's own list. -1 where the member said it in an earlier review."""


class Claim(Record):
    """A finding, a plan step, or a whole text answer. Before the merge it has exactly one source."""

    title: str
    detail: str = ""
    standing: Standing = "unconfirmed"
    reason: str = ""
    sources: list[Source] = []
    """The source whose words are shown comes first."""
    flags: list[str] = []
    """What checking against the repository turned up, as short sentences."""
    malformed: bool = False
    """The member's item did not fit the schema; `detail` holds its raw text."""

    @property
    def needs_ruling(self) -> bool:
        """A file made elsewhere may have set some of its own claims aside already."""
        return is_kept(self) and not self.malformed

    @property
    def members(self) -> list[str]:
        return list(dict.fromkeys(source.member for source in self.sources))
