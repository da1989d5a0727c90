"""What a strategy works with: the claims, and the models that it may ask about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ensemble.errors import EnsembleError
from ensemble.members.dispatch import Dispatcher, Seat, answer_key, together
from ensemble.members.schemas import S
from ensemble.members.tool_loop import Question
from ensemble.merging.docket import Docket
from ensemble.merging.kind import Kind
from ensemble.merging.outcome import Conflict, Merged
from ensemble.merging.rulings import Ruling
from ensemble.repo.secrets.mask import mask


class NoArbiterError(EnsembleError):
    """Every model that could rule has failed; the engine falls back to `vote`."""


@dataclass
class Hearing:
    kind: Kind[Any]
    task: str
    strategy: str
    docket: Docket
    dispatcher: Dispatcher
    arbiters: Sequence[Seat]
    """In the order in which they take over from each other."""
    voters: Sequence[Seat]
    picked: str | None = None
    """The member whose whole answer the user chose."""
    settled: list[Conflict] = field(default_factory=list)
    """Decisions that the user made."""
    ruled_by: list[Seat] = field(default_factory=list)
    """The arbiters that have answered."""

    async def rule(self, how: str, **values: object) -> Merged:
        """The arbiter's answer to one of the kind's prompts, such as "judge" or "synthesis"."""
        template, schema = f"{self.kind.name}/{how}", self.kind.rulings[how]
        return (await self.ask(template, schema, self._check_ruling, **values)).merged()

    def cache_key(self, how: str) -> str:
        """The cache's key for the question that `rule` puts to the first arbiter."""
        question = self._question(f"{self.kind.name}/{how}", self.kind.rulings[how], self._check_ruling, {})
        return answer_key(self.arbiters[0], question)

    async def ask(self, template: str, schema: type[S], check: Callable[[S], None], **values: object) -> S:
        """The answer of the first arbiter that gives a usable one."""
        question = self._question(template, schema, check, values)
        for seat in self.arbiters:
            parsed = await self.dispatcher.ask(seat, question, self.kind.tools)
            if parsed and not parsed.incomplete_reason:
                self.ruled_by.append(seat)
                return parsed.value
        raise NoArbiterError

    async def poll(self, template: str, schema: type[S], check: Callable[[S], None], **values: object) -> list[S]:
        """The usable answers of all members."""
        question = self._question(template, schema, check, values)
        readings = await together(self.dispatcher.ask(seat, question) for seat in self.voters)
        return [parsed.value for parsed in readings if parsed and not parsed.incomplete_reason]

    def _check_ruling(self, ruling: Ruling) -> None:
        if all(claim.malformed for claim in self.docket.claims.values()):
            return  # a member's leftover words may hold nothing to rule on
        groups = ruling.merged().groups
        real = [group for group in groups if self.docket.known(group.ids)]
        if not real and (ruling.needs_ids or any(group.ids for group in groups)):
            raise ValueError("it rules on none of the ids that were given")
        if real and ruling.needs_ids and all(group.unfounded for group in real):
            raise ValueError("it dismisses everything and gives no reason")

    def _question(
        self, template: str, schema: type[S], check: Callable[[S], None], values: dict[str, object]
    ) -> Question[S]:
        shown = {
            "kind": self.kind.name,
            "task": self.task,
            "docket": self.docket,
            "settled": self.settled,
            "ranking": [],
            **self.kind.prompt_values(self.docket),
            **values,
        }
        render = self.dispatcher.prompts.render
        # Answers that were made elsewhere have not been masked yet.
        material = mask(render("merge/material", **shown))
        # These stay out of the cache key, so that rewording a commit or dismissing a finding costs nothing.
        unkeyed: dict[str, object] = {name: [] for name in ("messages", "dismissed") if shown.get(name)}
        identity = mask(render("merge/material", **shown | unkeyed)) if unkeyed else None
        system, ids = render(template, **shown), tuple(self.docket.claims)
        return Question(system, material, schema, identity, check=check, ids=ids)


@dataclass(frozen=True)
class SliceMerge:
    """What became of one slice's claims."""

    hearing: Hearing
    merged: Merged
    failure: str | None = None
    """Why `vote` stood in for the strategy."""
