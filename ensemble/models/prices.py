"""What tokens cost."""

import re
from datetime import UTC, datetime
from typing import Any

from ensemble.models.calls import Model
from ensemble.models.facts import provider_of, row_of

_MILLION = 1_000_000
_LONG_PROMPT = re.compile(r"(.+)_above_(\d+)k_tokens")


def list_prices(model_id: str) -> tuple[float | None, float | None]:
    """Dollars per million tokens in and out. The catalogue writes 0 for many prices that it does not know."""
    if provider_of(model_id) in ("local", "ollama_chat") and not model_id.endswith("cloud"):
        return 0.0, 0.0
    rates = _rates(model_id, 0)
    if not (rates.get("input_cost_per_token") and rates.get("output_cost_per_token")):
        return None, None
    return round(rates["input_cost_per_token"] * _MILLION, 6), round(rates["output_cost_per_token"] * _MILLION, 6)


def cost_of(
    model: Model,
    input_tokens: int,
    output_tokens: int,
    *,
    cache_read: int = 0,
    cache_written: int = 0,
    at: datetime | None = None,
) -> float | None:
    """US dollars, or None where a price is unknown. Both cache counts are included in `input_tokens`.

    Off-peak rates apply only with `at`, a time in UTC, since a call that is still ahead may miss them.
    """
    if model.input_price is None or model.output_price is None:
        return None
    listed = list_prices(model.id) == (model.input_price, model.output_price)
    rates = _rates(model.id, input_tokens) if listed else {}
    if at and _is_off_peak(rates.get("off_peak_pricing", {}), at):
        rates |= rates["off_peak_pricing"]
    plain = rates.get("input_cost_per_token") or model.input_price / _MILLION
    return float(
        max(0, input_tokens - cache_read - cache_written) * plain
        + cache_read * (rates.get("cache_read_input_token_cost") or plain)
        + cache_written * (rates.get("cache_creation_input_token_cost") or plain)
        + output_tokens * (rates.get("output_cost_per_token") or model.output_price / _MILLION)
    )


def _rates(model_id: str, input_tokens: int) -> dict[str, Any]:
    """The catalogue's row, with the price changes that are due and the higher rates for a prompt of this length."""
    row = dict(row_of(model_id))
    for change in sorted(row.get("scheduled_pricing", ()), key=_start):
        if _start(change) <= datetime.now(UTC):
            row |= change
    rates = dict(row)
    for tier in row.get("tiered_pricing", ()):
        if input_tokens >= tier["range"][0]:
            rates.update(tier)
    for key, rate in row.items():
        if rate and (long := _LONG_PROMPT.fullmatch(key)) and input_tokens > int(long[2]) * 1000:
            rates[long[1]] = rate
    return rates


def _start(change: dict[str, Any]) -> datetime:
    start = datetime.fromisoformat(change["effective_at"])
    return start if start.tzinfo else start.replace(tzinfo=UTC)


def _is_off_peak(pricing: dict[str, Any], at: datetime) -> bool:
    clock = f"{at:%H:%M}"
    for window in pricing.get("windows", ()):
        hours = window["hours_utc"]
        for span in [hours] if isinstance(hours, str) else hours:
            start, end = span.split("-")
            inside = start <= clock < end if start < end else clock >= start or clock < end
            if inside and at.isoweekday() in window.get("weekdays", range(8)):
                return True
    return False
