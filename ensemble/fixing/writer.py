"""Has a model write the fix for each finding that has no exact suggestion, each in a private worktree."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.errors import UsageError
from ensemble.events import Notice
from ensemble.kinds.review.patches import Replacement, replaced
from ensemble.members.dispatch import Dispatcher, Seat, seat_members, together
from ensemble.members.schemas import Schema
from ensemble.members.tool_loop import Question
from ensemble.models.calls import Model
from ensemble.models.panels import choose_named, choose_panel
from ensemble.repo.git.command import repository_at
from ensemble.repo.snapshot import Snapshot
from ensemble.request import Request, RunRecord
from ensemble.results import Finding, Usage
from ensemble.runs.context import RunContext
from ensemble.runs.estimate import check_spending, estimate_call
from ensemble.runs.recording import recording
from ensemble.tools.grants import READ_ONLY, Grant, Permissions
from ensemble.tools.toolset import Toolset, equip

_PROMPT_TOKENS = 10_000
_TOOLS = Grant((*READ_ONLY, "edit", "write"))


class Mend(Schema):
    edits: list[Replacement]
    reason: str = ""


@dataclass(frozen=True)
class Written:
    files: dict[str, bytes] = field(default_factory=dict)
    by: str = ""
    problem: str = ""
    usage: Usage = field(default_factory=Usage)


async def write_fixes(
    findings: Sequence[Finding],
    tree: Snapshot,
    record: RunRecord,
    settings: Settings,
    request: Request,
    context: RunContext,
) -> list[Written]:
    if not findings:
        return []
    try:
        models = _models(record, settings, request)
    except UsageError as error:  # the exact suggestions need no model
        return [Written(problem=f"No model can write the fix. {error}")] * len(findings)
    check_spending([estimate_call(models[0], _PROMPT_TOKENS)] * len(findings), models, settings, context)
    context.emit(Notice(f"Asking for a fix of finding {', '.join(str(each.number) for each in findings)}."))
    unlisted = replace(context, stored=False)
    # The project's own prompts are left out: the change that was reviewed may have written them.
    async with recording(unlisted, request, record, settings, Prompts(), agent="fix", title="") as run:
        scope = request.folder_in(tree.root)
        return await together(_write(finding, models, tree, scope, run.dispatcher) for finding in findings)


def _models(record: RunRecord, settings: Settings, request: Request) -> list[Model]:
    """The models that write fixes: those that -m names, or else the review's own."""
    if record.seated and not request.overrides_models:
        return choose_named(record.seated, settings, trusted=True).models
    return choose_panel(settings).models


def _lent(toolset: Toolset) -> nullcontext[Toolset]:
    """The tools without their worktree, which is read once the model has answered."""
    return nullcontext(Toolset(toolset.tools))


async def _write(finding: Finding, models: list[Model], tree: Snapshot, scope: str, dispatcher: Dispatcher) -> Written:
    """The fix of the first model that answers."""
    prompts, seats = dispatcher.prompts, list[Seat]()
    question = Question(prompts.render("fix/system"), prompts.render("fix/finding", finding=finding), Mend)
    permissions = Permissions(write=bool(repository_at(tree.root)))  # a worktree needs git
    for member in seat_members(models):
        seats.append(seat := Seat.of(member.model, "member", f"{member.name} for finding {finding.number}"))
        async with equip(tree, _TOOLS, permissions, prompts, scope=scope, isolated=True) as toolset:
            parsed = await dispatcher.ask(seat, question, partial(_lent, toolset))
            paths = {path for tool in toolset.tools for path in tool.written}
            edited = {path: (toolset.worktree.root / path).read_bytes() for path in paths} if toolset.worktree else {}
        if not parsed or parsed.incomplete_reason:
            continue
        usage = Usage.total([each.report for each in seats])
        try:
            files = edited or replaced(parsed.value.edits, tree)
        except ValueError as error:
            return Written(problem=f"The model's fix does not apply: {error}.", usage=usage)
        if not all(path.startswith(f"{scope}/") for path in files if scope):
            return Written(problem=f"The model's fix reaches outside {scope}.", usage=usage)
        problem = "" if files else f"The model changed nothing. {parsed.value.reason[:500]}".strip()
        return Written(files, member.name, problem, usage)
    usage = Usage.total([each.report for each in seats])
    return Written(problem=f"No model wrote a fix: {seats[-1].report.error}", usage=usage)
