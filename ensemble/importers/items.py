"""Reads one finding or step in Markdown: its title, the tags around it and its labelled fields."""

import html
import re
from typing import Any

from ensemble.common.severities import SEVERITY_WORD, severity_of
from ensemble.importers.claims import AnswerKind, FreeFormError

ALARM = re.compile(r"\b(?:critical|blocker|blocking|high|major|severe|must[- ]fix|p[01])\b|[🚨🔴🟠]", re.I)
CLEAN = re.compile(
    r"\W*(?:(?:lgtm|looks good(?: to me)?|approved?|(?:i (?:found|see) )?no (?:issues|problems|bugs|findings)"
    r"(?: (?:were )?found)?(?: in th(?:is|e) (?:change|diff|code))?)\W*)+",
    re.I,
)
PATH = r"(?<![\w./\\@:-])[\w./\\@-]{0,200}(?:\w\.[a-z][a-z0-9]{0,7}|Dockerfile|Makefile)(?![\w(/]|\.\w)"
_FILLER = re.compile(
    r"[-=*_\s]*|(?:(?:sure|of course|certainly)[!.,] )?(?:here(?: is|['’]s| are) )?"
    r"(?:it is|here it is|here you go|(?:my|the|a) (?:review|findings|plan|steps)|what i(?: would|['’]d) do"
    r"|review comments|(?:i )?found (?:[1-9]\d*|one|two|three|four|five|six|these) (?:issue|problem|bug|finding)s?"
    r"(?: in th(?:is|e) (?:change|diff|code))?|thanks|anything else)[:.!?]",
    re.I,
)
_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[^`\n]*+\n(?:.*+\n)*?(?:[ \t]*+\1[`~]*+[ \t]*$|(?P<open>.*\Z))", re.M)
_LINES = r"\d+(?:[-–]L?\d+)?"
_PLACE = rf"`?(?P<file>{PATH})(?::|#L|`?,? \(?lines? )(?P<line>{_LINES})(?::\d+)?`?"
_LINE_OF = rf"\b(?:[Ll]ines? |L)(?P<line>{_LINES})(?: (?:of|in) `?(?P<file>{PATH}))?"
_LEVEL = rf"(?i:(?:severity: )?(?!none){SEVERITY_WORD})"
_TAG = rf"(?:{_LEVEL}|`?{PATH}:{_LINES}(?::\d+)?`?|`{PATH}`|(?:[Ll]ines? |L){_LINES})"
_FIRST_TAGS = re.compile(rf"(?:[🚨🔴🟠🟡🟢🔵]\s*|[\[(]{_TAG}[\])]:?\s*|{_TAG}(?::\s+|\s[-–—·|]\s|$))*")
_LATER_TAGS = rf"(?:\s[\[(]{_TAG}(?:, {_TAG})*[\])]|(?:\s[-–—·|]|:) {_TAG}(?=\.|\s[-–—(]|$))+"
_TITLE = re.compile(r"(?>`[^`]*`|\([^()]*\)|.)+?(?=(?<!e\.g)(?<!i\.e)[.!]\s|:\s|\s[-–—]\s|$)")
_FIELD = re.compile(r"\s*(?:[-*+] )?\**([A-Za-z ]{2,20})\**:\**\s*(.*)")
_LABELS = {
    "file": "file|files|location|where",
    "line": "line|lines",
    "severity": "severity|priority",
    "fix": "fix|suggested fix|recommendation",
    "depends_on": "depends on",
    "verify": "verify|verification",
    "confidence": "confidence",
}
FIELDS = {label: field for field, labels in _LABELS.items() for label in labels.split("|")}
_NEEDS = re.compile(r"\b(?:needs|after|requires|depends on) steps? ((?:\d+(?:\.\d+)*|[-–]|,? and |, )+)", re.I)
_HEAD_CHARS = 500


def is_filler(line: str) -> bool:
    """Tells whether a line says nothing: it is blank, a rule, or a stock phrase such as "Here is my review:"."""
    return bool(_FILLER.fullmatch(line.strip()))


def without_code(text: str) -> str:
    """Overwrites fenced code with backticks, so that it is never taken for a heading or a list."""
    if any(fence["open"] is not None for fence in _FENCE.finditer(text)):
        raise FreeFormError("a code fence is never closed")
    return _FENCE.sub(lambda fence: re.sub(r"\S", "`", fence[0]), text)


def unescaped(text: str) -> str:
    """Removes Markdown's escapes, except in code."""
    pattern = r"(?<!`)(`++)[^`]*+\1|\\([!-/:-@\[-`{-~])|(&(?:lt|gt|amp);)"
    return re.sub(pattern, lambda found: found[2] or (html.unescape(found[3]) if found[3] else found[0]), text).strip()


def item_fields(kind: AnswerKind, head: str, body: str, section: str = "") -> dict[str, Any]:
    """Returns an item's fields for `answer_from`. A finding may take its severity or file from its section."""
    given: dict[str, Any] = {}
    detail = []
    for line, bare in zip(body.split("\n"), without_code(body).split("\n"), strict=True):
        found = _FIELD.fullmatch(bare)
        if found and found[2] and (field := FIELDS.get(found[1].lower())) and field not in given:
            given[field] = found[2].strip()
        else:
            detail.append(line)
    title, tags, rest = _split_head(head, tagged=kind == "review")
    if not re.search(r"\w", title) or title.lower() in ("file", "issue", "severity"):
        raise FreeFormError(f'"{head[:60]}" has no title')
    fields = given | {"title": title, "detail": unescaped("\n".join([rest, *detail]))}
    prose = without_code("\n".join([head, *detail]))
    return fields | (_step(given, prose) if kind == "plan" else _finding(given, tags, prose, section))


def _split_head(head: str, *, tagged: bool) -> tuple[str, str, str]:
    """Splits an item's first line into title, tags and rest. The title is the bold lead-in or the first sentence."""
    plain = head.replace("**", "")
    tags = found[0] if tagged and (found := _FIRST_TAGS.match(plain, 0, _HEAD_CHARS)) else ""
    bold = re.match(r"\*\*(.+?)\*\*(?! [a-z])", head)
    sentence = _TITLE.match(plain, len(tags))
    end = len(bold[1]) if bold and len(bold[1]) > len(tags) else sentence.end() if sentence else len(plain)
    title, rest = plain[len(tags) : end].rstrip(" .:"), plain[end:]
    if tagged and len(title) < _HEAD_CHARS and (last := re.search(f"{_LATER_TAGS}$", title)):
        title, tags = title[: last.start()], f"{tags} {last[0]}"
    if tagged and (after := re.match(_LATER_TAGS, rest)):
        rest, tags = rest[after.end() :], f"{tags} {after[0]}"
    return unescaped(title), tags, rest.lstrip(" .:—–-")


def _finding(given: dict[str, str], tags: str, prose: str, section: str) -> dict[str, Any]:
    stated = re.findall(rf"\b[Ss]everity\W+({_LEVEL})\b", prose)
    levels = [given.get("severity", ""), re.sub(PATH, "", tags), *stated, re.sub(PATH, "", section)]
    severity = next(filter(None, map(severity_of, levels)), None)
    if severity not in ("critical", "high") and (word := ALARM.search(prose.replace("non-blocking", ""))):
        raise FreeFormError(f'"{word[0]}" may or may not be the severity of a finding')
    texts = [given.get("file", ""), tags, re.sub(r"https://\S{1,200}?/blob/[^/\s]+/", "", prose)]
    places = (found for text in texts for form in (_PLACE, _LINE_OF) if (found := re.search(form, text)))
    place = next(places, None)
    named = re.search(PATH, f"{given.get('file', '')} {tags} {section}") or re.search(rf"(?<=`){PATH}(?=`)", prose)
    file = (place and place["file"]) or (named and named[0]) or given.get("file", "").strip("`")
    line = given.get("line") or (place and place["line"])
    return {"severity": severity or given.get("severity"), "file": file, "line": line}


def _step(given: dict[str, str], prose: str) -> dict[str, Any]:
    text = f"{given.get('file', '')}\n{prose}"
    needs = " ".join([given.get("depends_on", ""), *_NEEDS.findall(prose)])
    needs = re.sub(r"\b(\d\d?)[-–](\d\d?)\b", lambda span: str([*range(int(span[1]), int(span[2]) + 1)]), needs)
    return {
        "file": None,
        "files": [path for path in re.findall(PATH, text) if _is_file(path) or path in given.get("file", "")],
        "new_files": re.findall(rf"({PATH})`? \(new\b", text),
        "depends_on": re.findall(r"\bT?\d+(?:\.\d+)*", needs),
    }


def _is_file(path: str) -> bool:
    """Tells a file's name from other dotted names, such as `request.args` or Node.js."""
    suffix = r"\.(?:py|[jt]sx?|go|rs|rb|java|kt|cs?|cpp|h|php|sh|sql|md|json|ya?ml|toml|html|css|txt)$"
    return "/" in path or "." not in path or bool(re.search(suffix, path) and not re.fullmatch(r"[A-Z]\w+\.js", path))
