"""Time, tokens and cost, worded for every format."""

from ensemble.common.wording import count, duration, money
from ensemble.reports.words import joined
from ensemble.results import MemberReport, Result, TextResult, Usage

USAGE_COLUMNS = ("Seat", "Model", "Time", "In", "Cached", "Out", "Reasoning", "Cost", "Note")


def spent(seat: MemberReport) -> str:
    """A seat's tokens and cost so far."""
    tokens = count(seat.input_tokens + seat.output_tokens, "token")
    cost = "cost unknown" if seat.cost is None else money(seat.cost)
    return joined([tokens, cost, _reused(seat)]) if seat.calls else _reused(seat)


def group_total(result: TextResult) -> str:
    """The time and cost of a whole group, chain or delegation."""
    agents, cost = count(len(result.runs), "agent"), f"total cost {money(result.usage.cost)}"
    return joined([f"Run {result.id}", agents, duration(result.seconds), cost]) if result.id else ""


def seats(result: Result) -> list[tuple[str, MemberReport]]:
    """The members and merge models that did any work. Answers read from files did none."""
    everyone = [(seat.name, seat) for seat in result.members]
    everyone += [(f"merge: {seat.name}", seat) for seat in result.mergers]
    everyone += [(f"proof: {seat.name}", seat) for seat in result.provers] if result.kind == "review" else []
    return [(name, seat) for name, seat in everyone if seat.calls or seat.reused or seat.seconds or seat.error]


def usage_table(result: Result) -> list[list[str]]:
    """The header, a row for each seat and the total, without empty columns. Empty if no model was asked."""
    rows = [_usage_row(name, seat.model, seat.seconds, seat, _seat_note(seat)) for name, seat in seats(result)]
    if len(rows) > 1:
        rows.append(_usage_row("total", "", result.seconds, result.usage, ""))
    columns = [column for column in zip(USAGE_COLUMNS, *rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def is_numeric(column: str) -> bool:
    return column not in ("Seat", "Model", "Note")


def _usage_row(name: str, model: str, seconds: float, usage: Usage, note: str) -> list[str]:
    counts = (usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.reasoning_tokens)
    tokens = [f"{number:,}" if number else "" for number in counts]
    return [name, model, duration(seconds) if seconds else "", *tokens, money(usage.cost), note]


def _seat_note(seat: MemberReport) -> str:
    return ", ".join(filter(None, ["failed" if seat.status == "failed" else "", _reused(seat)]))


def _reused(seat: MemberReport) -> str:
    return f"{count(seat.reused, 'answer')} reused" if seat.reused else ""
