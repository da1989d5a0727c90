"""Answers in plain text. Each member's whole answer is one claim."""

from collections.abc import Sequence
from textwrap import shorten

from ensemble.matching.grouping import group_texts
from ensemble.members.schemas import ParsedAnswer, Prose, Title
from ensemble.merging.kind import Assignment, Kind, Part, PartMerge
from ensemble.merging.outcome import Group, Merged
from ensemble.merging.rulings import Dropped, Ids, Judged, Ruling
from ensemble.results import Answer, Claim, Source, TextResult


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

    def assemble(self, result: TextResult, merges: Sequence[PartMerge]) -> None:
        ((docket, merged),) = merges
        result.claims = [
            docket.claims[group.ids[0]].model_copy(
                update={"standing": group.standing, "reason": group.reason, "sources": docket.sources(group.ids)}
            )
            for group in merged.groups
        ]
        confirmed = [claim for claim in result.claims if claim.standing == "confirmed"]
        shown = confirmed or [claim for claim in result.claims if claim.standing == "unconfirmed"]
        several = "\n\n".join(f"## {', '.join(claim.members)}\n\n{claim.detail}" for claim in shown)
        result.text = merged.summary or (shown[0].detail if len(shown) == 1 else several)


class TextAssignment(Assignment[TextResult, Prose]):
    schema = Prose

    def __init__(self, prompt: str) -> None:
        self.kind, self.parts, self.result = TextKind(), [Part(prompt)], TextResult()

    def ground(self, member: str, part: int, parsed: ParsedAnswer[Prose]) -> Answer:
        text = parsed.value.text.strip()
        title = shorten(text[:500], 80, placeholder="…")
        return Answer(member=member, texts=[Claim(title=title, detail=text, sources=[Source(member=member, index=0)])])
