"""Every call is streamed, and nothing that a stream can do gives a wrong answer."""

import json

import pytest

from ensemble.errors import ModelError
from ensemble.models import streams
from tests.models.asking import READ, WIRES, Answer, Asker, in_turn, model
from tests.models.test_faults import failure
from tests.support.replies import HANG, Reply, ToolCall, status
from tests.support.wires import anthropic

NAMES = WIRES | {"openrouter": "openrouter/vendor/alpha"}
every_wire = pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
TEXT = "An answer that is long enough to come in several pieces."
CLEAN_UNTIL_THE_END = '{"findings": []} and one bug'


@pytest.fixture(autouse=True)
def openrouter_key(server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "fake-openrouter-key")


@every_wire
async def test_a_streamed_reply_is_whole(server, name):
    calls = [ToolCall("read", {"path": f"a/rather/long/path/{number}.py"}) for number in range(2)]
    server.respond = lambda request: Reply(TEXT, calls, input_tokens=70, output_tokens=30, thinking="Let me see.")
    ask = Asker()
    reply = await ask(name, tools=[READ])
    assert [request.streamed for request in server.requests] == [True]
    assert (reply.text, ask.usage.input_tokens, ask.usage.output_tokens) == (TEXT, 70, 30)
    assert [json.loads(call.arguments) for call in reply.tool_calls] == [call.arguments for call in calls]
    assert ask.shown == ["thinking", "writing"]


@every_wire
@pytest.mark.parametrize("interruption", ["end", "drop", "error"])
async def test_a_cut_stream_is_never_an_answer(server, name, interruption):
    server.respond = lambda request: Reply(CLEAN_UNTIL_THE_END, interruption=interruption)
    error = await failure(name)
    assert error.cause in ("connection", "server", "overloaded")
    assert len(server.requests) >= 3
    assert all(request.streamed for request in server.requests)
    assert "litellm" not in str(error)


@pytest.mark.parametrize("interruption", ["end", "drop", "error"])
async def test_a_cut_stream_counts_against_the_budget(server, interruption):
    server.respond = in_turn(Reply(TEXT, interruption=interruption), TEXT)
    ask = Asker(budget=1)
    assert (await ask(model("openai/alpha", input_price=0, output_price=10))).text == TEXT
    assert ask.gateway.budget.spent > ask.usage.cost + 0.08


@every_wire
async def test_a_stalled_stream_is_asked_again(server, monkeypatch, name):
    monkeypatch.setattr(streams, "STALL_SECONDS", 0.3)
    server.respond = in_turn(Reply(TEXT, interruption=3600), TEXT)
    ask = Asker()
    assert (await ask(name)).text == TEXT
    assert ask.notes[0] == "stalled, retrying in 1 s"


async def test_a_model_that_is_silent_while_it_thinks_is_left_alone(server, monkeypatch):
    monkeypatch.setattr(streams, "STALL_SECONDS", 0.05)
    server.respond = lambda request: Reply("Short.", delay=0.2, interruption=0.3)
    assert (await Asker()("openai/alpha")).text == "Short."
    assert len(server.requests) == 1


async def test_a_pause_between_two_blocks_is_no_stall(server, monkeypatch):
    monkeypatch.setattr(streams, "STALL_SECONDS", 0.1)
    server.respond = lambda request: Reply("Short.", thinking="Hm.", interruption=0.5)
    assert (await Asker()(WIRES["anthropic"])).text == "Short."
    assert len(server.requests) == 1


@pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
@pytest.mark.parametrize("silence", [HANG, Reply("Short.", interruption=3600)], ids=["at once", "after the start"])
async def test_a_server_that_sends_nothing_more_is_asked_again(server, monkeypatch, wire, silence):
    monkeypatch.setattr(streams, "SILENCE_SECONDS", 1)
    server.respond = in_turn(silence, TEXT)
    assert (await Asker()(WIRES[wire], deadline=1)).text == TEXT


def test_a_short_deadline_shortens_the_wait_for_a_stalled_answer():
    assert [streams.stall_seconds(deadline) for deadline in (5, 90, 600)] == [10, 30, 60]


async def test_gemini_is_asked_to_stream_its_thoughts(server):
    await Asker()(WIRES["gemini"])
    assert server.requests[0].body["generationConfig"]["thinkingConfig"] == {"includeThoughts": True}


@every_wire
@pytest.mark.parametrize(
    "refusal",
    [
        status(400, "Your organization must be verified to stream this model."),
        status(422, "Extra inputs are not permitted: stream_options"),
        status(501, "Streaming is not supported."),
    ],
    ids=["400", "422", "501"],
)
async def test_a_server_that_refuses_streams_still_answers(server, name, refusal):
    server.respond = lambda request: refusal if request.streamed else TEXT
    ask = Asker()
    assert [(await ask(name)).text for _ in range(2)] == [TEXT, TEXT]
    assert [request.streamed for request in server.requests] == [True, False, False]
    assert "cannot stream" in ask.gateway.notes[0]


@every_wire
async def test_a_server_that_ignores_stream_still_answers(server, name):
    server.streams = False
    server.respond = lambda request: Reply({"items": []}, input_tokens=70)
    ask = Asker()
    for _ in range(2):
        assert (await ask(name, schema=Answer)).text == '{"items": []}'
    assert ask.usage.input_tokens == 140
    assert len(server.requests) == (3 if name in (WIRES["responses"], WIRES["anthropic"], WIRES["ollama"]) else 2)


async def test_a_stream_that_loses_only_its_last_event_is_still_checked_for_length(server, monkeypatch):
    events = anthropic.events
    monkeypatch.setattr(anthropic, "events", lambda *given: list(events(*given))[:-1])
    server.respond = lambda request: Reply(TEXT, finish="length")
    with pytest.raises(ModelError, match="cut off"):
        await Asker()(WIRES["anthropic"])
