"""What a kind of answer (review, plan or text) brings to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from ensemble.members.schemas import ParsedAnswer, S
from ensemble.merging.docket import Docket
from ensemble.merging.outcome import Merged
from ensemble.merging.rulings import Ruling
from ensemble.results import Answer, BaseResult, Claim, KindName, Standing

R = TypeVar("R", bound=BaseResult)
PartMerge = tuple[Docket, Merged]


class Kind(ABC, Generic[R]):
    """How answers of one kind are merged. Its prompts are in prompts/<name>/."""

    name: ClassVar[KindName]
    default_strategy: ClassVar[str]
    rulings: ClassVar[Mapping[str, type[Ruling]]]
    """The arbiter's answer, for "judge" and for "synthesis"."""
    splits: ClassVar[bool] = False
    """Whether one claim may be the source of several in the result."""
    unpicked: ClassVar[Standing] = "dismissed"
    """What becomes of the other members' claims when one answer is picked."""
    checks_lone_answer: ClassVar[bool] = False
    """Whether an arbiter has anything to decide when only one member answered."""

    @abstractmethod
    def group(self, claims: Sequence[Claim]) -> list[list[int]]:
        """Which claims say the same, told without a model."""

    def prompt_values(self, result: R, docket: Docket) -> dict[str, Any]:
        """What the merge prompts of this kind show besides the task and the docket."""
        return {}

    @abstractmethod
    def assemble(self, result: R, merges: Sequence[PartMerge]) -> None:
        """Fill the result from the merge of each part."""


@dataclass(frozen=True)
class Part:
    """One question that every member gets."""

    prompt: str
    identity: str | None = None
    """What the answer depends on, where that is less than the whole prompt."""
    files: list[str] = field(default_factory=list)


class Assignment(ABC, Generic[R, S]):
    """A task as the members get it, and how their answers are checked against the repository."""

    kind: Kind[R]
    schema: type[S]
    parts: list[Part]
    result: R
    """Holds what is known before any model answers."""

    @abstractmethod
    def ground(self, member: str, part: int, parsed: ParsedAnswer[S]) -> Answer: ...
