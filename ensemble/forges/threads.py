"""Keeps the threads of earlier reviews true: each belongs to an open finding, or is closed with the reason."""

from ensemble.forges import comments
from ensemble.forges.forge import Comment, Forge, ForgeError
from ensemble.forges.history import History
from ensemble.forges.records import FindingRecord, finding_id, finding_records
from ensemble.reports.remembered import as_finding, recognise, says_nothing_new
from ensemble.results import Finding, ReviewResult, is_kept


class Threads:
    """Our open inline comments as they are now, paired with a review's findings."""

    def __init__(self, forge: Forge, result: ReviewResult, history: History) -> None:
        self._forge, self._result, self._history = forge, result, history
        self._written = {c: each for c, each in finding_records(forge.comments()).items() if not each.closed}
        self._records = {c: history.threads.get(c.id, each) for c, each in self._written.items()}
        ruled = {finding_id(each): each for each in [*result.findings, *result.fixed]}
        self.findings = {c: ruled[finding_id(each)] for c, each in self._records.items() if finding_id(each) in ruled}
        # A review that started anew gives new numbers to what it finds again.
        loose = [c for c in self._records if c not in self.findings]
        new = [each for each in result.findings if each not in self.findings.values()]
        alike = recognise([self._records[c] for c in loose], new, result.change)
        self._reworded = {
            loose[match]
            for index, match in alike.items()
            if not says_nothing_new(as_finding(self._records[loose[match]], result.change), new[index])
        }
        self.findings |= {loose[match]: new[index] for index, match in alike.items()}

    @property
    def numbers(self) -> set[int]:
        return {finding.number for finding in self.findings.values()}

    @property
    def reworded(self) -> set[int]:
        """The numbers of the findings that may be different defects in words like an old comment's."""
        return {self.findings[comment].number for comment in self._reworded}

    def update(self, head: str) -> None:
        for comment, record in self._records.items():
            finding = self.findings.get(comment)
            if finding and comment in self._reworded:  # the old words must not stand under its number
                body = comments.inline_comment(finding, self._result, self._forge.body_limit, "")
            else:
                body = comments.recorded(comment.body, FindingRecord.made_for(finding) if finding else record)
            if outcome := self._outcome(comment, head):
                self._close(comment, body, FindingRecord.made_for(finding) if finding else record, outcome)
            elif finding and finding_id(finding) != finding_id(self._written[comment]):
                self._forge.edit_comment(comment, body)

    def _outcome(self, comment: Comment, head: str) -> str:
        """Why the thread is closed. Empty if it stays open."""
        result, finding = self._result, self.findings.get(comment)
        if finding in result.fixed:
            return f"Fixed as of {head[:7]}."
        if finding:
            return "" if is_kept(finding) else _ruling(finding)
        if not result.memory or result.status == "incomplete" or comment.id not in self._history.threads:
            return ""
        tracked = {finding_id(each.finding): each for each in result.memory.findings}
        if not (remembered := tracked.get(finding_id(self._records[comment]))):
            return f"The review of {head[:7]} does not report it."
        # The report leaves out what an earlier review ruled fixed, and a dismissed finding whose code is gone.
        return "" if remembered.is_open else "Fixed." if remembered.fixed else _ruling(remembered.finding)

    def _close(self, comment: Comment, body: str, record: FindingRecord, outcome: str) -> None:
        try:
            self._forge.resolve(comment)
        except ForgeError:
            outcome += " Ensemble cannot resolve this thread through the API, so please resolve it by hand."
        self._forge.edit_comment(comment, comments.closed(body, record, outcome))


def _ruling(finding: Finding) -> str:
    return f"No longer open ({finding.standing}). {finding.reason}"
