"""Groups the claims that say the same thing, without a model.

Groups are lists of indexes, and the first claim of each is the one to show. Claims are sorted by content before they
are compared, so their order and their members' names change nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from ensemble.matching.bugs import BugScores
from ensemble.matching.linking import link
from ensemble.matching.places import file_name
from ensemble.matching.similarity import Texts
from ensemble.matching.statements import Statement, StepText
from ensemble.results import Claim, Finding, Place, Step

SAME_BUG = 0.22
SAME_BUG_AGAIN = 0.29
"""The threshold between runs is stricter, because a false match with an earlier finding hides a bug."""
SAME_CAUSE = 0.5
SAME_WORK = 0.25
SAME_STATEMENT = 0.75
SAME_PLACE_LINES = 5

Groups = list[list[int]]


def group_findings(findings: Sequence[Finding], threshold: float = SAME_BUG) -> Groups:
    """Groups the findings of one bug. A member's own findings stay apart unless they are copies."""
    copies = _copies([_content(finding) for finding in findings])
    bugs = BugScores([findings[indexes[0]] for indexes in copies])
    groups = link(_members(findings, copies), bugs.texts.similar(), bugs.between_members, threshold)
    return _fullest_first(findings, _expand(groups, copies))


def repeated_findings(findings: Sequence[Finding]) -> Groups:
    """Groups merged findings from different parts of a change that plainly have one cause."""
    order = sorted(range(len(findings)), key=lambda index: (_content(findings[index]), findings[index].part))
    bugs = BugScores([findings[index] for index in order])
    groups = link([{findings[index].part} for index in order], bugs.texts.similar(), bugs.between_parts, SAME_CAUSE)
    return _fullest_first(findings, [[order[item] for item in group] for group in groups])


def match_findings(earlier: Sequence[Finding], current: Sequence[Finding]) -> dict[int, int]:
    """Maps the index of each current finding that an earlier run also had to its index in that run, one to one."""
    both = [*earlier, *current]
    order = sorted(range(len(both)), key=lambda index: _content(both[index]))
    bugs = BugScores([both[index] for index in order])
    groups = link([{index < len(earlier)} for index in order], bugs.texts.similar(), bugs.between_runs, SAME_BUG_AGAIN)
    pairs = [sorted(order[item] for item in group) for group in groups if len(group) == 2]
    return {now - len(earlier): before for before, now in pairs}


def same_finding(a: Finding, b: Finding) -> bool:
    """Tells whether two runs' findings match. For lists use `match_findings`, which prefers the best match."""
    return bool(match_findings([a], [b]))


def same_place(a: Finding | Place, b: Finding | Place) -> bool:
    return a.file == b.file and (not a.line or not b.line or abs(a.line - b.line) <= SAME_PLACE_LINES)


def group_steps(steps: Sequence[Step]) -> Groups:
    """Groups the steps of different members that are plainly the same work."""
    copies = _copies(list(_step_contents(steps)))
    parsed = [StepText(steps[indexes[0]]) for indexes in copies]
    texts = Texts([step.text for step in parsed])

    def score(a: int, b: int) -> float | None:
        return texts.likeness(a, b) if parsed[a].agrees_with(parsed[b]) else None

    groups = link(_members(steps, copies), texts.similar(), score, SAME_WORK)
    return _fullest_first(steps, _expand(groups, copies))


def group_texts(texts: Sequence[str]) -> Groups:
    """Groups statements that differ only in form, or by a few added words that negate nothing."""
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
    """Returns a sort key that puts findings in one place next to each other."""
    place = (file_name(finding), finding.line or 0, finding.end_line or 0, finding.file or "", finding.side)
    return *place, finding.title, finding.detail, finding.quote, finding.fix


def _step_contents(steps: Sequence[Step]) -> Iterator[Hashable]:
    """Yields each step's content with a count, so that a plan which says "run the tests" twice keeps both."""
    seen: dict[Hashable, int] = defaultdict(int)
    for step in steps:
        content = (step.title, step.detail, *sorted(step.files))
        seen[content, *step.members] += 1
        yield content, seen[content, *step.members]


def _copies(contents: Sequence[Any]) -> Groups:
    """Groups the indexes of equal contents, sorted by content."""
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
