"""Anthropic's messages."""

import json
from uuid import uuid4

from tests.support.replies import Request
from tests.support.wires.openai import pieces, text_of

QUOTA = 400, "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing."
OVERFLOW = 400, "prompt is too long: 210000 tokens > 200000 maximum"
TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
SCHEMA_TOOL = "json_tool_call"
"""How litellm asks for a schema where it knows of no native support."""


def offered(body):
    return {tool["name"]: tool["input_schema"] for tool in body.get("tools") or []}


def parse(path, body):
    tools = offered(body)
    shape = body.get("output_format") or (body.get("output_config") or {}).get("format") or {}
    schema = tools.pop(SCHEMA_TOOL, shape.get("schema"))
    may_call = (body.get("tool_choice") or {}).get("type", "auto") in ("auto", "any")
    blocks = [block for turn in body["messages"] if isinstance(turn["content"], list) for block in turn["content"]]
    return Request(
        wire="anthropic",
        model=body["model"],
        text="\n".join(filter(None, [text_of(body.get("system")), text_of(body["messages"])])),
        schema=schema,
        tools=list(tools) if may_call else [],
        tool_results=[text_of(block.get("content")) for block in blocks if block["type"] == "tool_result"],
        body=body,
    )


def answer(request, reply):
    calls = [(call.name, call.arguments) for call in reply.tool_calls]
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    if SCHEMA_TOOL in offered(request.body) and isinstance(reply.content, dict):
        calls, blocks = [(SCHEMA_TOOL, reply.content)], []
    blocks += [{"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": args} for name, args in calls]
    if reply.thinking:
        blocks.insert(0, {"type": "thinking", "thinking": reply.thinking, "signature": "c2lnbmF0dXJl"})
    finish = {"length": "max_tokens", "refusal": "refusal"}.get(reply.finish, "tool_use" if calls else "end_turn")
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": blocks,
        "stop_reason": finish,
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.input_tokens - reply.cached_tokens - reply.cache_write_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "cache_creation_input_tokens": reply.cache_write_tokens,
            "output_tokens": reply.output_tokens,
        },
    }


def events(request, body):
    opening = {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": body | opening}
    for index, block in enumerate(body["content"]):
        emptied = {
            field: type(block[field])() for field in ("text", "thinking", "signature", "input") if field in block
        }
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        yield {"type": "ping"}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in _deltas(block))
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": body["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


def _deltas(block):
    for field in ("text", "thinking", "signature"):
        yield from ({"type": f"{field}_delta", field: piece} for piece in pieces(block.get(field)))
    if "input" in block:
        yield from ({"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(block["input"])))


def broken():
    return {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def error(fault):
    return {"type": "error", "error": {"type": TYPES.get(fault.status, "api_error"), "message": fault.message}}
