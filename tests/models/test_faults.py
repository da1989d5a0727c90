import asyncio
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from ensemble import limits
from ensemble.errors import ModelError
from ensemble.models.retries import RATE_BACKOFF  # as it is before the server fixture replaces it
from tests.models.asking import READ, WIRES, Answer, Asker, in_turn, model
from tests.support import replies
from tests.support.replies import Fault, Reply, rate_limit, status
from tests.support.wires import responses

every_wire = pytest.mark.parametrize("name", WIRES.values(), ids=WIRES)
MATRIX = {
    "400": (status(400), "bad_request", 1),
    "401": (status(401), "auth", 1),
    "402": (status(402), "quota", 1),
    "403": (status(403), "auth", 1),
    "404": (status(404), "not_found", 1),
    "413": (status(413), "context_overflow", 1),
    "429": (rate_limit(0), "rate_limit", 6),
    "500": (status(500), "server", 3),
    "502 page": (Fault("html", 502), "server", 3),
    "504": (status(504), "timeout", 2),
    "503": (status(503), "overloaded", 6),
    "524": (Fault("html", 524), "timeout", 2),
    "529": (status(529), "overloaded", 6),
    "quota": (replies.QUOTA, "quota", 1),
    "overflow": (replies.OVERFLOW, "context_overflow", 1),
    "policy": (status(400, "Your prompt was flagged by our content policy."), "refused", 1),
    "dropped": (replies.DROP, "connection", 3),
    "page": (replies.HTML, "malformed", 1),
    "empty": (replies.EMPTY, "empty", 1),
    "blank": (Reply(" \n"), "empty", 1),
    "cut off": (replies.cut_off(), "cut_off", 1),
    "all thinking": (replies.cut_off(""), "cut_off", 1),
    "oversized": (Reply("x" * (limits.ANSWER_CHARS + 1)), "malformed", 1),
}


async def failure(who, ask=None, **call):
    with pytest.raises(ModelError) as raised:
        await (ask or Asker())(who, **call)
    return raised.value


@every_wire
@pytest.mark.parametrize(("fault", "cause", "requests"), MATRIX.values(), ids=MATRIX)
async def test_a_fault_is_named_in_one_plain_line(server, capfd, name, fault, cause, requests):
    server.respond = lambda request: fault
    ask = Asker()
    error = await failure(name, ask, schema=Answer, tools=[READ])
    if (name, fault) == (WIRES["gemini"], replies.HTML):
        requests += 1  # it looks like an empty stream, so it is asked for once more without one
    assert (error.cause, len(server.requests), ask.usage.calls) == (cause, requests, requests)
    assert len(str(error)) < 400
    assert not [noise for noise in ("\n", "<", "Traceback", "litellm") if noise in str(error)]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
async def test_a_refusal_is_a_failure(server, wire):
    server.respond = lambda request: replies.REFUSAL
    assert (await failure(WIRES[wire])).cause == "refused"


@every_wire
async def test_a_refused_connection_is_tried_three_times(server, refused_url, name):
    ask = Asker()
    error = await failure(model(name, api_base=refused_url), ask)
    assert (error.cause, ask.usage.calls) == ("connection", 3)


@every_wire
@pytest.mark.parametrize("fault", [replies.HANG, replies.DRIP], ids=["hang", "drip"])
async def test_the_callers_deadline_ends_a_slow_call_and_hangs_up(server, name, fault):
    server.respond = lambda request: fault
    task = asyncio.create_task(Asker()(name))
    async with asyncio.timeout(30):
        while not server.requests:
            await asyncio.sleep(0.01)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(task, 0.05)
    assert task.cancelled()
    assert len(server.requests) == 1


@every_wire
async def test_a_passing_fault_is_retried_with_a_note(server, name):
    server.respond = in_turn(status(500), rate_limit(0), "Fine.")
    ask = Asker()
    assert (await ask(name)).text == "Fine."
    assert ask.notes == ["server error, retrying in 1 s", "rate limited, retrying in 1 s"]


def test_the_waits_for_a_busy_model_add_up_to_about_a_minute():
    assert 55 < sum(RATE_BACKOFF(SimpleNamespace(attempt_number=n)) for n in range(1, 6)) < 70


@pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
async def test_a_wait_of_an_hour_is_not_sat_out(server, wire):
    server.respond = lambda request: rate_limit(3600)
    error = await failure(WIRES[wire])
    assert (error.cause, error.retry_after, len(server.requests)) == ("rate_limit", 3600, 1)


async def test_retry_after_may_be_a_date(server):
    server.respond = lambda request: rate_limit(formatdate(time.time() + 3600, usegmt=True))
    assert (await failure("openai/alpha")).retry_after == pytest.approx(3600, abs=60)


async def test_geminis_quota_for_a_minute_is_a_rate_limit(server):
    server.respond = in_turn(Fault("status", 429, "You exceeded your current quota.", retry_after=0), "Fine.")
    assert (await Asker()(WIRES["gemini"])).text == "Fine."


async def test_after_a_429_other_calls_to_that_model_hold_back(server):
    server.respond = in_turn(rate_limit(100), "Fine.")
    ask = Asker()
    limited = asyncio.create_task(ask("openai/alpha"))
    while not ask.notes:
        await asyncio.sleep(0.01)
    second = asyncio.create_task(ask("openai/alpha"))
    await ask("openai/beta")
    await ask("openai/beta")
    assert [request.model for request in server.requests] == ["alpha", "beta", "beta"]
    limited.cancel()
    second.cancel()


@every_wire
async def test_a_key_that_the_server_echoes_is_removed(server, monkeypatch, name):
    monkeypatch.setenv("OWN_KEY", "plain-secret-words\n")
    server.respond = lambda request: status(401, "Incorrect key: plain-secret-words \x1b[31m")
    message = str(await failure(model(name, api_key_env="OWN_KEY")))
    assert "OWN_KEY" in message
    assert "secret-words" not in message
    assert "\x1b" not in message


async def test_a_missing_key_sends_nothing(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    error = await failure("sonnet")
    assert (error.cause, server.requests) == ("auth", [])
    assert "ANTHROPIC_API_KEY" in str(error)


async def test_a_missing_ollama_model_says_how_to_get_it(server):
    server.respond = lambda request: status(404)
    assert "ollama pull qwen3.5:9b" in str(await failure("ollama/qwen3.5:9b"))


async def test_an_error_that_the_caller_is_handling_is_not_taken_for_the_cause(server):
    server.respond = lambda request: status(401)
    try:
        raise ModelError("malformed", "The first answer was not JSON.")
    except ModelError:
        assert (await failure("openai/alpha")).cause == "auth"


async def test_thinking_that_used_every_token_is_cut_off_on_the_responses_route(server, monkeypatch):
    plain = responses.answer
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    monkeypatch.setattr(responses, "answer", lambda *given: plain(*given) | {"output": [thought]})
    server.respond = lambda request: Reply(finish="length", output_tokens=32_000)
    ask = Asker()
    assert (await failure(WIRES["responses"], ask)).cause == "cut_off"
    assert ask.usage.output_tokens == 32_000
