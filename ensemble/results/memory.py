"""What a review remembers for the next one."""

from ensemble.results.common import Record, Severity, is_kept
from ensemble.results.findings import Finding


class Tracked(Record):
    """A finding as the next review needs it."""

    finding: Finding
    """Without its code."""
    wordings: list[str] = []
    """A hash of each member's words for it."""
    above: str = ""
    """The line before its quote."""
    file_hash: str = ""
    """Of its file when it was last ruled on."""
    due: bool = False
    """Code has changed since it was last ruled on, so it is rechecked even if nothing changes again."""
    cleared_by: list[str] = []
    """It blocked, and only these models cleared it. Another has to agree before the gate opens."""
    rated: Severity | None = None
    """Its severity before they did."""
    fixed: bool = False
    declined: bool = False
    """It is dismissed by the dismissals file, and so only while that lists it."""
    reply: str = ""
    """It was dismissed by a reply on the pull request: by whom, and why."""
    aside: bool = False
    """It is about work that the last review did not cover."""

    @property
    def is_open(self) -> bool:
        return is_kept(self.finding) and not self.fixed

    def blocks(self, fail_on: Severity) -> bool:
        return self.finding.blocks(fail_on) and not self.fixed


class Memory(Record):
    """All that a review hands to the next one. It needs neither the run store nor the commits that were reviewed."""

    run: str
    made: float = 0.0
    """When. The run's end will not do: a run that is resumed and stopped ends anew, with its old result."""
    last_number: int = 0
    findings: list[Tracked] = []
    files: dict[str, str] = {}
    """For each file of the change, the hashes of its blocks of lines, joined by spaces."""
    renamed: dict[str, str] = {}
    """The present path of each file that had another in an earlier review."""
    unread: list[str] = []
    """Those of the hashes that the whole panel did not read."""
    read_whole: bool = False
    """The members got the whole change, not only what was new."""
    panel: list[str] = []
    rules: str = ""
    """A hash of the instructions and the strategy."""
    scope: str = ""
    """A hash of the options that chose the change."""
    base: str = ""
    head: str = ""
    """The commit that was checked out. Like `base`, it only helps to tell new work on a branch from the old."""
