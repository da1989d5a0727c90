"""Reads and writes recorded answers with their labels, as one JSON object a line."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, NonNegativeInt

from ensemble.bench.cases import Bug, Case, Mined, PlanLabels, beside, from_folder
from ensemble.common.documents import validate
from ensemble.common.files import read_text
from ensemble.config import Lower
from ensemble.errors import UsageError
from ensemble.results import Answer, Finding, Record, Severity, Source, Step

_SET_BY_THE_MERGE = {"standing", "reason", "sources", "part"}
_SET_BY_GROUNDING = {"flags", "code", "code_lines", "cited"}


class _Recorded(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Finding(Finding):
    severity: Annotated[Severity, Lower] = "medium"
    bugs: list[NonNegativeInt] = []


class _ReviewCase(_Recorded):
    id: str = ""
    diff: str | None = None
    commit: str | None = None
    repository: str | None = None
    mined: Mined | None = None
    bugs: list[Bug]
    reviews: dict[str, list[_Finding]]


class _RecordedPlan(_Recorded):
    source: str
    summary: str = ""
    steps: list[Step]
    risks: list[str] = []


class _Conflict(_Recorded):
    options: list[list[str]]


class _PlanCase(_Recorded):
    id: str = ""
    task: str = ""
    plans: list[_RecordedPlan]
    same: list[list[str]] = []
    conflicts: list[_Conflict] = []
    vital_minority: list[str] = []


def read_recorded(file: Path) -> list[Case]:
    lines = enumerate(read_text(file).split("\n"), 1)
    return [_case(text, file, number) for number, text in lines if text.strip()]


def recorded_line(case: Case, file: Path) -> str:
    """Returns a case with its answers and labels as a line of `file`."""
    answers = case.answers or {}
    entry = _reviews(case, answers, file.parent) if case.kind == "review" else _plans(case, answers)
    return json.dumps(_without_nulls({"id": case.id, **entry}), ensure_ascii=False) + "\n"


def _reviews(case: Case, answers: dict[str, Answer], folder: Path) -> dict[str, Any]:
    reviews = {
        member: [
            finding.model_dump(exclude=_SET_BY_THE_MERGE | _SET_BY_GROUNDING, exclude_defaults=True)
            | {"bugs": sorted(case.labels[finding.sources[0]])}
            for finding in answer.findings
        ]
        for member, answer in answers.items()
    }
    return {
        "diff": case.diff and from_folder(case.diff, folder),
        "commit": case.commit,
        "repository": case.commit and from_folder(case.folder, folder),
        "mined": case.mined,
        "bugs": [bug.description for bug in case.bugs],
        "reviews": reviews,
    }


def _plans(case: Case, answers: dict[str, Answer]) -> dict[str, Any]:
    """Puts the member's name before each step's id, so that a label can name any step of any plan."""
    plans = []
    for member, answer in answers.items():
        steps = [
            step.model_dump(exclude=_SET_BY_THE_MERGE, exclude_defaults=True)
            | {"id": f"{member}.{step.id}", "depends_on": [f"{member}.{other}" for other in step.depends_on]}
            for step in answer.steps
        ]
        plans.append({"source": member, "summary": answer.summary, "steps": steps, "risks": answer.risks})
    return {"task": case.task, "plans": plans}


def _case(text: str, file: Path, line: int) -> Case:
    origin = f"{file}, line {line}"
    try:
        data = json.loads(text, object_hook=_without_nulls)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", "too deep or too long")
        raise UsageError(f"{origin}: not valid JSON ({problem}). Each line must hold one whole case.") from error
    if not isinstance(data, dict) or not {"reviews", "plans"} & data.keys():
        raise UsageError(
            f"{origin}: expected an object with `reviews` or `plans`, as `docs/reference/benchmarks.md` describes."
        )
    data.setdefault("id", origin)
    try:
        if "reviews" in data:
            return _review_case(validate(_ReviewCase, data, origin), file, line)
        return _plan_case(validate(_PlanCase, data, origin), file, line)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}") from error


def _without_nulls(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}


def _review_case(entry: _ReviewCase, file: Path, line: int) -> Case:
    answers, labels = {}, {}
    for member, findings in entry.reviews.items():
        answers[member] = Answer(member=member)
        for index, finding in enumerate(findings):
            if max(finding.bugs, default=-1) >= len(entry.bugs):
                raise ValueError(
                    f"a finding of {member} names bug {max(finding.bugs)}, but the case lists {len(entry.bugs)}."
                    " Bugs count from 0."
                )
            source = Source(member=member, index=index)
            labels[source] = frozenset(finding.bugs)
            unlabelled = finding.model_dump(exclude={"bugs", *_SET_BY_THE_MERGE})
            answers[member].findings.append(Finding(**unlabelled, sources=[source]))
    diff = beside(file, entry.diff)
    return Case(
        entry.id,
        file,
        line,
        diff=diff,
        commit=entry.commit,
        repository=beside(file, entry.repository),
        mined=entry.mined,
        bugs=entry.bugs,
        answers=answers,
        labels=labels,
    )


def _plan_case(entry: _PlanCase, file: Path, line: int) -> Case:
    answers, by_id = {}, {}
    _check_distinct("plans have the source", [plan.source for plan in entry.plans])
    _check_distinct("steps have the id", [step.id for plan in entry.plans for step in plan.steps if step.id])
    for plan in entry.plans:
        for index, step in enumerate(plan.steps):
            step.sources = [Source(member=plan.source, index=index)]
            by_id[step.id] = step.sources[0]
        answers[plan.source] = Answer(member=plan.source, summary=plan.summary, steps=plan.steps, risks=plan.risks)

    def steps(ids: Iterable[str]) -> set[Source]:
        if unknown := set(ids) - by_id.keys():
            raise ValueError(f"a label names the step '{min(unknown)}', which no plan has. Check the ids.")
        return {by_id[step_id] for step_id in ids}

    conflicts = [[steps(option) for option in conflict.options] for conflict in entry.conflicts]
    labels = PlanLabels([steps(group) for group in entry.same], conflicts, steps(entry.vital_minority))
    return Case(entry.id, file, line, "plan", entry.task, answers=answers, plan_labels=labels)


def _check_distinct(what: str, names: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"two {what} '{repeated[0]}'. Rename one.")
