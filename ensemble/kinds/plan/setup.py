"""Sets up a task to plan, the revision of a plan, a critique of the user's own, or the merge of plans that exist."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ensemble.agents.agent import PLANNER, Agent
from ensemble.agents.conventions import Conventions
from ensemble.agents.registry import load_agents
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.engine.panel import Assignment
from ensemble.errors import UsageError
from ensemble.kinds import Briefing, KindSetup
from ensemble.kinds.plan.assignments import CritiqueAssignment, PlanAssignment
from ensemble.kinds.plan.context import project_context
from ensemble.kinds.plan.decisions import check_choices, with_choices
from ensemble.kinds.plan.grounding import KnownFiles
from ensemble.kinds.plan.kind import PlanKind
from ensemble.kinds.plan.names import in_repository
from ensemble.kinds.plan.revision import RevisionKind
from ensemble.repo.snapshot import FolderSnapshot
from ensemble.request import RunRecord
from ensemble.results import Answer, PlanResult, Result
from ensemble.store.store import load_result
from ensemble.tools.grants import Permissions
from ensemble.tools.toolset import equip


class Setup(KindSetup):
    _earlier: PlanResult | None = None

    def open(self) -> None:
        if self.request.revises:
            self.reopen(load_result(self.request.revises), self.record)

    def reopen(self, earlier: Result, record: RunRecord) -> None:
        assert isinstance(earlier, PlanResult)
        self._earlier = earlier
        check_choices(earlier, self.request.choose)
        numbers = [each.number for each in earlier.remarks if each.number]
        for number in self.request.answers.keys() - numbers:
            raise UsageError(
                f"Run {earlier.id} has no question {number}. `ensemble runs show {earlier.id}` lists them."
            )
        if not (self.request.revises or any(answer.steps for answer in earlier.answers)):
            raise UsageError(f"Run {earlier.id} holds no members' plans to merge. `ensemble runs revise` changes it.")

    def assignment(self, briefing: Briefing) -> Assignment[Any]:
        request, draft = self.request, self.request.draft
        paths = self.snapshot.under(self.folder) if self._grounded.files else []
        window = min(model.context_window for model in briefing.choice.models)
        naming = "\n".join([request.task, request.wish, draft.text if draft else ""])
        context, self.notes = project_context(naming, self.snapshot, paths, request.cwd, window)
        kind = self._kind(briefing.agent)
        if draft:
            steps = [step.model_copy(update={"id": str(n)}, deep=True) for n, step in enumerate(draft.steps, 1)]
            numbers = {old.id: new.id for old, new in zip(draft.steps, steps, strict=True)}
            for step in steps:
                step.standing, step.depends_on = "confirmed", [numbers[need] for need in step.depends_on]
            kind.ground(steps)
            own = PlanResult(summary=draft.summary, steps=steps, risks=draft.risks, questions=draft.questions)
            kind = RevisionKind(**vars(kind), current=own, new_answers=True, document=draft.text)
            return CritiqueAssignment(self.whole_task(briefing, "plan/critique", draft=draft, **context), kind)
        if self._earlier:
            kind = self._revising(kind, _without_sources(self._earlier), new_answers=True)
            decisions = with_choices(self._earlier.decisions, request.choose)
            shown = {
                "current": self._earlier,
                "decisions": decisions,
                "wish": request.wish,
                "answered": request.answers,
            }
            return PlanAssignment(self.whole_task(briefing, "plan/again", **shown, **context), kind)
        return PlanAssignment(self.whole_task(briefing, "plan/member", **context), kind)

    def merging(self, settings: Settings, earlier: Result | None) -> PlanKind:
        agent = None
        if settings.strategy != "vote":
            with suppress(UsageError):
                own = earlier and earlier.agent != "merge" and earlier.agent
                agent = load_agents(self.project, settings).find(own or PLANNER)
        kind = self._kind(agent)
        if not self._earlier or self.request.pick:
            return kind
        if self.request.revises:
            return self._revising(kind, self._earlier, new_answers=False)
        answered = [f"{each.title} {each.answer}" for each in self._earlier.remarks if each.answer]
        chosen = [decision for decision in self._earlier.decisions if decision.by_user]
        return replace(kind, chosen=chosen, wishes=[*self._earlier.wishes, *answered])

    def ground_imported(self, answer: Answer) -> None:
        self._grounded.ground(answer.steps)

    @cached_property
    def _grounded(self) -> PlanKind:
        if not self.request.cwd.is_dir() or isinstance(self.snapshot, FolderSnapshot):
            return PlanKind()
        return PlanKind(KnownFiles(self.snapshot.under("")), in_repository(self.project.root))

    def _kind(self, agent: Agent | None) -> PlanKind:
        kind = replace(
            self._grounded, conventions=[] if agent and not agent.rules else Conventions(self.project).general()
        )
        if not (agent and kind.files):
            return kind
        # With no permissions, only the tools that read are left, whatever the members were allowed.
        tools = partial(equip, self.snapshot, agent.grant, Permissions(), Prompts(self.project), scope=self.folder)
        return replace(kind, tools=tools)

    def _revising(self, kind: PlanKind, current: PlanResult, *, new_answers: bool) -> RevisionKind:
        asked: dict[str, Any] = {
            "wish": self.request.wish,
            "answers": self.request.answers,
            "choose": self.request.choose,
        }
        known = vars(replace(kind, wishes=current.wishes))
        return RevisionKind(**known, **asked, current=current, new_answers=new_answers)


def _without_sources(plan: PlanResult) -> PlanResult:
    """A copy of the plan without its sources, which point into answers that are about to be replaced."""
    plan = plan.model_copy(deep=True)
    for each in [*plan.steps, *plan.remarks]:
        each.sources = []
    for option in (option for decision in plan.decisions for option in decision.options):
        option.sources = []
    return plan
