import asyncio
import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from ensemble.config import shipped_panels
from ensemble.errors import ModelError
from ensemble.models import client
from ensemble.models.budget import Budget
from ensemble.models.facts import row_of, rows
from ensemble.models.prices import cost_of
from tests.models.asking import WIRES, Asker, in_turn, model
from tests.support import replies
from tests.support.replies import Reply, status


def priced(name="openai/alpha"):
    """A thousand tokens of reply cost a cent."""
    return model(name, input_price=0, output_price=10)


@pytest.mark.parametrize(
    ("wire", "dollars"),
    [
        ("responses", (600 * 2.5 + 400 * 0.25 + 200 * 15) / 1e6),
        ("anthropic", (600 * 5 + 400 * 0.5 + 200 * 25) / 1e6),
        ("gemini", (600 * 2 + 400 * 0.2 + 200 * 12) / 1e6),
        ("ollama", 0),
        ("openai", None),
    ],
)
async def test_a_call_costs_what_a_sum_by_hand_says(server, wire, dollars):
    server.respond = lambda request: Reply("Fine.", input_tokens=1000, cached_tokens=400, output_tokens=200)
    ask = Asker()
    await ask(WIRES[wire])
    assert (ask.usage.calls, ask.usage.input_tokens, ask.usage.output_tokens) == (1, 1000, 200)
    assert ask.usage.cost == pytest.approx(dollars)


SHIPPED = {name for group in shipped_panels().values() for names in group.values() for name in names}


@pytest.mark.parametrize("name", sorted(name for name in SHIPPED if not name.startswith(("local/", "ollama/"))))
@pytest.mark.parametrize("tokens", [1000, 300_000])
def test_prices_agree_with_litellm_for_short_and_long_prompts(name, tokens):
    litellm = client.load()
    written = 100 if row_of(name).get("cache_creation_input_token_cost") else 0
    details = {"cached_tokens": 400, "cache_write_tokens": written, "cache_creation_tokens": written}
    usage = litellm.Usage(tokens, 500, tokens + 500, prompt_tokens_details=details)
    theirs = sum(litellm.cost_per_token(model=name, prompt_tokens=tokens, completion_tokens=500, usage_object=usage))
    ours = cost_of(model(name), tokens, 500, cache_read=400, cache_written=written, at=datetime.now(UTC))
    assert ours == pytest.approx(theirs)


def test_a_scheduled_price_applies_from_its_day(monkeypatch):
    changes = [
        {"effective_at": f"{year}-01-01T00:00:00Z", "input_cost_per_token": dollars / 1e6}
        for year, dollars in [(2021, 3), (2020, 2), (2999, 4)]
    ]
    row = {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, "scheduled_pricing": changes}
    monkeypatch.setitem(rows(), "openai/alpha", row)
    assert cost_of(model("openai/alpha"), 1_000_000, 0) == pytest.approx(3)


@pytest.mark.parametrize("name", ["openai/gpt-6.2-sol", "openai/responses/gpt-6.2-sol", "anthropic/claude-sonnet-5-5"])
@pytest.mark.parametrize("streams", [True, False])
async def test_reported_cache_writes_are_priced(server, name, streams):
    server.streams = streams
    server.respond = lambda request: Reply("Fine.", input_tokens=1000, cache_write_tokens=800, output_tokens=100)
    ask = Asker()
    await ask(name)
    assert ask.usage.cost == pytest.approx((200 * 2 + 800 * 2.5 + 100 * 10) / 1e6)


def test_writing_to_the_cache_costs_extra():
    assert cost_of(model(WIRES["anthropic"]), 1_000_000, 0, cache_written=1_000_000) == pytest.approx(6.25)


async def test_a_rejected_reply_is_paid_for(server):
    server.respond = lambda request: Reply("{", finish="length", output_tokens=500, reasoning_tokens=300)
    ask = Asker()
    with pytest.raises(ModelError):
        await ask(priced())
    assert (ask.usage.cost, ask.usage.reasoning_tokens) == (pytest.approx(0.005), 300)


async def test_a_reply_without_a_count_is_not_free(server):
    server.respond = lambda request: Reply("word " * 600, input_tokens=0, output_tokens=0)
    ask = Asker()
    await ask(priced())
    assert ask.usage.cost == pytest.approx(0.01, rel=0.01)


async def test_nothing_is_sent_where_the_budget_buys_no_useful_reply(server):
    with pytest.raises(ModelError, match="--budget") as raised:
        await Asker(budget=0.005)(priced())
    assert (raised.value.cause, server.requests) == ("budget", [])


async def test_a_free_model_runs_under_a_budget_of_nothing(server):
    assert (await Asker(budget=0)("ollama/alpha")).text == "OK"


async def test_calls_wait_for_each_other_under_a_tight_budget(server):
    server.respond = lambda request: Reply("Fine.", output_tokens=500)
    ask = Asker(budget=0.025)
    await asyncio.gather(*(ask(priced()) for _ in range(3)))
    assert ask.usage.cost == pytest.approx(0.015)


async def test_a_member_that_hangs_does_not_starve_the_others_and_counts_as_spent(server):
    server.respond = lambda request: replies.HANG if request.model == "alpha" else Reply("Fine.", output_tokens=2000)
    ask = Asker(budget=0.08)
    hanging = asyncio.create_task(ask(priced()))
    while not server.requests:
        await asyncio.sleep(0.01)
    await ask(priced("openai/beta"))
    hanging.cancel()
    await ask(priced("openai/beta"))
    await ask(priced("openai/beta"))
    with pytest.raises(ModelError, match="budget"):
        await ask(priced("openai/beta"))


async def test_errors_cost_nothing_but_a_dropped_call_may_have(server):
    server.respond = in_turn(status(500), status(500), "Fine.", replies.DROP)
    ask = Asker(budget=0.02)
    await ask(priced())
    with pytest.raises(ModelError, match="budget"):
        await ask(priced())
    assert len(server.requests) == 4


async def test_an_answer_cut_off_by_the_budgets_limit_is_asked_for_with_more_room(server):
    def respond(request):
        room = request.body["max_tokens"]
        return Reply("Fine.", output_tokens=min(room, 4000), finish="stop" if room >= 4000 else "length")

    server.respond = respond
    ask = Asker(budget=0.1)
    assert (await ask(priced())).text == "Fine."
    assert len(server.requests) == 2
    assert ask.usage.cost <= 0.1


@pytest.mark.parametrize("seed", range(20))
async def test_the_cap_holds_whatever_the_calls_use(seed):
    chance = random.Random(seed)
    budget = Budget(chance.uniform(0.02, 1))
    bills = []

    async def call():
        fixed, rate = chance.uniform(0, 0.005), chance.uniform(1e-6, 1e-5)
        with suppress(ModelError):
            async with budget.reserve(lambda tokens: fixed + rate * tokens, 1024, 32_000) as reservation:
                assert 1024 <= reservation.max_tokens <= 32_000
                for _ in range(chance.randrange(5)):
                    await asyncio.sleep(0)
                reservation.cost = fixed + rate * reservation.max_tokens * chance.choice([0.1, 1])
                bills.append(reservation.cost)

    await asyncio.wait_for(asyncio.gather(*(call() for _ in range(50))), 30)
    assert 0 < sum(bills) <= budget.limit + 1e-12
