"""Answers in plain text. Each member's whole answer is one claim."""

from collections.abc import Sequence

from ensemble.matching.grouping import group_texts
from ensemble.members.schemas import Title
from ensemble.merging.hearing import SliceMerge
from ensemble.merging.kind import NOTHING_KEPT, Kind
from ensemble.merging.outcome import Group, Merged
from ensemble.merging.rulings import Dropped, Ids, Judged, Ruling
from ensemble.results import BaseResult, Claim, Problem, TextResult


class TextJudgement(Ruling):
    items = "groups"
    groups: list[Judged]

    def merged(self) -> Merged:
        return Merged([group.group() for group in self.groups])


class TextSynthesis(Ruling):
    needs_ids = False
    answer: Title
    sources: Ids = []
    dropped: list[Dropped] = []

    def merged(self) -> Merged:
        return Merged(
            [Group(self.sources, "confirmed"), *(entry.group() for entry in self.dropped)], summary=self.answer
        )


class TextKind(Kind[TextResult]):
    name = "text"
    default_strategy = "synthesis"
    rulings = {"judge": TextJudgement, "synthesis": TextSynthesis}

    def group(self, claims: Sequence[Claim]) -> list[list[int]]:
        return group_texts([claim.detail for claim in claims])

    def assemble(self, common: BaseResult, merges: Sequence[SliceMerge]) -> TextResult:
        docket, merged = merges[0].hearing.docket, merges[0].merged
        claims = [
            docket.claims[group.ids[0]].model_copy(
                update={"standing": group.standing, "reason": group.reason, "sources": docket.sources(group.ids)}
            )
            for group in merged.groups
        ]
        confirmed = [claim for claim in claims if claim.standing == "confirmed"]
        shown = confirmed or [claim for claim in claims if claim.standing == "unconfirmed"]
        several = "\n\n".join(f"## {', '.join(claim.members)}\n\n{claim.detail}" for claim in shown)
        text = merged.summary or (shown[0].detail if len(shown) == 1 else several)
        return TextResult(**dict(common), claims=claims, text=text)

    def problems(self, result: TextResult) -> list[Problem]:
        return [NOTHING_KEPT] if result.claims and not result.text else []
