"""A question about a stored run, which one model answers from the run and the repository."""

import re

from ensemble import limits
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.delegation.handover import gist
from ensemble.errors import UsageError
from ensemble.repo.secrets.mask import mask
from ensemble.reports import markdown
from ensemble.request import Request
from ensemble.results import Result, ReviewResult
from ensemble.runs.prepare import resolve_agent
from ensemble.runs.recording import read_run
from ensemble.tools.grants import Permissions

_AGENT = "General"


def question_about(run: str, asked: Request) -> Request:
    """The request that answers `asked` about a run: in the run's folder, by the model that ruled there."""
    if not asked.task:
        raise UsageError('There is no question. Give one after the run: ensemble runs ask last "Why is 2 a problem?"')
    result, first, record = read_run(run, asked.cwd)
    seated = [name for name, seat in zip(record.seated, result.members, strict=False) if seat.status == "ok"]
    own = [*filter(None, [first.flags.get("arbiter")]), *seated][:1]
    if not first.cwd.is_dir():
        raise UsageError(f"Run {result.id} worked in {first.cwd}, which is gone. Put it back, or use `runs show`.")
    request = asked.model_copy(
        update={
            "agent": _AGENT,
            "about": result.id,
            "cwd": first.cwd,
            "narrow": first.narrow,
            "permissions": Permissions(),
            "flags": asked.flags | ({"models": own} if own and not asked.overrides_models else {}),
        }
    )
    prompts, (_, _, choice) = Prompts(Project.at(first.cwd)), resolve_agent(request)
    # As many characters as the window has tokens leave two thirds of it for the files and the answer.
    room = min([limits.HANDOVER_CHARS, *(model.context_window for model in choice.models)])
    return request.model_copy(update={"earlier": [_told(result, asked.task, prompts)[:room]]})


def _told(result: Result, question: str, prompts: Prompts) -> str:
    """The stored run as text for the model. What matters most comes first, as the end may be cut off."""
    reviews = [run for run in result.all_runs if isinstance(run, ReviewResult)]
    numbers = set(re.findall(r"\d+", question))
    named = [each for run in reviews for each in [*run.findings, *run.fixed] if str(each.number) in numbers]
    change = reviews[0].change if reviews else None
    cited = {finding.file for finding in named}
    files = sorted(change.files, key=lambda file: file.path not in cited) if change else []
    text = prompts.render(
        "main/asked_run",
        agent=result.agent,
        id=result.id,
        task=result.task,
        named=["\n".join(filter(None, markdown.finding(each))) for each in named],
        report=gist(result),
        code="\n".join(f"=== {file.path}\n{file.patch}" for file in files if file.patch),
        head=change and change.head,
    )
    return mask(text)
