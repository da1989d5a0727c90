"""Reads which agents a text calls, and in which order."""

import re
from functools import partial
from pathlib import Path

from ensemble import limits
from ensemble.agents.main import MAIN
from ensemble.agents.registry import Registry, agents_at
from ensemble.common.project import Project
from ensemble.delegation.clauses import Assigned, assign
from ensemble.delegation.earlier_runs import with_runs_in
from ensemble.errors import UsageError
from ensemble.repo.git.command import repository_at
from ensemble.request import Request

_LINK = re.compile(
    r"(`{1,9}).*?\1|(?:,?\s?(?:-{1,2}>|=>|→)|[,;]?\s(?:and )?then\b)\s*(?=@(\S{1,60}))", re.DOTALL | re.I
)
"""Matches the arrow or "then" between two stages, and code in backticks so that it can be skipped."""
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_AS_PANEL = "With several models and no @Name, General answers as an ensemble, and nothing is delegated."


def address(request: Request) -> list[list[Request]]:
    """Split a request into stages that run in order, each with a request for every agent that it names.

    Only the first paragraph is read, as what follows is often pasted or piped text.
    """
    opening, *material = _BLANK_LINE.split(request.task, maxsplit=1)
    request = with_runs_in(request, opening)
    if not request.agent and "@" not in opening:
        return [[_unnamed(request)]]
    registry = agents_at(request.cwd, request.flags)
    if request.agent:
        return [_requests([Assigned([registry.mention(request.agent)], request.task)], request)]
    in_code = partial(_is_decorator, request.cwd)
    steps = [(assign(text, registry, notes, in_code), notes) for text, notes in _split_chain(opening, registry)]
    if sum(len(each.mentions) or 1 for step, _ in steps for each in step) > limits.AGENTS_PER_CALL:
        raise UsageError(f"One call takes at most {limits.AGENTS_PER_CALL} agents. Split it into several.")
    task = next((each.task for step, _ in steps for each in step if each.task), "")
    stages = []
    for step, notes in steps:
        filled = [each._replace(task="\n\n".join(filter(None, [each.task or task, *material]))) for each in step]
        task = step[-1].task or task
        stages.append(_requests(filled, request.noting(*notes)))
    return stages


def names_no_agent(request: Request) -> bool:
    """Whether an addressed request goes to the main agent, or to General in its place."""
    return request.agent == MAIN.handle or _AS_PANEL in request.notes


def _is_decorator(folder: Path, name: str) -> bool:
    """Whether a line of the project's code is a decorator or annotation of this name."""
    git = repository_at(Project.at(folder).root)
    line = rf"^[[:space:]]*@{name}([(.]|[[:space:]]*$)"
    found = git.run("grep", "--untracked", "-I", "-l", "-z", "-E", "-e", line, ok=(0, 1)) if git else b""
    return any(not path.endswith((b".md", b".txt")) for path in found.split(b"\0") if path)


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


def _requests(step: list[Assigned], request: Request) -> list[Request]:
    named = {(mention.agent.handle, each.task): mention for each in step for mention in each.mentions}
    return [
        request.model_copy(update={"agent": handle, "task": task}).noting(mention.forgiven)
        for (handle, task), mention in named.items()
    ] or [_unnamed(request.model_copy(update={"task": step[0].task}))]


def _unnamed(request: Request) -> Request:
    """Give the task to the main agent, or with several models to General, as each would delegate the same work."""
    if "panel" in request.flags or len(request.flags.get("models", ())) > 1:
        return request.model_copy(update={"agent": "General"}).noting(_AS_PANEL)
    return request.model_copy(update={"agent": MAIN.handle})
