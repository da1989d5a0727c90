"""A file's tools, permission mode and hooks, in Ensemble's own tool names."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Literal

from ensemble.agents.dialects import Dialect
from ensemble.agents.frontmatter import Field, Frontmatter, fold
from ensemble.tools.grants import ACTING, ALL_TOOLS, MCP, Grant, Hook

_SPELLINGS = {
    "read": "read view readfile readmultiplefiles notebookread",
    "grep": "grep grepsearch search textsearch",
    "glob": "glob find filesearch",
    "list": "list ls readdirectory listdirectory",
    "git": "git",
    "edit": "edit multiedit notebookedit strreplaceeditor editfile editfiles",
    "write": "write savefile writefile createfile",
    "bash": "bash shell launchprocess shellcommand runcommand runcommands runinterminal",
    "web-fetch": "webfetch fetch fetchcontent",
    "skill": "skill",
    "think": "think",
}
_COMMON = {spelling: tool for tool, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_DENY_KEYS = ("disallowedtools", "disabledtools", "denytools", "deniedtools")
_OPEN_MODES = {"", "default", "acceptedits", "autoaccept", "auto", "dontask", "bypasspermissions", "bypass", "yolo"}
_EVENTS: dict[str, Literal["pre", "post", "stop"]] = {"pretooluse": "pre", "posttooluse": "post"}
_EVENTS |= {"stop": "stop", "subagentstop": "stop"}
KEYS = {"tools", "permissionmode", "mode", "write", "hooks", *_DENY_KEYS}


def declared_tools(front: Frontmatter) -> tuple[str, ...] | None:
    field = front.get("tools")
    if field and isinstance(field.value, dict):
        return _switched(field, on=True) or None
    return _entries(field) if field else None


def read_grant(front: Frontmatter, dialect: Dialect, unmet: list[str]) -> Grant:
    """Reads the tools and hooks that the file asks for. What it cannot have is added to `unmet`."""
    declared = declared_tools(front)
    wanted = dialect.default_tools if declared is None else declared or dialect.empty_tools
    if unknown := [entry for entry in wanted if not _own_names(entry) and fold(entry) != "none"]:
        unmet.append(f"tools that Ensemble does not have: {', '.join(unknown)}")
    denied = dict.fromkeys(tool for entry in _denials(front, unmet) for tool in _own_names(entry))
    allowed = dict.fromkeys(tool for entry in wanted for tool in _own_names(entry))
    kept = tuple(tool for tool in allowed if tool not in denied and tool.partition("(")[0] not in denied)
    if declared and (lost := [tool for tool in allowed if tool not in kept]):
        unmet.append(f"tools that the file itself denies: {', '.join(lost)}")
    hooks = front.get("hooks")
    return Grant(kept, tuple(denied), tuple(_hooks(hooks, unmet)) if hooks else ())


def knows_tools(text: str) -> bool:
    """Whether Ensemble has every tool of a list such as "read, Bash(git:*)"."""
    entries = _entries(Field("tools", "The list", 1, [f"tools: {text}"], text))
    return all(_own_names(entry) or fold(entry) == "none" for entry in entries)


def _denials(front: Frontmatter, unmet: list[str]) -> Iterator[str]:
    for key in _DENY_KEYS:
        if field := front.get(key):
            yield from _entries(field)
    if (field := front.get("tools")) and isinstance(field.value, dict):
        yield from _switched(field, on=False)
    mode = front.text("permissionmode")
    if fold(mode) not in _OPEN_MODES:
        yield from ("edit", "write", "bash", MCP) if fold(mode) == "plan" else (*ACTING, MCP)
        if fold(mode) not in ("plan", "readonly"):
            unmet.append(f"permission mode {mode}: not known, so the agent only reads")
    elif fold(mode) not in ("", "default"):
        unmet.append(f"permission mode {mode}: only the --allow-* flags let an agent act")
    if not front.flag("write", default=front.word("mode") != "advisory"):
        yield from ("edit", "write")
    if front.flag("disableskills") or front.word("skills") in ("false", "none"):
        yield "skill"


def _switched(field: Field, *, on: bool) -> tuple[str, ...]:
    """Lists the tools that a mapping such as `bash: false` switches on, or off."""
    return tuple(str(name) for name, value in field.value.items() if (value is not False) == on)


def _entries(field: Field) -> tuple[str, ...]:
    """Split at commas and spaces, but not inside the brackets of `Bash(git diff *)` or `Agent(a, b)`."""
    entries: list[list[str]] = [[]]
    depth = 0
    for piece in re.split(r"([()]|[,\s]+)", re.sub(r"(?<=[Bb]ash) \(", "(", field.listed())):
        depth = max(0, depth + (piece == "(") - (piece == ")"))
        if depth == 0 and piece and not piece.replace(",", "").strip():
            entries.append([])
        else:
            entries[-1].append(piece)
    if depth:
        field.fail("lacks a closing )")
    return tuple(name for entry in entries if (name := "".join(entry).strip("\"'`")))


def _own_names(entry: str) -> tuple[str, ...]:
    name, _, scope = entry.partition("(")
    if fold(name) in ("*", "all", "inherit", "true"):
        return ALL_TOOLS
    if name.startswith("mcp__"):
        return (re.sub(r"[^a-zA-Z0-9_*-]", "_", name),)
    group, _, member = fold(name).rpartition("/")  # Copilot writes edit/editFiles
    tool = _COMMON.get(member) if not group or group in _COMMON or group in ("web", "execute") else None
    if not tool:
        return ()
    return (tool if scope in ("", "*)") else f"{tool}({scope}",)


def _hooks(field: Field, unmet: list[str]) -> Iterator[Hook]:
    events = field.value if isinstance(field.value, dict) else {"these": None}
    if events is not field.value and any(event in fold(field.raw) for event in _EVENTS):
        field.fail("must be valid YAML that maps PreToolUse, PostToolUse or Stop to a list")
    for event, groups in events.items():
        if not (when := _EVENTS.get(fold(event))):
            unmet.append(f"{event} hooks: only PreToolUse, PostToolUse and Stop run")
            continue
        for group in _mappings(groups, field):
            matcher = str(group.get("matcher") or "*")
            tools = _matched(matcher)
            applies = tools or when == "stop" or "mcp" in matcher
            for hook in _mappings(group.get("hooks", group), field):
                timeout = hook.get("timeout", Hook.timeout)
                if not isinstance(timeout, int | float) or not timeout > 0:
                    field.fail("has a timeout that is not a number of seconds")
                if applies and hook.get("type", "command") == "command" and isinstance(hook.get("command"), str):
                    yield Hook(when, hook["command"], tools, timeout, matcher)
                else:
                    unmet.append(f"a {event} hook: it is not a command, or matches none of Ensemble's tools")


def _mappings(value: object, field: Field) -> list[dict[str, Any]]:
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict) for item in items):
        field.fail("needs entries with a `matcher` and a list of `hooks`, each with a `command`")
    return items


def _matched(matcher: str) -> tuple[str, ...]:
    """The tools that a matcher such as `Edit|Write` or `Web.*` names. It is not run as a regular expression here."""
    patterns = re.sub(r"[()^$]", "", fold(matcher).replace(".*", "*").replace(".+", "*").replace(",", "|")).split("|")
    named = {tool for spelling, tool in _COMMON.items() if any(fnmatchcase(spelling, each) for each in patterns)}
    return tuple(tool for tool in _SPELLINGS if tool in named)
