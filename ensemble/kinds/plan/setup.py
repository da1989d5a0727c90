"""Sets up a task to plan, or the merge of plans that exist."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ensemble.config import Settings
from ensemble.engine.panel import Assignment, Slice
from ensemble.errors import UsageError
from ensemble.importers.numbering import identify
from ensemble.kinds import Briefing, KindSetup
from ensemble.kinds.plan.context import project_context
from ensemble.kinds.plan.grounding import KnownFiles
from ensemble.kinds.plan.kind import PlanKind
from ensemble.kinds.plan.schemas import Plan
from ensemble.members.parsing import malformed_title
from ensemble.members.schemas import ParsedAnswer
from ensemble.repo.snapshot import FolderSnapshot
from ensemble.request import RunRecord
from ensemble.results import Answer, Decision, PlanResult, Result, Source, Step


@dataclass
class PlanAssignment(Assignment[Plan]):
    slices: list[Slice]
    kind: PlanKind
    schema = Plan

    def ground(self, member: str, index: int, parsed: ParsedAnswer[Plan]) -> Answer:
        plan = parsed.value
        steps = [
            Step(title=malformed_title(entry), detail=entry, malformed=True)
            if isinstance(entry, str)
            else Step(**entry.model_dump())
            for entry in parsed.in_order(plan.steps)
        ]
        for position, step in enumerate(steps):
            step.sources = [Source(member=member, index=position)]
        identify(steps)
        self.kind.check_files(steps)
        return Answer(
            member=member, summary=plan.summary, steps=steps, risks=plan.risks, questions=plan.questions, raw=parsed.raw
        )


class Setup(KindSetup):
    _chosen: Sequence[Decision] = ()

    @cached_property
    def _files(self) -> KnownFiles | None:
        in_repository = self.request.cwd.is_dir() and not isinstance(self.snapshot, FolderSnapshot)
        return KnownFiles(self.snapshot.under("")) if in_repository else None

    def assignment(self, briefing: Briefing) -> PlanAssignment:
        paths = self.snapshot.under(self.folder) if self._files else []
        window = min(model.context_window for model in briefing.choice.models)
        context = project_context(self.request.task, self.snapshot, paths, window)
        return PlanAssignment(self.whole_task(briefing, "plan/member", **context), PlanKind(self._files))

    def reopen(self, earlier: Result, record: RunRecord) -> None:
        """Keeps the user's choices: the new ones, and those that the earlier run held."""
        assert isinstance(earlier, PlanResult)
        decisions = list(earlier.decisions)
        for number, option in self.request.choose.items():
            if not 1 <= number <= len(decisions):
                raise UsageError(f"Run {earlier.id} has no decision {number}: it has {len(decisions)}.")
            if not 1 <= option <= (options := len(decisions[number - 1].options)):
                raise UsageError(f"Decision {number} has options 1 to {options}, so there is no {option}.")
            chosen = {"chosen": option - 1, "by_user": True, "reason": "Chosen by the user."}
            decisions[number - 1] = decisions[number - 1].model_copy(update=chosen)
        self._chosen = [] if self.request.pick else [decision for decision in decisions if decision.by_user]

    def merging(self, settings: Settings, earlier: Result | None) -> PlanKind:
        return PlanKind(self._files, self._chosen)

    def ground_imported(self, answer: Answer) -> None:
        PlanKind(self._files).check_files(answer.steps)
