"""Calls a model within the budget, with retries and fallbacks. A call ends in one reply or one ModelError."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ensemble.common.templates import Prompts
from ensemble.errors import ModelError
from ensemble.models import client, local, programs
from ensemble.models.budget import Budget
from ensemble.models.calls import Model, ModelCall, Reply, estimate_tokens
from ensemble.models.facts import provider_of
from ensemble.models.failures import Failure, translated
from ensemble.models.keys import key_problem
from ensemble.models.prices import cost_of
from ensemble.models.replies import CutOff, check_size, read_reply, read_usage
from ensemble.models.requests import Abilities, build_request, estimate_input, known_abilities, without_rejected
from ensemble.models.retries import Retries
from ensemble.results import Usage

_SHORTEST_USEFUL_REPLY = 1024


def preload() -> None:
    """Import litellm now, which takes over a second, and not at the first call."""
    client.load()


@dataclass
class _Exchange:
    """The state of one call, kept across its attempts."""

    model: Model
    call: ModelCall
    usage: Usage
    note: Callable[[str], None]
    able: Abilities
    least_tokens: int
    cut_text: str = ""
    """The text of an earlier reply that was cut off to fit the budget."""


class Gateway:
    """Makes one run's calls, and remembers which parameters each model rejected."""

    def __init__(self, prompts: Prompts, budget: Budget | float | None) -> None:
        self._prompts = prompts
        self.budget = budget if isinstance(budget, Budget) else Budget(budget)
        self._learnt: dict[Model, Abilities] = {}
        self._retries: defaultdict[tuple[str, str | None], Retries] = defaultdict(Retries)

    async def prepare(self, model: Model) -> None:
        """Loads litellm and any local weights, so that this does not count against a member's deadline."""
        if not model.command:
            client.load()
            if provider_of(model.id) == "local":
                await local.load(model)

    async def complete(self, model: Model, call: ModelCall, usage: Usage, note: Callable[[str], None]) -> Reply:
        """Returns the model's reply. Every attempt is added to `usage`, even if the call fails or is cancelled."""
        if model.command:
            return await self._run_program(model, call, usage)
        if problem := key_problem(model):
            raise ModelError("auth", problem)
        able = self._learnt.get(model) or known_abilities(model)
        exchange = _Exchange(model, call, usage, note, able, min(_SHORTEST_USEFUL_REPLY, model.max_output_tokens))
        retries = self._retries[model.id, model.api_base]
        reply = None
        while reply is None:
            async for attempt in retries.attempts(note):
                with attempt:
                    await retries.hold_back()
                    reply = await self._attempt(exchange)
        if call.schema and not reply.tool_calls and "{" not in reply.text:
            exchange.able = replace(exchange.able, reads_schema=False)  # some servers ignore the parameter
        if exchange.able != able:  # remembered only now that the fallback has worked
            self._learnt[model] = exchange.able
        return reply

    async def _attempt(self, exchange: _Exchange) -> Reply | None:
        """Sends the call once. Returns None after adjusting the exchange so that another attempt may work."""
        model = exchange.model
        request = build_request(model, exchange.call, exchange.able, self._prompts)
        try:
            with translated(model):
                return read_reply(model, request, await self._send(exchange, request))
        except ModelError as error:
            if error.cause == "budget" and exchange.cut_text:  # no room to ask again, but its whole entries count
                raise CutOff(str(error), exchange.cut_text) from error
            if isinstance(error, CutOff) and request["max_tokens"] < model.max_output_tokens:
                exchange.cut_text = error.text
                exchange.least_tokens = min(2 * request["max_tokens"], model.max_output_tokens)
                exchange.note("cut off to fit the budget, asking with more room")
            elif isinstance(error, Failure) and (fallback := without_rejected(exchange.able, request, error.complaint)):
                exchange.able = fallback[0]
                exchange.note(fallback[1])
            else:
                raise
        return None

    async def _send(self, exchange: _Exchange, request: dict[str, Any]) -> Any:
        model, input_tokens = exchange.model, estimate_input(request)
        price = _worst_case(model, input_tokens)
        async with self.budget.reserve(price, exchange.least_tokens, model.max_output_tokens) as reservation:
            request["max_tokens"] = reservation.max_tokens
            exchange.usage.add(Usage(calls=1, cost=cost_of(model, 0, 0)))
            try:
                with translated(model):
                    response = await client.send(request)
            except Failure as failure:
                if not failure.may_be_billed:
                    reservation.cost = 0.0
                raise
            used = read_usage(model, response, input_tokens)
            exchange.usage.add(used)
            reservation.cost = used.cost or 0.0
            return response

    async def _run_program(self, model: Model, call: ModelCall, usage: Usage) -> Reply:
        """Calls a member that is a program. It reports no tokens, so they are estimated."""
        input_tokens = estimate_input({"messages": call.messages})
        most = model.max_output_tokens
        async with self.budget.reserve(_worst_case(model, input_tokens), most, most) as reservation:
            usage.add(Usage(calls=1, cost=cost_of(model, 0, 0)))
            text = await programs.complete(model, call, self._prompts)
            cost = cost_of(model, input_tokens, estimate_tokens(text))
            usage.add(Usage(input_tokens=input_tokens, output_tokens=estimate_tokens(text), cost=cost))
            reservation.cost = cost or 0.0
        check_size(text)
        return Reply(text, {"role": "assistant", "content": text})


def _worst_case(model: Model, input_tokens: int) -> Callable[[int], float]:
    """An attempt's highest cost, by the length of its reply. The margin is for dense text and cache writes."""
    return lambda output_tokens: cost_of(model, input_tokens * 5 // 4, output_tokens) or 0.0
