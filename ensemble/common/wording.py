"""Numbers and lists as text. It imports nothing heavy, so that quick commands can use it."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else "{}m {:02}s".format(*divmod(round(seconds), 60))


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"
