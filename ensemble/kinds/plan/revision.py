"""Revises a plan with one call of the arbiter. Code applies the answer, and lists what changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import shorten

from ensemble.kinds.plan.decisions import revise_decisions, with_choices
from ensemble.kinds.plan.kind import PlanKind
from ensemble.kinds.plan.remarks import account_for, members_remarks, own_remarks
from ensemble.kinds.plan.schemas import PlanImprovement, PlanRevision, Synthesized
from ensemble.kinds.plan.steps import WORDS, StepReviser
from ensemble.merging.accounting import account
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing, NoArbiterError, SliceMerge
from ensemble.merging.outcome import Group, Merged
from ensemble.results import (
    SEVERITIES,
    STANDINGS,
    BaseResult,
    Finding,
    PlanChange,
    PlanResult,
    Problem,
    Remark,
    Revision,
    is_kept,
)


@dataclass(frozen=True, kw_only=True)
class RevisionKind(PlanKind):
    current: PlanResult
    wish: str = ""
    answers: Mapping[int, str] = field(default_factory=dict)
    """The user's answers, by the question's number."""
    choose: Mapping[int, int] = field(default_factory=dict)
    new_answers: bool = False
    """The members have just answered, so the current plan has yet to account for what they said."""
    document: str = ""
    """The user's own plan as they wrote it, when the members criticise it."""

    async def merge_itself(self, hearing: Hearing) -> SliceMerge:
        if hearing.strategy == "vote" and not (self._has_wish or self.new_answers):
            return SliceMerge(hearing, Merged([]))
        docket = hearing.docket
        try:
            answer = await hearing.ask(
                "plan/revise",
                PlanImprovement if self.document else PlanRevision,
                lambda _: None,
                kind="plan/revision",
                current=self.current,
                decisions=with_choices(self.current.decisions, self.choose),
                cites={step.id: docket.ids_for(step.sources) for step in self.current.kept_steps},
                current_remarks=own_remarks(self._remarks),
                remarks_by_id=members_remarks(docket) if self.new_answers else {},
                wish=self.wish,
                answered=self.answers,
                choose=self.choose,
                new_answers=self.new_answers,
                document=self.document,
            )
        except NoArbiterError:
            return SliceMerge(hearing, Merged([]), "No model could do the revision, so no step was rewritten.")
        return SliceMerge(hearing, Synthesized([], answer=answer))

    def assemble(self, common: BaseResult, merges: Sequence[SliceMerge]) -> PlanResult:
        docket, answer = merges[0].hearing.docket, getattr(merges[0].merged, "answer", None)
        may_change = self._has_wish or self.new_answers
        written = answer.decisions if answer else []
        decided = revise_decisions(self.current.decisions, self.choose, written, docket, may_change=may_change)
        reviser = StepReviser(self.current, docket, decided, answer.reasons if answer else {})
        steps = reviser.revise(answer.steps if answer else [])
        for step in steps:
            step.flags = []
        self.ground([step for step in steps if is_kept(step)])
        known = own_remarks(self._remarks if answer else self.current.remarks)
        plan = PlanResult(
            **dict(common) | {"notes": [*common.notes, *decided.notes, *reviser.notes]},
            summary=(answer and answer.summary) or self.current.summary,
            decisions=decided.decisions,
            steps=steps,
            remarks=account_for(known | (members_remarks(docket) if self.new_answers else {}), answer),
            objections=_ruled(docket, answer) if self.document else self.current.objections,
            wishes=[*self.wishes, *filter(None, [answer and self.wish])],
        )
        if self.current.steps:
            changes = [*_decision_changes(self.current, plan), *_step_changes(self.current, plan, reviser.why)]
            changes += _remark_changes(self.current, plan)
            if self.current.summary not in ("", plan.summary):
                changes.append(
                    PlanChange(part="summary", how="changed", title=shorten(plan.summary, 80, placeholder=" …"))
                )
            highest = max(self.current.highest_step, plan.highest_step)
            plan.revision = Revision(of=self.current.id, wish=self.wish, changes=changes, highest_step=highest)
        if answer is None and may_change:
            return plan.with_problems([Problem("The plan is not revised. Try again, or pass another --arbiter.", True)])
        return plan

    @property
    def _has_wish(self) -> bool:
        return bool(self.wish or self.answers)

    @property
    def _remarks(self) -> list[Remark]:
        """The plan's risks and questions, with those that the user answered closed."""
        closed = {"standing": "dismissed", "reason": "Answered by the user."}
        return [
            each.model_copy(update={"answer": self.answers[each.number], **closed})
            if each.number and each.number in self.answers
            else each
            for each in self.current.remarks
        ]


def _ruled(docket: Docket, answer: PlanImprovement | None) -> list[Finding]:
    """The members' objections, each under its ruling. One without a ruling stands as unconfirmed."""
    groups = [
        Group(each.ids, each.ruling, each.reason, {"severity": each.severity} if each.severity else {})
        for each in (answer.groups if answer else [])
    ]
    objections = [
        Finding.model_validate(
            docket.all_claims[group.ids[0]].model_dump()
            | {"standing": group.standing, "reason": group.reason, "sources": docket.sources(group.ids)}
            | {"also_said": [_wording(docket, each) for each in group.ids[1:]], **group.written}
        )
        for group in account(Merged(groups), docket, splits=False).groups
    ]
    return sorted(objections, key=lambda each: (STANDINGS.index(each.standing), SEVERITIES.index(each.severity)))


def _wording(docket: Docket, claim_id: str) -> dict[str, object]:
    claim = docket.all_claims[claim_id]
    return claim.model_dump() | {"member": claim.members[0]}


def _decision_changes(before: PlanResult, after: PlanResult) -> Iterator[PlanChange]:
    for number, decision in enumerate(after.decisions, 1):
        was = before.decisions[number - 1] if number <= len(before.decisions) else None
        if not was or was.chosen != decision.chosen:
            why = f"{decision.choice or 'open'}" + (f", in place of {was.choice}" if was and was.choice else "")
            yield PlanChange(
                part="decision", id=str(number), how="changed" if was else "added", title=decision.topic, detail=why
            )


def _step_changes(before: PlanResult, after: PlanResult, why: Mapping[str, str]) -> Iterator[PlanChange]:
    old = {step.id: step for step in before.kept_steps}
    for step in after.steps:
        was, about = old.get(step.id), {"part": "step", "id": step.id, "title": step.title}
        if not is_kept(step):
            told = {"how": "removed", "detail": step.reason} if was else None
        elif not was or (step.id in why and was.model_dump(include=WORDS) != step.model_dump(include=WORDS)):
            told = {"how": "changed" if was else "added", "detail": why.get(step.id, step.reason)}
        else:
            needs = f"Same words; now after {', '.join(step.depends_on) or 'no other step'}."
            told = {"how": "reordered", "detail": needs} if set(was.depends_on) != set(step.depends_on) else None
        if told:
            yield PlanChange.model_validate(about | told)


def _remark_changes(before: PlanResult, after: PlanResult) -> Iterator[PlanChange]:
    old = {(each.title, each.assumed): each for each in before.remarks}
    for each in after.remarks:
        was = old.get((each.title, each.assumed))
        about = {"part": each.kind, "id": str(each.number or ""), "title": each.title}
        if each.answer and not (was and was.answer == each.answer):
            yield PlanChange.model_validate(about | {"how": "answered", "detail": each.answer})
        elif is_kept(each) and not was:
            yield PlanChange.model_validate(about | {"how": "changed" if _restates(each, before) else "added"})
        elif not is_kept(each) and was and is_kept(was):
            yield PlanChange.model_validate(about | {"how": "removed", "detail": each.reason})


def _restates(remark: Remark, plan: PlanResult) -> bool:
    same_kind = [each for each in plan.remarks if each.kind == remark.kind]
    if remark.number:
        return any(each.number == remark.number for each in same_kind)
    return any(set(each.sources) & set(remark.sources) for each in same_kind)
