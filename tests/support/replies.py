"""What the loopback server is asked and what it can answer, the same for every wire format."""

import json
from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Request:
    wire: Literal["openai", "responses", "anthropic", "gemini", "ollama"]
    model: str
    """As on the wire: `alpha` for `openai/alpha`."""
    text: str
    """All messages, the system prompt and tool results included."""
    schema: dict | None
    tools: list[str]
    """Names of the tools that the model may call: none where the client forbade calls."""
    tool_results: list[str]
    body: dict
    headers: dict[str, str] = field(default_factory=dict)
    """With lower-case names."""
    streamed: bool = False
    hung_up: bool = False
    """The client closed the connection before the answer was complete."""


@dataclass
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string is sent as it is, on the OpenAI wires only."""

    @property
    def arguments_json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Reply:
    content: str | dict = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    input_tokens: int | None = None
    """Cached ones included. By default a quarter of the characters, like `output_tokens`."""
    output_tokens: int | None = None
    """Reasoning included."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    delay: float = 0
    finish: Literal["stop", "length", "refusal", "empty"] = "stop"
    thinking: str = ""
    interruption: Literal["end", "drop", "error"] | float | None = None
    """What happens to a stream before its last word: it ends, is dropped, sends an error, or pauses for seconds."""

    @property
    def text(self):
        return self.content if isinstance(self.content, str) else json.dumps(self.content)


@dataclass
class Fault:
    kind: Literal["status", "quota", "overflow", "drop", "hang", "drip", "html"]
    status: int = 200
    message: str = "Simulated failure."
    retry_after: float | None = None


def status(code, message="Simulated failure."):
    return Fault("status", code, message)


def rate_limit(retry_after=1):
    return Fault("status", 429, "Rate limit reached. Try again later.", retry_after)


def cut_off(text='{"findings": [{"title": "Unfinis'):
    return Reply(text, finish="length")


QUOTA = Fault("quota")
OVERFLOW = Fault("overflow")
DROP = Fault("drop")
HANG = Fault("hang")
DRIP = Fault("drip")
"""A byte at a time and without end, so that a timeout on each read never fires."""
HTML = Fault("html")
EMPTY = Reply(finish="empty")
REFUSAL = Reply("I cannot help with that.", finish="refusal")


def smallest(schema, root=None):
    """The smallest value that a JSON schema accepts: empty lists, first choices."""
    root = root or schema
    if "$ref" in schema:
        return smallest(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return smallest(schema["anyOf"][0], root)
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {name: smallest(part, root) for name, part in schema.get("properties", {}).items()}
    if schema.get("type") == "array":
        return [smallest(schema["items"], root)] * schema.get("minItems", 0)
    return {"string": "OK", "integer": 1, "number": 1, "boolean": False}.get(schema.get("type"))
