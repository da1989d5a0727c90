"""Defines a benchmark's report, which is also its JSON output."""

from pydantic import Field

from ensemble.bench.bootstrap import Difference
from ensemble.bench.trial import Role
from ensemble.results import Record


class Row(Record):
    """One member, baseline or strategy. Time, tokens and cost are per case, and None if unknown."""

    name: str
    role: Role
    cases: int
    failed: int
    """The cases on which it gave no result of its own. They are not in its figures."""
    measures: dict[str, float | None]
    seconds: float | None
    tokens: float | None
    cost: float | None
    unique: int | None = None
    """A member's known bugs or vital steps that no other member had."""
    unique_per_dollar: float | None = None
    versus_best: Difference | None = None
    versus_even: Difference | None = None
    """The grader's preference, less the 50% of an even match."""


class Table(Record):
    name: str
    members: list[str] = []
    best_member: str | None = None
    rows: list[Row]


class Comparison(Record):
    first: str
    second: str
    difference: Difference


class Report(Record):
    version: int = Field(1, alias="schema")
    kind: str
    live: bool
    cases: int
    quality: str
    """The measure by which rows are compared."""
    problems: list[str]
    notes: list[str]
    not_measured: dict[str, str]
    panels: list[Table]
    overall: Table | None
    """The table across panels, if there are several."""
    comparisons: list[Comparison]

    @property
    def tables(self) -> list[Table]:
        return [*filter(None, [self.overall]), *self.panels]
