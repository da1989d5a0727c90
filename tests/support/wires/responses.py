"""OpenAI's responses."""

from uuid import uuid4

from tests.support.replies import Request
from tests.support.wires import openai
from tests.support.wires.openai import pieces, text_of

QUOTA = openai.QUOTA
OVERFLOW = 400, "Your input exceeds the context window of this model. Please adjust your input and try again."
error = openai.error


def parse(path, body):
    items = body["input"]
    tools = [] if body.get("tool_choice") == "none" else body.get("tools") or []
    texts = [text_of(item.get("content") or item.get("output")) for item in items]
    return Request(
        wire="responses",
        model=body["model"],
        text="\n".join(filter(None, [body.get("instructions"), *texts])),
        schema=(body.get("text") or {}).get("format", {}).get("schema"),
        tools=[tool["name"] for tool in tools],
        tool_results=[text_of(item["output"]) for item in items if item.get("type") == "function_call_output"],
        body=body,
    )


def answer(request, reply):
    items = [
        {"type": "function_call", "call_id": f"call_{uuid4().hex}", "name": call.name, "arguments": call.arguments_json}
        for call in reply.tool_calls
    ]
    if reply.text:
        block = {"type": "output_text", "text": reply.text, "annotations": []}
        if reply.finish == "refusal":
            block = {"type": "refusal", "refusal": reply.text}
        items.insert(0, {"type": "message", "role": "assistant", "content": [block]})
    if reply.thinking:
        items.insert(0, {"type": "reasoning", "summary": [{"type": "summary_text", "text": reply.thinking}]})
    cut = reply.finish == "length"
    return {
        "id": f"resp_{uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "model": request.model,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "error": None,
        "output": [{"id": f"item_{uuid4().hex}", "status": "completed", **item} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": openai.cache_counts(reply),
            "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        },
    }


def events(request, body):
    for number, (kind, fields) in enumerate(_events(body)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(body):
    yield "created", {"response": body | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        emptied = {field: type(item[field])() for field in ("content", "summary", "arguments") if field in item}
        yield "output_item.added", {"output_index": index, "item": item | emptied}
        for part in item.get("summary", []):
            yield "reasoning_summary_text.delta", at | {"summary_index": 0, "delta": part["text"]}
        for part in item.get("content", []):
            more = {"logprobs": []} if "text" in part else {}
            for piece in pieces(part.get("text") or part.get("refusal")):
                yield f"{part['type']}.delta", at | {"content_index": 0, "delta": piece} | more
        for piece in pieces(item.get("arguments")):
            yield "function_call_arguments.delta", at | {"delta": piece}
        yield "output_item.done", {"output_index": index, "item": item}
    yield body["status"], {"response": body}


def broken():
    return {"type": "error", "code": "server_error", "message": "It failed.", "param": None, "sequence_number": 99}
