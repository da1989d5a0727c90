"""Joins items into groups, best match first, with at most one item of each owner in a group."""

import heapq
import math
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from functools import cache
from itertools import islice

Score = Callable[[int, int], float | None]
"""Returns how alike two items are, or None if they must never share a group."""

_TRIED = 8


def link(
    owners: Sequence[Set[Hashable]], similar: Iterable[list[int]], score: Score, threshold: float
) -> list[list[int]]:
    """Returns groups that hold each item once. Only an item's first few candidates in `similar` are tried."""
    score = cache(score)
    groups = {item: [item] for item in range(len(owners))}
    partners: dict[int, set[int]] = {item: set() for item in groups}
    queue: list[tuple[float, int, int]] = []

    def offer(first: int, second: int) -> None:
        pairs = [(min(a, b), max(a, b)) for a in groups[first] for b in groups[second]]
        if all(owners[a].isdisjoint(owners[b]) for a, b in pairs):
            strength = _strength([score(a, b) for a, b in pairs])
            if strength >= threshold:
                heapq.heappush(queue, (-strength, first, second))

    for item, others in enumerate(similar):
        for other in islice((other for other in others if owners[item].isdisjoint(owners[other])), _TRIED):
            if other not in partners[item]:
                partners[item].add(other)
                partners[other].add(item)
                offer(min(item, other), max(item, other))

    joined = len(owners)
    while queue:
        _, first, second = heapq.heappop(queue)
        if first in groups and second in groups:
            groups[joined] = groups.pop(first) + groups.pop(second)
            partners[joined] = {other for other in partners.pop(first) | partners.pop(second) if other in groups}
            for other in partners[joined]:
                partners[other].add(joined)
                offer(other, joined)
            joined += 1
    return sorted(sorted(group) for group in groups.values())


def _strength(scores: list[float | None]) -> float:
    """Combines the scores between two groups. Several good scores count more than one, but less than their sum."""
    known = [score for score in scores if score is not None]
    return math.fsum(known) / math.sqrt(len(known)) if len(known) == len(scores) else 0
