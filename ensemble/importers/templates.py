"""Reads Markdown that a program laid out: Ensemble's reports, spec-kit's and Kiro's tasks, and Cursor's todos."""

import json
import re
from contextlib import suppress
from itertools import pairwise
from textwrap import dedent
from typing import Any

from ensemble.common.documents import parse_yaml
from ensemble.errors import UsageError
from ensemble.importers.claims import AnswerKind, FreeFormError, Unreadable, answer_from, wrong_kind
from ensemble.importers.items import item_fields, unescaped, without_code
from ensemble.results import Answer

_FOOTER = re.compile(r"\n---\n\n(?:\|.*\n)*\n?(?:Run \w+ · .*|.*answers from .*)\s*(?:The plan's owner .*\s*)?\Z")
_PART = re.compile(r"^(?:(##) |(###) |<summary>)(.+?)(?:</summary>)?$", re.M)
_FACTS = re.compile(
    r"^(?:\*\*(Fix|Verify|Suggested code|Proof):\*\*"
    r"|- (Ruling|Cause|Also|Also at|Arbiter|Second|Files|Depends on|Verify|Proposed by|Unconfirmed|Caution):)",
    re.M,
)
_BOX = re.compile(r"^([ \t]*)[-*] \[.\]\\?\*? (?:[*\[]*(T\d{3,4}[a-z]?|\d+\.(?:\d+\.?)*)[*\]:]* )?(.+)|^#+ (.*)", re.M)


def read_own_report(kind: AnswerKind, text: str) -> Answer | None:
    bare = without_code(text)
    headline = re.match(r"\s*(?:>.*\n)*\s*# (.+)", bare)
    if headline and headline[1] in ("Review incomplete", "Review skipped", "Plan incomplete"):
        raise Unreadable(f"is from a run that did not finish. Run that {kind} again, or leave the file out.")
    if not (headline and (footer := _FOOTER.search(bare))):
        return None
    if headline[1].startswith("Plan") != (kind == "plan"):
        raise wrong_kind(kind)
    section, items, notes = "", [], {}
    for part, following in pairwise([*_PART.finditer(bare, 0, footer.start()), footer]):
        body = re.sub(r"(?m)^</?details>$", "", text[part.end() : following.start()]).strip()
        if not part[2]:
            section = part[3].partition(" (")[0].lower()
            notes[section] = [unescaped(item) for item in re.findall(r"(?m)^- (?:\*\*\d+\.\*\* )?(.*)", body)]
        elif section == "steps" or kind == "review":
            items.append(_own_item(kind, part[3], body) | {"standing": section})
    tally = re.search(r"^(?:Findings: (.*)|No findings.*)", bare, re.M)
    counts = re.findall(r"(\d+) (?!fixed)", (tally[1] or "").replace(",", "")) if tally else []
    if kind == "review" and not (tally and sum(map(int, counts)) == len(items)):
        raise FreeFormError("its count of findings differs from those that it lists")
    answer = answer_from(kind, items)
    answer.risks, answer.questions = notes.get("risks", []), notes.get("open questions", [])
    return answer


def _own_item(kind: AnswerKind, heading: str, body: str) -> dict[str, Any]:
    marks = list(_FACTS.finditer(without_code(body)))
    ends = [*(mark.start() for mark in marks), len(body)]
    facts = {mark[1] or mark[2]: unescaped(body[mark.end() : end]) for mark, end in zip(marks, ends[1:], strict=True)}
    detail = "\n".join([body[: ends[0]], *re.findall(r"(?m)^- Also: .*", body)])
    if kind == "plan":
        number, _, title = unescaped(heading).partition(". ")
        files = re.findall(r"`([^`]+)`( \(new\))?", facts.get("Files", ""))
        paths = {"Files": [path for path, _ in files], "new_files": [path for path, new in files if new]}
        return facts | paths | {"id": number, "title": title, "detail": unescaped(detail)}
    if not (tags := re.match(r"\*\*(\w+)\*\*(?: · `([^`]+)`)?.*\s*(?:(`{3,})diff\n(?s:.*?)\n\3\n?)?", detail)):
        raise FreeFormError(f'"{heading[:60]}" has no severity')
    others = [{"file": place} for place in re.findall(r"`([^`]+)`", facts.get("Also at", ""))]
    title = re.sub(r"^\d+\. ", "", unescaped(heading))
    words = {"title": title, "detail": unescaped(detail[tags.end() :]), "reason": facts.get("Ruling")}
    return facts | words | {"severity": tags[1], "file": tags[2], "Also at": others}


def task_in(text: str) -> str:
    """The task that a plan states, where it is one of Ensemble's own reports."""
    with suppress(ValueError, AttributeError, RecursionError):
        return str(json.loads(text).get("task") or "")
    found = re.search(r"^\*\*(?:Task|Goal):\*\*(.*?)^## ", without_code(text), re.M | re.S)
    return unescaped(text[found.start(1) : found.end(1)]) if found else ""


def read_todos(text: str) -> Answer | None:
    """Reads a Cursor plan, whose steps are in its frontmatter. The text below them becomes the summary."""
    front = re.match(r"\s*---[ \t]*\n(.*?\n)---", text, re.S)
    if not (front and re.search(r"(?m)^todos:", front[1])):
        return None
    try:
        data = parse_yaml(front[1], "frontmatter")
        todos = [todo | {"title": todo["content"]} for todo in data["todos"] if todo.get("status") != "cancelled"]
    except (UsageError, TypeError, KeyError, AttributeError) as error:
        raise FreeFormError("its todos are not a list with content") from error
    if not todos:
        raise FreeFormError("its list of todos is empty")
    return answer_from("plan", todos).model_copy(update={"summary": text[front.end() :].strip()})


def read_checklist(text: str) -> Answer | None:
    """Reads checkboxes with ids, such as T001 or 2.1, as steps. The text around them is only guidance."""
    steps: list[dict[str, Any]] = []
    heading, strays = "", 0
    for found in _BOX.finditer(without_code(text)):
        heading = found[4] or heading
        if found[2]:
            indented = rf"(?:\n+{found[1]}[ \t]++(?![-*] \[.\]\S* [*\[]*T?\d).*)*"
            below = re.compile(indented).match(text, found.end())
            head = re.sub(r"^(?:\[\w{1,8}\] )+", "", found[3])
            fields = item_fields("plan", head, dedent(below[0] if below else ""))
            steps.append(fields | {"id": found[2].rstrip(".")})
        elif found[3] and not found[1] and "checklist" not in heading.lower():
            strays += 1
    if not steps:
        return None
    if strays or len({step["id"] for step in steps}) < len(steps):
        raise FreeFormError("not every checkbox has an id of its own")
    return answer_from("plan", steps).model_copy(update={"raw": text})
