"""A change as the members get it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ensemble import limits
from ensemble.config import PathRule
from ensemble.engine.panel import Assignment, Slice
from ensemble.errors import UsageError
from ensemble.kinds import Briefing
from ensemble.kinds.review.emphasis import emphases
from ensemble.kinds.review.grounding import QuoteLocator
from ensemble.kinds.review.later.joining import mark_repeats
from ensemble.kinds.review.later.kind import LaterReview
from ensemble.kinds.review.listing import headline, listing
from ensemble.kinds.review.schemas import ReportedFinding, Review, ReviewAgainstPlan
from ensemble.kinds.review.slices import slice_change
from ensemble.members.parsing import malformed_title
from ensemble.members.schemas import ParsedAnswer
from ensemble.models.calls import Model, estimate_tokens, fitting
from ensemble.repo.change.change import Change
from ensemble.repo.change.skipping import triage
from ensemble.repo.diff.filechange import FileChange
from ensemble.repo.patterns import strict_spec
from ensemble.repo.secrets.mask import mask
from ensemble.request import Request
from ensemble.results import (
    Answer,
    ChangedFile,
    ChangeSummary,
    Finding,
    PlanCheck,
    Source,
    Step,
)

CAREFUL_TOKENS = 24_000
"""The largest slice, however wide the windows are: reviewers skim what is longer."""
_ARBITER_TOKENS = 8_000
_OPEN_FINDINGS = 20
_SMALLEST_SLICE = 300
_SCHEMA_AND_TOOLS_TOKENS = 850


class ReviewAssignment(Assignment[Review]):
    kind: LaterReview

    def __init__(
        self, change: Change, request: Request, briefing: Briefing, kind: LaterReview, may_read: Callable[[str], bool]
    ) -> None:
        self.schema = ReviewAgainstPlan if request.plan else Review
        self._change, self._request, self._prompts, self._may_read = change, request, briefing.prompts, may_read
        self._plan = request.plan
        self._rules = [
            (strict_spec(rule.paths, "review.rules"), PathRule(paths=rule.paths, instructions=mask(rule.instructions)))
            for rule in briefing.settings.review.rules
        ]
        self._files, self.skipped = triage(change, briefing.settings.review.ignore)
        self._later = kind.earlier.to_read is not None
        to_read = self._files if kind.earlier.to_read is None else kind.earlier.to_read
        self._open = sorted(kind.earlier.open, key=lambda finding: finding.number) if self._later else []

        self._conventions = kind.conventions
        if briefing.agent.core:  # an agent of the user's own says itself what to look for
            self.emphases = emphases(self._prompts, len(briefing.choice.models))

        narrowest = min(briefing.choice.models, key=lambda m: m.context_window - m.max_output_tokens, default=None)
        self._context_tokens = min(narrowest.context_window // 8, 8_000) if narrowest else 0
        self._messages = fitting(change.messages, self._context_tokens // 4)
        self._sliced = slice_change(to_read, self._slice_tokens(narrowest, briefing.system)) if narrowest else []
        self._headlines = [headline(file) for file in change.files]
        self.slices = [self._slice(files) for files in self._sliced]
        self.kind = replace(kind, change=self._summary(), skipped=self.skipped, plan=self._steps)

    @property
    def _steps(self) -> list[Step]:
        """Until the arbiter has read a plan in prose, the whole of it counts as one step."""
        return (self._plan.steps or [Step(id="1", title=self._plan.origin)]) if self._plan else []

    def use_imported(self, answer: Answer) -> None:
        """Put a plan's steps in place of its text. If none could be read, the members get the text."""
        if answer.steps and self._plan:
            self._plan = self._plan.model_copy(update={"steps": answer.steps, "unread": ""})
            self.slices = [self._slice(files) for files in self._sliced]
            self.kind = replace(self.kind, plan=answer.steps)

    def ground(self, member: str, index: int, parsed: ParsedAnswer[Review]) -> Answer:
        locator = QuoteLocator(self._sliced[index], self._files, self._change.snapshot, self._may_read)
        renamed = self.kind.earlier.renamed
        findings = [_finding(entry, locator, renamed) for entry in parsed.in_order(parsed.value.findings)]
        for position, finding in enumerate(findings):
            finding.sources, finding.part = [Source(member=member, index=position)], index
            if position == parsed.unrated:
                finding.severity = "low"
        mark_repeats(findings, self._open)
        answer = Answer(member=member, findings=findings, raw=parsed.raw, beside=parsed.beside)
        if isinstance(parsed.value, ReviewAgainstPlan):
            answer.plan_check = PlanCheck.model_validate(parsed.value.model_dump(include={"steps", "unplanned"}))
        return answer

    def _slice_tokens(self, model: Model, system: str) -> int:
        """The same whatever the changed lines hold, so that slices keep their boundaries."""
        all_rules = "".join(rule.instructions for _, rule in self._rules)
        all_rules += "".join(text for _, text in self._conventions_for(self._files))
        system += max(self.emphases, key=len, default="")
        fixed = estimate_tokens(system + self._render([]) + all_rules) + _SCHEMA_AND_TOOLS_TOKENS + self._context_tokens
        room = model.context_window - model.max_output_tokens - fixed
        if room < _SMALLEST_SLICE:
            raise UsageError(
                f"The {model.context_window:,}-token window of {model.name} leaves no room for code beside the prompt,"
                " the rules and the answer. Set a larger context_window in model_settings, or choose another model."
            )
        return min(room, CAREFUL_TOKENS)

    def _slice(self, files: list[FileChange]) -> Slice:
        whole = len(files) == len(self._change.files) and len(self._sliced) == 1
        others = [] if whole else fitting(self._headlines, self._context_tokens * 3 // 4)
        prompt = self._render(files, self._messages, others, 0 if whole else len(self._headlines) - len(others))
        if listing(files).strip() not in prompt:
            raise UsageError(
                "The prompt review/member.j2 leaves out the change. Put all of {{ code }} in your override."
            )
        # Another commit or another file in the change is no reason to pay for this slice again.
        # Nor is another seat, as each reviews all of it: the emphases count only as a whole.
        identity = self._render(files) + "".join(emphases(self._prompts, 1) if self.emphases else [])
        return Slice(prompt, identity=identity, files=[file.path for file in files])

    def _render(
        self, files: list[FileChange], messages: Sequence[str] = (), changed: Sequence[str] = (), unlisted: int = 0
    ) -> str:
        return self._prompts.render(
            "review/member",
            code=listing(files),
            focus=self._request.task,
            plan=self._steps,
            given=self._plan,
            earlier=self._request.earlier,
            rules=[rule for spec, rule in self._rules if any(spec.match_file(file.path) for file in files)],
            conventions=self._conventions_for(files),
            messages=messages,
            changed=changed,
            unlisted=unlisted,
            later=self._later,
            open=self._open[:_OPEN_FINDINGS],
        )

    def _conventions_for(self, files: list[FileChange]) -> list[tuple[str, str]]:
        """Those beyond the system prompt's. A moved file keeps the rules of its old place too."""
        paths = [path for file in files for path in (file.path, file.old_path) if path]
        room = min(limits.RULES_CHARS, self._context_tokens * 3)
        return self._conventions.for_review(paths, room) if self._conventions and paths else []

    def _summary(self) -> ChangeSummary:
        change, shown = self._change, {file.path: file.patch for file in self._files}
        files = [
            ChangedFile(path=f.path, old_path=f.old_path, added=f.added, removed=f.removed, patch=shown.get(f.path, ""))
            for f in change.files
        ]
        code = listing(self._files) if len(self._sliced) == 1 or self._later else ""
        small = code if estimate_tokens(code) <= _ARBITER_TOKENS else ""
        return ChangeSummary(
            description=change.description,
            repository=change.repository,
            subject=change.messages[-1].partition("\n")[0] if change.messages else "",
            base=change.base,
            head=change.head,
            files=files,
            listing=small,
            messages=self._messages,
        )


def _finding(entry: ReportedFinding | str, locator: QuoteLocator, renamed: Mapping[str, str]) -> Finding:
    if isinstance(entry, str):
        return Finding(title=malformed_title(entry), detail=entry, severity="high", malformed=True)
    finding = Finding(**entry.model_dump(exclude={"caused_by"}))
    finding.file = renamed.get(entry.file, entry.file)
    finding.line = finding.end_line = entry.line if 0 < (entry.line or 0) <= limits.SOURCE_FILE_BYTES else None
    locator.check(finding, entry.caused_by or "")
    return finding
