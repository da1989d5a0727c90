"""What a strategy answers: the claims in groups, by id."""

from dataclasses import dataclass, field
from typing import Any

from ensemble.results import Standing


@dataclass
class Group:
    ids: list[str]
    """The claim whose words are shown comes first."""
    standing: Standing
    reason: str = ""
    written: dict[str, Any] = field(default_factory=dict)
    """Fields that replace those of the first claim, such as a severity or a whole new wording."""

    @property
    def unfounded(self) -> bool:
        """Whether it is dismissed without a reason, which counts as no ruling."""
        return self.standing == "dismissed" and not self.reason.strip()


@dataclass
class Conflict:
    """Claims that exclude each other."""

    topic: str
    options: list[tuple[str, list[str]]]
    """Each a summary and the ids that hold it."""
    chosen: int | None = None
    reason: str = ""
    by_user: bool = False

    @property
    def winners(self) -> set[str]:
        return set() if self.chosen is None else set(self.options[self.chosen][1])

    @property
    def losers(self) -> set[str]:
        return set() if self.chosen is None else {i for _, ids in self.options for i in ids} - self.winners


@dataclass
class Merged:
    groups: list[Group]
    conflicts: list[Conflict] = field(default_factory=list)
    summary: str = ""
    risks: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    verbatim: bool = False
    """One answer was taken whole, so only a group's first claim gives it dependencies."""
