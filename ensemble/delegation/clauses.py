"""Finds the mentions in one step of a task, and the words that are meant for each."""

import re
from collections.abc import Iterator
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


def assign(text: str, registry: Registry, notes: list[str]) -> list[Assigned]:
    """Give each agent its own clause, after any words before the first name. Where that fails, each gets all."""
    text = text.strip()
    clauses = list(_clauses(text, registry, notes))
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


def _clauses(text: str, registry: Registry, notes: list[str]) -> Iterator[_Clause]:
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
        else:
            mentions, rest = registry.split_mentions(text[start:])
            task = len(text) - len(rest)
            yield _Clause(mentions, joint.start() if joint else start, start, task)


def _is_pasted(text: str, task: int, start: int, joint: str) -> bool:
    """On a later line a name counts only if it starts the line and a task follows; after a colon, only after "and"."""
    if "\n" in text[:start]:
        return "\n" not in joint or len(text[start:].partition("\n")[0].split()) == 1
    return ": " in text[task:start] and "and" not in joint
