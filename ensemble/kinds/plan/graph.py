"""The dependencies between merged steps: what falls with a rejected option, and the working order."""

import heapq
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from ensemble.merging.docket import Docket
from ensemble.merging.outcome import Conflict, Group
from ensemble.results import Step, is_kept

Needs = dict[int, set[int]]
"""For each group's position, the positions of those that must come before it."""


def claim_needs(docket: Docket) -> dict[str, list[str]]:
    """Each member's own dependencies, by the docket's ids."""
    needs: dict[str, list[str]] = {}
    for letter in docket.answers:
        steps = {i: claim for i in docket.ids_of(letter) if isinstance(claim := docket.claims[i], Step)}
        by_own_id = {step.id: claim_id for claim_id, step in steps.items()}
        needs |= {i: [by_own_id[own] for own in step.depends_on if own in by_own_id] for i, step in steps.items()}
    return needs


def group_needs(groups: Sequence[Group], needs: dict[str, list[str]], *, verbatim: bool) -> Needs:
    """Each group's dependencies: those that a rewritten step names, or else those of its sources."""
    holders: dict[str, set[int]] = {}
    for position, group in enumerate(groups):
        for claim_id in group.ids:
            holders.setdefault(claim_id, set()).add(position)
    own_ids = [(position, group.written["id"]) for position, group in enumerate(groups) if "id" in group.written]
    holders |= {own_id: {position} for position, own_id in reversed(own_ids)}
    graph = {}
    for position, group in enumerate(groups):
        inherited = [need for claim_id in group.ids[: 1 if verbatim else None] for need in needs.get(claim_id, [])]
        named = group.written.get("depends_on", inherited)
        graph[position] = {other for need in named for other in holders.get(need.strip(), ())} - {position}
        if "id" in group.written:
            holders[group.written["id"]] = {position}  # where an id is used again, the latest is meant
    return graph


def drop_rejected(groups: Sequence[Group], conflicts: Sequence[Conflict], needs: dict[str, list[str]]) -> None:
    """Dismiss the steps of rejected options, and then each step that only made sense on top of them."""
    winners = {claim_id for conflict in conflicts for claim_id in conflict.winners}
    fallen = {claim_id: conflict.topic for conflict in conflicts for claim_id in conflict.losers - winners}
    for group in filter(is_kept, groups):
        if group.ids and all(claim_id in fallen for claim_id in group.ids):
            group.standing, group.reason = "dismissed", f"Its option was rejected: {fallen[group.ids[0]]}"
        elif not group.written:
            group.ids.sort(key=lambda claim_id: claim_id in fallen)  # a rejected wording is never the one shown
    while orphans := _orphans(groups, fallen, needs, winners):
        for group, topic in orphans:
            group.standing, group.reason = "dismissed", f"It depends on a rejected option: {topic}"
            fallen |= dict.fromkeys(group.ids, topic)


def _orphans(
    groups: Sequence[Group], fallen: dict[str, str], needs: dict[str, list[str]], winners: set[str]
) -> list[tuple[Group, str]]:
    kept = [group for group in groups if is_kept(group)]
    gone = fallen.keys() - {claim_id for group in kept for claim_id in group.ids}
    footings = {group.written["id"] for group in kept if "id" in group.written}
    orphans = []
    for group in kept:
        lost = [next((need for need in needs.get(claim_id, []) if need in gone), None) for claim_id in group.ids]
        rebuilt = footings.intersection(group.written.get("depends_on", ()))  # the arbiter gave it a new footing
        if lost and all(lost) and not rebuilt and not winners.intersection(group.ids):
            orphans.append((group, fallen[str(lost[0])]))
    return orphans


def break_cycles(needs: Needs) -> list[tuple[int, int]]:
    """Remove from each cycle the dependency that points furthest forward; returns each as (step, what it needed)."""
    removed = []
    while True:
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle = error.args[1]
            step, need = max(zip(cycle[1:], cycle, strict=False), key=lambda edge: edge[1] - edge[0])
            needs[step].remove(need)
            removed.append((step, need))
        else:
            return removed


def working_order(needs: Needs) -> list[int]:
    """Sort the steps by their dependencies, keeping as near to the given order as these allow."""
    sorter = TopologicalSorter(needs)
    sorter.prepare()
    ready: list[int] = []
    order = []
    while sorter.is_active():
        for position in sorter.get_ready():
            heapq.heappush(ready, position)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order
