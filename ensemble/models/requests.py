"""Builds litellm's arguments for a call, from what the model is known to accept."""

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import BaseModel

from ensemble.common.templates import Prompts
from ensemble.models import client
from ensemble.models.calls import Message, Model, ModelCall, estimate_tokens
from ensemble.models.facts import provider_of, row_of
from ensemble.models.keys import api_key

_NO_TIMEOUT = 86_400  # litellm's is per read; the caller holds the real deadline
_BOUNDS = {"array": {"maxItems": 2}, "string": {"maxLength": 60}, "integer": {"minimum": 0, "maximum": 9999}}
_SCHEMA = re.compile(
    r"response.?(format|mime)|schema|structured.output|output.?(config\.)?format|json.mode|grammar", re.I
)
_TOOLS = re.compile(r"tool|function.?call", re.I)
_EFFORT = re.compile(r"reasoning|effort|think", re.I)
_OLD_GEMINI = re.compile(r"gemini-[12]\b")


@dataclass(frozen=True)
class Abilities:
    """What a model can be asked for: known from the catalogue, or learnt from a rejected request."""

    tools: bool
    schema: bool
    """It takes a schema as a parameter."""
    reads_schema: bool
    """That parameter alone is enough. Otherwise the schema goes into the prompt too."""
    tools_with_schema: bool
    """It can call tools while it is held to a schema."""
    tool_choice: bool
    """It can be shown tools and told not to call them."""
    effort: bool


def _has_grammar(model: Model) -> bool:
    """Whether the provider enforces the schema by a grammar, which the model never sees and which blocks tools."""
    return provider_of(model.id) in ("local", "ollama_chat")


def known_abilities(model: Model) -> Abilities:
    row = row_of(model.id)
    in_process = provider_of(model.id) == "local"
    grammar = _has_grammar(model)
    sees_schema = not grammar and (not row or bool(row.get("supports_response_schema")))
    return Abilities(
        tools=model.takes_tools and not in_process and row.get("supports_function_calling") is not False,
        schema=row.get("supports_response_schema") is not False,
        reads_schema=sees_schema or not model.follows_instructions,
        tools_with_schema=not grammar and not _OLD_GEMINI.search(model.id),
        tool_choice=not grammar,
        effort=model.follows_instructions and not in_process,
    )


def without_rejected(able: Abilities, request: dict[str, Any], complaint: str) -> tuple[Abilities, str] | None:
    """After a 400 that names a parameter we sent, returns the abilities without it and a note for the user."""
    schema = "response_format" in request and _SCHEMA.search(complaint)
    tools = "tools" in request and _TOOLS.search(complaint)
    if "reasoning_effort" in request and _EFFORT.search(complaint):
        return replace(able, effort=False), "reasoning effort not accepted, using the model's default"
    if "tool_choice" in request and re.search(r"tool.choice", complaint):
        return replace(able, tool_choice=False), "takes no tool_choice, asking without tools"
    if schema and tools:
        return replace(able, tools_with_schema=False), "takes no schema together with tools, putting it in the prompt"
    if schema:
        return replace(able, schema=False), "takes no schema, putting it in the prompt"
    if tools:
        return replace(able, tools=False), "takes no tools, answering without them"
    return None


def build_request(model: Model, call: ModelCall, able: Abilities, prompts: Prompts) -> dict[str, Any]:
    """Returns every argument but max_tokens, which the budget decides."""
    request: dict[str, Any] = {"model": model.id, "api_base": model.api_base, "api_key": api_key(model)}
    messages = [_encodable(message) for message in call.messages]
    apart = bool(call.schema and able.schema and not able.tools_with_schema)
    if call.tools and able.tools and not (call.final and (apart or not able.tool_choice)):
        request["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)},
            }
            for tool in call.tools
        ]
        if call.final:
            request["tool_choice"] = "none"
    if call.schema:
        schema = _schema_text(call.schema, not model.follows_instructions)
        if able.schema and not (apart and "tools" in request):
            shape: dict[str, Any] = {"name": "answer", "schema": json.loads(schema), "strict": True}
            if call.ids and _has_grammar(model):  # hosted models are slow to take a schema that they have not seen
                _allow_only(call.ids, shape["schema"])
            request["response_format"] = {"type": "json_schema", "json_schema": shape}
        if "response_format" not in request or not able.reads_schema:
            messages = _instructed(messages, prompts.render("models/schema", schema=schema))
    if model.reasoning_effort and able.effort:
        request["reasoning_effort"] = model.reasoning_effort
        if provider_of(model.id) in ("openai", "openrouter", "litellm_proxy"):
            request["allowed_openai_params"] = ["reasoning_effort"]  # litellm refuses it for models it does not know
    if provider_of(model.id) == "anthropic":
        _mark_for_caching(messages)
    window = {"num_ctx": model.context_window} if provider_of(model.id) == "ollama_chat" else {}
    return request | window | {"messages": messages, "max_retries": 0, "timeout": _NO_TIMEOUT}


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


def _mark_for_caching(messages: list[Message]) -> None:
    """Writing to the cache costs extra, so mark only what comes again: the system prompt, and a tool loop so far."""
    for message, role in ((messages[0], "system"), (messages[-1], "tool")):
        if message["role"] == role:
            message["cache_control"] = {"type": "ephemeral"}


@cache
def _schema_text(schema: type[BaseModel], bounded: bool) -> str:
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
