"""Sets up a task that is answered in plain text."""

from dataclasses import dataclass
from textwrap import shorten

from ensemble.config import Settings
from ensemble.engine.panel import Assignment, Slice
from ensemble.kinds import Briefing, KindSetup
from ensemble.kinds.text.kind import TextKind
from ensemble.members.schemas import ParsedAnswer, Prose
from ensemble.results import Answer, Claim, Result, Source


@dataclass
class TextAssignment(Assignment[Prose]):
    slices: list[Slice]
    kind = TextKind()
    schema = Prose

    def ground(self, member: str, index: int, parsed: ParsedAnswer[Prose]) -> Answer:
        text = parsed.value.text.strip()
        title = shorten(text[:500], 80, placeholder="…")
        return Answer(member=member, texts=[Claim(title=title, detail=text, sources=[Source(member=member, index=0)])])


class Setup(KindSetup):
    def assignment(self, briefing: Briefing) -> TextAssignment:
        return TextAssignment(self.whole_task(briefing, "text/member"))

    def merging(self, settings: Settings, earlier: Result | None) -> TextKind:
        return TextKind()
