"""Ollama's chat."""

from dataclasses import replace

from tests.support.wires import openai

QUOTA = 429, "you have reached your weekly usage limit, upgrade for higher limits"
OVERFLOW = 400, "the input length exceeds the context length"
SHOW = {
    "template": "{{ if .Tools }}tools{{ end }}{{ .Prompt }}",
    "model_info": {"general.architecture": "llama", "llama.context_length": 32768},
    "capabilities": ["completion", "tools"],
}


def parse(path, body):
    shape = body.get("format")
    return replace(openai.parse(path, body), wire="ollama", schema=shape if isinstance(shape, dict) else None)


def answer(request, reply):
    """Ollama has no mark for a refusal: it arrives as prose."""
    message = {"role": "assistant", "content": reply.text}
    if reply.thinking:
        message["thinking"] = reply.thinking
    if reply.tool_calls:
        message["tool_calls"] = [{"function": {"name": c.name, "arguments": c.arguments}} for c in reply.tool_calls]
    return {
        "model": request.model,
        "created_at": "2026-01-01T00:00:00Z",
        "message": message,
        "done": True,
        "done_reason": "length" if reply.finish == "length" else "stop",
        "prompt_eval_count": reply.input_tokens,
        "eval_count": reply.output_tokens,
    }


def events(request, body):
    message, blank = body["message"], {"role": "assistant", "content": ""}
    parts = [{field: piece} for field in ("thinking", "content") for piece in openai.pieces(message.get(field))]
    for part in parts + [{"tool_calls": [call]} for call in message.get("tool_calls", [])]:
        yield {"model": body["model"], "created_at": body["created_at"], "message": blank | part, "done": False}
    yield body | {"message": blank}


def broken():
    return {"error": "an error was encountered while running the model"}


def error(fault):
    return {"error": fault.message}
