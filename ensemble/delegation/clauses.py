"""Finds the mentions in one step of a task, and the words that are meant for each."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ensemble import limits
from ensemble.agents.registry import Mention, Registry

_AT = re.compile(
    r"""(`{1,9}+).*?\1|```.*|"[^"\n]{0,500}"|“[^”\n]{0,500}”|(?<![^\s(,;])(?P<at>@)(?=[\w"'])""", re.DOTALL
)
"""Matches an @ that starts a word, and code and quotations so that they can be skipped."""
_CODE = re.compile(r"@[\w-]+(\(|['\u2019]s\b|[ \t]+(decorat|annotat))", re.I)
_ASKING = r"(?:(?:and|also|while|meanwhile|please|ask|have|let|tell|get|can|could)\b,?\s*){0,4}"
_JOINT = re.compile(rf"(?:[,;&]|(?<=[.?!])\s|\n(?:[-*]|\d+[.)])?|\s(?=and\b|while\b))\s*{_ASKING}\Z", re.I)
"""Matches the words between the end of one clause and the mention that starts the next."""
_LINKING = re.compile(
    r"(\(|\b(what|that|which|who|how|why|if|whether|than|as|like|with|to|by|from|for|of|on|about|or|the))\s*\Z", re.I
)
"""Matches a word after which a name is part of the clause, as in "check what @architect wrote"."""
_ADDRESSING = re.compile(r"\b(ask|have|let|tell|get|please|hey|can|could|would)\s+(the\s+)?\Z", re.I)
_OF_A_THING = re.compile(r"\b(the|an?|our|my|its|each|every|does|is|add|remove|rename|explain|fix)\s+\Z", re.I)
"""Matches a word after which a name is spoken of, and not to, as in "what does @helper return"."""
_LOOK_BACK = 60
_MOST_NOTES = 3


class Assigned(NamedTuple):
    mentions: list[Mention]
    """Empty for a task that names no agent."""
    task: str


class _Clause(NamedTuple):
    mentions: list[Mention]
    joint: int
    """Where the clause before it ends."""
    names: int
    task: int


def assign(text: str, registry: Registry, notes: list[str], in_code: Callable[[str], bool]) -> list[Assigned]:
    """Give each agent its own clause, after any words before the first name. Where that fails, each gets all.

    `in_code` says whether the project has a decorator of a name.
    """
    text = text.strip()
    clauses = list(_clauses(text, registry, notes, in_code))
    if not clauses:
        return [Assigned([], text)]
    ends = [*(clause.joint for clause in clauses[1:]), len(text)]
    tasks = [text[clause.task : end].strip() for clause, end in zip(clauses, ends, strict=True)]
    if len(clauses) == 1 and clauses[0].names == 0:
        return [Assigned(clauses[0].mentions, tasks[0])]
    linked = any(_LINKING.search(text, max(0, each.names - _LOOK_BACK), each.names) for each in clauses[1:])
    if linked or not all(re.search(r"\w", task) for task in tasks):
        return [Assigned([mention for clause in clauses for mention in clause.mentions], text)]
    if opening := text[: clauses[0].names]:
        tasks = [opening + text[clause.names : end].strip() for clause, end in zip(clauses, ends, strict=True)]
    return [Assigned(clause.mentions, task) for clause, task in zip(clauses, tasks, strict=True)]


def _clauses(text: str, registry: Registry, notes: list[str], in_code: Callable[[str], bool]) -> Iterator[_Clause]:
    task = 0
    for start in [found.start() for found in _AT.finditer(text) if found["at"]][: limits.AGENTS_PER_CALL * 4]:
        if start < task or (start and _CODE.match(text, start)):
            continue
        joint = _JOINT.search(text, max(task, start - _LOOK_BACK), start)
        name = text[start:].split(maxsplit=1)[0][:_LOOK_BACK]
        if start and not registry.knows(text[start + 1 :], typos=bool(joint)):
            if joint and re.fullmatch(r"@[\w-]+", name) and len(notes) < _MOST_NOTES:
                notes.append(f"No agent is called '{name[1:]}', so it is part of the task.")
        elif start and _is_pasted(text, task, start, joint[0] if joint else ""):
            if len(notes) < _MOST_NOTES:
                notes.append(f"{name} seems part of pasted text, so it is not called. To call it, put `and` before it.")
        elif start and not joint and (thing := _spoken_of(text, start, registry, in_code)):
            if len(notes) < _MOST_NOTES:
                notes.append(f"@{thing} seems to name code, so no agent is called. To call it, start with its name.")
        else:
            mentions, rest = registry.split_mentions(text[start:])
            task = len(text) - len(rest)
            yield _Clause(mentions, joint.start() if joint else start, start, task)


def _spoken_of(text: str, start: int, registry: Registry, in_code: Callable[[str], bool]) -> str | None:
    """The name at `start`, if it is meant as a decorator that happens to share an agent's name."""
    name, before = re.split(r"\W", text[start + 1 : start + _LOOK_BACK])[0], text[max(0, start - _LOOK_BACK) : start]
    if not name or _ADDRESSING.search(before):
        return None
    spelt_as_code = name.islower() and all(agent.handle != name for agent in registry.available)
    return name if (spelt_as_code and _OF_A_THING.search(before)) or in_code(name) else None


def _is_pasted(text: str, task: int, start: int, joint: str) -> bool:
    """On a later line a name counts only if it starts the line and a task follows; after a colon, only after "and"."""
    if "\n" in text[:start]:
        return "\n" not in joint or len(text[start:].partition("\n")[0].split()) == 1
    return ": " in text[task:start] and "and" not in joint
