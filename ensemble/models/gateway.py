"""Calls a model within the budget, with retries and fallbacks. A call ends in one reply or one ModelError."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ensemble.common.templates import Prompts
from ensemble.errors import ModelError
from ensemble.models import client, local, programs
from ensemble.models.abilities import Abilities, known_abilities, losses, without_rejected
from ensemble.models.budget import Budget
from ensemble.models.calls import Model, ModelCall, Reply, estimate_tokens
from ensemble.models.facts import provider_of
from ensemble.models.failures import Failure, translated
from ensemble.models.keys import key_problem
from ensemble.models.prices import cost_of
from ensemble.models.replies import CutOff, OnlyReasoning, check_size, read_reply, read_usage
from ensemble.models.requests import build_request, estimate_input
from ensemble.models.retries import Retries
from ensemble.models.streams import NotStreamed, StreamReader, stall_seconds
from ensemble.results import Usage

_SHORTEST_USEFUL_REPLY = 1024


def preload() -> None:
    """Import litellm now, which takes over a second, and not at the first call."""
    client.load()


def _ignore(text: str) -> None:
    pass


@dataclass
class _Exchange:
    """The state of one call, kept across its attempts."""

    model: Model
    call: ModelCall
    usage: Usage
    note: Callable[[str], None]
    show: Callable[[str], None]
    able: Abilities
    least_tokens: int
    stall_seconds: float
    cut_text: str = ""
    """The text of an earlier reply that was cut off to fit the budget."""


class Gateway:
    """Makes one run's calls, and remembers which parameters each model rejected."""

    def __init__(
        self, prompts: Prompts, budget: Budget | float | None, notify: Callable[[str], None] = _ignore
    ) -> None:
        """`notify` gets each line for the user once: a long wait, or a note."""
        self._prompts = prompts
        self._notify = cache(notify)
        self.notes: list[str] = []
        """For the report: what a model had to do without."""
        self.budget = budget if isinstance(budget, Budget) else Budget(budget)
        self._learnt: dict[Model, Abilities] = {}
        self._retries: defaultdict[tuple[str, str | None], Retries] = defaultdict(Retries)

    async def prepare(self, model: Model) -> None:
        """Loads litellm and any local weights, so that this does not count against a member's deadline."""
        if not model.command or programs.preset_of(model):  # litellm makes a preset's schema strict
            client.load()
            if provider_of(model.id) == "local":
                await local.load(model)

    def add_note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self._notify(text)

    async def complete(
        self,
        model: Model,
        call: ModelCall,
        usage: Usage,
        note: Callable[[str], None],
        show: Callable[[str], None] = _ignore,
    ) -> Reply:
        """Returns the model's reply. Every attempt is added to `usage`, even if the call fails or is cancelled.

        `note` is told why the call is made again, and `show` whether the model is thinking or writing.
        """
        if model.command:
            return await self._run_program(model, call, usage)
        if problem := key_problem(model):
            raise ModelError("auth", problem)
        able = self._learnt.get(model) or known_abilities(model)
        least = min(_SHORTEST_USEFUL_REPLY, model.max_output_tokens)
        exchange = _Exchange(model, call, usage, note, show, able, least, stall_seconds(call.deadline))
        retries = self._retries[model.id, model.api_base]
        reply = None
        while reply is None:
            async for attempt in retries.attempts(note, lambda why: self._notify(f"{model.name} is {why}; waiting.")):
                with attempt:
                    await retries.hold_back()
                    reply = await self._attempt(exchange)
        retries.answers += 1
        if call.schema and not reply.tool_calls and "{" not in reply.text:
            exchange.able = replace(exchange.able, reads_schema=False)  # some servers ignore the parameter
        if exchange.able != able:  # remembered only now that the fallback has worked
            self._learnt[model] = exchange.able
        return self._with_losses(reply, losses(model, exchange.able, with_tools=bool(call.tools)))

    def _with_losses(self, reply: Reply, lost: list[str]) -> Reply:
        for loss in lost:
            self.add_note(loss)
        return replace(reply, losses=lost)

    async def _attempt(self, exchange: _Exchange) -> Reply | None:
        """Sends the call once. Returns None after adjusting the exchange so that another attempt may work."""
        model = exchange.model
        request = build_request(model, exchange.call, exchange.able, self._prompts)
        try:
            with translated(model):
                reply = read_reply(model, request, await self._send(exchange, request))
        except ModelError as error:
            if error.cause == "budget" and exchange.cut_text:  # no room to ask again, but its whole entries count
                raise CutOff(str(error), exchange.cut_text) from error
            if isinstance(error, CutOff) and request["max_tokens"] < model.max_output_tokens:
                exchange.cut_text = error.text
                exchange.least_tokens = min(2 * request["max_tokens"], model.max_output_tokens)
                exchange.note("cut off to fit the budget, asking with more room")
            elif fallback := _fallback(exchange.able, request, error):
                exchange.able = fallback[0]
                exchange.note(fallback[1])
            else:
                if error.cause == "stalled":
                    exchange.stall_seconds *= 2  # in case it was only slow
                raise
            return None
        if reply.tool_calls and exchange.call.final and exchange.able.stops_when_asked and "tool_choice" not in request:
            exchange.able = replace(exchange.able, stops_when_asked=False)
            return None
        return reply

    async def _send(self, exchange: _Exchange, request: dict[str, Any]) -> Any:
        model, input_tokens = exchange.model, estimate_input(request)
        price = _worst_case(model, input_tokens)
        async with self.budget.reserve(price, exchange.least_tokens, model.max_output_tokens) as reservation:
            request["max_tokens"] = reservation.max_tokens
            exchange.usage.add(Usage(calls=1, cost=cost_of(model, 0, 0)))
            reader = StreamReader(exchange.stall_seconds, exchange.show)
            try:
                with translated(model):
                    response = await client.send(request, reader)
            except Failure as failure:
                if not (failure.may_be_billed or reader.began):
                    reservation.cost = 0.0
                raise
            used = read_usage(model, response, input_tokens)
            exchange.usage.add(used)
            reservation.cost = used.cost or 0.0
            return response

    async def _run_program(self, model: Model, call: ModelCall, usage: Usage) -> Reply:
        """Calls a member that is a program. If it reports no tokens, they are estimated."""
        input_tokens = estimate_input({"messages": call.messages})
        most = model.max_output_tokens
        async with self.budget.reserve(_worst_case(model, input_tokens), most, most) as reservation:
            usage.add(Usage(calls=1, cost=cost_of(model, 0, 0)))
            output = await programs.complete(model, call, self._prompts)
            text, used = output.text, output.usage
            if not used.input_tokens:
                used = Usage(input_tokens=input_tokens, output_tokens=estimate_tokens(text))
            used.cost = cost_of(model, used.input_tokens, used.output_tokens, cache_read=used.cached_tokens)
            usage.add(used)
            reservation.cost = used.cost or 0.0
        check_size(text)
        return self._with_losses(Reply(text, {"role": "assistant", "content": text}), output.losses)


def _fallback(able: Abilities, request: dict[str, Any], error: ModelError) -> tuple[Abilities, str] | None:
    """Returns the abilities with which another attempt may get past the error, and a note for the user."""
    if isinstance(error, NotStreamed):
        return replace(able, stream=False), "sent no stream, asking for the whole answer"
    # LM Studio holds a model's reasoning to the schema, and stops there. Reasoning is never taken for the answer.
    if isinstance(error, OnlyReasoning) and "response_format" in request:
        return replace(able, schema=False), "gave only reasoning under a schema, putting it in the prompt"
    if error.cause == "not_found" and able.responses_api == "used":
        return replace(able, responses_api="missing"), "has no Responses API"
    return without_rejected(able, request, error.complaint) if isinstance(error, Failure) else None


def _worst_case(model: Model, input_tokens: int) -> Callable[[int], float]:
    """An attempt's highest cost, by the length of its reply. The margin is for dense text and cache writes."""
    return lambda output_tokens: cost_of(model, input_tokens * 5 // 4, output_tokens) or 0.0
