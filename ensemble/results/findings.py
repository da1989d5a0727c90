"""A review's finding, with its code, its rulings and its proof."""

import re
from typing import Any, Literal, NamedTuple

from pydantic import computed_field, model_validator

from ensemble.results.common import (
    SEVERITIES,
    Claim,
    Confidence,
    Record,
    Severity,
    Standing,
    is_kept,
)


class Place(Record, frozen=True):
    file: str
    line: int | None = None


class ChangedLine(Record, frozen=True):
    file: str
    line: int
    side: Literal["new", "old"] = "new"
    """Old for a removed line, which counts in the old file."""


class CodeLine(NamedTuple):
    number: int | None
    """In the old file for a removed line, else in the new one."""
    mark: str
    """+, - or a space."""
    text: str

    def __str__(self) -> str:
        return f"{self.number or ''} {self.mark}{self.text}"


class HasCode(Record):
    code_lines: list[CodeLine] = []
    """Stored, but left out of JSON reports, which have `code`."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def code(self) -> str:
        return "\n".join(map(str, self.code_lines))

    @model_validator(mode="before")
    @classmethod
    def _read_code(cls, fields: Any) -> Any:
        """JSON reports and older stored runs have only `code`."""
        if not isinstance(fields, dict) or "code_lines" in fields or not fields.get("code"):
            return fields
        matches = re.finditer(r"^(?:(\d*) ([-+ ]))?(.*)", fields["code"], re.M)
        return fields | {"code_lines": [(each[1] or None, each[2] or " ", each[3]) for each in matches]}


class Excerpt(HasCode):
    file: str


class Wording(Record):
    """A member's own words for a claim that is shown under another's."""

    member: str
    title: str
    detail: str = ""
    fix: str = ""
    file: str | None = None
    line: int | None = None
    severity: Severity = "medium"
    alike: bool = False
    """It plainly says the same as the finding, so reports show only its title."""


class Opinion(Record):
    by: str = ""
    ruling: Standing | None = None
    """None where no ruling could be had; `reason` then says why."""
    severity: Severity | None = None
    reason: str = ""


class Dispute(Record):
    """The arbiter cleared what two members rate as blocking, and no other member agreed."""

    arbiter: Opinion
    second: Opinion


class Proof(Record):
    """What came of trying to reproduce a finding with a test."""

    status: Literal["reproduced", "not_reproduced"] = "not_reproduced"
    reason: str = ""
    command: str = ""
    """Runs the test, from the project's root."""
    test_file: str = ""
    test: str = ""
    """The content of `test_file`."""
    output: str = ""
    """What the command printed on the change."""
    passes_on: Literal["base", "fix"] | None = None
    patch: str = ""
    """The fix, where the test passes on that."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reproduced(self) -> bool:
        return self.status == "reproduced"


class Finding(HasCode, Claim):
    """Its code is the lines around the quote, and is empty if the quote matched nothing."""

    number: int = 0
    """Counts from 1 and stays the same in later reviews. 0 in a member's own answer."""
    since: str = ""
    """The run that first reported it."""
    repeats: int = 0
    """In a member's own answer: the number of the earlier review's confirmed finding that it plainly repeats."""
    file: str | None = None
    line: int | None = None
    end_line: int | None = None
    side: Literal["new", "old"] = "new"
    """Old where the quoted code was removed; the lines then count in the old file."""
    also_at: list[Place] = []
    """Other places with the same cause."""
    caused_by: ChangedLine | None = None
    """For a finding in code that the change did not touch: the changed line that breaks it."""
    severity: Severity = "medium"
    confidence: Confidence | None = None
    quote: str = ""
    fix: str = ""
    suggestion: str = ""
    """Code to replace the whole of lines `line` to `end_line`."""
    part: int = 0
    """The slice of the change in which it was found."""
    cited: list[Excerpt] = []
    """The lines that it names besides those in `code`, for the arbiter."""
    also_said: list[Wording] = []
    dispute: Dispute | None = None
    proof: Proof | None = None
    """None where no proof was asked for."""

    @property
    def needs_ruling(self) -> bool:
        """A member's leftover words start as `low`, and only a model can tell in every language if they are more."""
        return is_kept(self) and not self.repeats and (not self.malformed or self.severity == "low")

    @property
    def reproduced(self) -> bool:
        return bool(self.proof and self.proof.reproduced)

    def blocks(self, fail_on: Severity) -> bool:
        serious = SEVERITIES.index(self.severity) <= SEVERITIES.index(fail_on)
        return serious and is_kept(self)
