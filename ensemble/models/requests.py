"""Builds litellm's arguments for a call, from what the model is known to accept."""

import json
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from ensemble.common.templates import Prompts
from ensemble.models import client, streams
from ensemble.models.abilities import Abilities, caches_by_marks, has_grammar
from ensemble.models.calls import Message, Model, ModelCall, estimate_tokens
from ensemble.models.facts import provider_of, row_of
from ensemble.models.keys import SELF_HOSTED, api_key

_NO_TIMEOUT = 86_400
_BOUNDS = {"array": {"maxItems": 2}, "string": {"maxLength": 60}, "integer": {"minimum": 0, "maximum": 9999}}


def build_request(model: Model, call: ModelCall, able: Abilities, prompts: Prompts) -> dict[str, Any]:
    """Returns every argument but max_tokens, which the budget decides."""
    provider, _, name = model.id.partition("/")
    routed = f"{provider}/responses/{name.removeprefix('responses/')}" if able.responses_api == "used" else model.id
    request: dict[str, Any] = {"model": routed, "api_base": model.api_base, "api_key": api_key(model)}
    request |= _tools(call, able) | _reasoning(model, able) | _streaming(model, call, able)
    messages = [_encodable(message) for message in call.messages]
    if call.schema:
        schema = schema_text(call.schema, not model.follows_instructions)
        if able.schema and (able.tools_with_schema or "tools" not in request):
            shape: dict[str, Any] = {"name": "answer", "schema": json.loads(schema), "strict": True}
            if call.ids and has_grammar(model):  # hosted models are slow to take a schema that they have not seen
                _allow_only(call.ids, shape["schema"])
            request["response_format"] = {"type": "json_schema", "json_schema": shape}
        if "response_format" not in request or not able.reads_schema:
            messages = _instructed(messages, prompts.render("models/schema", schema=schema))
    if caches_by_marks(model):
        _mark_for_caching(messages, request, final=call.final)
    window = {"num_ctx": model.context_window} if provider == "ollama_chat" else {}
    return request | window | {"messages": messages, "max_retries": 0}


def _tools(call: ModelCall, able: Abilities) -> dict[str, Any]:
    apart = call.schema and able.schema and not able.tools_with_schema
    if not (call.tools and able.tools) or (call.final and (apart or not able.tool_choice)):
        return {}
    functions = [{"name": t.name, "description": t.description, "parameters": dict(t.parameters)} for t in call.tools]
    tools: dict[str, Any] = {"tools": [{"type": "function", "function": function} for function in functions]}
    keeps_cache = able.stops_when_asked and any(message["role"] == "assistant" for message in call.messages)
    return tools | ({"tool_choice": "none"} if call.final and not keeps_cache else {})


def _reasoning(model: Model, able: Abilities) -> dict[str, Any]:
    provider = provider_of(model.id)
    if able.effort and model.reasoning_effort:
        unchecked = provider in ("openai", "openrouter", "litellm_proxy")  # litellm refuses it for unknown models
        allowed = {"allowed_openai_params": ["reasoning_effort"]} if unchecked else {}
        return {"reasoning_effort": model.reasoning_effort, **allowed}
    if able.effort and able.stream and provider == "gemini" and row_of(model.id).get("supports_reasoning"):
        return {"thinkingConfig": {"includeThoughts": True}}  # or the connection is idle while it thinks
    return {}


def _streaming(model: Model, call: ModelCall, able: Abilities) -> dict[str, Any]:
    """litellm's timeout is per read, so pings reset it. The caller holds the real deadline."""
    if not able.stream:
        return {"timeout": _NO_TIMEOUT}
    queues = provider_of(model.id) in SELF_HOSTED  # silent while other seats have their turn
    silence = _NO_TIMEOUT if queues else max(streams.SILENCE_SECONDS, min(call.deadline / 2, _NO_TIMEOUT))
    return {"stream": True, "stream_options": {"include_usage": True}, "timeout": silence}


def estimate_input(request: dict[str, Any]) -> int:
    sent = [request.get(key) for key in ("messages", "tools", "response_format")]
    return estimate_tokens(json.dumps(sent, ensure_ascii=False, default=str))


def _encodable(message: Message) -> Message:
    """A copy without lone surrogates, which litellm reports as a server's error."""
    content = message.get("content")
    return message | ({"content": content.encode(errors="replace").decode()} if isinstance(content, str) else {})


def _instructed(messages: list[Message], instruction: str) -> list[Message]:
    """Adds the instruction to the system message, so that every turn of a conversation starts the same."""
    first, *rest = messages
    if first["role"] == "system":
        return [first | {"content": f"{first['content']}\n\n{instruction}"}, *rest]
    return [{"role": "system", "content": instruction}, *messages]


def _allow_only(ids: tuple[str, ...], schema: dict[str, Any]) -> None:
    for shape in (schema, *schema.get("$defs", {}).values()):
        for name in {"ids", "sources"} & shape["properties"].keys():
            shape["properties"][name] |= {"items": {"type": "string", "enum": list(ids)}, "minItems": 1}


def _mark_for_caching(messages: list[Message], request: dict[str, Any], *, final: bool) -> None:
    """Writing to the cache costs extra, so this marks only what was sent before or is likely to be sent again."""
    marked = [messages[0]] if messages[0]["role"] == "system" else []
    if "tools" in request and "tool_choice" not in request:
        sent = [message for message, after in pairwise(messages) if after["role"] == "assistant"]
        marked += sent[-1:] + ([] if final else messages[-1:])
    for message in marked:
        message["cache_control"] = {"type": "ephemeral"}


@cache
def schema_text(schema: type[BaseModel], bounded: bool) -> str:
    return json.dumps(_trimmed(client.strict_schema(schema), bounded), separators=(",", ":"), ensure_ascii=False)


def _trimmed(schema: dict[str, Any], bounded: bool) -> dict[str, Any]:
    """Drops the keys that only cost tokens. `bounded` limits each field, for a model that does not stop by itself."""
    node = {key: value for key, value in schema.items() if key not in ("title", "default")}
    for key in {"properties", "$defs"} & node.keys():
        node[key] = {name: _trimmed(inner, bounded) for name, inner in node[key].items()}
    if "anyOf" in node:
        node["anyOf"] = [_trimmed(inner, bounded) for inner in node["anyOf"]]
    if "items" in node:
        node["items"] = _trimmed(node["items"], bounded)
    bounds = _BOUNDS.get(str(node.get("type")), {}) if bounded and not {"enum", "const"} & node.keys() else {}
    return bounds | node
