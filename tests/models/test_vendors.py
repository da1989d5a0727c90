"""What particular vendors and gateways do, in the words of their own errors."""

import asyncio
import json

import pytest

from ensemble.config import shipped_panels
from tests.models.asking import QUESTION, READ, WIRES, Answer, Asker, in_turn, model
from tests.models.test_faults import failure
from tests.models.test_requests import ANSWER, SCHEMA_WORDS, tool_loop
from tests.support.replies import Fault, Reply, ToolCall, rate_limit, status
from tests.support.wires import openai

CLAUDES = [WIRES["anthropic"], "openrouter/anthropic/claude-opus-4.6"]
NEEDS_RESPONSES = (
    "Function tools are not supported for alpha in /v1/chat/completions. Please use /v1/responses instead."
)


@pytest.fixture(autouse=True)
def more_vendors(server, monkeypatch):
    for vendor in ("OPENROUTER", "XAI", "MOONSHOT", "MISTRAL", "AZURE"):
        monkeypatch.setenv(f"{vendor}_API_KEY", "fake-key")
        monkeypatch.setenv(f"{vendor}_API_BASE", server.url if vendor == "AZURE" else f"{server.url}/v1")


@pytest.mark.parametrize(
    ("wire", "fault"),
    [("anthropic", status(529, "Overloaded")), ("gemini", status(503, "This model is experiencing high demand."))],
)
async def test_an_overload_is_waited_out_and_the_user_is_told_once(server, wire, fault):
    server.respond = in_turn(*[fault] * 5, "Fine.")
    ask = Asker()
    assert (await ask(WIRES[wire])).text == "Fine."
    assert ask.notices == [f"{WIRES[wire]} is overloaded; waiting."]


async def test_cloudflares_524_may_have_been_billed(server):
    server.respond = in_turn(Fault("html", 524), "Fine.")
    ask = Asker(budget=1)
    await ask(model("openai/alpha", input_price=0, output_price=10))
    assert ask.gateway.budget.spent > 0.08


@pytest.mark.parametrize("name", ["openrouter/vendor/alpha", "openai/alpha"])
@pytest.mark.parametrize("form", ["event", "plain", "unstreamed"])
async def test_an_error_500_inside_a_200_is_retried(server, monkeypatch, name, form):
    problem, answer = {"error": {"code": 500, "message": "Internal Server Error"}}, openai.answer
    monkeypatch.setattr(openai, "answer", lambda q, reply: problem if reply.text == "fail" else answer(q, reply))
    events = openai.events
    monkeypatch.setattr(openai, "events", lambda q, body: [body] if "error" in body else events(q, body))
    server.streams = form == "event"
    server.respond = in_turn(*[status(400, "No stream")] * (form == "unstreamed"), "fail", "Fine.")
    ask = Asker()
    assert (await ask(name)).text == "Fine."
    assert ask.notes[-1] == "server error, retrying in 1 s"


async def test_a_free_gemini_keys_limit_of_0_is_not_waited_for(server):
    message = (
        "You exceeded your current quota, please check your plan and billing details. Quota exceeded for metric: "
        "generativelanguage.googleapis.com/generate_content_free_tier_requests, limit: 0, model: gemini-3.1-pro. "
        "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"
    )
    server.respond = lambda request: Fault("status", 429, message, retry_after=30)
    error = await failure(WIRES["gemini"])
    assert (error.cause, len(server.requests)) == ("no_access", 1)
    assert "concurrency" not in str(error)


@pytest.mark.parametrize("code", [429, 413])
async def test_a_request_above_the_tokens_per_minute_is_not_waited_for(server, code):
    message = "Request too large for gpt-5 in organization org-1 on tokens per min (TPM): Limit 30000, Requested 36055."
    server.respond = lambda request: status(code, message)
    error = await failure("openai/alpha")
    assert (error.cause, len(server.requests)) == ("over_rate_limit", 1)
    assert "context_window" in str(error)


async def test_a_call_keeps_waiting_for_its_turn_while_others_get_through(server):
    ask, loop, refusals = Asker(), asyncio.get_running_loop(), iter(range(8))
    other = [{"role": "user", "content": "Another slice."}]

    def respond(request):
        if "Another" in request.text or next(refusals, None) is None:
            return "Fine."
        asyncio.run_coroutine_threadsafe(ask(WIRES["anthropic"], other), loop).result()
        return rate_limit(0)

    server.respond = respond
    assert (await ask(WIRES["anthropic"])).text == "Fine."


@pytest.mark.parametrize("streams", [True, False])
async def test_openrouter_gets_its_reasoning_details_back_whole(server, monkeypatch, streams):
    whole = {"type": "reasoning.text", "index": 0, "text": "One, two.", "signature": "c2ln"}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "c2VhbGVk"}
    parts = [
        whole | {"text": "One, ", "signature": ""},
        whole | {"text": "two.", "signature": ""},
        whole | {"text": ""},
    ]

    def answer(request, reply, plain=openai.answer):
        body = plain(request, reply)
        body["choices"][0]["message"]["reasoning_details"] = [*(parts if streams else [whole]), sealed]
        return body

    monkeypatch.setattr(openai, "answer", answer)
    server.streams = streams
    _, last = await tool_loop(server, CLAUDES[1])
    assert last.body["messages"][2]["reasoning_details"] == [whole, sealed]


@pytest.mark.parametrize("name", CLAUDES)
async def test_each_turn_with_claude_reads_the_one_before_from_the_cache(server, name):
    ask, messages = Asker(), list(QUESTION)
    server.respond = in_turn(ToolCall("read"), "Not JSON {", ANSWER)
    first = await ask(name, messages, schema=Answer, tools=[READ])
    messages += [first.message, {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "x = 1"}]
    second = await ask(name, messages, schema=Answer, tools=[READ])
    messages += [second.message, {"role": "user", "content": "Repair it."}]
    await ask(name, messages, schema=Answer, tools=[READ], final=True)
    turns = [[turn for turn in request.body["messages"] if turn["role"] != "system"] for request in server.requests]
    marks = [[index for index, turn in enumerate(each) if "cache_control" in json.dumps(turn)] for each in turns]
    assert marks == [[0], [0, 2], [2]]
    assert not any("tool_choice" in request.body for request in server.requests)  # a change of it voids the cache


async def test_claude_is_forbidden_tools_if_it_does_not_stop_when_asked(server):
    server.respond = lambda request: ToolCall("read") if request.tools else "Fine."
    messages = [*QUESTION, {"role": "assistant", "content": "Hm."}, {"role": "user", "content": "Answer now."}]
    assert (await Asker()(CLAUDES[0], messages, tools=[READ], final=True)).text == "Fine."


async def test_a_question_that_will_not_come_again_is_not_written_to_the_cache(server):
    await Asker()(CLAUDES[0], schema=Answer)
    assert "cache_control" not in json.dumps(server.requests[0].body["messages"])


@pytest.mark.parametrize("name", ["anthropic/claude-sonnet-5-5", "anthropic/claude-opus-4-6", "anthropic/claude-new-9"])
@pytest.mark.parametrize("effort", [None, "high"])
async def test_anthropic_gets_its_schema_in_output_config(server, name, effort):
    await Asker()(model(name, reasoning_effort=effort), schema=Answer, tools=[READ])
    [request] = server.requests
    assert "output_format" not in request.body
    assert request.body["output_config"]["format"]["schema"]["required"] == ["items"]
    if effort and "new" not in name:
        assert request.body["output_config"]["effort"] == effort


async def test_a_gateway_that_takes_tools_only_on_the_responses_api_gets_them_there(server):
    server.respond = lambda request: status(400, NEEDS_RESPONSES) if request.wire == "openai" else "Fine."
    ask = Asker()
    await ask("openai/alpha", tools=[READ])
    last = server.requests[-1]
    assert (last.wire, last.model, last.tools, last.body["store"]) == ("responses", "alpha", ["read"], False)
    assert ask.gateway.notes == []


async def test_lost_tools_are_said(server):
    def respond(request):
        if request.wire == "responses":
            return status(404)
        return status(400, NEEDS_RESPONSES) if request.tools else "Fine."

    server.respond = respond
    ask = Asker()
    for _ in range(2):
        await ask("openai/alpha", tools=[READ])
    assert ask.notices == ask.gateway.notes == ["openai/alpha takes no tools here, so it saw only its prompt."]


async def test_an_answer_that_lm_studio_puts_in_the_reasoning_is_asked_for_without_the_schema(server):
    server.respond = lambda request: Reply(thinking='{"items": []}') if request.schema else ANSWER
    reply = await Asker()("openai/qwen3.5-9b", schema=Answer)
    assert json.loads(reply.text) == ANSWER
    assert SCHEMA_WORDS in server.requests[-1].text


async def test_reasoning_alone_is_no_answer(server):
    server.respond = lambda request: Reply(thinking='{"items": []}')
    assert (await failure("openai/alpha", schema=Answer)).cause == "empty"


@pytest.mark.parametrize(
    ("name", "together"),
    [
        ("xai/grok-4.7", True),
        ("azure/gpt-5.4", True),
        ("azure/my-deployment", True),
        ("moonshot/kimi-k3.1-pro", False),
        ("mistral/mistral-large-latest", False),
    ],
)
async def test_a_tool_loop_under_a_schema(server, name, together):
    first, last = await tool_loop(server, name)
    assert first.streamed and first.tools == ["read"]
    assert (bool(first.schema), SCHEMA_WORDS in first.text) == (together, not together)
    assert last.schema and not last.tools


@pytest.mark.parametrize("panel", ["default", "fast", "latest", "classic"])
async def test_every_shipped_model_streams_and_gets_its_tools_and_schema(server, panel):
    for name in shipped_panels()["panels"][panel]:
        server.requests.clear()
        first, last = await tool_loop(server, name)
        assert (first.streamed, first.tools, bool(first.schema), last.tool_results) == (True, ["read"], True, ["x = 1"])
