"""OpenAI's chat completions."""

from uuid import uuid4

from tests.support.replies import Request

QUOTA = 429, "You exceeded your current quota, please check your plan and billing details."
OVERFLOW = 400, "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens."
CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def text_of(content):
    """The text of a string or of a list of blocks."""
    if isinstance(content, list):
        return "\n".join(text_of(block.get("text") or block.get("content")) for block in content)
    return content or ""


def pieces(text):
    """Cuts a text as a stream would, into a few parts at most, so that long answers do not slow the tests."""
    size = max(16, len(text or "") // 3 + 1)
    return [text[start : start + size] for start in range(0, len(text or ""), size)]


def parse(path, body):
    messages = body["messages"]
    tools = [] if body.get("tool_choice") == "none" else body.get("tools") or []
    return Request(
        wire="openai",
        model=body["model"],
        text=text_of(messages),
        schema=(body.get("response_format") or {}).get("json_schema", {}).get("schema"),
        tools=[tool["function"]["name"] for tool in tools],
        tool_results=[text_of(message["content"]) for message in messages if message["role"] == "tool"],
        body=body,
    )


def answer(request, reply):
    message = {"role": "assistant", "content": None, "refusal" if reply.finish == "refusal" else "content": reply.text}
    finish = "length" if reply.finish == "length" else "stop"
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    if reply.tool_calls:
        calls = [{"name": call.name, "arguments": call.arguments_json} for call in reply.tool_calls]
        message["tool_calls"] = [{"id": f"call_{uuid4().hex}", "type": "function", "function": call} for call in calls]
        message["content"], finish = reply.text or None, "tool_calls"
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion",
        "created": 1,
        "model": request.model,
        "choices": [] if reply.finish == "empty" else [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "prompt_tokens_details": cache_counts(reply),
            "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        },
    }


def cache_counts(reply):
    return {"cached_tokens": reply.cached_tokens, "cache_write_tokens": reply.cache_write_tokens}


def events(request, body):
    def chunk(delta, finish=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return body | {"object": "chat.completion.chunk", "choices": choices, "usage": None}

    for choice in body["choices"] or [{"message": {}, "finish_reason": "stop"}]:
        message = choice["message"]
        yield chunk({"role": "assistant", "content": ""})
        for detail in message.get("reasoning_details", []):
            yield chunk({"reasoning_details": [detail]})
        for field in ("reasoning_content", "refusal", "content"):
            yield from (chunk({field: piece}) for piece in pieces(message.get(field)))
        for index, call in enumerate(message.get("tool_calls", [])):
            yield chunk({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
            for piece in pieces(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])
    if (request.body.get("stream_options") or {}).get("include_usage"):
        yield body | {"object": "chat.completion.chunk", "choices": []}
    yield "[DONE]"


def broken():
    return {"error": {"message": "The server had an error.", "type": "server_error", "param": None, "code": None}}


def error(fault):
    kind, code = "server_error" if fault.status >= 500 else "invalid_request_error", CODES.get(fault.status)
    if fault.kind == "quota":
        kind = code = "insufficient_quota"
    if fault.kind == "overflow":
        code = "context_length_exceeded"
    return {"error": {"message": fault.message, "type": kind, "param": None, "code": code}}
