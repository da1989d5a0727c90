"""No single model opens the gate: a ruling that clears what two members rate as blocking needs another to agree."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from ensemble.errors import EnsembleError
from ensemble.matching.grouping import group_findings, repeated_findings, same_place
from ensemble.matching.repeats import alike_across_slices
from ensemble.members.dispatch import Seat
from ensemble.merging.hearing import Hearing, NoArbiterError, SliceMerge
from ensemble.merging.outcome import Group
from ensemble.results import Dispute, Finding, Opinion, Severity, gravest

DISPUTED = "Disputed: two or more members rate this as blocking, and no second model cleared it."
_NOBODY = "There is no other model to ask. Name one with -m."


async def second_opinion(merge: SliceMerge, fail_on: Severity) -> SliceMerge:
    """The merge, with the groups reopened whose ruling another member does not share."""
    hearing, merged = merge.hearing, merge.merged
    findings = {claim_id: claim for claim_id, claim in hearing.docket.claims.items() if isinstance(claim, Finding)}
    cleared = [group for group in merged.groups if not _blocks(group, findings, fail_on)]
    shared = rated_blocking_by_two(findings, merged.groups, fail_on)
    overruled = [claim_id for group in cleared for claim_id in group.ids if claim_id in shared]
    if not overruled:
        return merge

    objections = await _objections(hearing, {claim_id: findings[claim_id] for claim_id in overruled}, fail_on)
    arbiter = ", ".join(dict.fromkeys(seat.name for seat in hearing.ruled_by)) or hearing.strategy

    def reopened(group: Group) -> Group:
        if not (disputed := [claim_id for claim_id in group.ids if claim_id in objections]):
            return group
        dispute = Dispute(arbiter=_opinion(arbiter, group), second=objections[disputed[0]])
        return Group(list(dict.fromkeys([*disputed, *group.ids])), "unconfirmed", DISPUTED, {"dispute": dispute})

    return replace(merge, merged=replace(merged, groups=list(map(reopened, merged.groups))))


def _blocks(group: Group, findings: dict[str, Finding], fail_on: Severity) -> bool:
    rated = [findings[claim_id].severity for claim_id in group.ids if claim_id in findings]
    severity = group.written.get("severity") or gravest(rated or ["low"])
    return Finding(title="", standing=group.standing, severity=severity).blocks(fail_on)


def rated_blocking_by_two(findings: dict[str, Finding], groups: list[Group], fail_on: Severity) -> set[str]:
    """The ids of blocking claims that two members share, even if the arbiter put them in different groups."""
    blocking = {claim_id: finding for claim_id, finding in findings.items() if finding.blocks(fail_on)}
    ids, claims = list(blocking), list(blocking.values())

    def related() -> Iterator[list[str]]:
        yield from ([claim_id for claim_id in group.ids if claim_id in blocking] for group in groups)
        for alike in (*group_findings(claims), *repeated_findings(claims), *alike_across_slices(claims)):
            yield [ids[index] for index in alike]
        yield from ([a, b] for a, b in combinations(ids, 2) if same_place(blocking[a], blocking[b]))

    return {claim_id for each in related() if len({blocking[i].members[0] for i in each}) > 1 for claim_id in each}


async def _objections(hearing: Hearing, overruled: dict[str, Finding], fail_on: Severity) -> dict[str, Opinion]:
    """For each claim that the second member does not clear, what it said or why it said nothing."""
    seat = second_seat(hearing, {member for finding in overruled.values() for member in finding.members})
    if seat is None:
        return dict.fromkeys(overruled, Opinion(reason=_NOBODY))
    again = replace(hearing, docket=hearing.docket.only(overruled), arbiters=[seat], ruled_by=[])
    try:
        groups = (await again.rule("second_opinion")).groups
    except EnsembleError as error:
        cause = seat.report.error if isinstance(error, NoArbiterError) else str(error)
        return dict.fromkeys(overruled, Opinion(by=seat.name, reason=cause or "It gave no usable answer."))

    rulings = [replace(group, ids=again.docket.known(group.ids)) for group in groups if not group.unfounded]
    objections = {}
    for claim_id in overruled:
        said = [group for group in rulings if claim_id in group.ids]
        if blocking := [group for group in said if _blocks(group, overruled, fail_on)]:
            objections[claim_id] = _opinion(seat.name, blocking[0])
        elif not said:
            objections[claim_id] = Opinion(by=seat.name, reason="It left this out, or dismissed it without a reason.")
    return objections


def second_seat(hearing: Hearing, raised_by: set[str]) -> Seat | None:
    """Choose who gives the second opinion: never the arbiter, and best another model that raised the finding."""
    models = {_model_name(seat) for seat in hearing.ruled_by}
    others = [seat for seat in hearing.voters if all(seat is not arbiter for arbiter in hearing.ruled_by)]
    return min(
        others,
        key=lambda seat: (_model_name(seat) in models, bool(seat.report.error), seat.name not in raised_by, seat.name),
        default=None,
    )


def _model_name(seat: Seat) -> str:
    """The model's name without its provider, so that one model behind two providers counts once."""
    return seat.model.id.rpartition("/")[2]


def _opinion(by: str, group: Group) -> Opinion:
    return Opinion(by=by, ruling=group.standing, severity=group.written.get("severity"), reason=group.reason)
