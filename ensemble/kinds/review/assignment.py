"""A change as the members get it."""

from collections.abc import Callable, Sequence

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.config import PathRule, Settings
from ensemble.errors import UsageError
from ensemble.kinds.review.grounding import QuoteLocator
from ensemble.kinds.review.kind import ReviewKind
from ensemble.kinds.review.listing import headline, listing
from ensemble.kinds.review.schemas import ReportedFinding, Review, ReviewAgainstPlan
from ensemble.kinds.review.slices import slice_change
from ensemble.members.parsing import malformed_title
from ensemble.members.schemas import ParsedAnswer
from ensemble.merging.kind import Assignment, Part
from ensemble.models.calls import Model, estimate_tokens, fitting
from ensemble.repo.change.change import Change
from ensemble.repo.change.skipping import triage
from ensemble.repo.diff.filechange import FileChange
from ensemble.repo.patterns import strict_spec
from ensemble.repo.secrets.mask import mask
from ensemble.results import (
    Answer,
    ChangedFile,
    ChangeSummary,
    Finding,
    PlanCheck,
    ReviewResult,
    Source,
    Step,
    StepCheck,
)

CAREFUL_TOKENS = 24_000
"""The largest slice, however wide the windows are: reviewers skim what is longer."""
_ARBITER_TOKENS = 8_000
_SMALLEST_SLICE = 300
_SCHEMA_AND_TOOLS_TOKENS = 700


class ReviewAssignment(Assignment[ReviewResult, Review]):
    def __init__(
        self,
        change: Change,
        focus: str,
        *,
        plan: Sequence[Step],
        earlier: Sequence[str],
        models: Sequence[Model],
        system: str,
        settings: Settings,
        prompts: Prompts,
        may_read: Callable[[str], bool],
    ) -> None:
        self.kind = ReviewKind()
        self.schema = ReviewAgainstPlan if plan else Review
        self._change, self._focus, self.plan, self._prompts = change, focus, plan, prompts
        self._earlier, self._may_read = earlier, may_read
        self._rules = [
            (strict_spec(rule.paths, "review.rules"), PathRule(paths=rule.paths, instructions=mask(rule.instructions)))
            for rule in settings.review.rules
        ]
        self._files, skipped = triage(change, settings.review.ignore)

        narrowest = min(models, key=lambda model: model.context_window - model.max_output_tokens, default=None)
        self._context_tokens = min(narrowest.context_window // 8, 8_000) if narrowest else 0
        self._messages = fitting(change.messages, self._context_tokens // 4)
        self._slices = slice_change(self._files, self._slice_tokens(narrowest, system)) if narrowest else []
        self._headlines = [headline(file) for file in change.files]
        self.parts = [self._part(files) for files in self._slices]
        self.result = ReviewResult(
            fail_on=settings.fail_on,
            skipped=skipped,
            change=self._summary(),
            notes=change.notes,
            plan_check=self._nothing_done(),
        )

    def use_plan(self, steps: Sequence[Step]) -> None:
        """Put the steps in place of the free-form text that they were read from."""
        self.plan = steps
        self.parts = [self._part(files) for files in self._slices]
        self.result.plan_check = self._nothing_done()

    def _nothing_done(self) -> PlanCheck | None:
        steps = [StepCheck(id=step.id, title=step.title, state="missing") for step in self.plan]
        return PlanCheck(steps=steps) if steps else None

    def ground(self, member: str, part: int, parsed: ParsedAnswer[Review]) -> Answer:
        locator = QuoteLocator(self._slices[part], self._files, self._change.snapshot, self._may_read)
        findings = [_finding(entry, locator) for entry in parsed.in_order(parsed.value.findings)]
        for index, finding in enumerate(findings):
            finding.sources, finding.part = [Source(member=member, index=index)], part
            if parsed.harmless:
                finding.severity = "low"
        answer = Answer(member=member, findings=findings, raw=parsed.raw)
        if isinstance(parsed.value, ReviewAgainstPlan):
            answer.plan_check = PlanCheck.model_validate(parsed.value.model_dump(include={"steps", "unplanned"}))
        return answer

    def _slice_tokens(self, model: Model, system: str) -> int:
        """The same whatever the change holds, so that slices keep their boundaries."""
        all_rules = "".join(rule.instructions for _, rule in self._rules)
        fixed = estimate_tokens(system + self._render([]) + all_rules) + _SCHEMA_AND_TOOLS_TOKENS + self._context_tokens
        room = model.context_window - model.max_output_tokens - fixed
        if room < _SMALLEST_SLICE:
            raise UsageError(
                f"The {model.context_window:,}-token window of {model.name} leaves no room for code beside the prompt,"
                " the rules and the answer. Set a larger context_window in model_settings, or choose another model."
            )
        return min(room, CAREFUL_TOKENS)

    def _part(self, files: list[FileChange]) -> Part:
        whole = len(files) == len(self._change.files) and len(self._slices) == 1
        others = [] if whole else fitting(self._headlines, self._context_tokens * 3 // 4)
        prompt = self._render(files, self._messages, others, 0 if whole else len(self._headlines) - len(others))
        if listing(files).strip() not in prompt:
            raise UsageError(
                "The prompt review/member.j2 leaves out the change. Put all of {{ code }} in your override."
            )
        # Another commit or another file in the change is no reason to pay for this slice again.
        return Part(prompt, identity=self._render(files), files=[file.path for file in files])

    def _render(
        self, files: list[FileChange], messages: Sequence[str] = (), changed: Sequence[str] = (), unlisted: int = 0
    ) -> str:
        return self._prompts.render(
            "review/member",
            code=listing(files),
            focus=self._focus,
            plan=self.plan,
            earlier=self._earlier,
            rules=[rule for spec, rule in self._rules if any(spec.match_file(file.path) for file in files)],
            messages=messages,
            changed=changed,
            unlisted=unlisted,
        )

    def _summary(self) -> ChangeSummary:
        change, shown = self._change, {file.path: file.patch for file in self._files}
        files = [
            ChangedFile(path=f.path, old_path=f.old_path, added=f.added, removed=f.removed, patch=shown.get(f.path, ""))
            for f in change.files
        ]
        code = listing(self._files) if len(self._slices) == 1 else ""
        small = code if estimate_tokens(code) <= _ARBITER_TOKENS else ""
        return ChangeSummary(
            description=change.description,
            base=change.base,
            head=change.head,
            files=files,
            listing=small,
            messages=self._messages,
        )


def _finding(entry: ReportedFinding | str, locator: QuoteLocator) -> Finding:
    if isinstance(entry, str):
        return Finding(title=malformed_title(entry), detail=entry, severity="high", malformed=True)
    finding = Finding(**entry.model_dump())
    finding.line = finding.end_line = entry.line if 0 < (entry.line or 0) <= limits.SOURCE_FILE_BYTES else None
    locator.check(finding)
    return finding
