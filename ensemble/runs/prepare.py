"""From a request to a job: the settings, the agent, its models and what they are shown."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ensemble.agents.agent import CORE, REVIEWER, Agent
from ensemble.agents.main import MAIN, briefed, runnable
from ensemble.agents.members import members_for
from ensemble.agents.names import name_key
from ensemble.agents.registry import core_agent, load_agents
from ensemble.agents.status import wants_more_turns
from ensemble.agents.system import system_prompt
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings, load_settings
from ensemble.engine.flow import Job
from ensemble.errors import UsageError
from ensemble.kinds.plan.assignment import PlanAssignment
from ensemble.kinds.plan.context import project_context
from ensemble.kinds.plan.grounding import KnownFiles
from ensemble.kinds.plan.kind import PlanKind
from ensemble.kinds.review.arbiter_context import review_context
from ensemble.kinds.review.assignment import ReviewAssignment
from ensemble.kinds.review.loosening import loosening_notes
from ensemble.kinds.text.kind import TextAssignment
from ensemble.members.dispatch import seat_members
from ensemble.merging.hearing import ArbiterContext
from ensemble.merging.kind import Assignment
from ensemble.merging.strategies import find_strategy
from ensemble.models.calls import Message, Model, estimate_tokens, fitting
from ensemble.models.panels import Choice, choose_named
from ensemble.repo.change.change import Change, load_change
from ensemble.repo.change.skipping import triage
from ensemble.repo.snapshot import FolderSnapshot, Snapshot, working_tree
from ensemble.repo.worktree import check_repository
from ensemble.request import Request
from ensemble.tools.grants import granted
from ensemble.tools.toolset import changes_files, equip, readable

if TYPE_CHECKING:
    from ensemble.forges.pull_requests import OpenPull


@dataclass(frozen=True)
class Setup:
    agent: Agent
    project: Project
    settings: Settings
    prompts: Prompts
    job: Job
    arbiter: Model | None
    arbiter_context: ArbiterContext
    scope: str
    """Tells apart the answers of runs that could see different files."""
    notices: list[str]
    pull: "OpenPull | None" = None


@contextmanager
def set_up(request: Request) -> Iterator[Setup]:
    if request.post and request.pr is None:
        raise UsageError("--post needs a pull request to post to. Pass --pr too.")
    with ExitStack() as stack:
        project = Project.at(request.cwd)
        folder = request.folder_in(project.root)
        change = pull = None
        found = None if name_key(request.agent) == name_key(REVIEWER) else _find_agent(request, project)
        if not found or found[0].output == "review":
            whole_folder = {"paths": ["."]} if folder and not request.target.paths else {}
            target = request.target.model_copy(update=whole_folder)
            if request.pr is not None:
                from ensemble.forges.pull_requests import open_pull  # it loads httpx

                pull = stack.enter_context(open_pull(request.pr, request.cwd, target, posting=request.post))
            change = pull.change if pull else load_change(request.cwd, target)
            stack.callback(change.close)
            project = change.project  # a change has no say in its own review
            try:
                found = _find_agent(request, project)
            except UsageError:
                if not (found and project.edited):
                    raise
                found = found[0], load_settings(project, request.flags)  # the user named an agent that is new
        snapshot = change.snapshot if change else stack.enter_context(working_tree(request.cwd))
        yield replace(_set_up(request, *found, project, snapshot, change, folder), pull=pull)


def resolve_agent(request: Request) -> tuple[Agent, Settings, Choice]:
    """Who would run the request, by the working tree and without loading a change."""
    agent, settings = _find_agent(request, Project.at(request.cwd))
    return agent, settings, members_for(agent, settings, overridden=request.overrides_models)


def choose_arbiter(settings: Settings) -> Model | None:
    if not settings.arbiter:
        return None
    return choose_named([settings.arbiter], settings, trusted="arbiter" not in settings.untrusted).models[0]


def trust_notices(settings: Settings) -> list[str]:
    if not settings.withheld:
        return []
    return [f"Ignored in .ensemble/config.yaml until you run `ensemble trust`: {', '.join(settings.withheld)}."]


def _find_agent(request: Request, project: Project) -> tuple[Agent, Settings]:
    settings = load_settings(project, request.flags)
    if name_key(request.agent) in CORE:
        return core_agent(request.agent, project, settings), settings
    registry = load_agents(project, settings)
    if request.agent == MAIN.handle:
        model = members_for(MAIN, settings, overridden=request.overrides_models).models[0]
        agents = runnable(registry, settings, overridden=request.overrides_models)
        return briefed(agents, request.task, model, Prompts(project)), settings
    return registry.find(request.agent), settings


def _set_up(
    request: Request,
    agent: Agent,
    settings: Settings,
    project: Project,
    snapshot: Snapshot,
    change: Change | None,
    folder: str,
) -> Setup:
    withheld = []
    if wants_more_turns(agent, settings) and not agent.trusted:
        withheld.append(f"The max_turns of {agent.name} counts as {settings.max_turns} until you run `ensemble trust`.")
    else:
        settings.max_turns = agent.max_turns or settings.max_turns
    if agent.declared_hooks != agent.grant.hooks:
        withheld.append(f"The hooks of {agent.name} do not run, and guard nothing, until you run `ensemble trust`.")
    # With nothing to read no model is needed, and a dependency bot's pull request runs without keys.
    idle = change is not None and not triage(change, settings.review.ignore)[0]
    choice = Choice([]) if idle else members_for(agent, settings, overridden=request.overrides_models)
    prompts = Prompts(project)
    system = system_prompt(agent, project, prompts, task=request.task)
    assignment: Assignment[Any, Any]
    if change:
        assignment = ReviewAssignment(
            change,
            request.task,
            plan=request.plan,
            earlier=request.earlier,
            models=choice.models,
            system=system,
            settings=settings,
            prompts=prompts,
            may_read=readable(snapshot, agent.grant, prompts, folder),
        )
    else:
        assignment = _task_assignment(request, agent, snapshot, folder, choice.models, prompts)
        _check_fit(system + assignment.parts[0].prompt, choice.models)

    result = assignment.result
    result.agent, result.task, result.quorum = agent.name, request.task, min(settings.quorum, len(choice.models))
    chosen = settings.strategy if "strategy" in request.flags else agent.strategy or settings.strategy
    result.strategy = chosen or assignment.kind.default_strategy
    find_strategy(result.strategy)
    result.notes = [*request.notes, *result.notes, *filter(None, [choice.note]), *trust_notices(settings)]
    result.notes += withheld + (loosening_notes(agent, choice, settings, project) if change else [])

    isolated = agent.isolated or request.isolated or len(choice.models) > 1 or len(assignment.parts) > 1
    if isolated and changes_files(agent.grant, request.permissions):
        check_repository(project.root)
    tools = partial(equip, snapshot, agent.grant, request.permissions, prompts, scope=folder, isolated=isolated)
    job = Job(assignment, system, seat_members(choice.models), tools, _recent(request.history, choice.models))
    # A review's answer rests on its slice and on what the member looked up, wherever the checkout is.
    place = "" if change else str(project.root)
    scope = repr([place, folder, granted(agent.grant, request.permissions), settings.max_turns])
    notices = [f"Reviewing {change.description}."] if change else []
    context = review_context(agent, project, settings, snapshot, folder) if change else ArbiterContext()
    arbiter = None if idle else choose_arbiter(settings)
    return Setup(agent, project, settings, prompts, job, arbiter, context, scope, notices + result.notes)


def _task_assignment(
    request: Request, agent: Agent, snapshot: Snapshot, folder: str, models: list[Model], prompts: Prompts
) -> Assignment[Any, Any]:
    if not request.task:
        raise UsageError(f"{agent.name} needs a task. Give it as an argument, with --file, or on stdin.")
    values = {"task": request.task, "earlier": request.earlier}
    if agent.output == "text":
        return TextAssignment(prompts.render("text/member", **values))
    kind = plan_kind(snapshot)
    paths = snapshot.under(folder) if kind.files else []
    context = project_context(request.task, snapshot, paths, min(model.context_window for model in models))
    return PlanAssignment(prompts.render("plan/member", **values, **context), kind)


def plan_kind(snapshot: Snapshot) -> PlanKind:
    return PlanKind(None if isinstance(snapshot, FolderSnapshot) else KnownFiles(snapshot.under("")))


def _recent(history: list[Message], models: list[Model]) -> list[Message]:
    """The latest whole turns that fit a quarter of the smallest window."""
    room = min((model.context_window for model in models), default=0) // 4
    count = len(fitting([message["content"] for message in reversed(history)], room)) // 2 * 2
    return history[len(history) - count :]


def _check_fit(prompt: str, models: list[Model]) -> None:
    for model in models:
        if (tokens := estimate_tokens(prompt)) > model.context_window:
            raise UsageError(
                f"The task and its prompt, about {tokens:,} tokens, do not fit the window of {model.name}"
                f" ({model.context_window:,}). Shorten the task, or set the model's context_window in model_settings."
            )
