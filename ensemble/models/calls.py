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
    command: tuple[str, ...] = ()
    """The program to run, for a model that is not called through litellm."""
    takes_tools: bool = True
    follows_instructions: bool = True
    """If False, it gets no schema in its prompt and no reasoning effort, and its answer's fields get length limits."""
    trustworthy: bool = True
    """If False, a run that used it is marked as degraded and never approves a change."""
    stand_ins: tuple["Model", ...] = ()
    """Those that may take its seat if the key cannot use it. A model that the user named has none."""


@dataclass(frozen=True)
class ModelCall:
    messages: Sequence[Message]
    schema: type[BaseModel] | None = None
    """The shape of the answer; None for plain text."""
    tools: Sequence[Tool] = ()
    final: bool = False
    """The model must answer now, without calling a tool."""
    ids: tuple[str, ...] = ()
    """The values allowed in the answer's `ids` and `sources`."""
    deadline: float = 600
    """The seconds that the caller allows for the whole question. They set how long a stream may pause."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it."""


@dataclass(frozen=True)
class Reply:
    """A model's text or tool calls. An empty, refused or cut-off reply is a ModelError instead."""

    text: str
    message: Message
    """To append to the conversation unchanged: it carries the provider's reasoning signatures."""
    tool_calls: list[ToolCall] = field(default_factory=list)
    prompt_cut: str | None = None
    """A message for the user, if the server read far fewer tokens than it was sent."""
    losses: list[str] = field(default_factory=list)
    """Notes for the report, on what the model had to answer without."""


def estimate_tokens(text: str) -> int:
    """Estimates without a tokenizer, erring high for code and prose in any script."""
    return len(text.encode(errors="replace")) // 3 + 1


def fitting(texts: Sequence[str], tokens: int) -> list[str]:
    """Returns as many of the first texts as fit in `tokens`."""
    totals = accumulate(map(estimate_tokens, texts))
    return list(texts[: sum(1 for _ in takewhile(lambda total: total <= tokens, totals))])
