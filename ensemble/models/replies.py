"""Reads litellm's response into a Reply and a Usage, and raises for one that is empty, refused or cut off."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from ensemble import limits
from ensemble.errors import ModelError
from ensemble.models.calls import Message, Model, Reply, ToolCall, estimate_tokens
from ensemble.models.failures import one_line
from ensemble.models.prices import cost_of
from ensemble.results import Usage

_SMALLEST_WINDOW = 2000
"""A count below this is a gateway's placeholder, not a window."""


class CutOff(ModelError):
    def __init__(self, message: str, text: str) -> None:
        super().__init__("cut_off", message)
        self.text = text
        """The answer up to the cut."""


class OnlyReasoning(ModelError):
    def __init__(self) -> None:
        super().__init__("empty", "The answer was empty, apart from reasoning. Run it again, or choose another model.")


def read_reply(model: Model, request: dict[str, Any], response: Any) -> Reply:
    if not response.choices:
        raise ModelError("empty", "The reply held no answer. Run it again, or choose another model.")
    message, finish = response.choices[0].message, response.choices[0].finish_reason
    refusal = getattr(message, "refusal", None) or (message.provider_specific_fields or {}).get("refusal")
    if refusal or finish == "content_filter":
        why = one_line(str(refusal or "stopped by the provider's content filter"), model)
        raise ModelError("refused", f"The model refused to answer ({why}). Choose another model.")
    text = (message.content or "").encode(errors="replace").decode()
    if finish == "length":
        raise CutOff(
            f"The answer was cut off at the limit of {request['max_tokens']:,} tokens. "
            f"Raise max_output_tokens or lower reasoning_effort under model_settings.{model.name}.",
            text[: limits.ANSWER_CHARS],
        )
    calls = [ToolCall(c.id, c.function.name or "", c.function.arguments or "{}") for c in message.tool_calls or ()]
    if not (text.strip() or calls) and getattr(message, "reasoning_content", None):
        raise OnlyReasoning
    check_size(text + "".join(call.name + call.arguments for call in calls))
    return Reply(text, _replayable(message), calls, _prompt_cut(model, request["messages"], response))


def _replayable(message: Any) -> Message:
    """OpenRouter wants reasoning_details back on the message itself, where litellm does not leave them."""
    fields: Message = message.model_dump(exclude_none=True)
    if details := fields.get("provider_specific_fields", {}).pop("reasoning_details", None):
        fields["reasoning_details"] = details
    return fields


def check_size(answer: str) -> None:
    if not answer.strip():
        raise ModelError("empty", "The answer was empty. Run it again, or choose another model.")
    if len(answer) > limits.ANSWER_CHARS:
        raise ModelError(
            "malformed", f"The answer is over the limit of {limits.ANSWER_CHARS:,} characters. Choose another model."
        )


def read_usage(model: Model, response: Any, estimated_input: int) -> Usage:
    """Returns the tokens and cost of a response. Where a server reports no tokens, they are estimated."""
    usage = Usage(
        input_tokens=_count(response, "prompt_tokens") or estimated_input,
        output_tokens=_count(response, "completion_tokens") or sum(map(_estimate_output, response.choices)),
        cached_tokens=_count(response, "prompt_tokens_details", "cached_tokens"),
        reasoning_tokens=_count(response, "completion_tokens_details", "reasoning_tokens"),
    )
    usage.cost = cost_of(
        model,
        usage.input_tokens,
        usage.output_tokens,
        cache_read=usage.cached_tokens,
        cache_written=_count(response, "prompt_tokens_details", "cache_write_tokens"),
        at=datetime.now(UTC),
    )
    return usage


def _count(response: Any, *path: str) -> int:
    value = response
    for name in ("usage", *path):
        value = getattr(value, name, None)
    return max(0, value) if isinstance(value, int) else 0


def _estimate_output(choice: Any) -> int:
    text = (choice.message.content or "") + "".join(c.function.arguments or "" for c in choice.message.tool_calls or ())
    text += getattr(choice.message, "reasoning_content", None) or ""
    return estimate_tokens(text) if text else 0


def _prompt_cut(model: Model, messages: Sequence[Message], response: Any) -> str | None:
    # Some gateways leave the cached tokens out of prompt_tokens.
    read = _count(response, "prompt_tokens") + _count(response, "prompt_tokens_details", "cached_tokens")
    if read < _SMALLEST_WINDOW:
        return None
    # Tokenizers average 3 to 5 characters a token, apart from runs of one character. A cut leaves a power of two.
    at_a_window = any(abs(read - 2**power) <= 8 for power in range(11, 21))
    most = read * (5.5 if at_a_window else 9)
    text = "".join(str(message.get("content") or "") for message in messages)
    if len(text) <= most or len(re.sub(r"(.)\1{2,}", r"\1", text, flags=re.DOTALL)) <= most:
        return None
    return (
        f"The server read only {read:,} tokens of a prompt of about {len(text) // 4:,}. "
        f"Give it a larger window, or set context_window under model_settings.{model.name} to its real one."
    )
