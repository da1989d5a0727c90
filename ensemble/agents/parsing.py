"""Parses an agent file into an Agent, accepting each tool's spelling of each field."""

import re
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import PurePosixPath

from ensemble import limits
from ensemble.agents import permissions
from ensemble.agents.agent import DEFAULT_OUTPUT, Agent
from ensemble.agents.dialects import AgentFolder, Dialect, dialect_of
from ensemble.agents.frontmatter import Frontmatter, fold, read_frontmatter
from ensemble.common.files import decode, shipped
from ensemble.common.project import Project
from ensemble.errors import UsageError

_EFFORTS = {level: level for level in ("none", "minimal", "low", "medium", "high", "xhigh", "max")}
_EFFORTS |= {"off": "none", "false": "none", "on": "medium", "true": "medium"}
_COLORS = {name: name for name in ("red", "green", "yellow", "blue", "magenta", "cyan", "white")}
_COLORS |= {"orange": "#f97316", "amber": "#f59e0b", "gold": "#eab308", "lime": "#84cc16", "emerald": "#10b981"}
_COLORS |= {"verdent": "#22c55e", "teal": "#14b8a6", "sky": "#0ea5e9", "indigo": "#6366f1", "violet": "#8b5cf6"}
_COLORS |= {"purple": "#a855f7", "fuchsia": "#d946ef", "pink": "#ec4899", "rose": "#f43f5e", "brown": "#b45309"}
_COLORS |= dict.fromkeys(("gray", "grey", "slate", "black"), "#8a8a8a")
_KEYS = permissions.KEYS | {
    *("name", "description", "aliases", "color", "colour", "output", "strategy", "model", "models", "panel", "manual"),
    *("effort", "reasoningeffort", "thinking", "maxturns", "isolation", "background", "runinbackground"),
    *("replacesystemprompt", "promptmode", "systempromptmode", "systemprompt", "enabled", "disabled"),
    *("skills", "skill", "disableskills", "inheritskills", "rules", "disablerules", "inheritprojectcontext"),
}


def read_agent(source: AgentFolder, path: str, project: Project) -> Agent | None:
    """Returns None for a file without frontmatter. For a broken file, raises a UsageError that names the line."""
    data = source.files.read(path)
    if data is None:
        raise UsageError(f"{source.root / path} is not a file, or links out of the project. Put the file itself there.")
    agent = parse_agent(decode(data), source, path)
    if not agent or source.scope != "project":
        return agent
    if (agent.declared_hooks or agent.models or agent.panel or agent.max_turns) and project.trusts(path):
        return agent
    return replace(agent, trusted=False, grant=replace(agent.grant, hooks=()))


def parse_agent(text: str, source: AgentFolder, path: str) -> Agent | None:
    file = source.root / path
    if len(text) > limits.SETTINGS_FILE_BYTES:
        most = limits.SETTINGS_FILE_BYTES // limits.MB
        raise UsageError(f"{file} is larger than the limit of {most} MB. Shorten it.")
    if not (front := read_frontmatter(text, str(file))):
        return None
    dialect = dialect_of(front, source.dialect)
    unmet = _unread_fields(front)
    grant = permissions.read_grant(front, dialect, unmet)
    description, turns, strategy = front.get("description"), front.get("maxturns"), front.word("strategy")
    return Agent(
        name=_name(front) or file_name(path),
        description=(description and description.prose()) or front.body.partition("\n")[0].lstrip("# "),
        prompt=front.body,
        path=file,
        scope=source.scope,
        dialect=dialect.name,
        aliases=front.names("aliases"),
        color=_color(front),
        output=_output(front, unmet),
        strategy=strategy if re.fullmatch(r"[\w.-]+", strategy) else None,
        models=front.names("models") or (() if front.get("panel") else front.names("model")),
        takes_like_model=source.scope == "built-in",
        panel=front.text("panel") or None,
        effort=_effort(front, unmet),
        grant=grant,
        declared_hooks=grant.hooks,
        declared_tools=permissions.declared_tools(front),
        max_turns=(turns and turns.count()) or None,
        replaces_host=_replaces_host(front, dialect),
        skills=_skills(front, dialect),
        rules=_rules(front),
        manual=front.word("manual") == "true",
        isolated=front.word("isolation") in ("worktree", "true"),
        background=front.word("background", "runinbackground") == "true",
        enabled=front.flag("enabled", default=True) and not front.flag("disabled"),
        unmet=tuple(unmet),
    )


def file_name(path: str) -> str:
    """What an agent is called when its file does not say."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem.lower() == "agent" else file.stem.removesuffix(".agent")


def _name(front: Frontmatter) -> str:
    name = " ".join(front.text("name").split())
    if len(name) > limits.AGENT_NAME_CHARS:
        front.fields["name"].fail(f"is longer than the limit of {limits.AGENT_NAME_CHARS} characters")
    return name


def _unread_fields(front: Frontmatter) -> list[str]:
    keys = [field.key for key, field in front.fields.items() if key not in _KEYS]
    unmet = [f"fields that Ensemble does not use: {', '.join(keys)}"] if keys else []
    for unknown in keys:
        if fold(unknown) != "allowedtools" and (close := _close_keys(fold(unknown))):
            unmet.append(f"`{unknown}` is not a field. Did you mean `{close[0]}`?")
    if field := front.get("allowedtools"):
        unmet.append(f"`{field.key}` restricts nothing, here or in Claude Code: rename it to `tools`")
    if (field := front.get("description")) and (key := re.search(r"\n[ \t]+(tools|model):", field.raw)):
        unmet.append(f"`{key[1]}` is indented, which makes it part of the description")
    return unmet


@lru_cache
def _close_keys(key: str) -> list[str]:
    return get_close_matches(key, _KEYS, n=1, cutoff=0.8)


def _color(front: Frontmatter) -> str | None:
    color = front.word("color", "colour")
    if digits := re.match(r"#([0-9a-f]{6}|[0-9a-f]{3})\b", color):
        return "#" + (digits[1] if len(digits[1]) == 6 else "".join(digit * 2 for digit in digits[1]))
    return next((shown for name, shown in _COLORS.items() if color.endswith(name)), None)


@cache
def output_names() -> list[str]:
    """Lists the folders of ensemble/kinds/, which is above this package and so cannot be imported."""
    return sorted(path.parent.name for path in shipped("kinds").glob("*/__init__.py"))


def _output(front: Frontmatter, unmet: list[str]) -> str:
    kind, known = front.word("output") or DEFAULT_OUTPUT, output_names()
    if kind in known:
        return kind
    if kind.isalpha() and get_close_matches(kind, known):
        front.fields["output"].fail(f"must be one of {', '.join(known)}")
    unmet.append(f"output {kind}: Ensemble's kinds are {', '.join(known)}")  # pi names a file here
    return DEFAULT_OUTPUT


def _effort(front: Frontmatter, unmet: list[str]) -> str | None:
    level = front.word("effort", "reasoningeffort", "thinking")
    if level and fold(level) not in (*_EFFORTS, "inherit"):
        unmet.append(f"effort {level}: the levels are none, minimal, low, medium, high, xhigh and max")
    return _EFFORTS.get(fold(level))


def _replaces_host(front: Frontmatter, dialect: Dialect) -> bool:
    mode = front.word("promptmode", "systempromptmode", "systemprompt")
    default = {"replace": True, "append": False}.get(mode, dialect.replaces_host)
    return front.flag("replacesystemprompt", default=default)


def _skills(front: Frontmatter, dialect: Dialect) -> tuple[str, ...]:
    if front.flag("disableskills"):
        return ()
    if not front.get("skills", "skill"):
        return ("*",) if front.flag("inheritskills", default=dialect.all_skills) else ()
    names = front.names("skills", "skill")
    switches: dict[str, tuple[str, ...]] = {"true": ("*",), "all": ("*",), "false": (), "none": ()}
    return switches.get(fold(",".join(names)), names)


def _rules(front: Frontmatter) -> bool:
    switched_off = front.word("rules") in ("false", "none") or front.flag("disablerules")
    return not switched_off and front.flag("inheritprojectcontext", default=True)
