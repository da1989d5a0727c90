"""Reads a Markdown answer that is a plain list: items of one form under known headings."""

import re
from dataclasses import dataclass, field, replace
from textwrap import dedent

from ensemble.common.severities import SEVERITY_WORD
from ensemble.importers.claims import OTHER_KIND, AnswerKind, FreeFormError, answer_from, wrong_kind
from ensemble.importers.items import CLEAN, FIELDS, PATH, is_filler, item_fields, without_code
from ensemble.results import Answer

_NUMBER = r"(?i:(?:step|task|finding|issue) #?)?(?P<id>\d+(?:\.\d+)*)(?:[.):]| [-–—]) "
_FORMS = {
    "heading": re.compile(rf"#{{1,6}} (?:{_NUMBER}|(?=(?i:\[?{SEVERITY_WORD})[\]:] ))(?P<head>.+)"),
    "bold": re.compile(rf"\*\*{_NUMBER}(?P<head>.+)"),
    "step": re.compile(rf"(?=Step ){_NUMBER}(?P<head>.+)"),
    "list": re.compile(r" ?(?:[-*+•]|(?P<id>\d+)[.)])\s+(?:\[[ xX]\] )?(?P<head>.+)"),
    "compiler": re.compile(rf"(?P<id>)(?P<head>{PATH}:\d+(?::\d+)?: .+)"),
    "table": re.compile(r"(?P<id>)\|(?P<head>.+)\|"),
}
_HEADING = re.compile(r"#{1,6} (.+)|\*\*([^*]+)\*\*:?|(\w[\w ]{1,20}):")
_ABOVE_FIELDS = re.compile(rf"^#{{2,6}} (?!{_NUMBER})(?=.+\n++[-* ]*(?:File|Location|Severity)\**:)", re.M)
"""A heading above a finding's fields is an item, as if it had a number."""
_NOT_ONE_FINDING = re.compile(
    r"[✅✓✔]|\b(?:retracted|withdrawn|false positive|not an? (?:issue|bug)"
    r"|(?:could not|unable to) (?:review|read|open))\b"
    r"|^\*\*[^*:]+\*\*$|^\W*severity\W*:",
    re.I | re.M,
)
"""Matches signs that a finding was withdrawn, or that its text runs into a section or another finding."""
_SECTIONS = {
    "plan": {
        "items": r"(?:implementation )?(?:plan|steps|tasks)|checklist|to-?dos?|(?:phase|release) \d+\b.*",
        "risks": "risks",
        "questions": "(?:open )?questions",
        "summary": "goals?|context|background|overview|assumptions",
    },
    "review": {
        "items": rf"(?:code )?review|(?:{SEVERITY_WORD}s?|findings|issues|problems|bugs)"
        rf"(?: (?:priority|severity|findings|issues|found))*|{PATH}"
    },
}
_TITLES = {"plan": r"\bplan\b", "review": r"^(?:\w+ )?review\b"}
_NOT_AN_ITEM = re.compile(
    r"\W*(?:(?:summary|overview|overall|goals?|objectives?|context|background|problem|scope|requirements|risks|verdict"
    r"|strengths|none|\d+)\W*$|(?:phase|option) \w\b|~~)",
    re.I,
)
_COLUMNS = FIELDS | dict.fromkeys(["title", "issue", "finding", "problem", "task", "step"], "title")


@dataclass
class _Item:
    line: int
    level: int
    """The depth of its heading; 0 if it has none."""
    head: str
    form: str = ""
    id: str = ""
    section: str = ""
    body: list[str] = field(default_factory=list)


def read_list(kind: AnswerKind, text: str) -> Answer:
    """Reads a plain list. Raises FreeFormError if a line outside the list could be a finding or a step."""
    found, clean = _sort_lines(kind, text)
    items = found.pop("items")
    if found["unused"] and not (kind == "plan" and _stand_apart(items, found["unused"])):
        raise FreeFormError(f"line {found['unused'][0].line} is neither an item of a list nor a known heading")
    if not items and (not clean or re.search(r"(?i)found (?!no )\w+ (?:issue|problem|bug|finding)", text)):
        raise FreeFormError("it has no list")
    if len({item.form for item in items}) > 1:
        raise FreeFormError("it has lists of different forms")
    items = _rows(items) if items and items[0].form == "table" else items
    answer = answer_from(kind, [_fields(kind, item) for item in items])
    notes = {role: [" ".join(" ".join([n.head, *n.body]).split()) for n in each] for role, each in found.items()}
    summary = "\n".join(notes["summary"] + notes["unused"]).strip()  # so that an arbiter still sees all of the text
    return answer.model_copy(update=notes | {"summary": summary})


def _sort_lines(kind: AnswerKind, text: str) -> tuple[dict[str, list[_Item]], bool]:
    """Returns the lines by the role of their section, and whether one says that the review is clean."""
    found: dict[str, list[_Item]] = {"items": [], "risks": [], "questions": [], "summary": [], "unused": []}
    role, section, item, clean, begun = "items", "", None, False, False
    layout = _ABOVE_FIELDS.sub(r"\g<0>0. ", without_code(text)) if kind == "review" else without_code(text)
    for number, (line, bare) in enumerate(zip(text.split("\n"), layout.split("\n"), strict=True), 1):
        form, start = next(((form, m) for form, p in _FORMS.items() if (m := p.fullmatch(bare))), ("", None))
        level = len(bare) - len(bare.lstrip("#"))
        heading = None if start else _HEADING.fullmatch(bare)
        name = re.sub(r"^[^\w.]+|[*`:]", "", heading[heading.lastindex or 0]) if heading else ""
        known = next((role for role, words in _SECTIONS[kind].items() if re.fullmatch(words, name, re.I)), None)
        may_be_title = not begun or (kind == "plan" and not found["items"] and re.search(_TITLES[kind], name, re.I))
        if item and _continues(item, bare, form, known):
            item.body.append(line)
        elif known or (bare.startswith("# ") and not start and may_be_title and _is_title(kind, name)):
            role, section, item = known or "items", name if known else "", None
        elif role == "summary" and not bare.startswith(("#", "**")) and not (start and start["id"]):
            found[role].append(_Item(number, level, line))
        elif kind == "review" and CLEAN.fullmatch(start["head"] if start else bare):
            clean, item = True, None
        elif start and (role == "items" or (role in ("risks", "questions") and form == "list")):
            item = _Item(number, level, "**" * (form == "bold") + start["head"], form, start["id"] or "", section)
            found[role].append(item)
        elif not is_filler(bare):
            found["unused"].append(_Item(number, level, line, id=start["id"] if start else ""))
            role, item = "unused" if heading else role, None
        begun = begun or not is_filler(bare)
    return found, clean


def _stand_apart(steps: list[_Item], unused: list[_Item]) -> bool:
    """Tells whether the steps are plainly the whole plan: only they are numbered, and no other text interrupts them."""
    if len(steps) < 2 or any(not step.id or step.head.rstrip("*").endswith("?") for step in steps):
        return False
    first, last = steps[0], steps[-1]
    after = [other for other in unused if other.line > first.line]
    interrupted = after and (after[0].line < last.line or after[0].level > last.level > 0)
    return not (interrupted or any(other.id for other in unused))


def _continues(item: _Item, line: str, form: str, section: str | None) -> bool:
    if line.startswith(("  ", "\t")) or not line.strip():
        return True
    if item.form in ("heading", "bold", "step"):
        return not (line.startswith(("#", "---")) or form == item.form or section)
    return item.form == "list" and not item.body and not form and line[0].islower()  # a wrapped line


def _is_title(kind: AnswerKind, name: str) -> bool:
    if re.search(_TITLES[OTHER_KIND[kind]], name, re.I) and not re.search(_TITLES[kind], name, re.I):
        raise wrong_kind(kind)
    return kind == "plan" or bool(re.match(r"(?i)(?:\w+ )?review(?: of| for|:) [\w ./#-]{1,40}$", name))


def _rows(lines: list[_Item]) -> list[_Item]:
    """Turns each row of a table into an item, whose other cells become labelled lines."""
    header, *rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line.head)] for line in lines]
    titles = [index for index, name in enumerate(header) if _COLUMNS.get(name.strip("*").lower()) == "title"]
    if len(titles) != 1 or len(rows) < 2 or header in rows or any(len(row) != len(header) for row in rows):
        raise FreeFormError("it is not one table with one column of titles")
    items = []
    for line, row in zip(lines[2:], rows[1:], strict=True):
        cells = {name: cell for name, cell in zip(header, row, strict=True) if cell.strip("-–— ")}
        number, title = cells.pop("#", ""), cells.pop(header[titles[0]], "")
        items.append(replace(line, id=number, head=title, body=[f"{name}: {cell}" for name, cell in cells.items()]))
    return items


def _fields(kind: AnswerKind, item: _Item) -> dict[str, object]:
    body = dedent("\n".join(item.body))
    fields = item_fields(kind, item.head, body, item.section)
    # Without a place or a severity of its own, an item that holds more may be a topic with several findings.
    vague = kind == "review" and not (fields["line"] or fields["severity"])
    nested = re.findall(r"(?m)^\s*(?:[-*+]|\d+\.) .*", without_code(fields["detail"]))
    topic = kind == "review" and sum(bool(re.search(r"\w:\d|[Ll]ine \d", line)) for line in nested) > 1
    holds_tasks = item.form != "list" and any("[ ]" in line for line in nested)
    if _NOT_AN_ITEM.match(fields["title"]) or topic or holds_tasks or (vague and len(nested) > 1):
        raise FreeFormError(f'"{fields["title"][:60]}" may be a section rather than an item')
    if kind == "review" and (sign := _NOT_ONE_FINDING.search(without_code(f"{fields['title']}\n{fields['detail']}"))):
        raise FreeFormError(f'"{sign[0][:60]}" may not belong to a finding')
    return fields | {"id": item.id}
