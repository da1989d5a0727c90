"""Mends a review's findings: by their exact suggestions where they have one, and else by a model."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from ensemble.common.project import Project
from ensemble.config import Settings, load_settings
from ensemble.errors import UsageError
from ensemble.fixing.fixes import Fix, Fixes
from ensemble.fixing.reviewed import ReviewedFile
from ensemble.fixing.writer import Written, write_fixes
from ensemble.kinds.review.dismissals import findings_now
from ensemble.kinds.review.patches import SourceFile, Splice, suggestion_at, unified_diff
from ensemble.kinds.review.proof.checking import passed, shortened
from ensemble.kinds.review.proof.copies import Runner, output_of
from ensemble.members.dispatch import together
from ensemble.repo.git import revisions
from ensemble.repo.git.command import repository_at
from ensemble.repo.secrets.mask import mask
from ensemble.repo.snapshot import Snapshot, commit, working_tree
from ensemble.request import Request, RunRecord
from ensemble.results import Finding, Proof, ReviewResult, Usage, is_kept
from ensemble.runs.context import RunContext
from ensemble.tools.sandbox import Sandbox

CHANGED = "Its lines have changed since the review. Review again to see whether it still holds."
Splices = Mapping[str, list[Splice]]
"""By path."""


async def mend_findings(
    review: ReviewResult, numbers: list[int], record: RunRecord, request: Request, context: RunContext, *, dry_run: bool
) -> Fixes:
    findings = _chosen(review, numbers, request.cwd)
    settings = load_settings(Project.at(request.cwd), request.flags)
    with ExitStack() as stack:
        tree = stack.enter_context(working_tree(request.cwd))
        draft = _Draft(review, tree, _reviewed_commit(review, tree, stack))
        fixes = {finding.number: Fix(finding.number, finding.title) for finding in findings}
        for_model = [finding for finding in findings if not draft.settle(finding, fixes[finding.number])]
        if dry_run:
            written = [Written(problem="A model would write this fix, and a dry run calls none.")] * len(for_model)
        else:
            written = await write_fixes(for_model, tree, record, settings, request, context)
        for finding, each in zip(for_model, written, strict=True):
            draft.take(each, fixes[finding.number])

        files = draft.files()
        before, after = (
            {path: old or b"" for path, (old, _) in files.items()},
            {p: new for p, (_, new) in files.items()},
        )
        tested = [(fixes[f.number], f.proof) for f in findings if f.proof and f.reproduced and fixes[f.number].by]
        if tested and not dry_run:
            await _run_tests(tested, tree, after, settings, request)
    usage = Usage.total([each.usage for each in written])
    return Fixes(review.id, tree.root, mask(unified_diff(before, after)), list(fixes.values()), usage, files=files)


@dataclass
class _Draft:
    """The fixes so far. Each is made against the working tree as it is, so none may touch another's lines."""

    review: ReviewResult
    tree: Snapshot
    reviewed_commit: Snapshot | None
    contents: dict[str, bytes | None] = field(default_factory=dict)
    splices: dict[str, list[Splice]] = field(default_factory=dict)
    reviewed: dict[str, ReviewedFile] = field(default_factory=dict)

    def settle(self, finding: Finding, fix: Fix) -> bool:
        """Do what needs no model. False if the finding is left for one."""
        if finding.malformed:
            fix.problem = "It is an answer that could not be read."
            return True
        if not (finding.file and finding.code and finding.side == "new" and finding.line):
            return False
        start = self._file(finding.file).start_of(finding)
        if start is None:
            fix.problem = CHANGED
        elif finding.suggestion:
            self._add({finding.file: [suggestion_at(finding, start)]}, fix, "suggestion")
        return start is None or bool(finding.suggestion)

    def take(self, written: Written, fix: Fix) -> None:
        splices = {
            path: SourceFile(self._content(path) or b"").splices_to(SourceFile(data).lines)
            for path, data in written.files.items()
        }
        if written.problem or not any(splices.values()):
            fix.problem = written.problem or "The model changed nothing."
        elif any(self._overwrites_new_work(path, own) for path, own in splices.items()):
            fix.problem = "The model's fix would overwrite lines that have changed since the review."
        else:
            self._add(splices, fix, written.by)

    def files(self) -> dict[str, tuple[bytes | None, bytes]]:
        return {
            path: (self.contents[path], SourceFile(self.contents[path] or b"").spliced(own))
            for path, own in self.splices.items()
        }

    def _add(self, splices: Splices, fix: Fix, by: str) -> None:
        new = {path: [s for s in own if s not in self.splices.get(path, [])] for path, own in splices.items()}
        if any(_collide(a, b) for path, own in new.items() for a in own for b in self.splices.get(path, [])):
            fix.problem = "Another fix changes the same lines. Review again to see whether it still holds."
            return
        try:
            for path, own in new.items():
                SourceFile(self._content(path) or b"").spliced(own)
        except ValueError:
            fix.problem = "The file's encoding cannot hold the fix."
            return
        fix.by = by
        for path, own in new.items():
            self.splices.setdefault(path, []).extend(own)

    def _overwrites_new_work(self, path: str, splices: list[Splice]) -> bool:
        return self._content(path) is not None and any(map(self._file(path).overwrites_new_work, splices))

    def _file(self, path: str) -> ReviewedFile:
        if path not in self.reviewed:
            self.reviewed[path] = ReviewedFile.of(path, self.review, self.reviewed_commit, self._content(path) or b"")
        return self.reviewed[path]

    def _content(self, path: str) -> bytes | None:
        if path not in self.contents:
            self.contents[path] = self.tree.read(path) if self.tree.resolve(path) == path else None
        return self.contents[path]


def _collide(one: Splice, other: Splice) -> bool:
    return one.start == other.start or (one.start < other.end and other.start < one.end)


def _chosen(review: ReviewResult, numbers: list[int], cwd: Path) -> list[Finding]:
    findings = findings_now(review, cwd)
    known = {finding.number: finding for finding in findings if finding.standing != "dismissed"}
    for number in numbers:
        if number not in known:
            choice = f"Choose from: {', '.join(map(str, sorted(known)))}." if known else "It has none."
            raise UsageError(f"Run {review.id} has no open finding {number}. {choice}")
    return [known[number] for number in dict.fromkeys(numbers)] or list(filter(is_kept, findings))


def _reviewed_commit(review: ReviewResult, tree: Snapshot, stack: ExitStack) -> Snapshot | None:
    git, name = repository_at(tree.root), review.change and (review.change.head or review.change.base)
    found = revisions.find(git, name) if git and name else None
    return stack.enter_context(commit(git, found)) if git and found else None


async def _run_tests(
    tested: list[tuple[Fix, Proof]], tree: Snapshot, fixed: Mapping[str, bytes], settings: Settings, request: Request
) -> None:
    """Run each proof's test on a copy of the working tree with all the fixes."""
    try:
        runner = Runner(Sandbox.of(tree.root, optional=request.permissions.shell), settings.proof_timeout)
    except UsageError as error:
        for fix, _ in tested:
            fix.test, fix.test_output = "not run", f"{error} --allow-shell runs it with your own rights."
        return
    runs = await together(runner.test(proof, tree, fixed) for _, proof in tested)
    for (fix, _), done in zip(tested, runs, strict=True):
        fix.test, fix.test_output = "passes" if passed(done) else "fails", shortened(output_of(done))
