"""Finds an earlier review's findings in the code as it is now."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ensemble.errors import UsageError
from ensemble.kinds.review.dismissed_claims import DISMISSED
from ensemble.kinds.review.grounding import NOT_FOUND, UNTOUCHED, QuoteLocator
from ensemble.kinds.review.later.blocks import Block, blocks_of, digest
from ensemble.repo.change.change import Change
from ensemble.repo.diff.filechange import FileChange
from ensemble.repo.snapshot import Snapshot
from ensemble.results import Finding, Tracked

GONE = "The quoted code is no longer there."
FILE_GONE = "Its file is no longer there."


@dataclass(frozen=True)
class CodeNow:
    change: Change
    files: Sequence[FileChange]
    """Those that are not skipped."""
    may_read: Callable[[str], bool]

    @cached_property
    def blocks(self) -> dict[str, list[Block]]:
        return {file.path: blocks_of(file) for file in self.files}

    def file_hash(self, path: str | None) -> str:
        return digest(_text(self.change.snapshot, path))

    def has_file(self, path: str | None) -> bool:
        return _text(self.change.snapshot, path) is not None

    def relocated(self, tracked: Tracked, moved: Mapping[str, str], *, edited: bool) -> Tracked:
        """A copy at its present place. It is due for a recheck if the change was `edited`, or its file was."""
        tracked = tracked.model_copy(deep=True)
        finding, line = tracked.finding, tracked.finding.line
        old_path = finding.file
        finding.file = path = moved.get(old_path or "", old_path)
        exists = self.has_file(finding.file)
        sides = self._new_sides if finding.side == "new" else self.files
        files = [file for file in sides if file.path != DISMISSED or file.path == finding.file]  # it quotes findings
        locator = QuoteLocator([] if exists else files, files, self.change.snapshot, self.may_read)
        if tracked.above and finding.quote:  # the line above tells the code from a copy of it
            probe = Finding(title="", file=finding.file, line=line, quote=f"{tracked.above}\n{finding.quote}")
            locator.check(probe)
            finding.line = probe.end_line if set(probe.flags) <= {UNTOUCHED} else line
        was_gone = is_gone(finding)
        was_found, cause = NOT_FOUND not in finding.flags, finding.caused_by
        locator.check(finding, f"{moved.get(cause.file, cause.file)}:{cause.line}" if cause else "")
        if was_found and NOT_FOUND in finding.flags:
            finding.flags = [GONE if exists or not finding.file else FILE_GONE]
        if tracked.fixed and was_gone and finding.code and not finding.flags and finding.file == path:
            tracked.fixed, tracked.cleared_by, tracked.due, finding.reason = False, [], True, "Its fix was undone."
        for said in (said for said in finding.also_said if said.file == old_path):
            said.file = finding.file
            if said.line and line and finding.line:
                said.line += finding.line - line
        tracked.due |= edited or tracked.file_hash != self.file_hash(finding.file)
        return tracked

    def changes(self, finding: Finding) -> bool:
        """Whether the change adds or removes the code that a relocated finding quotes."""
        files = (file for file in self.files if file.path == finding.file)
        removed = "".join(line.text for file in files for line in file.lines if line.mark == "-")
        return bool(finding.code and not finding.flags) or _quotes(finding, removed)

    def was_in_base(self, finding: Finding) -> bool:
        """Whether the code that a finding blames is older than the change, and still there."""
        return not finding.caused_by and finding.side == "new" and finding.flags == [UNTOUCHED]

    @cached_property
    def _new_sides(self) -> list[FileChange]:
        """The changed code without its removed lines, which would still hold the quote of a fixed finding."""
        return [
            replace(file, hunks=[replace(h, lines=[x for x in h.lines if x.mark != "-"]) for h in file.hunks])
            for file in self.files
        ]


def is_gone(finding: Finding) -> bool:
    return GONE in finding.flags or FILE_GONE in finding.flags


def _quotes(finding: Finding, text: str) -> bool:
    quote = "".join(finding.quote.split())
    return bool(quote) and quote in "".join(text.split())


def _text(snapshot: Snapshot, path: str | None) -> str | None:
    with suppress(UsageError):
        return snapshot.text(path) if path else None
    return None
