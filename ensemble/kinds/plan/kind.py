"""How plans are merged into one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ensemble.kinds.plan.graph import break_cycles, claim_needs, drop_rejected, group_needs, working_order
from ensemble.kinds.plan.grounding import KnownFiles, flag_unknown_files
from ensemble.kinds.plan.names import flag_unknown_names
from ensemble.kinds.plan.remarks import account_for, members_remarks
from ensemble.kinds.plan.schemas import PlanJudgement, PlanSynthesis, Synthesized, WrittenQuestion, WrittenRisk
from ensemble.matching.grouping import group_steps
from ensemble.members.dispatch import ToolFactory
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import SliceMerge
from ensemble.merging.kind import NOTHING_KEPT, Kind
from ensemble.merging.outcome import Conflict, Group, Merged
from ensemble.merging.rulings import Dropped
from ensemble.results import BaseResult, Claim, Decision, Option, PlanResult, Problem, Remark, Step, is_kept


@dataclass(frozen=True)
class PlanKind(Kind[PlanResult]):
    files: KnownFiles | None = None
    """None outside a repository, where nothing can be said about a plan's files."""
    has_name: Callable[[str], bool] | None = None
    """Whether the repository's code holds this name."""
    conventions: Sequence[tuple[str, str]] = ()
    """The name and the text of each of the project's rule files."""
    tools: ToolFactory | None = None
    wishes: Sequence[str] = ()
    """What the user asked for in earlier revisions."""
    chosen: Sequence[Decision] = ()
    """The decisions that the user made."""

    name = "plan"
    result_kind = "plan"
    default_strategy = "synthesis"
    rulings = {"judge": PlanJudgement, "synthesis": PlanSynthesis}
    splits = True

    def group(self, claims: Sequence[Claim]) -> list[list[int]]:
        groups = group_steps([claim for claim in claims if isinstance(claim, Step)])
        return sorted(groups, key=lambda group: (fmean(claims[i].sources[0].index for i in group), min(group)))

    def prompt_values(self, docket: Docket) -> dict[str, Any]:
        return {
            "needs": claim_needs(docket),
            "ids": {letter: docket.ids_of(letter) for letter in docket.answers},
            "remarks_by_id": members_remarks(docket),
            "conventions": self.conventions,
            "wishes": self.wishes,
            "has_tools": self.tools is not None,
        }

    def settled(self, docket: Docket) -> list[Conflict]:
        return [
            Conflict(d.topic, [(o.summary, docket.ids_for(o.sources)) for o in d.options], d.chosen, d.reason, True)
            for d in self.chosen
        ]

    def ground(self, steps: Sequence[Step]) -> None:
        for step in steps:
            step.files = list(dict.fromkeys(filter(None, map(str.strip, [*step.files, *step.new_files]))))
        if self.files:
            flag_unknown_files(steps, self.files)
        if self.has_name:
            flag_unknown_names(steps, self.has_name)

    def assemble(self, common: BaseResult, merges: Sequence[SliceMerge]) -> PlanResult:
        docket, merged = merges[0].hearing.docket, merges[0].merged
        groups, own_needs = merged.groups, claim_needs(docket)
        drop_rejected(groups, merged.conflicts, own_needs)
        steps = [_step(group, docket) for group in groups]
        kept = {position for position, group in enumerate(groups) if is_kept(group)}
        needs = {
            p: before & kept
            for p, before in group_needs(groups, own_needs, verbatim=merged.verbatim).items()
            if p in kept
        }
        broken = break_cycles(needs)
        order = [*working_order(needs), *(position for position in range(len(steps)) if position not in kept)]
        numbers = {position: number for number, position in enumerate(order, 1)}
        for position, step in enumerate(steps):
            step.id = str(numbers[position])
            step.depends_on = [str(number) for number in sorted(numbers[need] for need in needs.get(position, ()))]
        notes = list(common.notes)
        for position, need in broken:
            steps[position].flags.append(f"Its dependency on step {numbers[need]} was removed to break a cycle.")
            notes.append(f"Broke a dependency cycle: step {numbers[position]} no longer waits for {numbers[need]}.")
        steps = [steps[position] for position in order]
        self.ground(steps[: len(kept)])

        return PlanResult(
            **dict(common) | {"notes": notes},
            steps=steps,
            summary=merged.summary,
            decisions=[_decision(conflict, docket) for conflict in merged.conflicts],
            remarks=_remarks(merged, docket),
            wishes=list(self.wishes),
        )

    def problems(self, result: PlanResult) -> list[Problem]:
        return [NOTHING_KEPT] if result.steps and not any(map(is_kept, result.steps)) else []


def _step(group: Group, docket: Docket) -> Step:
    shown = docket.all_claims[group.ids[0]].model_dump() if group.ids else {}
    ruled = {"standing": group.standing, "reason": group.reason, "sources": docket.sources(group.ids), "flags": []}
    return Step.model_validate({**shown, **group.written, **ruled})


def _decision(conflict: Conflict, docket: Docket) -> Decision:
    options = [Option(summary=summary, sources=docket.sources(ids)) for summary, ids in conflict.options]
    return Decision(
        topic=conflict.topic, options=options, chosen=conflict.chosen, reason=conflict.reason, by_user=conflict.by_user
    )


def _remarks(merged: Merged, docket: Docket) -> list[Remark]:
    known = members_remarks(docket)
    if isinstance(merged, Synthesized):
        return account_for(known, merged.answer)
    # Any other strategy names those that it keeps by their words, or leaves them all.
    kept = {"risks": merged.risks, "questions": merged.questions}
    others = [i for i, each in known.items() if merged.verbatim and each.title not in kept[f"{each.kind}s"]]
    dropped = [Dropped(ids=others, reason="Not in the picked answer.")]
    risks = [WrittenRisk(text=text) for text in merged.risks]
    questions = [WrittenQuestion(text=text) for text in merged.questions]
    return account_for(
        known, PlanSynthesis.model_construct(steps=[], risks=risks, questions=questions, dropped=dropped)
    )
