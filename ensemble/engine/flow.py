"""The engine: dispatch to the members, ground their answers, merge, account, assemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, starmap
from typing import Any

from ensemble.engine.answers import join_parts, split_parts
from ensemble.events import Answered
from ensemble.members.dispatch import Dispatcher, Seat, ToolFactory, together
from ensemble.members.tool_loop import Question
from ensemble.merging.kind import Assignment, PartMerge
from ensemble.merging.merger import Merger
from ensemble.models.calls import Message
from ensemble.results import Answer, PartReport, Result


@dataclass(frozen=True)
class Job:
    assignment: Assignment[Any, Any]
    system: str
    members: Sequence[Seat]
    equip: ToolFactory
    history: Sequence[Message] = ()

    @property
    def questions(self) -> list[Question[Any]]:
        schema = self.assignment.schema
        return [Question(self.system, p.prompt, schema, p.identity, self.history) for p in self.assignment.parts]


async def run(job: Job, merger: Merger, dispatcher: Dispatcher) -> Result:
    result: Result = job.assignment.result
    result.members = [seat.report for seat in job.members]
    result.parts = [PartReport(files=part.files) for part in job.assignment.parts]

    async def run_part(part: int, question: Question[Any]) -> PartMerge:
        answers: list[Answer] = []

        async def ask(seat: Seat) -> bool:
            parsed = await dispatcher.ask(seat, question, job.equip)
            if parsed and not parsed.void:
                answers.append(job.assignment.ground(seat.name, part, parsed))
                dispatcher.emit(Answered(dispatcher.run_id, answers[-1]))
            return parsed is not None and not parsed.incomplete_reason

        counted = list(compress(job.members, await together(map(ask, job.members))))
        result.parts[part].answered = [seat.name for seat in counted]
        return await merger.merge(answers, counted)

    merges = await together(starmap(run_part, enumerate(job.questions)))
    result.answers = join_parts([docket for docket, _ in merges], [seat.name for seat in job.members])
    return await merger.finish(merges)


async def merge(result: Result, merger: Merger, seats: Sequence[Seat]) -> Result:
    """Merge the answers that a result already holds; `seats` may arbitrate."""
    parts = split_parts(result)
    return await merger.finish(await together(merger.merge(answers, seats) for answers in parts))
