"""A review that goes on from the last one, and leaves a memory for the next."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, Self

from ensemble.common.wording import count
from ensemble.kinds.review.findings import claims_by_source, with_wordings
from ensemble.kinds.review.kind import ReviewKind, importance
from ensemble.kinds.review.later import tracking
from ensemble.kinds.review.later.code import CodeNow, is_gone
from ensemble.kinds.review.later.earlier import Earlier
from ensemble.kinds.review.later.joining import find_homes, joined, wording
from ensemble.kinds.review.later.recheck import AT_ONCE, Rechecker
from ensemble.kinds.review.second_opinion import rated_blocking_by_two
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing, SliceMerge
from ensemble.merging.outcome import Group
from ensemble.results import Answer, BaseResult, Finding, Memory, Problem, ReviewResult, Tracked, gravest

_SHOWN_DISMISSALS = 20


@dataclass(frozen=True)
class LaterReview(ReviewKind):
    earlier: Earlier = field(default_factory=Earlier)
    now: Memory | None = None
    """What describes this review, if another can follow it."""
    code: CodeNow | None = None
    merged_memory: Memory | None = None
    """That of the review whose answers are merged again, if this merge is to replace it."""
    tracked: Sequence[Tracked] = ()
    """All findings, earlier and new, once `follow_up` has ruled on them."""
    unshown: Sequence[Tracked] = ()
    missed: int = 0
    """How many findings should have been rechecked and were not."""

    def prompt_values(self, docket: Docket) -> dict[str, Any]:
        files = {claim.file for claim in docket.claims.values() if isinstance(claim, Finding)}
        reasons = [(each.title, each.file, each.reason) for each in self.dismissals if each.reason]
        reasons += [(each.finding.title, each.finding.file, each.reply) for each in self.earlier.tracked if each.reply]
        nearest = sorted(reasons, key=lambda each: each[1] not in files)
        return super().prompt_values(docket) | {"dismissed": nearest[:_SHOWN_DISMISSALS]}

    def follow_up_calls(self) -> int:
        return ceil(sum(each.is_open and each.due for each in self.earlier.tracked) / AT_ONCE)

    async def follow_up(self, merges: Sequence[SliceMerge], answers: Sequence[Answer], hearing: Hearing) -> Self:
        """Join this review's findings to the earlier ones, and recheck those that are still open."""
        found, tracked = self._found(merges, answers), [each.model_copy(deep=True) for each in self.earlier.tracked]
        homes = await find_homes(tracked, found, hearing) if tracked and found else {}
        for index, home in homes.items():
            tracked[home] = joined(tracked[home], found[index])

        rechecker = Rechecker(hearing, self.fail_on, self.earlier.changed)
        repeated = {tracked[home].finding.number for index, home in homes.items() if found[index].finding.code}
        ruled_now = {home for index, home in homes.items() if not found[index].finding.repeats}
        due = [
            each
            for home, each in enumerate(tracked)
            if each.is_open and (each.due or (self._lacks_ruling(each.finding) and home not in ruled_now))
        ]
        missed = await rechecker.recheck(due, repeated)
        new = [each for index, each in enumerate(found) if index not in homes]
        aside = self.earlier.aside  # a member may have come upon one of these, which then keeps its number
        back = await find_homes(aside, new, replace(hearing, strategy="vote")) if aside and new else {}
        new = [joined(aside[back[index]], each) if index in back else each for index, each in enumerate(new)]
        earlier = replace(self.earlier, aside=[each for home, each in enumerate(aside) if home not in back.values()])
        if not any(each.blocks(self.fail_on) for each in [*tracked, *new]):  # no single model opens the gate
            await rechecker.second([each for each in [*tracked, *new] if each.cleared_by])

        shown, unshown = list[Tracked](), list[Tracked]()
        for home, (was, each) in enumerate(zip(self.earlier.tracked, tracked, strict=True)):
            reported = each.is_open or was.is_open or home in homes.values() or self._shows_closed(was)
            (shown if reported else unshown).append(each)
        return replace(self, earlier=earlier, tracked=[*shown, *new], unshown=unshown, missed=missed)

    def assemble(self, common: BaseResult, merges: Sequence[SliceMerge]) -> ReviewResult:
        tracked = sorted(self.tracked, key=lambda each: importance(each.finding))
        last = max([self.earlier.last_number, *(each.finding.number for each in tracked)])
        for each in tracked:
            if not each.finding.number:
                last += 1
                each.finding.number, each.finding.since = last, each.finding.since or common.id
        review = super().assemble(common, [])  # no merges, as their findings are among the tracked ones
        unchecked = f"`vote` makes no ruling, so {count(self.missed, 'earlier finding')} cannot be ruled fixed."
        waiting = sum(each.is_open for each in self.earlier.aside)
        elsewhere = f"Not shown: {count(waiting, 'earlier open finding')}, on code outside this change."
        notes = [*[elsewhere] * bool(waiting), *[unchecked] * bool(self.missed and common.strategy == "vote")]
        later = {
            "findings": [each.finding for each in tracked if not each.fixed],
            "fixed": sorted((each.finding for each in tracked if each.fixed), key=lambda finding: finding.number),
            "continues": self.earlier.run,
            "notes": [*review.notes, *notes],
            "memory": self._memory(common, tracked, last),
        }
        return review.model_copy(update=later)

    def problems(self, result: ReviewResult) -> list[Problem]:
        nothing_new = self.earlier.to_read == [] and all(each.by_rule for each in result.skipped)
        unchecked = Problem(f"No recheck could be had of {count(self.missed, 'earlier finding')}: still open.")
        return [
            *([] if nothing_new else super().problems(result)),
            *[unchecked] * bool(self.missed and result.strategy != "vote"),
        ]

    def _shows_closed(self, earlier: Tracked) -> bool:
        """A finding that was closed already is shown again where the members were spared its code."""
        if self.now is None:  # a new merge of the same answers
            return not earlier.aside
        spared = self.earlier.to_read is not None or bool(earlier.reply)
        return spared and not earlier.fixed and not is_gone(earlier.finding)

    def _lacks_ruling(self, finding: Finding) -> bool:
        return self.earlier.unfinished and finding.standing == "unconfirmed" and not finding.dispute

    def _found(self, merges: Sequence[SliceMerge], answers: Sequence[Answer]) -> list[Tracked]:
        """This review's own findings."""
        claims = claims_by_source(answers)
        findings = [with_wordings(each, claims) for each in self.merged_findings(merges, answers)]
        declined = tracking.declined_sources(self.dismissals, list(claims.values()), self.change)
        found = [
            Tracked(
                finding=each,
                wordings=[wording(claims[source]) for source in each.sources if source in claims],
                declined=any(source in declined for source in each.sources),
            )
            for each in findings
        ]
        if any(each.blocks(self.fail_on) for each in findings):  # so no second opinion was asked
            groups = [Group([repr(source) for source in each.sources], each.standing) for each in findings]
            shared = rated_blocking_by_two({repr(s): claim for s, claim in claims.items()}, groups, self.fail_on)
            arbiters = list(dict.fromkeys(seat.name for merge in merges for seat in merge.hearing.ruled_by))
            for each in found:
                rated = [claims[source].severity for source in each.finding.sources if repr(source) in shared]
                if rated and not (each.declined or each.blocks(self.fail_on)):
                    each.cleared_by, each.rated = arbiters or ["the strategy"], gravest(rated)
        return found

    def _memory(self, common: BaseResult, tracked: Sequence[Tracked], last_number: int) -> Memory | None:
        if self.merged_memory and not common.fell_back:
            ruled = [*tracked, *(each for each in self.unshown if each.cleared_by)]
            findings = tracking.merged_again(self.merged_memory.findings, self.earlier.tracked, ruled)
            return self.merged_memory.model_copy(
                update={"run": common.id, "made": time.time(), "last_number": last_number, "findings": findings}
            )
        if not (self.now and self.code):
            return None
        whole_panel = len(common.members)
        thin = {
            file for part in common.parts if common.fell_back or len(part.answered) < whole_panel for file in part.files
        }
        findings = [
            tracking.compact(each, self.code.file_hash(each.finding.file))
            for each in tracking.kept([*tracked, *self.unshown])
        ]
        aside = [each.model_copy(update={"aside": True}) for each in tracking.kept(self.earlier.aside)]
        update = {
            "run": common.id,
            "made": time.time(),
            "last_number": last_number,
            "findings": [*findings, *aside],
            "unread": [each for path in sorted(thin) for each in self.earlier.unread.get(path, [])],
            "renamed": dict(self.earlier.renamed),
            "read_whole": self.earlier.to_read is None,
        }
        return self.now.model_copy(update=update)
