"""Joins this review's findings to the earlier ones that they repeat, which keep their numbers."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from ensemble.errors import EnsembleError
from ensemble.kinds.review.dismissed_claims import in_words
from ensemble.kinds.review.later.blocks import digest
from ensemble.kinds.review.later.code import is_gone
from ensemble.kinds.review.later.recheck import docket_of
from ensemble.kinds.review.placing import place
from ensemble.matching.grouping import same_place
from ensemble.matching.places import same_quote
from ensemble.matching.repeats import resemblances
from ensemble.merging.hearing import Hearing
from ensemble.merging.outcome import Group
from ensemble.reports.remembered import says_nothing_new
from ensemble.results import SEVERITIES, Finding, Place, Tracked, Wording, gravest, is_kept


def wording(said: Finding | Wording) -> str:
    return digest(said.title, said.detail)


def mark_repeats(claims: Sequence[Finding], open_findings: Sequence[Finding]) -> None:
    """Spares a ruling on each claim that plainly repeats a confirmed finding: the recheck covers it."""
    confirmed = [each for each in open_findings if each.standing == "confirmed"]
    alike = resemblances([_voices(each) for each in confirmed], claims) if confirmed else []
    for claim, (home, _) in zip(claims, alike, strict=False):
        if home is not None and not claim.malformed and _same_code(confirmed[home], claim):
            old = confirmed[home]
            claim.repeats = old.number if SEVERITIES.index(claim.severity) >= SEVERITIES.index(old.severity) else 0


async def find_homes(tracked: Sequence[Tracked], found: Sequence[Tracked], hearing: Hearing) -> dict[int, int]:
    """Maps the index of each finding of this review that is not new to its index in `tracked`."""
    numbered = {each.finding.number: home for home, each in enumerate(tracked) if each.finding.number}
    repeats = {i: numbered[each.finding.repeats] for i, each in enumerate(found) if each.finding.repeats in numbered}
    homes: dict[int, int] = {}

    def take(pairs: Iterable[tuple[int, int]]) -> None:
        for index, home in pairs:
            if index not in homes and index not in repeats and home not in homes.values():
                homes[index] = home

    take(_same_words(tracked, found))
    alike = resemblances([_voices(each.finding) for each in tracked], [each.finding for each in found])
    take(
        (index, home)
        for index, (home, _) in enumerate(alike)
        if home is not None and _may_join(tracked[home], found[index])
    )
    free = [home for home, each in enumerate(tracked) if each.is_open and home not in homes.values()]
    doubtful = [
        index
        for index, each in enumerate(found)
        if index not in homes | repeats and each.is_open and set(alike[index].candidates).intersection(free)
    ]
    if doubtful and hearing.strategy != "vote":
        with suppress(EnsembleError):  # they then stand as new findings, which hides nothing
            placed = await _placed(hearing, [tracked[i].finding for i in free], [found[i].finding for i in doubtful])
            take((doubtful[index], free[home]) for index, home in placed)
    return homes | repeats


def joined(old: Tracked, new: Tracked) -> Tracked:
    """An open finding stays open, unless the very claims that lacked a ruling have one now."""
    was, now = old.finding, new.finding
    own = {"number": was.number, "since": was.since, "proof": was.proof}
    same_claims = bool(set(old.wordings) & set(new.wordings)) and set(now.members) >= set(was.members)
    if old.reply and not now.repeats:
        dismissed = own | {"standing": "dismissed", "reason": old.reply, "dispute": None}
        return Tracked(finding=now.model_copy(update=dismissed), reply=old.reply, wordings=old.wordings + new.wordings)
    if not now.repeats and (not old.is_open or new.declined or (same_claims and was.standing == "unconfirmed")):
        awaited = {"cleared_by": old.cleared_by, "rated": old.rated} if old.cleared_by and not same_claims else {}
        return new.model_copy(update={"finding": now.model_copy(update=own)} | ({} if new.declined else awaited))

    sources = now.sources if same_claims and not now.repeats and is_kept(now) else [*was.sources, *now.sources]
    if now.standing == "confirmed" and now.code:  # ruled on the code as it is now, so it needs no recheck
        severity = gravest([was.severity, now.severity])
        sources = [*now.sources, *(source for source in sources if source not in now.sources)]
        lead, other, due, update = now, was, False, own | {"severity": severity}
    else:
        graver = is_kept(now) and not now.repeats and SEVERITIES.index(now.severity) < SEVERITIES.index(was.severity)
        lead, other, due, update = was, now, old.due, {"severity": now.severity} if graver else {}
    said = [*lead.also_said, *_wordings(other)]
    others = list({wording(each): each for each in said if wording(each) != wording(lead)}.values())
    copies = [Place(file=other.file or "", line=other.line)] if _is_copy(was, now) else []
    finding = lead.model_copy(
        update=update | {"sources": sources, "also_said": others, "also_at": [*lead.also_at, *copies]}
    )
    return old.model_copy(update={"finding": finding, "due": due, "wordings": sorted({*old.wordings, *new.wordings})})


def _same_words(tracked: Sequence[Tracked], found: Sequence[Tracked]) -> list[tuple[int, int]]:
    """The pairs in one file that share a member's very words, the nearest first."""
    pairs = [
        (abs((old.finding.line or 0) - (new.finding.line or 0)), index, home)
        for index, new in enumerate(found)
        for home, old in enumerate(tracked)
        if old.finding.file == new.finding.file and not set(old.wordings).isdisjoint(new.wordings)
        if not _is_copy(old.finding, new.finding)
        if not (old.reply or new.declined) or old.finding.line == new.finding.line
    ]
    return [(index, home) for _, index, home in sorted(pairs)]


def _may_join(old: Tracked, new: Tracked) -> bool:
    """Whether the two may be joined. Likeness alone must not stretch a dismissal over another defect."""
    if old.reply:
        return same_quote(old.finding, new.finding) and says_nothing_new(old.finding, new.finding)
    return old.declined == new.declined and not _is_copy(old.finding, new.finding)


def _same_code(old: Finding, new: Finding) -> bool:
    return same_quote(old, new) and not _is_copy(old, new)


def _is_copy(old: Finding, new: Finding) -> bool:
    """Whether `new` quotes the same code at another place, while the earlier finding's still stands."""
    places: list[list[Finding | Place]] = [[each, *each.also_at] for each in (old, new)]
    meet = any(same_place(a, b) for a in places[0] for b in places[1])
    return bool(old.code and new.code) and not is_gone(old) and same_quote(old, new) and not meet


async def _placed(hearing: Hearing, earlier: list[Finding], new: list[Finding]) -> list[tuple[int, int]]:
    docket = docket_of({"E": earlier, "N": new})
    ids = list(docket.all_claims)
    own = [claim_id for claim_id in ids if claim_id.startswith("N")]
    ruled = [Group([f"E{n}"], each.standing, each.reason) for n, each in enumerate(earlier, 1)]
    groups = await place(replace(hearing, docket=docket, ruled_by=[]), ruled, own)
    return [(own.index(i), home) for home, group in enumerate(groups[: len(ruled)]) for i in group.ids if i in own]


def _voices(finding: Finding) -> list[Finding]:
    """The finding in each member's words."""
    return [finding, *(in_words(finding, each) for each in finding.also_said)]


def _wordings(finding: Finding) -> list[Wording]:
    fields = finding.model_dump(include={"title", "detail", "fix", "file", "line", "severity"})
    return [Wording(member=", ".join(finding.members), alike=bool(finding.repeats), **fields), *finding.also_said]
