"""What a model can be asked for: known from the catalogue, or learnt from a rejected request."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from ensemble.models.calls import Model
from ensemble.models.facts import provider_of, row_of

_SCHEMA = re.compile(
    r"response.?(format|mime|type)|schema|structured.output|output.?(config\.)?format|json.mode|grammar", re.I
)
_TOOLS = re.compile(r"tool|function.?call", re.I)
_EFFORT = re.compile(r"reasoning|effort|think", re.I)
_STREAM = re.compile(r"(?<![a-z])stream|include_usage", re.I)
_RESPONSES = re.compile(r"/responses|Responses API", re.I)
_SCHEMA_BLOCKS_TOOLS = re.compile(r"gemini-[12]\b|kimi|mistral|^(moonshot|lm_studio|hosted_vllm|llamafile)/", re.I)


@dataclass(frozen=True)
class Abilities:
    tools: bool
    schema: bool
    """It takes a schema as a parameter."""
    reads_schema: bool
    """That parameter alone is enough. Otherwise the schema goes into the prompt too."""
    tools_with_schema: bool
    """It can call tools while it is held to a schema."""
    tool_choice: bool
    """It can be shown tools and told not to call them."""
    stops_when_asked: bool
    """Words alone end its tool calls. Tried for Claude, whose cache is lost when tool_choice changes."""
    effort: bool
    stream: bool
    responses_api: Literal["untried", "used", "missing"] = "untried"
    """Whether we moved to the Responses API because the server asked for it."""


def has_grammar(model: Model) -> bool:
    """Whether the provider enforces the schema by a grammar, which the model never sees and which blocks tools."""
    return provider_of(model.id) in ("local", "ollama_chat")


def caches_by_marks(model: Model) -> bool:
    """Claude caches only what is marked. Other models do it unasked."""
    resellers = ("openrouter", "bedrock", "vertex_ai", "azure_ai", "litellm_proxy")
    return provider_of(model.id) == "anthropic" or (provider_of(model.id) in resellers and "claude" in model.id)


def known_abilities(model: Model) -> Abilities:
    row = row_of(model.id)
    in_process = provider_of(model.id) == "local"
    grammar = has_grammar(model)
    sees_schema = not grammar and (not row or bool(row.get("supports_response_schema")))
    # Without native support, litellm turns the schema into a tool that Bedrock's models are forced to call.
    schema_as_tool = provider_of(model.id) == "bedrock" and not row.get("supports_native_structured_output")
    return Abilities(
        tools=model.takes_tools and not in_process and row.get("supports_function_calling") is not False,
        schema=row.get("supports_response_schema") is not False,
        reads_schema=sees_schema or not model.follows_instructions,
        tools_with_schema=not (grammar or schema_as_tool or _SCHEMA_BLOCKS_TOOLS.search(model.id)),
        tool_choice=not grammar,
        stops_when_asked=caches_by_marks(model),
        effort=model.follows_instructions and not in_process,
        stream=not in_process and row.get("supports_native_streaming") is not False,
    )


def without_rejected(able: Abilities, request: dict[str, Any], complaint: str) -> tuple[Abilities, str] | None:
    """After a 400 that names a parameter we sent, returns the abilities without it and a note for the user."""
    schema = "response_format" in request and _SCHEMA.search(complaint)
    tools = "tools" in request and _TOOLS.search(complaint)
    speaks_openai = provider_of(request["model"]) in ("openai", "azure", "litellm_proxy")
    if able.stream and _STREAM.search(complaint):
        return replace(able, stream=False), "cannot stream, asking for the whole answer"
    if able.responses_api == "untried" and speaks_openai and _RESPONSES.search(complaint):
        return replace(able, responses_api="used"), "moving to the Responses API"
    if {"reasoning_effort", "thinkingConfig"} & request.keys() and _EFFORT.search(complaint):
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


def losses(model: Model, able: Abilities, *, with_tools: bool) -> list[str]:
    """Names, for the report, each ability that the model had to answer without."""
    known = known_abilities(model)
    lost = {
        "takes no tools here, so it saw only its prompt": with_tools and model.takes_tools and not able.tools,
        f"rejected the reasoning effort '{model.reasoning_effort}', and used its default": bool(
            model.reasoning_effort and known.effort and not able.effort
        ),
        "cannot be held to a schema here, and was asked for its format in words": known.schema and not able.schema,
        "cannot stream here, so a gateway may drop a long answer": known.stream and not able.stream,
    }
    return [f"{model.name} {words}." for words, happened in lost.items() if happened]
