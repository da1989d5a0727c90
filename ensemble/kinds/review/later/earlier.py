"""What the last review means for this one: which of its findings go on, and what is left for the members to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ensemble.kinds.review.later import blocks
from ensemble.kinds.review.later.code import CodeNow
from ensemble.kinds.review.later.series import Series
from ensemble.repo.diff.filechange import FileChange
from ensemble.results import Finding, Memory, Tracked


@dataclass(frozen=True)
class Earlier:
    run: str = ""
    """Empty for a first review."""
    last_number: int = 0
    tracked: Sequence[Tracked] = ()
    """The findings that go on, at their places in the code as it is now."""
    aside: Sequence[Tracked] = ()
    changed: Sequence[FileChange] = ()
    """The code that changed since."""
    to_read: Sequence[FileChange] | None = None
    """What the members get. None for the whole change."""
    unread: Mapping[str, list[str]] = field(default_factory=dict)
    """By path, the hashes of the blocks that count as read only if this review reads them."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The present path of each file that had another in an earlier review."""
    unfinished: bool = False
    """The earlier review may have left findings without a ruling."""

    @property
    def open(self) -> list[Finding]:
        return [each.finding for each in self.tracked if each.is_open]

    @property
    def notes(self) -> list[str]:
        read = (
            "the whole change" if self.to_read is None else "what changed since" if self.to_read else "all of it then"
        )
        return [f"This continues run {self.run}; the members read {read}. --fresh starts anew."] if self.run else []


def starting_anew(now: Memory, last_number: int = 0) -> Earlier:
    return Earlier(last_number=last_number, unread={path: hashes.split() for path, hashes in now.files.items()})


def continuing(last: Memory, now: Memory, series: Series, code: CodeNow, *, cached: bool, vouches: bool) -> Earlier:
    """`now` describes this review. With `cached`, the cache holds the answers that `last` got."""
    before = {path: hashes.split() for path, hashes in last.files.items()}
    moved = blocks.renames(code.files, code.blocks, before)
    before = {moved.get(path, path): hashes for path, hashes in before.items()}
    differing = {path: blocks.changed_blocks(own, before.get(path, [])) for path, own in code.blocks.items()}
    left = before.keys() - code.blocks.keys()
    same_scope = (last.scope, last.base) == (now.scope, now.base)
    edited = any(differing.values()) or (bool(left) and last.scope == now.scope)

    located = [code.relocated(each, moved, edited=edited) for each in last.findings]
    shares_code = any(
        block.hash in hashes for path, hashes in before.items() for block in code.blocks.get(path, []) if block.lines
    ) or any(code.changes(each.finding) for each in located if not each.aside)
    same_branch = shares_code or series.was_on(last)
    shares_files = bool(before.keys() & code.blocks.keys()) and not series.has_landed(last)
    same_work = shares_code or (same_branch and (shares_files or series.builds_on(last)))

    skipped = {file.path for file in code.change.files} - code.blocks.keys()

    def goes_on(each: Tracked) -> bool:
        if each.finding.file in skipped:  # its code goes to no model
            return False
        if series.staged and each.finding.file in left and not code.changes(each.finding):  # unstaged is not fixed
            return False
        if code.changes(each.finding) or (same_work and same_scope and not each.aside):
            return True
        if not same_work or (series.git and code.was_in_base(each.finding) and (each.aside or last.base != now.base)):
            return False
        return not series.narrowed or (each.finding.file in code.blocks and not each.aside)

    going = [goes_on(each) for each in located]
    if not (same_work or any(going)) and not (same_branch and (series.narrowed or last.scope != now.scope)):
        return starting_anew(now)
    paths = ((was.finding.file, each.finding.file) for was, each in zip(last.findings, located, strict=True))
    renamed = {old: moved.get(new, new) for old, new in last.renamed.items()}
    renamed |= {old: new for old, new in paths if old and new and old != new} | moved
    earlier = replace(
        starting_anew(now, last.last_number),
        run=last.run if same_work or any(going) else "",
        tracked=[each for each, goes in zip(located, going, strict=True) if goes],
        aside=[each for each, goes in zip(last.findings, going, strict=True) if not goes],
        changed=[blocks.excerpt(file, differing[file.path]) for file in code.files if differing[file.path]],
        renamed={old: new for old, new in renamed.items() if not code.has_file(old)},
        unfinished=bool(last.unread),
    )
    # What an unchanged change got is free to ask again, and the cache also checks what the members looked up.
    free = cached and last.read_whole and not edited
    if free or left or not (vouches and same_work and _at_least_as_strict(last, now)):
        return earlier
    unread = set(last.unread)
    new = {path: blocks.changed_blocks(own, before.get(path, []), unread) for path, own in code.blocks.items()}
    if unread.issuperset(each for hashes in before.values() for each in hashes):
        return earlier
    old_names = {path: [f"was {old} in the last review"] for old, path in moved.items()}
    to_read = [
        blocks.excerpt(replace(file, notes=[*file.notes, *old_names.get(file.path, [])]), new[file.path])
        for file in code.files
        if new[file.path]
    ]
    return replace(earlier, to_read=to_read, unread={path: [block.hash for block in own] for path, own in new.items()})


def _at_least_as_strict(last: Memory, now: Memory) -> bool:
    return last.rules == now.rules and set(last.panel) >= set(now.panel)
