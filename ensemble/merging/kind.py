"""What a kind of answer, such as a review or a plan, tells the merge."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from ensemble.members.dispatch import ToolFactory
from ensemble.merging.docket import Docket
from ensemble.merging.outcome import Conflict
from ensemble.merging.rulings import Ruling
from ensemble.results import Answer, BaseResult, Claim, KindName, Problem, Standing

if TYPE_CHECKING:
    from ensemble.merging.hearing import Hearing, SliceMerge

R = TypeVar("R", bound=BaseResult)
NOTHING_KEPT = Problem("The merge kept nothing of the answers. Merge again with another strategy.", fatal=True)


class Kind(ABC, Generic[R]):
    """How answers of one kind are merged. An instance holds what is known of one run before any model answers."""

    name: ClassVar[str]
    """The kind's folder, and the first part of its prompts' names."""
    result_kind: ClassVar[KindName] = "text"
    """The kind of result that `assemble` gives."""
    default_strategy: ClassVar[str]
    rulings: ClassVar[Mapping[str, type[Ruling]]]
    """The schema of the arbiter's answer to each of the kind's prompts: "judge" and "synthesis" at least."""
    splits: ClassVar[bool] = False
    """Whether one claim may be the source of several in the result."""
    unpicked: ClassVar[Standing] = "dismissed"
    """What becomes of the other members' claims when one answer is picked."""
    is_gate: ClassVar[bool] = False
    """Whether the result passes or fails something. If so, even a single answer goes to the arbiter."""
    tools: ToolFactory | None = None
    """The arbiter's tools."""

    @abstractmethod
    def group(self, claims: Sequence[Claim]) -> list[list[int]]:
        """The positions of the claims that say the same, found without a model."""

    def prompt_values(self, docket: Docket) -> dict[str, Any]:
        """What the merge prompts show besides the task and the docket."""
        return {}

    def settled(self, docket: Docket) -> list[Conflict]:
        """The choices that the user has made already."""
        return []

    async def merge_itself(self, hearing: "Hearing") -> "SliceMerge | None":
        """Takes the place of the strategy and its accounting, for a run that changes an earlier result."""
        return None

    async def check_rulings(self, merges: Sequence["SliceMerge"], answers: Sequence[Answer]) -> Sequence["SliceMerge"]:
        """A last look at all slices' rulings together, which may ask a model again."""
        return merges

    def follow_up_calls(self) -> int:
        """How many calls to the arbiter `follow_up` is known to need, for the estimate."""
        return 0

    async def follow_up(self, merges: Sequence["SliceMerge"], answers: Sequence[Answer], hearing: "Hearing") -> Self:
        """The kind, once it has ruled on what an earlier run left open. The hearing's docket is empty."""
        return self

    @abstractmethod
    def assemble(self, common: BaseResult, merges: Sequence["SliceMerge"]) -> R:
        """The result, from the fields that every kind has and the merge of each slice."""

    def problems(self, result: R) -> list[Problem]:
        """What the result lacks, beyond members that failed."""
        return []
