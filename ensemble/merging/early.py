"""`judge` in two turns: on the answers that have arrived, and then on the claims of a slower member."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol, cast, runtime_checkable

from ensemble.events import Ruled
from ensemble.merging.accounting import account
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing, NoArbiterError, SliceMerge
from ensemble.merging.outcome import Group, Merged
from ensemble.results import Answer, Finding


@runtime_checkable
class Placing(Protocol):
    """A kind whose claims can be ruled on before all of them have arrived."""

    async def place(self, hearing: Hearing, ruled: Sequence[Group], new: Sequence[str]) -> list[Group]: ...

    def merged_findings(self, merges: Sequence[SliceMerge], answers: Sequence[Answer]) -> list[Finding]: ...


class _FirstTurn(NamedTuple):
    hearing: Hearing
    slow_member: str
    ruling: asyncio.Task[Merged]


class EarlyRuling:
    """One slice's ruling. Unless it is started early, or once was for the same claims, it takes one turn."""

    def __init__(self, part: int) -> None:
        self._part = part
        self._first: _FirstTurn | None = None

    def start(self, hearing: Hearing, slow_member: str) -> None:
        if hearing.docket.claims:
            self._first = _FirstTurn(hearing, slow_member, asyncio.create_task(self._rule(hearing, slow_member)))

    async def aclose(self) -> None:
        """Cancels a first turn that still runs."""
        if first := self._first:
            self._first = None
            first.ruling.cancel()
            await asyncio.gather(first.ruling, return_exceptions=True)

    async def judge(self, hearing: Hearing) -> Merged:
        """The strategy, once every member has ended."""
        if not hearing.arbiters:
            raise NoArbiterError
        if self._first and self._first.hearing.arbiters[0] is not hearing.arbiters[0]:
            await self.aclose()  # the slow member was the arbiter too, and has failed
        # The cache holds the two turns and not the whole, so a rerun must know which member was slow.
        cache, key = replace(hearing.dispatcher.cache, scope="slow member"), hearing.cache_key("judge")
        first: Merged | None = None
        if self._first:
            slow_member, early = self._first.slow_member, self._first.hearing
            with suppress(NoArbiterError):
                first = await self._first.ruling
        elif slow_member := cache.get_text(key):
            early = replace(hearing, docket=_without(hearing.docket, slow_member), ruled_by=[])
            first = await early.rule("judge") if early.docket.claims else None
        if first is None:
            if cache.fresh:
                cache.put_text(key, "")
            return await hearing.rule("judge")

        cache.put_text(key, slow_member)
        hearing.ruled_by += early.ruled_by
        if hearing.docket.claims.keys() == early.docket.claims.keys():
            return first
        accounted = account(first, early.docket, splits=False).groups
        ruled = [group for group in accounted if group.standing != "unconfirmed" and early.docket.known(group.ids)]
        placed = {claim_id for group in ruled for claim_id in group.ids}
        new = [claim_id for claim_id in hearing.docket.claims if claim_id not in placed]
        return Merged(await cast(Placing, hearing.kind).place(hearing, ruled, new))

    async def _rule(self, hearing: Hearing, slow_member: str) -> Merged:
        merged = await hearing.rule("judge")
        merge = SliceMerge(hearing, account(merged, hearing.docket, splits=False))
        findings = cast(Placing, hearing.kind).merged_findings([merge], list(hearing.docket.answers.values()))
        hearing.dispatcher.emit(Ruled(hearing.dispatcher.run_id, self._part, findings, slow_member))
        return merged


def _without(docket: Docket, member: str) -> Docket:
    return Docket([answer for answer in docket.answers.values() if answer.member != member], docket.letters)
