"""Gemini's generateContent."""

from tests.support.replies import Request
from tests.support.wires.openai import pieces

QUOTA = 429, "You exceeded your current quota, please check your plan and billing details. Quota: RequestsPerDay"
OVERFLOW = 400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def either(mapping, name):
    """The API takes both snake_case and camelCase, and litellm sends both."""
    return next((value for key, value in mapping.items() if key.replace("_", "").lower() == name.lower()), {})


def result_of(part):
    response = either(part, "functionResponse").get("response")
    return None if response is None else str(response.get("content", response))


def parse(path, body):
    parts = [part for turn in [either(body, "systemInstruction"), *body["contents"]] for part in turn.get("parts", [])]
    settings = either(body, "generationConfig")
    may_call = either(either(body, "toolConfig"), "functionCallingConfig").get("mode") != "NONE"
    tools = [tool["name"] for group in body.get("tools") or [] for tool in either(group, "functionDeclarations")]
    return Request(
        wire="gemini",
        model=path.rpartition("/")[2].partition(":")[0],
        text="\n".join(part.get("text") or result_of(part) or "" for part in parts),
        schema=either(settings, "responseJsonSchema") or either(settings, "responseSchema") or None,
        tools=tools if may_call else [],
        tool_results=[result for part in parts if (result := result_of(part)) is not None],
        body=body,
    )


def answer(request, reply):
    parts = [{"text": reply.text}] if reply.text else []
    if reply.thinking:
        parts.insert(0, {"text": reply.thinking, "thought": True})
    for call in reply.tool_calls:
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}, "thoughtSignature": "c2lnbmF0dXJl"})
    finish = "MAX_TOKENS" if reply.finish == "length" else "STOP"
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": finish}
    if reply.finish == "refusal":
        candidate = {"index": 0, "finishReason": "SAFETY"}
    return {
        "candidates": [] if reply.finish == "empty" else [candidate],
        "modelVersion": request.model,
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": reply.output_tokens - reply.reasoning_tokens,
            "thoughtsTokenCount": reply.reasoning_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }


def events(request, body):
    for candidate in body["candidates"]:
        for part in candidate.get("content", {}).get("parts", []):
            for piece in [part | {"text": text} for text in pieces(part.get("text"))] or [part]:
                content = {"role": "model", "parts": [piece]}
                yield {"candidates": [{"index": 0, "content": content}], "modelVersion": request.model}
    ending = {"content": {"role": "model", "parts": [{"text": ""}]}}
    last = [each | ending if "content" in each else each for each in body["candidates"]]
    yield body | {"candidates": last or [{"index": 0, "finishReason": "STOP"}]}


def broken():
    return {"error": {"code": 503, "message": "This model is experiencing high demand.", "status": "UNAVAILABLE"}}


def error(fault):
    problem = {"code": fault.status, "message": fault.message, "status": STATUSES.get(fault.status, "INTERNAL")}
    if fault.retry_after is not None:
        retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{fault.retry_after}s"}
        problem["details"] = [retry]
    return {"error": problem}
