"""Where a run's answers come from: members that are asked now, or answers that exist already."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple

from ensemble.engine.slow_member import SlowMemberWatch
from ensemble.events import Answered
from ensemble.members.dispatch import Dispatcher, Seat, ToolFactory, together
from ensemble.members.schemas import ParsedAnswer, S
from ensemble.members.tool_loop import Question
from ensemble.merging.kind import Kind
from ensemble.models.calls import Message
from ensemble.results import Answer, MemberReport, PlanCheck, Skipped, SliceReport, Source


@dataclass(frozen=True)
class Slice:
    """One question that every member gets: a piece of a large change, or the whole task."""

    prompt: str
    identity: str | None = None
    """Stands for the prompt in the cache, where the answer does not depend on all of it."""
    files: list[str] = field(default_factory=list)


class Assignment(ABC, Generic[S]):
    """A task as the members get it, and how their answers are checked against the repository."""

    kind: Kind[Any]
    schema: type[S]
    slices: list[Slice]
    skipped: Sequence[Skipped] = ()
    """The files that the members are not shown."""
    emphases: Sequence[str] = ()
    """For each seat, the words of its own that end every prompt."""

    @abstractmethod
    def ground(self, member: str, index: int, parsed: ParsedAnswer[S]) -> Answer:
        """A member's answer to the slice `index`, as claims."""

    def use_imported(self, answer: Answer) -> None:
        """Take what the arbiter read from a free-form file that came with the task."""


class SliceAnswers(NamedTuple):
    answers: list[Answer]
    report: SliceReport
    arbiters: Sequence[Seat]
    """The seats that may rule on them."""


OnSlow = Callable[[SliceAnswers, str], None]
"""Gets what has arrived, and the name of the slow member that still works."""


@dataclass
class Members:
    """Models that are asked now."""

    assignment: Assignment[Any]
    system: str
    seats: Sequence[Seat]
    tools: ToolFactory
    history: Sequence[Message] = ()
    has_tools: bool = True

    @property
    def kind(self) -> Kind[Any]:
        return self.assignment.kind

    @property
    def reports(self) -> list[MemberReport]:
        return [seat.report for seat in self.seats]

    @property
    def slices(self) -> list[Slice]:
        return self.assignment.slices

    def question(self, index: int, position: int = 0) -> Question[Any]:
        """The slice `index`, as the seat at `position` gets it."""
        asked, emphases = self.slices[index], self.assignment.emphases
        prompt = f"{asked.prompt}\n\n{emphases[position]}" if emphases else asked.prompt
        return Question(self.system, prompt, self.assignment.schema, asked.identity, self.history)

    async def answer(self, index: int, dispatcher: Dispatcher, on_slow: OnSlow) -> SliceAnswers:
        """Ask every member at once. An incomplete answer is kept, but does not count toward the quorum."""
        answers: list[Answer] = []
        failed: set[str] = set()

        def so_far() -> SliceAnswers:
            counted = [seat for seat in self.seats if seat.name not in failed]
            report = SliceReport(files=self.slices[index].files, answered=[seat.name for seat in counted])
            return SliceAnswers(answers, report, counted)

        async def ask(name: str, seat: Seat) -> None:
            question = self.question(index, self.seats.index(seat))
            parsed = await dispatcher.ask(seat, question, self.tools, partial(watch.called, name))
            if parsed and not parsed.void:
                answers.append(self.assignment.ground(seat.name, index, parsed))
                dispatcher.emit(Answered(dispatcher.run_id, answers[-1]))
            if parsed is None or parsed.incomplete_reason:
                failed.add(seat.name)
            watch.ended(name, answered=seat.name not in failed)

        seats = {seat.name: seat for seat in self.seats}  # by their names now, which a stand-in changes
        with closing(SlowMemberWatch(list(seats), lambda name: on_slow(so_far(), seats[name].name))) as watch:
            await together(map(ask, seats, self.seats))
        return so_far()

    def whole_answers(self, by_slice: Sequence[SliceAnswers]) -> list[Answer]:
        """One answer for each member. Renumbers the claims, so that each index counts in the member's whole list."""
        answers = []
        for seat in self.seats:
            if own := [answer for each in by_slice for answer in each.answers if answer.member == seat.name]:
                answers.append(own[0] if len(own) == 1 else _joined(own))
                for index, claim in enumerate(answers[-1].claims):
                    claim.sources = [Source(member=seat.name, index=index)]
        return answers

    def use_imported(self, answer: Answer) -> None:
        self.assignment.use_imported(answer)


@dataclass
class GivenAnswers:
    """Answers from files or from a stored run."""

    kind: Kind[Any]
    answers: list[Answer]
    reports: list[MemberReport]
    slices: list[SliceReport]
    seats: Sequence[Seat]
    """The models that may rule on them."""
    ground: Callable[[Answer], None]

    def answers_to(self, index: int) -> list[Answer]:
        if len(self.slices) == 1:
            return self.answers
        own = [Answer(member=a.member, findings=[f for f in a.findings if f.part == index]) for a in self.answers]
        return [answer for answer in own if answer.findings or answer.member in self.slices[index].answered]

    async def answer(self, index: int, dispatcher: Dispatcher, on_slow: OnSlow) -> SliceAnswers:
        return SliceAnswers(self.answers_to(index), self.slices[index], self.seats)

    def whole_answers(self, by_slice: Sequence[SliceAnswers]) -> list[Answer]:
        return self.answers

    def use_imported(self, answer: Answer) -> None:
        self.ground(answer)
        self.answers = [answer if each.member == answer.member else each for each in self.answers]


Panel = Members | GivenAnswers


def _joined(answers: list[Answer]) -> Answer:
    checks = [answer.plan_check for answer in answers if answer.plan_check]
    whole_check = PlanCheck(
        steps=[step for check in checks for step in check.steps],
        unplanned=[work for check in checks for work in check.unplanned],
    )
    return Answer(
        member=answers[0].member,
        findings=[finding for answer in answers for finding in answer.findings],
        plan_check=whole_check if checks else None,
        beside=list(dict.fromkeys(words for answer in answers for words in answer.beside)),
        raw="\n\n".join(answer.raw for answer in answers if answer.raw) or None,
    )
