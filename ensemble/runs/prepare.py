"""From a request to a run that is ready to start. Bad input is refused here, before anything is spent."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from ensemble.agents.agent import CORE, REVIEWER, Agent
from ensemble.agents.main import MAIN, briefed, runnable
from ensemble.agents.members import members_for
from ensemble.agents.names import name_key
from ensemble.agents.registry import core_agent, load_agents
from ensemble.agents.skills import loadable_skills
from ensemble.agents.status import wants_more_turns
from ensemble.agents.system import system_prompt
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings, load_settings
from ensemble.engine.flow import Job
from ensemble.engine.panel import Members
from ensemble.errors import UsageError
from ensemble.kinds import Briefing, KindSetup, find_kind
from ensemble.members.dispatch import seat_members
from ensemble.merging.strategies import find_strategy
from ensemble.models.calls import Message, Model, fitting
from ensemble.models.panels import Choice, choose_named
from ensemble.repo.worktree import check_repository
from ensemble.request import Request, RunRecord
from ensemble.tools.grants import granted
from ensemble.tools.servers import servers_for
from ensemble.tools.toolset import changes_files, equip


@dataclass(frozen=True)
class Prepared:
    """A run that is ready to start. It holds files open until it is closed."""

    job: Job
    setup: KindSetup
    settings: Settings
    prompts: Prompts
    record: RunRecord
    color: str | None = None
    cache_scope: str = ""
    """Keeps apart the answers of runs that could see different files."""

    @property
    def models(self) -> list[Model]:
        """All the models that the run may call, the arbiter first."""
        return [*filter(None, [self.job.arbiter]), *(seat.model for seat in self.job.panel.seats)]

    @property
    def readers(self) -> list[Model]:
        """The models that may read a free-form file, in the order in which they are tried."""
        return [] if self.job.strategy == "vote" else self.models

    def close(self) -> None:
        self.setup.stack.close()


@contextmanager
def setting_up(kind: str, request: Request) -> Iterator[KindSetup]:
    """Make the kind's set-up. What it opens stays open after the block, unless the block fails."""
    with ExitStack() as on_failure:
        yield find_kind(kind)(request, on_failure.enter_context(ExitStack()))
        on_failure.pop_all()


def prepare(request: Request) -> Prepared:
    """Get a run ready in which an agent's models are asked."""
    if request.post and request.pr is None:
        raise UsageError("--post needs a pull request to post to. Pass --pr too.")
    # The Reviewer is not looked up in the working tree, whose settings the change under review may have broken.
    in_tree = None if name_key(request.agent) == name_key(REVIEWER) else _find_agent(request, Project.at(request.cwd))
    with setting_up(in_tree[0].output if in_tree else "review", request) as setup:
        setup.open()
        agent, settings = in_tree if in_tree and not setup.reads_change else _agent_at_base(setup, in_tree)
        return _prepare(setup, agent, settings)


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


def _agent_at_base(setup: KindSetup, in_tree: tuple[Agent, Settings] | None) -> tuple[Agent, Settings]:
    """The agent and the settings as they were before the change. An agent that the change adds is taken as it is."""
    try:
        return _find_agent(setup.request, setup.project)
    except UsageError:
        if not (in_tree and setup.project.edited):
            raise
        return in_tree[0], load_settings(setup.project, setup.request.flags)


def _prepare(setup: KindSetup, agent: Agent, settings: Settings) -> Prepared:
    request, project, prompts = setup.request, setup.project, Prompts(setup.project)
    withheld = []
    if wants_more_turns(agent, settings) and not agent.trusted:
        withheld.append(f"The max_turns of {agent.name} counts as {settings.max_turns} until you run `ensemble trust`.")
    else:
        settings.max_turns = agent.max_turns or settings.max_turns
    if agent.declared_hooks != agent.grant.hooks:
        withheld.append(f"The hooks of {agent.name} do not run, and guard nothing, until you run `ensemble trust`.")

    needs_models = setup.needs_models(settings)
    choice = members_for(agent, settings, overridden=request.overrides_models) if needs_models else Choice([])
    skills = loadable_skills(agent, project) if all(model.takes_tools for model in choice.models) else []
    servers = servers_for(agent.grant, project, settings, allowed=request.permissions.mcp)
    withheld += servers.notes
    system = system_prompt(agent, project, prompts, task=request.task, loadable=skills)
    assignment = setup.assignment(Briefing(agent, choice, system, settings, prompts))
    strategy = settings.strategy if "strategy" in request.flags else agent.strategy or settings.strategy
    strategy = strategy or assignment.kind.default_strategy
    find_strategy(strategy)

    isolated = agent.isolated or request.isolated or len(choice.models) > 1 or len(assignment.slices) > 1
    if isolated and changes_files(agent.grant, request.permissions):
        check_repository(project.root)
    tools = partial(
        equip,
        setup.snapshot,
        agent.grant,
        request.permissions,
        prompts,
        scope=setup.folder,
        isolated=isolated,
        skills=skills,
        servers=servers,
    )
    history, tool_names = _recent(request.history, choice.models), granted(agent.grant, request.permissions)
    tool_names += [f"mcp__{server.name}" for server in servers.wanted] + ["skill"] * bool(skills)
    job = Job(
        agent.name,
        request.task,
        Members(assignment, system, seat_members(choice.models), tools, history, has_tools=bool(tool_names)),
        strategy,
        arbiter=choose_arbiter(settings) if needs_models else None,
        quorum=min(settings.quorum, len(choice.models)),
        notes=[*request.notes, *setup.notes, *filter(None, [choice.note]), *trust_notices(settings), *withheld],
    )
    seated = {"kind": agent.output, "seated": [model.name for model in choice.models], "effort": agent.effort}
    # An answer about a change rests on its slice and on what the member looked up, wherever the checkout is.
    place = "" if setup.reads_change else str(project.root)
    scope = repr([place, setup.folder, tool_names, settings.max_turns])
    return Prepared(job, setup, settings, prompts, setup.record.model_copy(update=seated), agent.color, scope)


def _recent(history: list[Message], models: list[Model]) -> list[Message]:
    """The latest whole turns that fit a quarter of the smallest window."""
    room = min((model.context_window for model in models), default=0) // 4
    count = len(fitting([message["content"] for message in reversed(history)], room)) // 2 * 2
    return history[len(history) - count :]
