"""Shared by the gateway's tests."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.models.calls import ModelCall
from ensemble.models.catalogue import resolve_model
from ensemble.models.gateway import Gateway
from ensemble.results import Usage
from ensemble.tools.tool import Tool

WIRES = {
    "openai": "openai/alpha",
    "responses": "openai/responses/gpt-5.4",
    "anthropic": "anthropic/claude-opus-4-6",
    "gemini": "gemini/gemini-3.1-pro-preview",
    "ollama": "ollama/alpha",
}
QUESTION = [{"role": "system", "content": "You review code."}, {"role": "user", "content": "Is it right?"}]


class Item(BaseModel):
    title: str
    line: int | None


class Answer(BaseModel):
    items: list[Item]


async def _read(arguments):
    return "x = 1"


READ = Tool("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}}, _read)


def model(name, **own):
    return resolve_model(name, Settings.model_validate({"model_settings": {name: own}}))


@dataclass
class Asker:
    budget: float | None = None
    usage: Usage = field(default_factory=Usage)
    notes: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)

    def __post_init__(self):
        self.gateway = Gateway(Prompts(), self.budget, self.notices.append)

    async def __call__(self, who, messages=QUESTION, **call):
        who = model(who) if isinstance(who, str) else who
        call = ModelCall(messages, **call)
        return await self.gateway.complete(who, call, self.usage, self.notes.append, self.shown.append)


def in_turn(*answers):
    """A `respond` that gives these answers, and then the last one again."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]
