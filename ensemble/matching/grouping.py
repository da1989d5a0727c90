"""Which claims say the same thing, decided without a model.

Each grouping is a partition of the indexes, with the claim whose words should be shown first in its group. Claims are
sorted by content before they are compared, so their order and their members' names change nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from ensemble.matching.bugs import Bugs
from ensemble.matching.linking import link
from ensemble.matching.places import file_name
from ensemble.matching.similarity import Texts
from ensemble.matching.statements import Statement, Work
from ensemble.results import Claim, Finding, Place, Step

SAME_BUG = 0.22
SAME_BUG_AGAIN = 0.29
"""Stricter, because a false match with an earlier finding hides a bug."""
SAME_CAUSE = 0.5
SAME_WORK = 0.25
SAME_STATEMENT = 0.75
SAME_PLACE_LINES = 5

Groups = list[list[int]]


def group_findings(findings: Sequence[Finding], threshold: float = SAME_BUG) -> Groups:
    """Findings of one bug. A member's own findings stay apart unless they are copies."""
    copies = _copies([_content(finding) for finding in findings])
    bugs = Bugs([findings[indexes[0]] for indexes in copies])
    groups = link(_members(findings, copies), bugs.texts.similar(), bugs.agreement, threshold)
    return _fullest_first(findings, _expand(groups, copies))


def repeated_findings(findings: Sequence[Finding]) -> Groups:
    """Merged findings from different parts of a change that plainly have one cause."""
    order = sorted(range(len(findings)), key=lambda index: (_content(findings[index]), findings[index].part))
    bugs = Bugs([findings[index] for index in order])
    groups = link([{findings[index].part} for index in order], bugs.texts.similar(), bugs.common_cause, SAME_CAUSE)
    return _fullest_first(findings, [[order[item] for item in group] for group in groups])


def match_findings(earlier: Sequence[Finding], current: Sequence[Finding]) -> dict[int, int]:
    """From each current finding that an earlier run had too, reworded or moved, to that earlier one. One to one."""
    both = [*earlier, *current]
    order = sorted(range(len(both)), key=lambda index: _content(both[index]))
    bugs = Bugs([both[index] for index in order])
    groups = link([{index < len(earlier)} for index in order], bugs.texts.similar(), bugs.continuity, SAME_BUG_AGAIN)
    pairs = [sorted(order[item] for item in group) for group in groups if len(group) == 2]
    return {now - len(earlier): before for before, now in pairs}


def same_finding(a: Finding, b: Finding) -> bool:
    """For lists use `match_findings`, in which a better match rules out a worse one."""
    return bool(match_findings([a], [b]))


def same_place(a: Finding | Place, b: Finding | Place) -> bool:
    return a.file == b.file and (not a.line or not b.line or abs(a.line - b.line) <= SAME_PLACE_LINES)


def group_steps(steps: Sequence[Step]) -> Groups:
    """Steps of different members that are plainly the same work."""
    wordings = [(step.title, step.detail, *sorted(step.files)) for step in steps]
    copies = _copies(_numbered_within_member(steps, wordings))
    works = [Work(steps[indexes[0]]) for indexes in copies]
    texts = Texts([work.text for work in works])

    def score(a: int, b: int) -> float | None:
        return texts.likeness(a, b) if works[a].agrees_with(works[b]) else None

    groups = link(_members(steps, copies), texts.similar(), score, SAME_WORK)
    return _fullest_first(steps, _expand(groups, copies))


def group_texts(texts: Sequence[str]) -> Groups:
    """Statements that differ only in form, or by a few added words that negate nothing."""
    statements = [Statement(text) for text in texts]
    copies = _copies(
        [(tuple(s.words), s.negated, "" if s.words else text) for s, text in zip(statements, texts, strict=True)]
    )
    distinct = [statements[indexes[0]] for indexes in copies]

    def score(a: int, b: int) -> float | None:
        share = distinct[a].share_if_extended(distinct[b])
        return share if share >= SAME_STATEMENT else None

    similar = Texts([" ".join(statement.words) for statement in distinct]).similar()
    groups = _expand(link([set()] * len(copies), similar, score, SAME_STATEMENT), copies)
    return [sorted(group, key=lambda index: (-len(texts[index]), texts[index])) for group in groups]


def _content(finding: Finding) -> tuple[Any, ...]:
    """Sorts findings in one place next to each other."""
    place = (file_name(finding), finding.line or 0, finding.end_line or 0, finding.file or "", finding.side)
    return *place, finding.title, finding.detail, finding.quote, finding.fix


def _numbered_within_member(steps: Sequence[Step], wordings: Sequence[Hashable]) -> list[tuple[Hashable, int]]:
    """A plan that says "run the tests" twice means it twice."""
    seen: dict[Hashable, int] = defaultdict(int)
    numbered = []
    for step, wording in zip(steps, wordings, strict=True):
        seen[wording, *step.members] += 1
        numbered.append((wording, seen[wording, *step.members]))
    return numbered


def _copies(contents: Sequence[Any]) -> Groups:
    """The indexes of each distinct content, in the order of the contents."""
    copies = defaultdict(list)
    for index, content in enumerate(contents):
        copies[content].append(index)
    return [copies[content] for content in sorted(copies)]


def _members(claims: Sequence[Claim], copies: Groups) -> list[set[str]]:
    return [{member for index in indexes for member in claims[index].members} for indexes in copies]


def _expand(groups: Groups, copies: Groups) -> Groups:
    return [[index for item in group for index in copies[item]] for group in groups]


def _fullest_first(claims: Sequence[Claim], groups: Groups) -> Groups:
    def rank(index: int) -> tuple[bool, int, str]:
        claim = claims[index]
        return claim.malformed, -len(claim.title) - len(claim.detail), repr(claim.model_dump(exclude={"sources"}))

    return [sorted(group, key=rank) if len(group) > 1 else group for group in groups]
