"""What a model can be asked for: known from the catalogue, or learnt from a rejected request."""

import re
from dataclasses import dataclass, replace
from typing import Any

from ensemble.models.calls import Model
from ensemble.models.facts import provider_of, row_of

_SCHEMA = re.compile(
    r"response.?(format|mime)|schema|structured.output|output.?(config\.)?format|json.mode|grammar", re.I
)
_TOOLS = re.compile(r"tool|function.?call", re.I)
_EFFORT = re.compile(r"reasoning|effort|think", re.I)
_OLD_GEMINI = re.compile(r"gemini-[12]\b")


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
    effort: bool


def has_grammar(model: Model) -> bool:
    """Whether the provider enforces the schema by a grammar, which the model never sees and which blocks tools."""
    return provider_of(model.id) in ("local", "ollama_chat")


def known_abilities(model: Model) -> Abilities:
    row = row_of(model.id)
    in_process = provider_of(model.id) == "local"
    grammar = has_grammar(model)
    sees_schema = not grammar and (not row or bool(row.get("supports_response_schema")))
    return Abilities(
        tools=model.takes_tools and not in_process and row.get("supports_function_calling") is not False,
        schema=row.get("supports_response_schema") is not False,
        reads_schema=sees_schema or not model.follows_instructions,
        tools_with_schema=not grammar and not _OLD_GEMINI.search(model.id),
        tool_choice=not grammar,
        effort=model.follows_instructions and not in_process,
    )


def without_rejected(able: Abilities, request: dict[str, Any], complaint: str) -> tuple[Abilities, str] | None:
    """After a 400 that names a parameter we sent, returns the abilities without it and a note for the user."""
    schema = "response_format" in request and _SCHEMA.search(complaint)
    tools = "tools" in request and _TOOLS.search(complaint)
    if "reasoning_effort" in request and _EFFORT.search(complaint):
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
