"""What a run is likely to cost, and whether it may start."""

from collections.abc import Iterable, Sequence

from ensemble.config import Settings
from ensemble.errors import UsageError
from ensemble.events import Notice
from ensemble.models.calls import Model, estimate_tokens
from ensemble.models.prices import cost_of
from ensemble.results import Usage
from ensemble.runs.context import RunContext

ANSWER_TOKENS = 3_000
"""Assumed for each answer, thinking included. Tool calls are not foreseen."""
_CLAIM_TOKENS = 1_000
_MERGE_CONTEXT_TOKENS = 9_000


def estimate_call(model: Model, prompt_tokens: int) -> Usage:
    output = min(ANSWER_TOKENS, model.max_output_tokens)
    return Usage(calls=1, input_tokens=prompt_tokens, output_tokens=output, cost=cost_of(model, prompt_tokens, output))


def estimate_part(
    prompt: str, unanswered: Iterable[Model], members: Sequence[Model], arbiter: Model | None, strategy: str
) -> list[Usage]:
    """The calls of the members that have not answered yet, and those of the merge."""
    tokens = estimate_tokens(prompt)
    calls = [estimate_call(model, tokens) for model in unanswered]
    if not calls or strategy == "vote":
        return calls
    merging = [arbiter or members[0], *(members if strategy == "council" else ())]
    merge_tokens = min(tokens, _MERGE_CONTEXT_TOKENS) + _CLAIM_TOKENS * len(members)
    return calls + [estimate_call(model, merge_tokens) for model in merging]


def check_spending(calls: Sequence[Usage], models: Iterable[Model], settings: Settings, context: RunContext) -> None:
    unpriced = ", ".join(dict.fromkeys(model.name for model in models if cost_of(model, 1, 1) is None))
    if unpriced and settings.budget is not None:
        raise UsageError(
            f"The budget cannot be held, as the price of {unpriced} is unknown."
            " Set input_price and output_price under model_settings in your config, or drop --budget."
        )
    if unpriced and calls:
        context.emit(Notice(f"The price of {unpriced} is unknown, so the cost cannot be estimated."))
    dollars = sum(call.cost or 0 for call in calls)
    users_own_cap = settings.budget is not None and "budget" not in settings.untrusted
    if dollars <= settings.confirm_above or users_own_cap:
        return
    warning = f"This run is estimated at ${dollars:.2f}, above the ${settings.confirm_above:.2f} of confirm_above."
    if not (context.confirm and context.confirm(warning)):
        raise UsageError(f"{warning} Nothing was spent. Pass --yes or --budget, or raise confirm_above in your config.")
