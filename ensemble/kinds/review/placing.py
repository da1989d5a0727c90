"""Places new claims among those already ruled on: by code where they plainly repeat one, else by one short call."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

from ensemble.matching.repeats import resemblances
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing
from ensemble.merging.outcome import Group
from ensemble.results import SEVERITIES, STANDINGS, Finding, Severity, gravest, is_kept


async def place(hearing: Hearing, ruled: Sequence[Group], new: Sequence[str]) -> list[Group]:
    """The `ruled` groups in their order, with the `new` claims added to them or in groups after them.

    The docket holds all of these claims. No ruling is lowered, and only the arbiter can clear a new claim: one that
    it leaves out is left out here, for accounting to bring back. Raises NoArbiterError if no model answers.
    """
    docket, groups = hearing.docket, list(ruled)
    alike = resemblances([findings_of(docket, group.ids) for group in ruled], findings_of(docket, new))
    open_ids, shown = [], set[int]()
    for claim_id, (repeats, candidates) in zip(new, alike, strict=True):
        if repeats is not None and _covers(groups[repeats], claim_id, docket):
            groups[repeats] = replace(groups[repeats], ids=[*groups[repeats].ids, claim_id])
        else:
            open_ids.append(claim_id)
            shown.update(candidates)
    if not open_ids:
        return groups

    homes = {groups[index].ids[0]: index for index in sorted(shown)}
    for said in await ask_to_place(hearing, [groups[index] for index in homes.values()], open_ids):
        if not (own := [claim_id for claim_id in said.ids if claim_id in open_ids]):
            continue
        if (home := next((homes[claim_id] for claim_id in said.ids if claim_id in homes), None)) is None:
            groups.append(replace(said, ids=own))
        elif not said.unfounded:
            groups[home] = joined([groups[home], replace(said, ids=own)], docket)
    return groups


async def ask_to_place(hearing: Hearing, ruled: Sequence[Group], new: Sequence[str]) -> list[Group]:
    """The arbiter's groups of the `new` claims and the first claim of each `ruled` group."""
    by_lead = {group.ids[0]: group for group in ruled}
    short = replace(hearing, docket=hearing.docket.only([*by_lead, *new]))
    said = await short.rule("placing", ruled=by_lead)
    return [replace(group, ids=short.docket.known(group.ids)) for group in said.groups]


def joined(groups: Sequence[Group], docket: Docket) -> Group:
    """One group under the gravest of their rulings, and of equal ones the first."""
    first, *others = sorted(
        groups, key=lambda group: (STANDINGS.index(group.standing), SEVERITIES.index(severity_of(group, docket)))
    )
    ids = list(dict.fromkeys(claim_id for group in [first, *others] for claim_id in group.ids))
    worst = gravest(severity_of(group, docket) for group in groups if group is first or is_kept(group))
    return replace(first, ids=ids, written=first.written | {"severity": worst})


def severity_of(group: Group, docket: Docket) -> Severity:
    return group.written.get("severity") or gravest(finding.severity for finding in findings_of(docket, group.ids))


def findings_of(docket: Docket, ids: Iterable[str]) -> list[Finding]:
    return [cast(Finding, docket.all_claims[claim_id]) for claim_id in ids]


def _covers(group: Group, claim_id: str, docket: Docket) -> bool:
    """Whether the group's ruling holds for a repeat. One that is rated graver than the ruling needs its own."""
    (claim,) = findings_of(docket, [claim_id])
    severity = severity_of(group, docket)
    return group.standing == "confirmed" and gravest([severity, claim.severity]) == severity
