"""What every tool is: checked arguments that can be carried out."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from ensemble import limits
from ensemble.tools.context import ToolContext

# The rest of the limit is kept for the line that says how to go on.
PAGE_CHARS = limits.TOOL_OUTPUT_CHARS - 500
_JSON_TYPES: dict[object, str] = {str: "string", int: "integer", bool: "boolean"}


class Call(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    name: ClassVar[str]
    hook_name: ClassVar[str]
    """Claude Code's name for the tool."""

    async def run(self, context: ToolContext) -> str:
        """The answer, masked and bounded. Raises RefusalError."""
        raise NotImplementedError

    def hook_input(self, context: ToolContext) -> dict[str, object]:
        """The arguments as Claude Code spells them."""
        return self.model_dump()

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """A JSON schema without titles and defaults, as every request pays for it."""
        fields = cls.model_fields.items()
        schema: dict[str, Any] = {"type": "object"}
        schema["properties"] = {name: {"type": _JSON_TYPES[field.annotation]} for name, field in fields}
        if required := [name for name, field in fields if field.is_required()]:
            schema["required"] = required
        return schema


def shortened(context: ToolContext, text: str, limit: int = PAGE_CHARS) -> str:
    """Keep both ends of a long text. Mask it first: a secret that is cut in two is no longer recognised."""
    if len(text) <= limit:
        return text
    return "\n".join([text[: limit // 2], context.say("shortened"), text[-limit // 2 :]])
