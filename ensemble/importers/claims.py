"""Turns loosely written fields, from any format, into findings and steps."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from ensemble import limits
from ensemble.common.severities import severity_of
from ensemble.importers.numbering import identify
from ensemble.results import Answer, Claim, Finding, Place, Source, Step

AnswerKind = Literal["review", "plan"]
Fields = Mapping[str, Any]
AnyClaim = TypeVar("AnyClaim", bound=Claim)

OTHER_KIND: dict[AnswerKind, AnswerKind] = {"review": "plan", "plan": "review"}
_TITLE = "title summary headline name issue message task step action"
_SEVERITY = "severity level priority"
_DETAIL = "detail details description body explanation comment message"
_NOTHING = ("", "-", "–", "—", "none", "n/a", "null", "nothing", "unknown", "-1")
_SHOWN_CHARS = 80
_RANGE = r"(\d{1,9})(?:\s?(?:[-–—]|\.\.|to|\n)\s?L?(\d{1,9}))?"


class Unreadable(Exception):
    """The file is broken, or is no answer. The message continues a sentence that begins with the file's name."""


class FreeFormError(Exception):
    """The answer has no exact form, so only a model can read it. The message says why."""


def answer_from(kind: AnswerKind, items: list[Any]) -> Answer:
    check_count(len(items))
    if kind == "plan":
        return Answer(member="", steps=[_claim(Step, item, _step_fields) for item in items])
    return Answer(member="", findings=[finding_from(item) for item in items])


def wrong_kind(wanted: AnswerKind) -> Unreadable:
    other = OTHER_KIND[wanted]
    return Unreadable(f"holds a {other}, not a {wanted}. Pass a {wanted}, or merge it as a {other}.")


def check_count(entries: int) -> None:
    if entries > limits.IMPORTED_CLAIMS:
        raise Unreadable(f"has more than the limit of {limits.IMPORTED_CLAIMS:,} findings or steps. Filter it.")


def get(fields: Fields, names: str) -> Any:
    """Returns the first value under one of the space-separated `names`, ignoring case and separators in keys."""
    plain = {re.sub(r"[\s_-]", "", key).lower(): value for key, value in fields.items()}
    return next((plain[name] for name in names.split() if plain.get(name) not in (None, "")), None)


def _is_nothing(text: str) -> bool:
    return text.strip(" .*_`").lower() in _NOTHING


def as_text(value: Any) -> str:
    """Returns any JSON value as text. A list's values get a line each, and an object's share one line."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(as_text, value)))
    if isinstance(value, dict):
        return " — ".join(filter(None, map(as_text, value.values())))
    return "" if value is None else str(value).strip().encode(errors="replace").decode()


def as_texts(value: Any) -> list[str]:
    return [text for text in map(as_text, value if isinstance(value, list) else [value]) if not _is_nothing(text)]


def finding_from(item: Any) -> Finding:
    return _claim(Finding, item, _finding_fields)


def malformed(claim: AnyClaim, item: Any) -> AnyClaim:
    claim.malformed, claim.detail = True, as_text(json.dumps(item, ensure_ascii=False))
    claim.title = claim.title or claim.detail[:_SHOWN_CHARS]
    return claim


def numbered(answer: Answer, member: str) -> Answer:
    """Records the member as the source of each claim, and gives the steps unique ids."""
    answer.member = member
    for index, claim in enumerate(answer.claims):
        claim.sources = [Source(member=member, index=index)]
    identify(answer.steps)
    return answer


def _claim(model: type[AnyClaim], item: Any, own_fields: Callable[[Fields], dict[str, Any]]) -> AnyClaim:
    fields = {"title": item} if isinstance(item, str) else item if isinstance(item, dict) else {}
    title = next((as_text(value) for name in _TITLE.split() if isinstance(value := get(fields, name), str)), "")
    # Claims that an Ensemble report grouped under this one may be other defects, so they stay in the detail.
    grouped = map(finding_from, _listed(get(fields, "alsosaid")))
    also = [f"- Also: {each.title} · {each.detail}" for each in grouped]
    detail = "\n".join(filter(None, [as_text(get(fields, _DETAIL)), *also]))
    claim = model(title=title, detail="" if detail == title else detail).model_copy(update=own_fields(fields))
    if (standing := as_text(get(fields, "standing")).lower()) in ("dismissed", "minor"):
        claim = claim.model_copy(update={"standing": standing, "reason": as_text(get(fields, "reason"))})
    if get(fields, "malformed") is True and title:
        return claim.model_copy(update={"malformed": True})
    if not title and isinstance(claim, Finding) and not severity_of(as_text(get(fields, _SEVERITY))):
        claim.severity = "high"  # what cannot be read must not pass the gate
    return malformed(claim, item) if claim.malformed or not title else claim


def _finding_fields(fields: Fields) -> dict[str, Any]:
    location = get(fields, "location codelocation")
    fields = {**location, **fields, "location": None} if isinstance(location, dict) else fields
    written = get(fields, "file path filepath filename absolutefilepath location")
    file, line, end = _place_in(written)
    span = get(fields, "line startline linestart lines linenumber linerange")
    lines = as_text([span["start"], span.get("end")] if isinstance(span, dict) and "start" in span else span)
    if found := None if _is_nothing(lines) else _line_range(lines):
        line, end = found
    end = (_line_range(as_text(get(fields, "endline lineend"))) or (end,))[0]
    word = as_text(get(fields, _SEVERITY))
    if get(fields, "codelocation") and not severity_of(word):  # Codex's priority: 0 to 3, or a tag in the title
        word = f"P{word}" if word else as_text(get(fields, "title"))[:4].partition("[")[2]
    confidence = as_text(get(fields, "confidence")).lower()
    others, code = get(fields, "alsoat"), get(fields, "suggestion")
    unknown = word and not severity_of(word)
    return {
        "file": file and as_text(file),
        "line": line or None,
        "end_line": end if line and end and end >= line else None,
        "side": "old" if get(fields, "side") == "old" else "new",
        "also_at": [Place(file=at.file, line=at.line) for at in map(finding_from, _listed(others)) if at.file],
        "severity": severity_of(word) or "medium",
        "confidence": confidence if confidence in ("high", "medium", "low") else None,
        "quote": as_text(get(fields, "quote snippet")),
        "fix": as_text(get(fields, "fix recommendation remediation suggestedfix")),
        "suggestion": code.encode(errors="replace").decode() if isinstance(code, str) else "",
        "flags": [f"The severity '{word[:_SHOWN_CHARS]}' is unknown, so it is medium."] if unknown else [],
        "malformed": not isinstance(written, str | None) or not (found or _is_nothing(lines)),
    }


def _step_fields(fields: Fields) -> dict[str, Any]:
    new_files = _names(get(fields, "newfiles"))
    number = get(fields, "step")
    return {
        "id": as_text(get(fields, "id number") if not isinstance(number, int) else get(fields, "id") or number),
        "files": list(dict.fromkeys(_names(get(fields, "files file paths")) + new_files)),
        "new_files": new_files,
        "depends_on": _names(get(fields, "dependson dependencies after requires")),
        "verify": as_text(get(fields, "verify verification")),
    }


def _line_range(text: str) -> tuple[int, int | None] | None:
    found = re.search(_RANGE, text)
    return (int(found[1]), int(found[2]) if found[2] else None) if found else None


def _place_in(text: Any) -> tuple[str | None, int | None, int | None]:
    """Splits a place such as "a.py:12-15" into its path, first line and last line."""
    if not isinstance(text, str) or _is_nothing(text):
        return None, None, None
    found = re.search(rf"(?::L?|#L){_RANGE}(?::\d+)?$", text := text.strip())
    return (text[: found.start()], int(found[1]), int(found[2] or 0) or None) if found else (text, None, None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _names(value: Any) -> list[str]:
    values = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
    return as_texts([get(item, "path file id") if isinstance(item, dict) else item for item in values])
