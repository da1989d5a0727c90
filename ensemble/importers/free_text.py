"""The arbiter reads an answer of no exact form. It cites each item's lines, and code checks that against the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Annotated, Any, Literal

from ensemble.common.wording import count
from ensemble.config import Lower
from ensemble.errors import UsageError
from ensemble.events import Notice
from ensemble.importers.claims import AnswerKind, answer_from, numbered
from ensemble.members.dispatch import Dispatcher, Seat, seat_members
from ensemble.members.schemas import AnyWord, Hint, Lines, Schema, Title
from ensemble.members.tool_loop import Question
from ensemble.models.calls import Model, estimate_tokens
from ensemble.repo.secrets.mask import mask
from ensemble.results import Answer, MemberReport, Problem, Severity

NOUNS = {"review": "finding", "plan": "step"}
_PROMPT_TOKENS = 700
_SHOWN_CHARS = 300


class Cited(Schema):
    source_start: int = 0
    source_end: int = 0
    source_quote: str = ""


class CitedFinding(Cited):
    title: Title
    detail: str = ""
    file: str = ""
    line: Annotated[int | None, Hint] = None
    severity: Annotated[Severity, AnyWord]
    fix: str = ""


class CitedStep(Cited):
    id: str = ""
    title: Title
    detail: str = ""
    files: Lines = []
    depends_on: Lines = []
    verify: str = ""


class Unused(Schema):
    source_start: int
    source_end: int
    holds: Annotated[Literal["failure", "withdrawn", "other"], Lower]


class ReviewExtract(Schema):
    findings: list[CitedFinding]
    unused: list[Unused] = []


class PlanExtract(Schema):
    steps: list[CitedStep]
    risks: Lines = []
    questions: Lines = []
    unused: list[Unused] = []


@dataclass
class Extraction:
    answer: Answer
    problem: Problem | None = None
    """Why the answer may lack something that the text says."""
    notes: list[str] = field(default_factory=list)
    readers: list[MemberReport] = field(default_factory=list)


@dataclass(frozen=True)
class FreeText:
    kind: AnswerKind
    member: str
    origin: str
    text: str
    reason: str
    """Why code cannot read it."""

    @property
    def notice(self) -> str:
        return f"{self.origin} has no exact form, so the arbiter reads it."

    def prompt_tokens(self, models: Sequence[Model]) -> int:
        """The size of the call that reads it. Raises UsageError if there is no model to make it."""
        if not models:
            key = f"{NOUNS[self.kind]}s"
            raise UsageError(
                f"{self.origin} has no exact form: {mask(self.reason)}. It takes a model, and `vote` calls none."
                f' Use --strategy judge with a model, or save it as a plain list or {{"{key}": [{{"title": "..."}}]}}.'
            )
        model, tokens = models[0], estimate_tokens(self._numbered()) + _PROMPT_TOKENS
        if tokens > model.context_window - model.max_output_tokens:
            raise UsageError(
                f"{self.origin} has no exact form, and its {tokens:,} tokens do not fit the window of {model.name}."
                " Split it, save it as JSON, or choose another --arbiter."
            )
        return tokens

    async def read(self, dispatcher: Dispatcher, models: Sequence[Model]) -> Extraction:
        """Asks each model in turn until one accounts for every line. Otherwise gives the fullest attempt."""
        attempts: list[Extraction] = []

        def check(extract: ReviewExtract | PlanExtract) -> None:
            attempts.append(self._checked(extract))
            if problem := attempts[-1].problem:  # so it is asked once more, and never cached
                raise ValueError(problem.text)

        render, schema = dispatcher.prompts.render, ReviewExtract if self.kind == "review" else PlanExtract
        material = render("import/material", text=self._numbered())
        question: Question[Any] = Question(render(f"import/{self.kind}"), material, schema, check=check)
        reports = []
        for seat in seat_members(list({model.name: model for model in models}.values())):
            reader = Seat.of(seat.model, "merge", f"{seat.name} reading {self.member}")
            reports.append(reader.report)
            reply = await dispatcher.ask(reader, question)
            if reply and not reply.incomplete_reason:
                best = self._checked(reply.value)
                if not best.answer.claims:
                    doubt = f"That {self.origin} holds no finding is one model's word. The notes show what it says."
                    best.problem = Problem(doubt)
                break
        else:
            nothing = Extraction(Answer(member=self.member, raw=mask(self.text)))
            best = max(attempts, key=lambda attempt: len(attempt.answer.claims), default=nothing)
            cause = (best.problem.text if best.problem else reports[-1].error or "").rstrip(".")
            best.problem = Problem(
                f"{self.origin} was not fully read: {cause}. Check it, or try another --arbiter.", True
            )
        read = count(len(best.answer.claims), NOUNS[self.kind])
        best.notes.insert(0, f"Read {read} from {self.origin}, with {seat.name}.")
        best.readers = reports
        dispatcher.emit(Notice(best.notes[0]))
        return best

    def _lines(self) -> list[str]:
        return re.split(r"\r\n?|\n", mask(self.text))

    def _numbered(self) -> str:
        return "\n".join(f"{number}| {line}" for number, line in enumerate(self._lines(), 1))

    def _checked(self, extract: ReviewExtract | PlanExtract) -> Extraction:
        lines = self._lines()
        left = {number for number, line in enumerate(lines, 1) if _words(line)}
        items, problems, notes = [], [], []
        for item in extract.findings if isinstance(extract, ReviewExtract) else extract.steps:
            cited, quote = _span(item, lines), _words(item.source_quote)
            if quote and quote in _words(" ".join(lines[number - 1] for number in cited)):
                items.append(item.model_dump())
                left -= set(cited)
            else:
                problems.append(f'the quote of "{item.title[:80]}" is not in the lines that it cites')
        for unused in extract.unused:
            if rest := [number for number in _span(unused, lines) if number in left]:
                left -= set(rest)
                if unused.holds == "failure":
                    problems.append(f"it tells of a failure, in {_shown(rest, lines)}")
                else:
                    label = "Withdrawn in" if unused.holds == "withdrawn" else "Not used from"
                    notes.append(f"{label} {self.origin}, {_shown(rest, lines)}")
        if left:
            problems.append(f"nothing accounts for {_shown(sorted(left), lines)}")
        answer = numbered(answer_from(self.kind, items), self.member)
        answer.raw = "\n".join(lines)
        if isinstance(extract, PlanExtract):
            answer.risks, answer.questions = extract.risks, extract.questions
            problems += [] if items else ["it gave no steps"]
        return Extraction(answer, Problem("; ".join(problems)) if problems else None, notes)


def _span(cited: Cited | Unused, lines: list[str]) -> range:
    """Empty for lines that the text does not have."""
    start, end = cited.source_start, cited.source_end
    return range(start, end + 1) if start >= 1 and end <= len(lines) else range(0)


def _words(text: str) -> str:
    """A quote may differ from its source in markup and spacing."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _shown(numbers: list[int], lines: list[str]) -> str:
    where = f"line {numbers[0]}" if len(numbers) == 1 else f"lines {numbers[0]}-{numbers[-1]}"
    text = " ".join(lines[number - 1] for number in numbers)
    return f'{where}: "{shorten(text, _SHOWN_CHARS, placeholder=" …")}"'
