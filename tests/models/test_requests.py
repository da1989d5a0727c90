import json
from dataclasses import replace

import pytest

from ensemble.errors import ModelError
from tests.models.asking import QUESTION, READ, WIRES, Answer, Asker, in_turn, model
from tests.support.replies import Reply, ToolCall, status
from tests.support.wires import anthropic, responses

ANSWER = {"items": [{"title": "Off by one", "line": 3}]}
SCHEMA_WORDS = '"properties":{"items"'


async def tool_loop(server, name):
    reading = Reply("Let me look.", [ToolCall("read", {"path": "a.py"})])
    server.respond = lambda request: ANSWER if request.tool_results else reading
    ask = Asker()
    first = await ask(name, schema=Answer, tools=[READ])
    [call] = first.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("read", {"path": "a.py"})
    messages = [*QUESTION, first.message, {"role": "tool", "tool_call_id": call.id, "content": "x = 1"}]
    last = await ask(name, messages, schema=Answer, tools=[READ], final=True)
    assert json.loads(last.text) == ANSWER
    return server.requests


@pytest.mark.parametrize("wire", WIRES)
async def test_a_tool_loop_ends_in_an_answer_held_to_the_schema(server, wire):
    first, last = await tool_loop(server, WIRES[wire])
    assert (first.wire, first.tools) == (wire, ["read"])
    assert (last.tools, last.tool_results) == (["read"] if wire == "anthropic" else [], ["x = 1"])
    assert list(last.schema["properties"]) == ["items"]
    assert "temperature" not in json.dumps(first.body)


@pytest.mark.parametrize(
    ("name", "wire", "field", "thought"),
    [
        (
            WIRES["anthropic"],
            anthropic,
            "content",
            {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmF0dXJl"},
        ),
        (
            "openai/gpt-5.4",
            responses,
            "output",
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2lnbmF0dXJl"},
        ),
    ],
)
async def test_reasoning_is_replayed_in_the_next_turn(server, monkeypatch, name, wire, field, thought):
    plain = wire.answer
    monkeypatch.setattr(wire, "answer", lambda *given: (body := plain(*given)) | {field: [thought, *body[field]]})
    _, last = await tool_loop(server, name)
    assert "c2lnbmF0dXJl" in json.dumps(last.body)


async def test_geminis_signature_is_replayed(server):
    _, last = await tool_loop(server, WIRES["gemini"])
    assert "c2lnbmF0dXJl" in json.dumps(last.body)


@pytest.mark.parametrize("name", ["openai/alpha", "anthropic/alpha", "anthropic/claude-nova-9", "gemini/gemini-9-pro"])
async def test_an_unknown_model_gets_a_native_schema_with_its_tools(server, name):
    await Asker()(name, schema=Answer, tools=[READ])
    [request] = server.requests
    assert request.tools == ["read"]
    assert request.schema
    assert "json_tool_call" not in json.dumps(request.body)
    assert SCHEMA_WORDS not in request.text


async def test_the_schema_is_closed_and_has_no_titles_but_keeps_a_field_named_title(server):
    await Asker()("openai/alpha", schema=Answer)
    assert server.requests[0].schema["$defs"]["Item"] == {
        "type": "object",
        "properties": {"title": {"type": "string"}, "line": {"anyOf": [{"type": "integer"}, {"type": "null"}]}},
        "required": ["title", "line"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize("name", ["ollama/alpha", "gemini/gemini-2.5-flash-lite"])
async def test_where_schema_and_tools_do_not_go_together_each_turn_gets_one(server, name):
    first, last = await tool_loop(server, name)
    assert first.schema is None
    assert SCHEMA_WORDS in first.text
    assert last.schema
    assert not last.body.get("tools")


@pytest.mark.parametrize(
    ("complaint", "rejects", "has_schema", "has_tools"),
    [
        ("response_format json_schema is not supported", lambda r: r.schema, False, True),
        ("This model does not support tools", lambda r: r.tools, True, False),
        ("Function calling with a response mime type is unsupported", lambda r: r.schema and r.tools, False, True),
        ("Unknown parameter: reasoning_effort", lambda r: "reasoning_effort" in r.body, True, True),
    ],
)
async def test_a_rejected_feature_is_left_out_from_then_on(server, complaint, rejects, has_schema, has_tools):
    server.respond = lambda request: status(400, complaint) if rejects(request) else ANSWER
    ask = Asker()
    for _ in range(2):
        await ask(model("openai/alpha", reasoning_effort="high"), schema=Answer, tools=[READ])
    _, second, third = server.requests
    assert second.body == third.body
    assert (bool(third.schema), bool(third.tools)) == (has_schema, has_tools)
    assert (SCHEMA_WORDS in third.text) != has_schema
    assert len(ask.notes) == 1


async def test_a_server_that_rejects_tool_choice_still_gets_tools_in_other_turns(server):
    server.respond = lambda request: status(400, "Bad tool_choice") if "tool_choice" in request.body else "Fine."
    ask = Asker()
    await ask("openai/alpha", tools=[READ], final=True)
    await ask("openai/alpha", tools=[READ])
    assert ["tools" in request.body for request in server.requests] == [True, False, True]


async def test_a_fallback_that_did_not_help_is_forgotten(server):
    server.respond = in_turn(status(400, "Bad tool message"), status(400, "Bad tool message"), ANSWER)
    ask = Asker()
    with pytest.raises(ModelError):
        await ask("openai/alpha", tools=[READ])
    await ask("openai/alpha", tools=[READ])
    assert server.requests[-1].tools == ["read"]


async def test_a_server_that_ignores_the_schema_gets_it_in_the_prompt_next_time(server):
    server.respond = lambda request: "Looks fine to me."
    ask = Asker()
    for _ in range(2):
        await ask("openai/alpha", schema=Answer)
    assert [SCHEMA_WORDS in request.text for request in server.requests] == [False, True]


@pytest.mark.parametrize("name", [WIRES["anthropic"], WIRES["gemini"], "anthropic/alpha", "gemini/alpha"])
@pytest.mark.parametrize("effort", ["xhigh", "ultra"])
async def test_an_effort_that_the_model_lacks_does_not_fail_the_call(server, name, effort):
    assert (await Asker()(replace(model(name), reasoning_effort=effort))).text == "OK"


async def test_a_tiny_model_gets_no_tools_and_a_bounded_schema(server):
    await Asker()("ollama/smollm2:135m", schema=Answer, tools=[READ])
    [request] = server.requests
    assert not request.body.get("tools")
    assert request.schema["properties"]["items"]["maxItems"] == 2
    assert request.schema["$defs"]["Item"]["properties"]["title"]["maxLength"] == 60
    assert SCHEMA_WORDS not in request.text


async def test_ollama_is_told_its_window(server):
    await Asker()(model("ollama/alpha", context_window=16_000))
    assert server.requests[0].body["options"] == {"num_ctx": 16_000, "num_predict": 4000}


@pytest.mark.parametrize("wire", WIRES)
async def test_only_anthropic_gets_cache_marks_and_the_callers_messages_stay_as_they_were(server, wire):
    first, last = await tool_loop(server, WIRES[wire])
    marks = [json.dumps(request.body).count("cache_control") for request in (first, last)]
    assert marks == ([2, 2] if wire == "anthropic" else [0, 0])
    assert QUESTION[0] == {"role": "system", "content": "You review code."}


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "ollama"])
async def test_a_vendors_key_is_not_sent_to_an_endpoint_from_the_settings(server, monkeypatch, wire):
    monkeypatch.setenv("OLLAMA_API_KEY", "fake-ollama-key")
    await Asker()(model(WIRES[wire], api_base=server.url))
    await Asker()(model(WIRES[wire], api_base=server.url, api_key_env=f"{wire.upper()}_API_KEY"))
    assert [f"fake-{wire}-key" in str(request.headers) for request in server.requests] == [False, True]


async def test_a_lone_surrogate_does_not_fail_the_call(server):
    await Asker()("openai/alpha", [{"role": "user", "content": "caf\udce9"}])
    assert server.requests[0].text == "caf?"


CODE = "def total(prices):\n    return sum(price.amount for price in prices)\n\n"


@pytest.mark.parametrize(
    ("prompt", "reported", "cached", "cut"),
    [
        (CODE * 900, 2051, 0, True),
        (CODE * 500, 4096, 0, True),
        (CODE * 900, 3000, 0, True),
        (CODE * 900, 11_000, 0, False),
        (CODE * 900, 3000, 3000 * 4, False),
        (CODE * 900, 10, 0, False),
        (CODE * 900, 0, 0, False),
        (CODE * 250, 4096, 0, False),
        ((" " * 200 + "x = 1\n" + "-" * 100) * 500, 4096, 0, False),
    ],
    ids=["2051", "4096", "other", "efficient", "cached", "placeholder", "none", "by chance", "padding"],
)
async def test_a_prompt_that_the_server_cut_is_noticed(server, prompt, reported, cached, cut):
    server.respond = lambda request: Reply("Fine.", input_tokens=reported, cached_tokens=cached)
    reply = await Asker()("openai/alpha", [{"role": "user", "content": prompt}])
    assert bool(reply.prompt_cut) == cut
