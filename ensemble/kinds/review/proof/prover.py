"""Has a model write a test for each finding that would block, and gives each finding the outcome."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import Field

from ensemble import limits
from ensemble.common.wording import count
from ensemble.engine.flow import Job
from ensemble.events import Notice
from ensemble.kinds.review.kind import ReviewKind
from ensemble.kinds.review.patches import Replacement
from ensemble.kinds.review.proof.checking import Checker, shortened
from ensemble.kinds.review.proof.copies import output_of
from ensemble.kinds.review.proof.excerpts import excerpts
from ensemble.kinds.review.proof.standing import not_fixed, to_prove, with_proofs
from ensemble.members.dispatch import Dispatcher, Seat, seat_members, together
from ensemble.members.schemas import Hint, Schema
from ensemble.members.tool_loop import Question
from ensemble.results import Finding, MemberReport, Proof, ReviewResult, Usage
from ensemble.tools.context import ToolArguments
from ensemble.tools.tool import Tool
from ensemble.tools.toolset import Toolset

_ATTEMPTS = 2


class Reproduction(Schema):
    path: str = ""
    content: str = ""
    command: str
    edits: Annotated[list[Replacement] | None, Hint] = None
    reason: str = ""

    @property
    def proof(self) -> Proof:
        test_file = self.path.strip().removeprefix("./") if self.content.strip() else ""
        return Proof(command=self.command.strip(), test_file=test_file, test=self.content if test_file else "")


class _Command(ToolArguments):
    command: str = Field(min_length=1, max_length=limits.TOOL_OUTPUT_CHARS)
    old: bool = False


@dataclass(frozen=True)
class Prover:
    checker: Checker
    job: Job
    dispatcher: Dispatcher

    @property
    def kind(self) -> ReviewKind:
        return cast(ReviewKind, self.job.panel.kind)

    async def prove(self, result: ReviewResult) -> ReviewResult:
        """The result with a proof for each finding that would block. A failure to prove changes no standing."""
        still_there = await together(self.checker.still_fails(each) for each in result.fixed)
        result = not_fixed(result, list(compress(result.fixed, still_there)))
        findings = to_prove(result, self.kind.dismissals)
        tried, rest = findings[: limits.PROOFS], findings[limits.PROOFS :]
        if tried:
            self.dispatcher.emit(Notice(f"Trying to reproduce {count(len(tried), 'finding')}."))
        reports: list[MemberReport] = []
        proofs = await together(self._proof_of(finding, reports) for finding in tried)
        proofs += [Proof(reason=f"It was not tried: a review tries at most {limits.PROOFS} findings.")] * len(rest)
        proven = [each.model_copy(update={"proof": proof}) for each, proof in zip(findings, proofs, strict=True)]
        spent = {"provers": reports, "usage": Usage.total([result.usage, *reports]), "seconds": self.dispatcher.elapsed}
        return with_proofs(result, proven).model_copy(update=spent)

    @property
    def _writers(self) -> list[Seat]:
        """Those whose models may write a test, in turn: the arbiter, then the members that answered."""
        members = [seat for seat in self.job.panel.seats if seat.report.status == "ok"]
        return [*seat_members([self.job.arbiter] if self.job.arbiter else []), *members]

    async def _proof_of(self, finding: Finding, reports: list[MemberReport]) -> Proof:
        if self.checker.change.snapshot.truncated:
            return Proof(reason="It was not tried: the project's files could not all be copied.")
        proof = Proof(reason="No model was left to write a test.")
        for member in self._writers[:_ATTEMPTS]:
            seat = Seat.of(member.model, "proof", f"{member.name} for finding {finding.number}")
            reports.append(seat.report)
            try:
                if written := await self._written_by(seat, finding):
                    return written
            except OSError as error:
                return Proof(reason=f"The test could not be run: {error.strerror}.")
            proof = Proof(reason=f"No test was written: {seat.report.error}")
        return proof

    async def _written_by(self, seat: Seat, finding: Finding) -> Proof | None:
        """The outcome of the seat's last test, or None if it gave no answer. It learns why its first did not count."""
        proof, last = None, None
        for _ in range(_ATTEMPTS):
            parsed = await self.dispatcher.ask(seat, self._question(finding, proof), self._tools)
            if not parsed or parsed.incomplete_reason or parsed.value == last:
                break
            last = parsed.value
            if not last.proof.command:
                return proof or Proof(reason=f"No test was written: {last.reason[:500] or 'no reason was given.'}")
            proof = await self.checker.check(finding, last.proof, last.edits or [])
            if proof.reproduced:
                break
        return proof

    def _question(self, finding: Finding, rejected: Proof | None) -> Question[Reproduction]:
        render, change = self.dispatcher.prompts.render, self.kind.change
        patches = list(excerpts(finding, change.files)) if change else []
        system = render("proof/system", seconds=self.checker.runner.seconds, has_base=bool(self.checker.base))
        prompt = render("proof/finding", finding=finding, patches=patches, rejected=rejected)
        return Question(system, prompt, Reproduction)

    @asynccontextmanager
    async def _tools(self) -> AsyncIterator[Toolset]:
        """The reading tools, and a shell in scratch copies of both sides. Nothing done there reaches the engine's."""
        reading = self.kind.tools() if self.kind.tools else nullcontext(Toolset([]))
        copy, base = self.checker.runner.copy, self.checker.base
        async with (
            reading as toolset,
            copy(self.checker.change.snapshot, {}) as new,
            copy(base, {}) if base else nullcontext() as old,
        ):
            description = self.dispatcher.prompts.render("proof/bash", has_base=bool(base))
            bash = Tool("bash", description, _Command.parameters(), partial(self._bash, new, old), repeatable=False)
            yield Toolset([*toolset.tools, bash])

    async def _bash(self, new: Path, old: Path | None, arguments: Mapping[str, Any]) -> str:
        say, runner = partial(self.dispatcher.prompts.render, "tools/answers"), self.checker.runner
        try:
            asked = _Command.model_validate(arguments)
            if not (scratch := old if asked.old else new):
                return say(phrase="no_history")
            done = await runner.sandbox.run(asked.command, scratch, runner.seconds)
        except (OSError, ValueError) as error:
            return say(phrase="failed", cause=error)
        status = say(phrase="timed_out" if done.timed_out else "exited", seconds=runner.seconds, code=done.code)
        return f"{shortened(output_of(done), limits.TOOL_OUTPUT_CHARS // 2)}\n{status}".lstrip("\n")
