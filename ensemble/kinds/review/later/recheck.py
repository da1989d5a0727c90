"""Asks whether earlier findings still hold. One that gets no clear ruling stays open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from ensemble.config import Lower
from ensemble.errors import EnsembleError
from ensemble.kinds.review.later.code import is_gone
from ensemble.kinds.review.listing import listing
from ensemble.kinds.review.second_opinion import second_seat
from ensemble.members.dispatch import together
from ensemble.members.schemas import AnyWord, Hint, Schema
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing
from ensemble.merging.rulings import Ids
from ensemble.models.calls import fitting
from ensemble.repo.diff.filechange import FileChange
from ensemble.reports.words import shown_code
from ensemble.results import SEVERITIES, Answer, Dispute, Finding, Opinion, Severity, Tracked

DISPUTED = "Disputed: one model cleared this, and no second one agreed."
AT_ONCE = 12
_MOST_CODE_TOKENS = 8_000


class Rechecked(Schema):
    ids: Ids
    reason: str = ""
    ruling: Annotated[Literal["confirmed", "fixed", "minor", "dismissed"], Lower]
    severity: Annotated[Severity | None, AnyWord, Hint] = None

    def clears(self, finding: Finding, fail_on: Severity) -> bool:
        milder = SEVERITIES.index(self.severity or finding.severity) > SEVERITIES.index(fail_on)
        return self.ruling != "confirmed" or milder


class Recheck(Schema):
    items = "groups"
    groups: list[Rechecked]


def docket_of(findings: Mapping[str, Sequence[Finding]]) -> Docket:
    """A docket of findings that were merged already, by letter."""
    answers = [Answer(member=letter, findings=list(own)) for letter, own in findings.items()]
    docket = Docket(answers, {letter: letter for letter in findings})
    return docket.only(docket.all_claims)


@dataclass(frozen=True)
class Rechecker:
    hearing: Hearing
    fail_on: Severity
    changed: Sequence[FileChange]
    """The code that changed since the last review."""

    async def recheck(self, due: Sequence[Tracked], reported: set[int]) -> int:
        """Rules on each in place. `reported` holds the numbers that members raised again. Returns how many got none."""
        missed = 0
        for each, said in zip(due, await self._rulings(self.hearing, [each.finding for each in due]), strict=True):
            if said is None or (said[0].ruling == "fixed" and not each.due):  # unchanged code has fixed nothing
                missed += said is None
                continue
            (ruling, by), finding = said, each.finding
            rated = finding.severity if finding.blocks(self.fail_on) else None
            if ruling.ruling == "fixed":
                each.fixed, finding.reason = True, ruling.reason
            elif finding.standing == "unconfirmed" and not finding.dispute:  # its first ruling
                finding.standing, finding.reason = ruling.ruling, ruling.reason
                finding.severity = ruling.severity or finding.severity
            elif ruling.ruling == "confirmed":
                finding.standing, finding.reason, finding.dispute = "confirmed", ruling.reason, None
            each.due = False
            # Where one member's quote is gone and nobody raised it again, the members agree with the arbiter.
            plain = each.fixed and is_gone(finding) and len(finding.members) < 2 and finding.number not in reported
            if rated and not plain and not each.blocks(self.fail_on):
                each.cleared_by, each.rated = by, rated
        return missed

    async def second(self, cleared: Sequence[Tracked]) -> None:
        """Reopens, in place, each finding that one model cleared and that a second one does not."""
        by_arbiter: dict[tuple[str, ...], list[Tracked]] = {}
        for each in cleared:
            by_arbiter.setdefault(tuple(each.cleared_by), []).append(each)
        await together(self._second(names, own) for names, own in by_arbiter.items())

    async def _second(self, names: Sequence[str], cleared: list[Tracked]) -> None:
        seats = [seat for seat in [*self.hearing.arbiters, *self.hearing.voters] if seat.name in names]
        raised_by = {member for each in cleared for member in each.finding.members}
        seat = second_seat(replace(self.hearing, ruled_by=seats), raised_by)
        as_rated = [each.finding.model_copy(update={"severity": each.rated}) for each in cleared]
        asked = replace(self.hearing, arbiters=[seat] if seat else [])
        for each, finding, said in zip(cleared, as_rated, await self._rulings(asked, as_rated, True), strict=True):
            alone = seat is None and len(finding.members) < 2  # a panel of one has nobody to overrule
            each.cleared_by, each.rated = [], None
            if alone or (said and said[0].clears(finding, self.fail_on)):
                continue
            first = Opinion(by=", ".join(names), ruling=None if each.fixed else finding.standing, reason=finding.reason)
            first.reason = f"Fixed: {first.reason}" if each.fixed else first.reason
            second = Opinion(by=seat.name if seat else "", reason="No second ruling could be had.")
            if said:
                second = Opinion(by=second.by, ruling="confirmed", severity=said[0].severity, reason=said[0].reason)
            finding.standing, finding.reason = "unconfirmed", DISPUTED
            finding.dispute = Dispute(arbiter=first, second=second)
            each.finding, each.due, each.fixed = finding, each.fixed and not said, False

    async def _rulings(
        self, hearing: Hearing, findings: Sequence[Finding], second: bool = False
    ) -> list[tuple[Rechecked, list[str]] | None]:
        """For each finding, its ruling and who gave it."""
        if hearing.strategy == "vote" or not hearing.arbiters:
            return [None] * len(findings)
        batches = (findings[start : start + AT_ONCE] for start in range(0, len(findings), AT_ONCE))
        return [
            said for batch in await together(self._ask(hearing, each, second) for each in batches) for said in batch
        ]

    async def _ask(
        self, hearing: Hearing, findings: Sequence[Finding], second: bool
    ) -> list[tuple[Rechecked, list[str]] | None]:
        edited = {file.path for file in self.changed}
        shown = [
            f if f.file in edited or not f.code else f.model_copy(update={"code_lines": shown_code(f)})
            for f in findings
        ]
        docket = docket_of({"F": shown})
        hearing = replace(hearing, docket=docket, ruled_by=[])

        def check(answer: Recheck) -> None:
            if not any(docket.known(group.ids) for group in answer.groups):
                raise ValueError("it rules on none of the ids that were given")

        try:
            since = self._since({finding.file for finding in findings})
            answer = await hearing.ask("review/recheck", Recheck, check, second=second, since=since)
        except EnsembleError:
            return [None] * len(findings)
        founded = [group for group in answer.groups if group.ruling != "dismissed" or group.reason.strip()]
        rulings: dict[str, Rechecked] = {}
        for group in sorted(founded, key=lambda group: group.ruling == "confirmed"):
            rulings |= dict.fromkeys(docket.known(group.ids), group)  # of two rulings, the one that keeps it wins
        by = [seat.name for seat in hearing.ruled_by]
        return [(rulings[claim_id], by) if claim_id in rulings else None for claim_id in docket.claims]

    def _since(self, files: set[str | None]) -> str:
        """As much of the changed code as fits, that of these files first."""
        ordered = sorted(self.changed, key=lambda file: file.path not in files)
        pieces = [listing([replace(file, hunks=[hunk])]) for file in ordered for hunk in file.hunks]
        window = min(seat.model.context_window for seat in self.hearing.arbiters)
        return "\n\n".join(fitting(pieces, min(window // 8, _MOST_CODE_TOKENS)))
