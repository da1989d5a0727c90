"""Reads an answer that is JSON."""

import json
import re
from typing import Any

from ensemble.common.documents import plain_key
from ensemble.importers import claims
from ensemble.importers.claims import AnswerKind, Fields, FreeFormError, Unreadable, as_text, as_texts, get
from ensemble.importers.items import ALARM, CLEAN
from ensemble.importers.sarif import read_sarif
from ensemble.repo.secrets.mask import mask
from ensemble.results import Answer

_KEYS = {"review": "findings issues comments", "plan": "steps tasks plan"}
_ONLY_IN = {"review": "line severity", "plan": "dependson files"}
_START = re.compile(r'\s*+(?://.*+\s*+)*+(?:\{|\[\s*(?:[\[{"]|\]\s*\Z|\Z))')
_ABOUT_THE_RUN = re.compile(r"id|name|model|tool|agent|reviewer|member|\$?schema|version|date|timestamp|files?\w*")
_PASSED = ("ok", "success", "complete", "completed", "pass", "passed", "patch is correct")


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(kind: AnswerKind, text: str) -> Answer:
    try:
        data = json.loads(text, strict=False, object_pairs_hook=_without_repeats)
        return _from_object(kind, _named(kind, data) if isinstance(data, list) else data)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise FreeFormError(f"more text follows its JSON, at line {error.lineno}") from error
        raise Unreadable(f"is not valid JSON at line {error.lineno} ({error.msg}). {_advice(error)}") from error
    except (RecursionError, ValueError) as error:
        raise Unreadable("nests too deeply or holds an overlong number. Pass a flat list.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise FreeFormError("an object has the same key twice")
    return fields


def _advice(error: json.JSONDecodeError) -> str:
    if error.doc.startswith(("//", "/*"), error.pos):
        return "Remove the comment."
    closes_after_comma = error.doc.startswith(("}", "]"), error.pos) and error.doc[: error.pos].rstrip().endswith(",")
    if closes_after_comma or "trailing comma" in error.msg:  # as Python says from 3.13 on
        return "Remove the comma after the last entry."
    return "Correct that line."


def _named(kind: AnswerKind, items: list[Any]) -> Fields:
    """Wraps a bare list in an object, under the key of the kind that its fields suggest."""
    seen = {name for name in _KEYS for item in items if isinstance(item, dict) and get(item, _ONLY_IN[name])}
    return {_KEYS[seen.pop() if len(seen) == 1 else kind].split()[0]: items}


def _from_object(kind: AnswerKind, data: Fields) -> Answer:
    other = claims.OTHER_KIND[kind]
    if "runs" in data and get(data, _KEYS[kind]) is None:
        if kind == "plan":
            raise Unreadable("is SARIF, which holds a review, not a plan. Pass a plan, or merge it as a review.")
        return Answer(member="", findings=read_sarif(data))
    states = {as_text(get(data, key)).lower() for key in ("status", "verdict")}
    failed = next(filter(None, (get(data, key) for key in ("error", "errors", "refusal", "iserror"))), None)
    if failed := failed or [*states & {"incomplete", "skipped", "failed", "failure", "error"}]:
        cause = " ".join(mask(as_text(failed)).split())[:200]
        raise Unreadable(f"is from a run that did not finish ({cause}). Run that {kind} again, or leave the file out.")
    lists = {key: items for key in _KEYS[kind].split() if isinstance(items := get(data, key), list)}
    if not any(lists.values()) and (get(data, _KEYS[other].split()[0]) or get(data, "kind") == other):
        raise claims.wrong_kind(kind)
    if not lists:
        raise FreeFormError(f"it has no list of {_KEYS[kind].split()[0]}")
    answer = claims.answer_from(kind, [item for items in lists.values() for item in items])
    answer.summary = as_text(get(data, "summary overallexplanation"))
    answer.risks, answer.questions = as_texts(get(data, "risks")), as_texts(get(data, "questions openquestions"))
    if not (data.get("schema") == 1 and data.get("kind") == kind):  # our own result also lists members and answers
        rest = {plain_key(key).replace("_", ""): value for key, value in data.items()}
        if rest.get("overallcorrectness") == "patch is correct":  # Codex always explains its verdict
            rest.pop("overallexplanation", None)
        for key, value in rest.items():
            read = key in lists or (kind == "plan" and key in ("risks", "questions", "openquestions"))
            harmless = read or (_ABOUT_THE_RUN.fullmatch(key) and "{" not in str(value))
            if not harmless and _may_be_claim(value, answer):
                raise FreeFormError(f'"{key[:60]}" may hold a claim or an error')
    return answer


def _may_be_claim(value: Any, answer: Answer) -> bool:
    """Tells whether a value outside the list of claims could hold another claim, or change the verdict."""
    if isinstance(value, dict):
        return any(_may_be_claim(inner, answer) for inner in value.values())
    if isinstance(value, list):
        return any(isinstance(entry, dict) or not answer.steps for entry in value)
    if not answer.claims:
        said = isinstance(value, str) and value.strip()
        return value is False or bool(said and said.lower() not in _PASSED and not CLEAN.fullmatch(said))
    passes = answer.findings and not any(finding.severity in ("critical", "high") for finding in answer.findings)
    return bool(passes and ALARM.search(as_text(value)))
