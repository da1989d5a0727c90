"""The result of a review, with the change that it read and its verdict."""

from typing import Literal, Self

from pydantic import computed_field, model_validator

from ensemble.results.base import BaseResult
from ensemble.results.common import MemberReport, Record, Severity, Verdict, is_kept
from ensemble.results.findings import Finding
from ensemble.results.memory import Memory
from ensemble.results.steps import PlanCheck

LOCK_FILE = "lock file"
ONLY_OUTPUTS = "a notebook in which only outputs changed"
IGNORED = "ignored by the review.ignore setting"
WITHHELD = "withheld: its name says that it holds keys"


class Skipped(Record):
    file: str
    reason: str
    by_rule: bool = True
    """False where the file should have been read and was not, which makes the run incomplete."""


class ChangedFile(Record):
    path: str
    old_path: str | None = None
    added: int = 0
    removed: int = 0
    patch: str = ""
    """Its hunks in unified form from the first "@@", with secrets masked. Stored, but left out of JSON reports."""


class ChangeSummary(Record):
    description: str
    repository: str = ""
    """The name of its folder."""
    subject: str = ""
    """The first line of the newest commit's message."""
    base: str | None = None
    head: str | None = None
    files: list[ChangedFile] = []
    listing: str = ""
    """The change as the members saw it, where it is small enough for the arbiter too. Left out like `patch`."""
    messages: list[str] = []
    """As many of the commit messages as the members saw."""


class ReviewResult(BaseResult):
    kind: Literal["review"] = "review"
    fail_on: Severity = "high"
    findings: list[Finding] = []
    """By standing, then severity."""
    provers: list[MemberReport] = []
    """The models that wrote tests."""
    fixed: list[Finding] = []
    """The earlier review's open findings that this one ruled fixed."""
    continues: str = ""
    """The run that this review continues."""
    memory: Memory | None = None
    """For the next review. Stored, but left out of JSON reports."""
    skipped: list[Skipped] = []
    change: ChangeSummary | None = None
    plan_check: PlanCheck | None = None
    fail_on_missing: bool = False
    """Whether a step of the plan that is not done blocks the change."""

    @model_validator(mode="after")
    def _number_findings(self) -> Self:
        """Findings that have no number yet take the next ones, in order."""
        taken = [each.number for each in [*self.findings, *self.fixed]]
        last = max([0, *taken, self.memory.last_number if self.memory else 0])
        for number, finding in enumerate([each for each in self.findings if not each.number], last + 1):
            finding.number, finding.since = number, self.id
        return self

    def is_new(self, finding: Finding) -> bool:
        return not self.continues or finding.since == self.id

    @property
    def needs_no_review(self) -> bool:
        """The change holds only lock files, ignored paths and notebook outputs. Untracked key files do not count."""
        reasons = {each.reason for each in self.skipped} - {WITHHELD}
        all_skipped = self.change is not None and len(self.skipped) == len(self.change.files) and not self.parts
        return all_skipped and bool(reasons) and reasons <= {LOCK_FILE, IGNORED, ONLY_OUTPUTS}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        if self.status == "incomplete":
            return "incomplete"
        unfinished = self.plan_check and any(step.state != "done" for step in self.plan_check.steps)
        if unfinished and self.fail_on_missing:
            return "request_changes"
        if self.needs_no_review:
            return "skipped"
        if any(finding.blocks(self.fail_on) for finding in self.findings):
            return "request_changes"
        return "comment" if unfinished or any(map(is_kept, self.findings)) else "approve"

    @property
    def exit_code(self) -> int:
        return {"incomplete": 3, "request_changes": 1}.get(self.verdict, 0)

    @property
    def outcome(self) -> str:
        return self.verdict
