"""Makes one merge of all slices, in which a bug that several of them report is one group."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from ensemble.errors import EnsembleError
from ensemble.kinds.review.findings import combined
from ensemble.kinds.review.placing import ask_to_place, findings_of, joined
from ensemble.matching.grouping import repeated_findings
from ensemble.matching.repeats import alike_across_slices
from ensemble.members.dispatch import Seat
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing, SliceMerge
from ensemble.merging.outcome import Group, Merged
from ensemble.results import Answer, Finding, is_kept

_MOST_PAIRS = 20
"""Keeps the call short, however large the change is."""


async def join_slices(merges: Sequence[SliceMerge], answers: Sequence[Answer]) -> SliceMerge:
    """Join the findings that several slices repeat. Only like standings join, so that no ruling is undone."""
    hearing = _whole_hearing([merge.hearing for merge in merges], answers)
    docket = hearing.docket
    ids = {claim.sources[0]: claim_id for claim_id, claim in docket.all_claims.items()}
    groups = [
        replace(group, ids=[ids[source] for source in merge.hearing.docket.sources(group.ids)])
        for merge in merges
        for group in merge.merged.groups
    ]
    groups = _join_repeats(groups, docket)
    failure = " ".join(dict.fromkeys(merge.failure for merge in merges if merge.failure))
    if hearing.strategy == "judge" and not failure:
        with suppress(EnsembleError):  # they stay apart, and the arbiter's report says why
            groups = await _join_by_arbiter(groups, hearing)
    notes = [note for merge in merges for note in merge.merged.notes]
    notes.append(f"The change was too large for one prompt, so it was reviewed in {len(merges)} slices.")
    return SliceMerge(hearing, Merged(groups, notes=notes), failure or None)


def _whole_hearing(hearings: Sequence[Hearing], answers: Sequence[Answer]) -> Hearing:
    def distinct(seats: Iterable[Sequence[Seat]]) -> list[Seat]:
        return list({id(seat): seat for seat in chain.from_iterable(seats)}.values())

    return replace(
        hearings[0],
        docket=Docket(answers, hearings[0].docket.letters),
        arbiters=distinct(hearing.arbiters for hearing in hearings),
        voters=distinct(hearing.voters for hearing in hearings),
        ruled_by=distinct(hearing.ruled_by for hearing in hearings),
    )


def _join_repeats(groups: list[Group], docket: Docket) -> list[Group]:
    by_standing: dict[str, list[Group]] = {}
    result = []
    for group in groups:
        if docket.known(group.ids):
            by_standing.setdefault("open" if is_kept(group) else group.standing, []).append(group)
        else:
            result.append(group)
    for alike in by_standing.values():
        repeats = repeated_findings([_finding(group, docket) for group in alike])
        result += [joined([alike[index] for index in indexes], docket) for indexes in repeats]
    return result


async def _join_by_arbiter(groups: list[Group], hearing: Hearing) -> list[Group]:
    """Ask the arbiter which alike confirmed groups are one finding. Their rulings stay as they are."""
    docket = hearing.docket
    confirmed = [group for group in groups if group.standing == "confirmed"]
    if not (pairs := alike_across_slices([_finding(group, docket) for group in confirmed])[:_MOST_PAIRS]):
        return groups
    new = {second for _, second in pairs}
    ruled = [confirmed[index] for index in sorted({first for first, _ in pairs} - new)]
    by_lead = {group.ids[0]: group for group in confirmed}
    together = []
    for said in await ask_to_place(hearing, ruled, [confirmed[index].ids[0] for index in sorted(new)]):
        if same := [by_lead.pop(claim_id) for claim_id in said.ids if claim_id in by_lead]:
            together.append(joined(same, docket))
    return [*together, *by_lead.values(), *(group for group in groups if group.standing != "confirmed")]


def _finding(group: Group, docket: Docket) -> Finding:
    return combined(findings_of(docket, group.ids)).model_copy(update=group.written)
