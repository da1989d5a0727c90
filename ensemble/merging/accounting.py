"""Checks a strategy's answer, so that every claim of every member is in the result."""

from collections.abc import Sequence
from dataclasses import replace

from ensemble.merging.docket import Docket
from ensemble.merging.outcome import Conflict, Group, Merged
from ensemble.results import STANDINGS


def account(merged: Merged, docket: Docket, *, splits: bool, settled: Sequence[Conflict] = ()) -> Merged:
    """Check a strategy's groups and restore the claims it left out. With `splits`, one may be in several."""
    invented = sum(not docket.known([claim_id]) for group in merged.groups for claim_id in group.ids)
    groups = [replace(group, ids=docket.known(group.ids)) for group in merged.groups]
    placed: set[str] = set()
    # Where two rulings on a claim disagree, the one that keeps it wins.
    for group in sorted(groups, key=lambda group: STANDINGS.index(group.standing)):
        if not (splits and group.standing == "confirmed"):
            group.ids = [claim_id for claim_id in group.ids if claim_id not in placed]
        placed.update(group.ids)
    groups = [_explained(group) for group in groups if group.ids or (splits and "title" in group.written)]
    placed |= _join_repeats(groups, placed, docket)

    notes = list(merged.notes)
    if invented:
        notes.append(f"The merge cited ids that no member gave ({invented}); they were ignored.")
    if forgotten := [claim_id for claim_id in docket.claims if claim_id not in placed]:
        notes.append(f"The merge gave no ruling on {len(forgotten)} of the members' items; they stand as unconfirmed.")
    groups += [Group([claim_id], "unconfirmed", "The merge gave no ruling on this.") for claim_id in forgotten]
    groups += [
        Group([claim_id], "unconfirmed", "Malformed in the member's answer, so nothing was ruled on it.")
        if claim.malformed
        else Group([claim_id], claim.standing, claim.reason or "Set aside in its own file.")
        for claim_id, claim in docket.all_claims.items()
        if claim_id not in docket.claims
    ]
    merged = replace(merged, groups=groups, conflicts=[_checked(c, docket) for c in merged.conflicts], notes=notes)
    return _overruled(merged, settled)


def _join_repeats(groups: list[Group], placed: set[str], docket: Docket) -> set[str]:
    """A forgotten claim that repeats a confirmed one word for word joins it. Gives their ids."""
    if not (forgotten := [claim_id for claim_id in docket.claims if claim_id not in placed]):
        return set()
    words = {claim_id: claim.model_dump_json(exclude={"sources"}) for claim_id, claim in docket.claims.items()}
    homes = {words[claim_id]: group for group in groups if group.standing == "confirmed" for claim_id in group.ids}
    repeats = [claim_id for claim_id in forgotten if words[claim_id] in homes]
    for claim_id in repeats:
        homes[words[claim_id]].ids.append(claim_id)
    return set(repeats)


def _overruled(merged: Merged, settled: Sequence[Conflict]) -> Merged:
    """Restore the user's decisions, whatever the merge made of them."""
    for decision in settled:
        at_stake = decision.winners | decision.losers
        merged.conflicts = [
            conflict
            for conflict in merged.conflicts
            if conflict.topic != decision.topic and not (conflict.winners | conflict.losers) & at_stake
        ]
        for group in list(merged.groups):
            if group.standing != "confirmed" and (won := [i for i in group.ids if i in decision.winners]):
                group.ids = [claim_id for claim_id in group.ids if claim_id not in won]
                merged.groups += [Group([claim_id], "confirmed", decision.reason) for claim_id in won]
                if not group.ids:
                    merged.groups.remove(group)
    merged.conflicts = [*settled, *merged.conflicts]
    return merged


def _explained(group: Group) -> Group:
    if not group.ids:
        return replace(group, standing="unconfirmed", reason="Added in the merge; no member proposed it.")
    if group.unfounded:
        return Group(group.ids, "unconfirmed", "The merge dismissed this without a reason.")
    return group


def _checked(conflict: Conflict, docket: Docket) -> Conflict:
    options = [(summary, docket.known(ids)) for summary, ids in conflict.options]
    return replace(
        conflict, options=options, chosen=conflict.chosen if conflict.chosen in range(len(options)) else None
    )
