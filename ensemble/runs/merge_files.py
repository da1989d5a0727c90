"""Merges of answers made elsewhere."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from textwrap import shorten
from typing import Any

from ensemble.common.files import read_text
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings, load_settings
from ensemble.errors import UsageError
from ensemble.importers import AnswerKind, FreeFormError, read_answer
from ensemble.importers.free_text import NOUNS, FreeText
from ensemble.kinds.review.grounding import QuoteLocator
from ensemble.repo.secrets.mask import mask
from ensemble.repo.snapshot import FolderSnapshot, working_tree
from ensemble.reports.words import count
from ensemble.request import Request
from ensemble.results import Answer, MemberReport, PartReport, PlanResult, Preview, Result, ReviewResult
from ensemble.runs.context import RunContext
from ensemble.runs.merging import preview_merge, run_merge
from ensemble.runs.prepare import plan_kind
from ensemble.tools.grants import Grant
from ensemble.tools.toolset import readable

Imported = Sequence[Answer | FreeText]


def read_answers(kind: AnswerKind, files: Sequence[Path]) -> Imported:
    """A file's stem names its member; files that share one are named by their paths."""
    if not files:
        raise UsageError("There is nothing to merge. Name the files that hold the answers.")
    if len({file.resolve() for file in files}) < len(files):
        raise UsageError("A file is named twice, and would agree with itself. Name each once.")
    stems = Counter(file.stem for file in files)
    return [_read(kind, file.stem if stems[file.stem] == 1 else str(file), file) for file in files]


async def merge_answers(
    kind: AnswerKind, answers: Imported, request: Request, context: RunContext, pick: str | None = None
) -> Result:
    project = Project.at(request.cwd)
    settings = load_settings(project, request.flags)
    result, texts = _unmerged(kind, answers, request, project, settings)
    ground = partial(_ground, request, project)
    return await run_merge(result, request, project, settings, context, pick, [], texts, ground)


def preview_answers(kind: AnswerKind, answers: Imported, request: Request, pick: str | None) -> Preview:
    project = Project.at(request.cwd)
    settings = load_settings(project, request.flags)
    result, texts = _unmerged(kind, answers, request, project, settings)
    return preview_merge(result, request, settings, pick, texts)


def _read(kind: AnswerKind, member: str, file: Path) -> Answer | FreeText:
    text = read_text(file)
    try:
        return read_answer(kind, member, text, str(file), allow_unused=True)
    except FreeFormError as reason:
        return FreeText(kind, member, str(file), text, str(reason))


def _unmerged(
    kind: AnswerKind, answers: Imported, request: Request, project: Project, settings: Settings
) -> tuple[Result, list[FreeText]]:
    """A result that holds the answers, masked and checked against the repository, and the texts still to be read."""
    result = ReviewResult(fail_on=settings.fail_on) if kind == "review" else PlanResult()
    result.agent, result.task = "merge", request.task
    for answer in answers:
        if isinstance(answer, Answer):
            result.notes.append(f"Read {count(len(answer.claims), NOUNS[kind])} from {answer.member}.")
            if answer.unused:
                result.notes.append(f"Not used from {answer.member}: {shorten(mask(' '.join(answer.unused)), 300)}")
        known = answer if isinstance(answer, Answer) else Answer(member=answer.member, raw=answer.text)
        result.answers.append(_masked(known))
    result.members = [MemberReport(name=answer.member, model="") for answer in answers]
    result.parts = [PartReport(answered=[answer.member for answer in answers])]
    _ground(request, project, result.answers)
    return result, [answer for answer in answers if isinstance(answer, FreeText)]


def _ground(request: Request, project: Project, answers: list[Answer]) -> None:
    if not answers:
        return
    with working_tree(request.cwd) as snapshot:
        locator = QuoteLocator(
            [], [], snapshot, readable(snapshot, Grant(), Prompts(project), request.folder_in(project.root))
        )
        for finding in (finding for answer in answers for finding in answer.findings):
            if not isinstance(snapshot, FolderSnapshot) and (
                file := next(filter(locator.has_file, _tails(finding.file)), None)
            ):
                finding.file = file
                locator.check(finding)
        if plans := [answer.steps for answer in answers if answer.steps]:
            kind = plan_kind(snapshot)
            for steps in plans:
                kind.check_files(steps)


def _tails(file: str | None) -> list[str]:
    """What the path may be in this repository, the longest first: an absolute one is from another checkout."""
    path = PureWindowsPath(file or "")
    return ["/".join(path.parts[start:]) for start in range(1, len(path.parts))] if path.root else [file or ""]


def _masked(answer: Answer) -> Answer:
    """A copy without the secrets that another tool's answer may quote."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key == "member" else clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        return mask(value) if isinstance(value, str) else value

    return Answer.model_validate(clean(answer.model_dump(exclude_defaults=True)))
