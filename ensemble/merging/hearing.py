"""What a strategy works with: the claims, and the models that it may ask about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ensemble.config import PathRule
from ensemble.errors import EnsembleError
from ensemble.members.dispatch import Dispatcher, Seat, ToolFactory, together
from ensemble.members.schemas import S
from ensemble.members.tool_loop import Question
from ensemble.merging.docket import Docket
from ensemble.merging.kind import Kind
from ensemble.merging.outcome import Conflict, Merged
from ensemble.merging.rulings import Ruling
from ensemble.repo.patterns import strict_spec
from ensemble.repo.secrets.mask import mask
from ensemble.results import BaseResult, Finding


class NoArbiterError(EnsembleError):
    """Every model that could rule has failed; the engine falls back to `vote`."""


@dataclass(frozen=True)
class ArbiterContext:
    """What the arbiter of a review gets from the project."""

    conventions: Sequence[tuple[str, str]] = ()
    """The name and the text of each rule file."""
    path_rules: Sequence[PathRule] = ()
    equip: ToolFactory | None = None
    """Gives tools that only read."""

    def rules_for(self, docket: Docket) -> list[PathRule]:
        """Those for the findings' files. Any may bear on a finding that names no file."""
        files = {claim.file for claim in docket.claims.values() if isinstance(claim, Finding)}
        specs = [(strict_spec(rule.paths, "review.rules"), rule) for rule in self.path_rules]
        return [rule for spec, rule in specs if any(not file or spec.match_file(file) for file in files)]


@dataclass
class Hearing:
    kind: Kind[Any]
    result: BaseResult
    docket: Docket
    dispatcher: Dispatcher
    arbiters: Sequence[Seat]
    """In the order in which they take over from each other."""
    voters: Sequence[Seat]
    picked: str | None = None
    """The member whose whole answer the user chose."""
    settled: list[Conflict] = field(default_factory=list)
    """Decisions that the user made."""
    context: ArbiterContext = field(default_factory=ArbiterContext)
    ruled_by: list[Seat] = field(default_factory=list)
    """The arbiters that have answered."""

    async def rule(self, how: str, **values: object) -> Merged:
        """The arbiter's answer to one of the kind's prompts, such as "judge" or "synthesis"."""
        template, schema = f"{self.kind.name}/{how}", self.kind.rulings[how]
        return (await self.ask(template, schema, self._check_ruling, **values)).merged()

    async def ask(self, template: str, schema: type[S], check: Callable[[S], None], **values: object) -> S:
        """The answer of the first arbiter that gives a usable one."""
        question = self._question(template, schema, check, values)
        for seat in self.arbiters:
            parsed = await self.dispatcher.ask(seat, question, self.context.equip)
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
            "task": self.result.task,
            "docket": self.docket,
            "settled": self.settled,
            "ranking": [],
            "conventions": self.context.conventions,
            "rules": self.context.rules_for(self.docket),
            **self.kind.prompt_values(self.result, self.docket),
            **values,
        }
        render = self.dispatcher.prompts.render
        # Answers that were made elsewhere have not been masked yet.
        material = mask(render("merge/material", **shown))
        # As for the members, another commit is no reason to pay again.
        identity = mask(render("merge/material", **shown | {"messages": []})) if shown.get("messages") else None
        system, ids = render(template, **shown), tuple(self.docket.claims)
        return Question(system, material, schema, identity, check=check, ids=ids)
