"""The tools' arguments. A model writes them, so none chooses a model, a folder, a permission or a spending limit."""

from typing import Any, Literal

from mcp.types import Tool, ToolAnnotations
from pydantic import Field

from ensemble.common.documents import Document, validate
from ensemble.common.templates import Prompts
from ensemble.errors import UsageError, did_you_mean


class RunArguments(Document):
    strategy: Literal["judge", "synthesis", "vote", "council", "pick"] | None = None


class PlanArguments(RunArguments):
    task: str
    draft: str = ""


class Answered(Document):
    question: int
    answer: str


class Chosen(Document):
    decision: int
    option: int


class ReviseArguments(RunArguments):
    run: str
    wish: str = ""
    answers: list[Answered] = []
    choose: list[Chosen] = []
    replan: bool = False


class ReviewArguments(RunArguments):
    paths: list[str] = []
    uncommitted: bool = False
    staged: bool = False
    base: str = ""
    commit: str = ""
    diff: str = ""
    pr: int = Field(0, ge=0)
    """Never a URL, which could name another project or host."""
    focus: str = ""
    plan: str = ""
    fail_on_missing: bool = False


class AskArguments(RunArguments):
    task: str
    agent: str = ""
    run: str = ""
    plan: str = ""
    steps: list[str | int] = Field([], json_schema_extra={"items": {"type": "string"}})


class FetchArguments(Document):
    run: str = "last"
    page: int = Field(1, ge=1)
    wait: bool = True
    tasks: bool = False


class StopArguments(Document):
    run: str


class StatsArguments(Document):
    pass


StartArguments = PlanArguments | ReviseArguments | ReviewArguments | AskArguments
Arguments = StartArguments | FetchArguments | StopArguments | StatsArguments
_TOOLS: dict[str, type[Arguments]] = {
    "plan": PlanArguments,
    "revise": ReviseArguments,
    "review": ReviewArguments,
    "ask": AskArguments,
    "fetch": FetchArguments,
    "stop": StopArguments,
    "stats": StatsArguments,
}


def read_call(name: str, arguments: dict[str, Any]) -> Arguments:
    if name not in _TOOLS:
        raise UsageError(f"There is no tool '{name}'. {did_you_mean(name, _TOOLS)}")
    return validate(_TOOLS[name], arguments, f"The arguments of `{name}`")


def definitions(prompts: Prompts) -> list[Tool]:
    return [
        Tool(
            name=name,
            description=prompts.render("mcp/tools", say=name),
            input_schema=_schema(name, prompts),
            annotations=ToolAnnotations(
                read_only_hint=tool is not StopArguments,
                destructive_hint=False,
                open_world_hint=issubclass(tool, RunArguments),
            ),
        )
        for name, tool in _TOOLS.items()
    ]


def _schema(name: str, prompts: Prompts) -> dict[str, Any]:
    """A tool's JSON schema without titles, defaults and unions, which cost tokens and which some providers refuse."""
    schema = _TOOLS[name].model_json_schema()
    properties = {}
    for argument, field in schema["properties"].items():
        shape = field.get("anyOf", [field])[0]
        properties[argument] = {key: shape[key] for key in ("type", "items", "enum") if key in shape}
        if name_of_item := shape.get("items", {}).get("$ref", "").rpartition("/")[2]:
            item = schema["$defs"][name_of_item]
            fields = {key: {"type": each["type"]} for key, each in item["properties"].items()}
            properties[argument]["items"] = {"type": "object", "properties": fields, "required": item["required"]}
        if description := prompts.render("mcp/tools", say=f"{name}.{argument}"):
            properties[argument]["description"] = description
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
