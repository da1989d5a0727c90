"""Dollars as text. Apart from spending.py, whose imports would slow the listing of runs."""


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"
