"""Decides whether a test reproduces a finding, by running it on fresh copies.

It must fail on the change, and pass on the base or with a fix. A test that only searches the source, or looks at
which files exist, does that too. So three control runs follow, which only a test that runs the code gets through.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from ensemble import limits
from ensemble.common.processes import Finished
from ensemble.kinds.review.patches import Replacement, replaced, suggested, unified_diff
from ensemble.kinds.review.proof.copies import Contents, Runner, output_of
from ensemble.kinds.review.proof.failures import why_no_failure
from ensemble.repo.change.change import Change
from ensemble.repo.secrets.mask import mask
from ensemble.repo.snapshot import Snapshot
from ensemble.results import Finding, Proof

_INSPECTS_CODE = re.compile(r"\bgetsource|\b__code__\b|\bdis\.(dis|Bytecode|get_instructions)\b")
_COMMENTS = {
    b"# ": "py pyi rb sh bash pl r ex exs yaml yml toml",
    b"// ": "js jsx mjs cjs ts tsx mts cts go rs c h cc cpp hpp java kt swift cs scala dart zig",
    b"-- ": "lua sql hs",
}
_SYNTAX_ERROR = b")]} "


class _Sound(NamedTuple):
    """A version of the code that should not have the defect."""

    name: Literal["base", "fix"]
    snapshot: Snapshot
    changed: Contents = {}

    def files(self, paths: Sequence[str]) -> dict[str, bytes]:
        return {**_plain_files(self.snapshot, paths), **{p: self.changed[p] for p in paths if p in self.changed}}


@dataclass(frozen=True)
class Checker:
    change: Change
    base: Snapshot | None
    runner: Runner

    async def check(self, finding: Finding, proof: Proof, edits: Sequence[Replacement] = ()) -> Proof:
        """The proof with what running it showed. `edits` are a fix to try, besides the finding's own suggestion."""
        if reason := self._why_unfit(proof):
            return proof.model_copy(update={"reason": reason})
        failed = await self.runner.test(proof, self.change.snapshot, {})
        output = output_of(failed)
        from_root = output.replace(f"{self.runner.sandbox.checkout}/", "")  # a report may be posted
        proof = proof.model_copy(update={"output": shortened(from_root)})
        if reason := why_no_failure(failed, output, proof.test_file):
            return proof.model_copy(update={"reason": reason})

        reason = "The test fails on the change, but passes neither on the base nor with a proposed fix."
        for sound in self._sound_versions(finding, edits):
            if not passed(await self.runner.test(proof, sound.snapshot, sound.changed)):
                continue
            if not (reason := await self._why_unfounded(finding, proof, sound, output)):
                where = "on the base" if sound.name == "base" else "with the proposed fix"
                patch = mask(unified_diff(_plain_files(sound.snapshot, list(sound.changed)), sound.changed))
                reason = f"The test fails on the change, and passes {where}."
                return proof.model_copy(
                    update={"status": "reproduced", "reason": reason, "passes_on": sound.name, "patch": patch}
                )
        return proof.model_copy(update={"reason": reason})

    async def still_fails(self, finding: Finding) -> bool:
        """Whether the test that reproduced a finding in an earlier review still fails by its own check."""
        if not (finding.proof and finding.reproduced) or self._why_unfit(finding.proof):
            return False
        done = await self.runner.test(finding.proof, self.change.snapshot, {})
        return not why_no_failure(done, output_of(done), finding.proof.test_file)

    def _why_unfit(self, proof: Proof) -> str | None:
        if not proof.command or "\0" in proof.command:
            return "No command was given that runs a test."
        sides = [self.change.snapshot, *filter(None, [self.base])]
        if proof.test_file and not all(_is_free(side, proof.test_file) for side in sides):
            return "The test is not a new file inside the project."
        if _INSPECTS_CODE.search(proof.test + proof.command):
            return "The test inspects the code instead of running it."
        return None

    def _sound_versions(self, finding: Finding, edits: Sequence[Replacement]) -> Iterator[_Sound]:
        snapshot = self.change.snapshot
        if self.base:
            yield _Sound("base", self.base)
        if fixed := suggested(finding, snapshot):
            yield _Sound("fix", snapshot, fixed)
        with suppress(ValueError):  # edits that do not apply are no fix
            if (fixed := replaced(edits, snapshot)) and fixed.keys() <= {*_named(finding), *self._changed_paths}:
                yield _Sound("fix", snapshot, fixed)

    async def _why_unfounded(self, finding: Finding, proof: Proof, sound: _Sound, output: str) -> str:
        """Do the control runs. Empty if the test gets through them all."""
        differing = list(sound.changed) or self._changed_paths
        good, bad = sound.files(differing), _plain_files(self.change.snapshot, differing)

        # With a syntax error in the finding's file, a test that runs this file must fail, and in another way.
        broken = {path: _SYNTAX_ERROR + data for path, data in (sound.files(_named(finding)) or good).items()}
        done = await self.runner.test(proof, sound.snapshot, {**sound.changed, **broken})
        if passed(done):
            return "The test does not run the code that the finding is about."
        if output_of(done) == output:
            return "The test fails in the same words when the code does not even load."

        # With each side's lines added to the other as comments, a search finds the same text in both.
        done = await self.runner.test(proof, self.change.snapshot, _with_comments(bad, good))
        if why_no_failure(done, output_of(done), proof.test_file) or not passed(
            await self.runner.test(proof, sound.snapshot, {**sound.changed, **_with_comments(good, bad)})
        ):
            return "The test's result changes from run to run, or with the comments in the source."
        return ""

    @property
    def _changed_paths(self) -> list[str]:
        return [path for file in self.change.files for path in (file.path, file.old_path) if path]


def passed(done: Finished) -> bool:
    return done.code == 0 and not done.timed_out


def shortened(output: str, limit: int = limits.PROOF_OUTPUT_CHARS) -> str:
    return output if len(output) <= limit else f"{output[: limit // 2]}\n…\n{output[-limit // 2 :]}"


def _named(finding: Finding) -> list[str]:
    return [path for path in (finding.file, *(place.file for place in finding.also_at)) if path]


def _plain_files(snapshot: Snapshot, paths: Sequence[str]) -> dict[str, bytes]:
    return dict(snapshot.contents(path for path in paths if snapshot.resolve(path) == path))


def _is_free(snapshot: Snapshot, path: str) -> bool:
    """Whether a file can be added at this path without replacing anything."""
    place = PurePosixPath(path)
    if snapshot.resolve(path) != path or ".git" in path.lower().split("/") or snapshot.under(path):
        return False
    return {path, *map(str, place.parents)}.isdisjoint(snapshot.under(""))


def _with_comments(own: Contents, other: Contents) -> dict[str, bytes]:
    """The files of `own`, each followed by the lines that only `other` has, as comments."""
    files = {}
    for path in own.keys() & other.keys():
        extension, known = PurePosixPath(path).suffix[1:].lower(), set(own[path].splitlines())
        for mark, extensions in _COMMENTS.items():
            if extension in extensions.split() and b"\0" not in own[path]:
                comments = [mark + line + b"\n" for line in other[path].splitlines() if line not in known]
                files[path] = own[path] + b"\n" + b"".join(comments)
    return files
