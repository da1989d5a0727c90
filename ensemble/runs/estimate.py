"""What a run is likely to cost, and whether it may start."""

from collections.abc import Iterable, Sequence
from contextlib import closing

from ensemble.config import Settings
from ensemble.engine.panel import Members
from ensemble.errors import UsageError
from ensemble.events import Notice
from ensemble.members.cache import Cache
from ensemble.members.dispatch import answer_key
from ensemble.merging.strategies import calls_of
from ensemble.models.calls import Model, estimate_tokens
from ensemble.models.prices import cost_of
from ensemble.models.programs import preset_of
from ensemble.results import Usage
from ensemble.runs.context import RunContext
from ensemble.runs.prepare import Prepared
from ensemble.store.store import Store

ANSWER_TOKENS = 3_000
"""Assumed for each answer, thinking included."""
_TOOL_LOOP_CALLS = 2
_TOOL_LOOP_PROMPTS = 3
"""A member with tools is sent about this many times its first prompt, over all its turns."""
_CLAIM_TOKENS = 1_000
_MERGE_CONTEXT_TOKENS = 9_000
_PROOF_TOKENS = 3_000
_PROOFS = 3
"""Assumed, as the findings are not known yet."""


class _ProgramCall(Usage):
    """A call that draws on a subscription, whose allowance is in tokens and not in dollars."""


def estimate_call(model: Model, prompt_tokens: int) -> Usage:
    output = min(ANSWER_TOKENS, model.max_output_tokens)
    call = _ProgramCall if model.command else Usage
    return call(calls=1, input_tokens=prompt_tokens, output_tokens=output, cost=cost_of(model, prompt_tokens, output))


def _estimate_member(model: Model, prompt_tokens: int, has_tools: bool) -> Usage:
    if not (has_tools and (model.takes_tools or preset_of(model))):
        return estimate_call(model, prompt_tokens)
    return estimate_call(model, prompt_tokens * _TOOL_LOOP_PROMPTS).model_copy(update={"calls": _TOOL_LOOP_CALLS})


def estimate_merge(strategy: str, arbiter: Model | None, members: Sequence[Model], tokens: int) -> list[Usage]:
    """The calls that the strategy declares, for one slice whose claims and code take `tokens`."""
    calls = calls_of(strategy)
    asked = [*filter(None, [arbiter]), *members][:1] * calls.arbiter + list(members) * calls.each_member
    return [estimate_call(model, tokens) for model in asked]


def estimate(prepared: Prepared) -> list[Usage]:
    """The calls ahead, less those that the cache holds for certain."""
    job, panel = prepared.job, prepared.job.panel
    models = [seat.model for seat in panel.seats]
    readers = prepared.readers
    calls = [estimate_call(readers[0], n) for n in [text.prompt_tokens(readers) for text in prepared.setup.free_texts]]
    if not prepared.models:
        return calls
    if not isinstance(panel, Members):
        for index in range(len(panel.slices)):
            said = estimate_tokens("".join(answer.model_dump_json() for answer in panel.answers_to(index)))
            calls += estimate_merge(job.strategy, job.arbiter, models, said)
        return calls
    with closing(Store(warn=lambda problem: None)) as store:  # the run itself reports a store that cannot be used
        cache = Cache(store, prepared.cache_scope, prepared.setup.request.fresh)
        rulings = 2 if job.may_rule_early(prepared.settings) else 1
        for question in map(panel.question, range(len(panel.slices))):
            tokens = estimate_tokens(question.system + question.prompt)
            unanswered = [seat.model for seat in panel.seats if not cache.holds(answer_key(seat, question))]
            calls += [_estimate_member(model, tokens, panel.has_tools) for model in unanswered]
            if unanswered and (len(models) > 1 or panel.kind.is_gate):
                said = min(tokens, _MERGE_CONTEXT_TOKENS) + _CLAIM_TOKENS * len(models)
                calls += estimate_merge(job.strategy, job.arbiter, models, said) * rulings
    if calls and len(panel.slices) > 1 and job.strategy == "judge":  # the call that joins the slices' findings
        calls += estimate_merge(job.strategy, job.arbiter, models, _MERGE_CONTEXT_TOKENS)
    if job.strategy != "vote":
        calls += estimate_merge("judge", job.arbiter, models, _MERGE_CONTEXT_TOKENS) * panel.kind.follow_up_calls()
    if prepared.setup.request.prove and models:
        calls += [_estimate_member(job.arbiter or models[0], _PROOF_TOKENS, has_tools=True)] * _PROOFS
    return calls


def check_spending(calls: Sequence[Usage], models: Iterable[Model], settings: Settings, context: RunContext) -> None:
    # A preset gets no key, so it spends a subscription's allowance and no dollars.
    billed = [model for model in models if not preset_of(model)]
    unpriced = ", ".join(dict.fromkeys(model.name for model in billed if cost_of(model, 1, 1) is None))
    if unpriced and settings.budget is not None:
        raise UsageError(
            f"The budget cannot be held, as the price of {unpriced} is unknown."
            " Set input_price and output_price under model_settings in your config, or drop --budget."
        )
    if unpriced and calls:
        context.emit(Notice(f"The price of {unpriced} is unknown, so the cost cannot be estimated."))
    _check_subscriptions(calls, settings, context)
    dollars = sum(call.cost or 0 for call in calls)
    users_own_cap = settings.budget is not None and "budget" not in settings.untrusted
    if dollars <= settings.confirm_above or users_own_cap:
        return
    warning = f"This run is estimated at ${dollars:.2f}, above the ${settings.confirm_above:.2f} of confirm_above."
    if not (context.confirm and context.confirm(warning)):
        raise UsageError(f"{warning} Nothing was spent. Pass --yes or --budget, or raise confirm_above in your config.")


def _check_subscriptions(calls: Sequence[Usage], settings: Settings, context: RunContext) -> None:
    tokens = sum(call.input_tokens + call.output_tokens for call in calls if isinstance(call, _ProgramCall))
    if tokens <= settings.confirm_above_tokens:
        return
    warning = (
        f"This run would take about {round(tokens, -3):,} tokens from your subscriptions,"
        f" above the {settings.confirm_above_tokens:,} of confirm_above_tokens."
    )
    if not (context.confirm and context.confirm(warning)):
        raise UsageError(f"{warning} Nothing was spent. Pass --yes, or raise confirm_above_tokens in your config.")
