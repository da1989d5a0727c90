"""Reads which agents a text calls, and in which order."""

import re
from dataclasses import dataclass, field, replace

from ensemble import limits
from ensemble.agents.main import MAIN
from ensemble.agents.registry import Mention, Registry, agents_at
from ensemble.errors import UsageError
from ensemble.request import Request

_LINK = re.compile(
    r"(`{1,9}).*?\1|(?:,?\s?(?:-{1,2}>|=>|→)|[,;]?\s(?:and )?then\b)\s*(?=@(\S{1,60}))", re.DOTALL | re.I
)
"""Matches the arrow or "then" between two stages, and code in backticks so that it can be skipped."""
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")


@dataclass(frozen=True)
class _ParsedStage:
    mentions: list[Mention]
    task: str
    notes: list[str] = field(default_factory=list)


def address(request: Request) -> list[list[Request]]:
    """Split a request into stages that run in order, each with a request for every agent that it names."""
    if not request.agent and "@" not in request.task:
        return [[_unnamed(request)]]
    registry = agents_at(request.cwd, request.flags)
    stages = (
        [_ParsedStage([registry.mention(request.agent)], request.task)] if request.agent else _read(request, registry)
    )
    if sum(len(stage.mentions) or 1 for stage in stages) > limits.AGENTS_PER_CALL:
        raise UsageError(f"One call takes at most {limits.AGENTS_PER_CALL} agents. Split it into several.")
    return [_requests(stage, request) for stage in stages]


def _read(request: Request, registry: Registry) -> list[_ParsedStage]:
    """Read the stages from the first paragraph alone, as what follows is often pasted or piped text."""
    opening, *material = _BLANK_LINE.split(request.task, maxsplit=1)
    stages = [_ParsedStage(*registry.split_mentions(text), notes) for text, notes in _split_chain(opening, registry)]
    task = next((stage.task for stage in stages if stage.task), "")
    filled = []
    for stage in stages:
        task = stage.task or task
        filled.append(replace(stage, task="\n\n".join(filter(None, [task, *material]))))
    return filled


def _split_chain(text: str, registry: Registry) -> list[tuple[str, list[str]]]:
    """Each stage's text, and what to tell the user about it."""
    pieces: list[tuple[str, list[str]]] = []
    start, notes = 0, list[str]()
    for link in [link for link in _LINK.finditer(text) if link[2]][: limits.AGENTS_PER_CALL]:
        if registry.knows(text[link.end() + 1 :]):
            pieces.append((text[start : link.start()], notes))
            start, notes = link.end(), []
        else:
            notes.append(f"No agent is called '{link[2]}', so it is part of the task and no step of a chain.")
    return [piece for piece in pieces if piece[0].strip()] + [(text[start:], notes)]


def _requests(stage: _ParsedStage, request: Request) -> list[Request]:
    request = request.model_copy(update={"task": stage.task}).noting(*stage.notes)
    named = {mention.agent.handle: mention for mention in stage.mentions}
    return [
        request.model_copy(update={"agent": handle}).noting(mention.forgiven) for handle, mention in named.items()
    ] or [_unnamed(request)]


def _unnamed(request: Request) -> Request:
    """Give the task to the main agent, or with several models to General, as each would delegate the same work."""
    if "panel" in request.flags or len(request.flags.get("models", ())) > 1:
        note = "With several models and no @Name, General answers as an ensemble, and nothing is delegated."
        return request.model_copy(update={"agent": "General"}).noting(note)
    return request.model_copy(update={"agent": MAIN.handle})
