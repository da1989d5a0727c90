"""Sets up the review of a change, or the merge of reviews that exist.

A change has no say in its own review: the settings, rules, prompts and dismissals come from its base.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, cast

from ensemble.agents.agent import REVIEWER, Agent
from ensemble.agents.conventions import Conventions
from ensemble.agents.registry import load_agents
from ensemble.common.project import Project
from ensemble.common.templates import PROJECT_PROMPTS, Prompts
from ensemble.common.wording import count
from ensemble.config import Settings
from ensemble.engine.flow import Job
from ensemble.errors import UsageError
from ensemble.events import Listener, Notice
from ensemble.importers.free_text import FreeText
from ensemble.kinds import Briefing, KindSetup
from ensemble.kinds.review.assignment import ReviewAssignment
from ensemble.kinds.review.dismissals import adds_only, own_dismissals, team_dismissals
from ensemble.kinds.review.dismissed_claims import DISMISSED, Dismissal
from ensemble.kinds.review.grounding import QuoteLocator
from ensemble.kinds.review.later.code import CodeNow
from ensemble.kinds.review.later.kind import LaterReview
from ensemble.kinds.review.later.series import Series, last_memory
from ensemble.kinds.review.later.start import Posted, after_last_review, merging_again
from ensemble.kinds.review.proof.checking import Checker
from ensemble.kinds.review.proof.prover import Prover
from ensemble.kinds.review.proof.setup import UNCONFINED, checker_for
from ensemble.kinds.review.proof.standing import keeping_proofs, without_tests
from ensemble.members.dispatch import Dispatcher
from ensemble.repo.change.change import Change, load_change
from ensemble.repo.change.skipping import triage
from ensemble.repo.change.unchanged import Unchanged
from ensemble.repo.git import revisions
from ensemble.repo.git.command import repository_at
from ensemble.repo.snapshot import FolderSnapshot, Snapshot, commit
from ensemble.request import RunRecord
from ensemble.results import Answer, Result, ReviewResult, Skipped
from ensemble.tools.grants import Grant, Permissions
from ensemble.tools.toolset import equip, readable

if TYPE_CHECKING:
    from ensemble.forges.pull_requests import OpenPull


class Setup(KindSetup):
    reads_change = True
    _change: Change
    _pull: "OpenPull | None" = None
    _checker: Checker | None = None
    _merged_before: ReviewResult | None = None
    _series = ""

    def open(self) -> None:
        request = self.request
        whole_folder = {"paths": ["."]} if self.folder and not request.target.paths else {}
        target = request.target.model_copy(update=whole_folder)
        if request.pr is not None:
            from ensemble.forges.pull_requests import open_pull  # it loads httpx

            self._pull = self.stack.enter_context(open_pull(request.pr, request.cwd, target, posting=request.post))
            self.request = request.model_copy(update={"pr": self._pull.pull.url})
        self._change = self._pull.change if self._pull else load_change(request.cwd, target)
        self.stack.callback(self._change.close)
        self.project, self.snapshot, self.subject = (
            self._change.project,
            self._change.snapshot,
            self._change.description,
        )

    def reopen(self, earlier: Result, record: RunRecord) -> None:
        super().reopen(earlier, record)
        self.record, self._series = record, record.series
        if not (isinstance(earlier, ReviewResult) and (change := earlier.change)):
            return
        self.subject, self._merged_before = change.description, earlier
        if git := repository_at(self.project.root):
            base = (change.base and revisions.find(git, change.base)) or revisions.empty_tree(git)
            files = self.stack.enter_context(commit(git, base))
            at_base = Project(self.project.root, files)
            self.project = at_base if change.head else Unchanged(self.project, change.files, files.read).project
        else:
            self.project = Unchanged(self.project, change.files, lambda _: None).project

    def needs_models(self, settings: Settings) -> bool:
        """Not if every file is skipped, so that a dependency bot's pull request runs without keys."""
        return bool(triage(self._change, settings.review.ignore)[0])

    def assignment(self, briefing: Briefing) -> ReviewAssignment:
        plan = self.request.plan
        self.free_texts = (
            [FreeText("plan", "plan", plan.origin, plan.text, plan.unread)] if plan and plan.unread else []
        )
        read = [f"Read {count(len(plan.steps), 'step')} from the plan."] if plan and not self.free_texts else []
        self.notes = [*read, *self._change.notes, *self._loosening_notes(briefing)]
        kind = self._kind(briefing.settings, briefing.agent, self.snapshot, team_dismissals(self.project))
        may_read = readable(self.snapshot, briefing.agent.grant, briefing.prompts, self.folder)
        files, _ = triage(self._change, briefing.settings.review.ignore)
        work = [file for file in files if file.path != DISMISSED or file.old_path]
        if work and work != files and adds_only(self._change.snapshot, kind.dismissals):
            # Members would take the bugs that it quotes for new code, and be paid again after every dismissal.
            self._change.skipped[DISMISSED], files = Skipped(file=DISMISSED, reason="your own dismissals"), work
        if files and (series := Series.of(self.request, self._change, self.folder)):
            posted = Posted(self._pull.memory, self._pull.dismissed) if self._pull else Posted()
            code = CodeNow(self._change, files, may_read)
            kind = after_last_review(kind, series, code, self.request, briefing, posted)
            self.record.series = series.key
            self.notes += kind.earlier.notes
        if self.request.prove:
            self._checker = checker_for(self._change, self.request, briefing.settings, may_read, self.stack)
            self.notes += [] if self._checker.runner.sandbox.wrapper else [UNCONFINED]
        return ReviewAssignment(self._change, self.request, briefing, kind, may_read)

    def merging(self, settings: Settings, earlier: Result | None) -> LaterReview:
        review = earlier if isinstance(earlier, ReviewResult) else None
        change, agent = review and review.change, None
        if settings.strategy != "vote":
            with suppress(UsageError):
                agent = load_agents(self.project, settings).find(review.agent if review and change else REVIEWER)
        # The arbiter gets tools only where the reviewed code is still to be had.
        snapshot, git = None, repository_at(self.project.root)
        if git and not change:
            snapshot = self.snapshot
        elif git and change and change.head and (head := revisions.find(git, change.head)):
            snapshot = self.stack.enter_context(commit(git, head))
            snapshot.base = change.base
        recorded = [Dismissal.model_validate(entry) for entry in self.record.dismissed]
        kind = self._kind(
            settings, agent, snapshot, recorded if change and change.head else team_dismissals(self.project)
        )
        if not review:
            return kind
        fail_on = settings.fail_on if "fail_on" in self.request.flags else review.fail_on
        plan = review.plan_check.steps if review.plan_check else []
        kind = replace(kind, fail_on=fail_on, change=review.change, skipped=review.skipped, plan=plan)
        # A vote rules on nothing, and an older run's memory has been superseded.
        last = last_memory(self._series) if self._series and settings.strategy != "vote" else None
        remembers = bool(last and last.run == review.id and fail_on == review.fail_on)
        return merging_again(replace(kind, fail_on_missing=review.fail_on_missing), review, remembers=remembers)

    def ground_imported(self, answer: Answer) -> None:
        for finding in answer.findings if not isinstance(self.snapshot, FolderSnapshot) else ():
            if file := next(filter(self._locator.has_file, _paths_meant(finding.file)), None):
                finding.file = file
                self._locator.check(finding)

    async def prove(self, result: Result, job: Job, dispatcher: Dispatcher) -> Result:
        review = cast(ReviewResult, result)
        if self._merged_before:
            return keeping_proofs(review, self._merged_before, cast(LaterReview, job.panel.kind).dismissals)
        return await Prover(self._checker, job, dispatcher).prove(review) if self._checker else without_tests(review)

    async def post(self, result: Result, emit: Listener) -> Result:
        if self._pull and self.request.post and isinstance(result, ReviewResult):
            emit(Notice(f"Posting to {self._pull.pull.url}"))
            return await asyncio.to_thread(self._pull.post, result)
        return result

    @cached_property
    def _locator(self) -> QuoteLocator:
        return QuoteLocator([], [], self.snapshot, readable(self.snapshot, Grant(), Prompts(self.project), self.folder))

    def _kind(
        self, settings: Settings, agent: Agent | None, snapshot: Snapshot | None, team: list[Dismissal]
    ) -> LaterReview:
        self.record = RunRecord(dismissed=[entry.model_dump() for entry in team])
        # With no permissions, only the tools that read are left, whatever the members were allowed.
        tools = (
            partial(equip, snapshot, agent.grant, Permissions(), Prompts(self.project), scope=self.folder)
            if agent and snapshot
            else None
        )
        return LaterReview(
            fail_on=settings.fail_on,
            fail_on_missing=self.request.fail_on_missing,
            dismissals=list({entry.digest: entry for entry in [*team, *own_dismissals(self.request.cwd)]}.values()),
            conventions=None if agent and not agent.rules else Conventions(self.project),
            path_rules=settings.review.rules,
            tools=tools,
        )

    def _loosening_notes(self, briefing: Briefing) -> list[str]:
        """A project may make its reviews easier to pass, but never in silence."""
        agent, choice, settings = briefing.agent, briefing.choice, briefing.settings
        ways = [f"{name}: {getattr(settings, name)}" for name in settings.loosened]
        if agent.core and not choice.trusted and len(choice.models) < settings.quorum:
            ways.append(f"a panel of {len(choice.models)}")
        notes = [f"The project's files loosen the gate: {', '.join(ways)}."] if ways else []
        own = [path for path in self.project.files.under(PROJECT_PROMPTS) if path.endswith(".j2")]
        if agent.core and agent.scope == "project":
            own.append(agent.path.relative_to(self.project.root).as_posix())
        return notes + ([f"The project replaces Ensemble's instructions: {', '.join(own)}."] if own else [])


def _paths_meant(file: str | None) -> list[str]:
    """What the path may be in this repository, the longest first: an absolute one is from another checkout."""
    path = PureWindowsPath(file or "")
    return ["/".join(path.parts[start:]) for start in range(1, len(path.parts))] if path.root else [file or ""]
