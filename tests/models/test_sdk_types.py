"""Holds our requests and the test server's replies to the types in the vendors' own SDKs."""

from collections.abc import Iterator

import pytest
from pydantic import TypeAdapter

from tests.models.asking import WIRES
from tests.models.test_requests import tool_loop
from tests.support import replies
from tests.support.replies import Reply, ToolCall
from tests.support.server import as_reply
from tests.support.wires import anthropic, gemini, openai, responses

REPLIES = [
    Reply("Some words, in more than one piece.", thinking="Hm.", cached_tokens=1, cache_write_tokens=1),
    Reply("Let me look.", [ToolCall("read", {"path": "a.py"})]),
    replies.cut_off(),
    replies.REFUSAL,
    replies.EMPTY,
]


def openai_types():
    from openai.types import chat

    return (
        openai,
        chat.completion_create_params.CompletionCreateParamsStreaming,
        chat.ChatCompletion,
        chat.ChatCompletionChunk,
    )


def responses_types():
    from openai.types import responses as sdk

    return responses, sdk.response_create_params.ResponseCreateParamsStreaming, sdk.Response, sdk.ResponseStreamEvent


def anthropic_types():
    from anthropic import types as sdk

    return anthropic, sdk.message_create_params.MessageCreateParamsStreaming, sdk.Message, sdk.RawMessageStreamEvent


def gemini_types():
    from google.genai import types as sdk
    from pydantic import BaseModel

    class Body(BaseModel, extra="forbid"):
        """The SDK has a type for each part of the body, and none for the whole."""

        contents: list[sdk.Content]
        system_instruction: sdk.Content
        tools: list[sdk.Tool]
        toolConfig: sdk.ToolConfig | None = None
        generationConfig: sdk.GenerationConfig

    return gemini, Body, sdk.GenerateContentResponse, sdk.GenerateContentResponse


TYPES = {"openai": openai_types, "responses": responses_types, "anthropic": anthropic_types, "gemini": gemini_types}


def unknown_keys(sent, accepted):
    """Validation drops the keys that a TypedDict lacks, and checks an Iterable only as it is read."""
    if isinstance(accepted, dict) and isinstance(sent, dict):
        inner = [key for name in sent.keys() & accepted.keys() for key in unknown_keys(sent[name], accepted[name])]
        return [*(sent.keys() - accepted.keys()), *inner]
    if isinstance(accepted, list | Iterator):
        return [key for pair in zip(sent, accepted, strict=True) for key in unknown_keys(*pair)]
    return []


@pytest.mark.parametrize("name", TYPES)
async def test_requests_and_replies_fit_the_vendors_types(server, name):
    wire, *types = TYPES[name]()
    request_type, reply_type, event_type = map(TypeAdapter, types)
    for request in await tool_loop(server, WIRES[name]):
        for item in request.body.get("input", []):
            if item.get("role") == "assistant":  # litellm leaves out these, which the SDK has only on a stored message
                item |= {"id": "msg_1", "status": "completed"}
                item["content"] = [part | {"annotations": []} for part in item["content"]]
        assert unknown_keys(request.body, request_type.validate_python(request.body)) == []
    for reply in REPLIES:
        body = wire.answer(request, as_reply(reply, request))
        reply_type.validate_python(body)
        for event in wire.events(request, body):
            if event not in ("[DONE]", {"type": "ping"}):  # the SDKs skip both before they parse
                event_type.validate_python(event)
