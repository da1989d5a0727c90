"""A model, what it is sent, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Any

from pydantic import BaseModel

from ensemble.tools.tool import Tool

Message = dict[str, Any]
"""In OpenAI's chat form."""


@dataclass(frozen=True)
class Model:
    name: str
    """As the user wrote it: a litellm id, or a key of `model_settings`."""
    id: str
    context_window: int
    max_output_tokens: int
    input_price: float | None = None
    """US dollars per million tokens, like `output_price`; None where unknown."""
    output_price: float | None = None
    api_base: str | None = None
    """The endpoint in effect, from the settings or the provider's variable; None for the vendor's own."""
    api_key_env: str | None = None
    reasoning_effort: str | None = None
    command: tuple[str, ...] | None = None
    tiny: bool = False
    """Too small to trust: it gets no tools, its answers are bounded, and it never approves a change."""


@dataclass(frozen=True)
class Call:
    messages: Sequence[Message]
    schema: type[BaseModel] | None = None
    """The shape of the answer; None for plain text."""
    tools: Sequence[Tool] = ()
    final: bool = False
    """The model must answer now, without calling a tool."""
    ids: tuple[str, ...] = ()
    """All that the answer's `ids` and `sources` may hold."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it."""


@dataclass(frozen=True)
class Reply:
    """Has text or tool calls: an empty, refused or cut-off reply is a ModelError instead."""

    text: str
    message: Message
    """To append to the conversation unchanged: it carries the provider's reasoning signatures."""
    tool_calls: list[ToolCall] = field(default_factory=list)
    prompt_cut: str | None = None
    """Set, to a sentence for the user, where the server read far fewer tokens than it was sent."""


def estimate_tokens(text: str) -> int:
    """On the high side for code and prose in any script, and without loading a tokenizer."""
    return len(text.encode(errors="replace")) // 3 + 1


def fitting(texts: Sequence[str], tokens: int) -> list[str]:
    """As many of the texts as fit, from the first on."""
    totals = accumulate(map(estimate_tokens, texts))
    return list(texts[: sum(1 for _ in takewhile(lambda total: total <= tokens, totals))])
