"""A member brings none of the user's extensions along, and leaves no copy of the code at its provider."""

import json
from itertools import pairwise

import pytest

from ensemble.models.programs.presets import PRESETS
from tests.models.asking import READ, WIRES, Asker
from tests.models.test_requests import tool_loop
from tests.support.wires import responses


@pytest.mark.parametrize("feature", ["apps", "plugins", "hooks"])
def test_codex_starts_without(feature):
    assert ("-c", f"features.{feature}=false") in pairwise(PRESETS["cli/codex"].command)


def test_claude_code_reads_no_settings_and_runs_no_hook():
    value_of = dict(pairwise(PRESETS["cli/claude"].command))
    assert (value_of["--setting-sources"], json.loads(value_of["--settings"])) == ("", {"disableAllHooks": True})


@pytest.mark.parametrize("name", ["openai/gpt-5.4", "openai/responses/gpt-5.4", "openai/responses/gpt-9"])
async def test_a_tool_loop_on_the_responses_route_stores_nothing_and_carries_its_reasoning(server, monkeypatch, name):
    plain = responses.answer

    def answer(request, reply):
        thought, body = {"type": "reasoning", "id": "rs_1", "summary": []}, plain(request, reply)
        if "reasoning.encrypted_content" in request.body.get("include", []):
            thought["encrypted_content"] = "c2VhbGVk"
        return body | {"output": [thought, *body["output"]]}

    monkeypatch.setattr(responses, "answer", answer)
    first, last = await tool_loop(server, name)
    assert first.body["store"] is last.body["store"] is False
    assert [item["encrypted_content"] for item in last.body["input"] if item["type"] == "reasoning"] == ["c2VhbGVk"]


async def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(server):
    await Asker()("openai/responses/gpt-4.1")
    assert server.requests[0].body["store"] is False and "include" not in server.requests[0].body


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "ollama"])
async def test_other_routes_get_neither_field(server, wire):
    await Asker()(WIRES[wire], tools=[READ])
    assert not {"store", "include", "extra_body"} & server.requests[0].body.keys()
