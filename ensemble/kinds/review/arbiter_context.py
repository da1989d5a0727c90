"""The project's rules and the tools that the arbiter of a review gets."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ensemble.agents.agent import REVIEWER, Agent
from ensemble.agents.registry import load_agents
from ensemble.agents.system import project_rules
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.errors import UsageError
from ensemble.merging.hearing import ArbiterContext
from ensemble.repo.git import revisions
from ensemble.repo.git.command import repository_at
from ensemble.repo.snapshot import Snapshot, commit, working_tree
from ensemble.request import Request
from ensemble.results import Result, ReviewResult
from ensemble.tools.grants import Permissions
from ensemble.tools.toolset import equip


def review_context(
    agent: Agent, project: Project, settings: Settings, snapshot: Snapshot, folder: str
) -> ArbiterContext:
    # With no permissions, only the tools that read are left, whatever the members were allowed.
    tools = partial(equip, snapshot, agent.grant, Permissions(), Prompts(project), scope=folder)
    return ArbiterContext(project_rules(project) if agent.rules else [], settings.review.rules, tools)


@contextmanager
def merge_context(result: Result, request: Request, project: Project, settings: Settings) -> Iterator[ArbiterContext]:
    """For answers that exist already. There are tools only where the reviewed code is still to be had."""
    if not isinstance(result, ReviewResult) or result.strategy == "vote":
        yield ArbiterContext()
        return
    agent = None
    with suppress(UsageError):
        agent = load_agents(project, settings).find(result.agent if result.change else REVIEWER)
    git = repository_at(project.root)
    head = git and result.change and result.change.head and revisions.find(git, result.change.head)
    if agent and git and (head or not result.change):
        with commit(git, head) if head else working_tree(request.cwd) as snapshot:
            yield review_context(agent, project, settings, snapshot, request.folder_in(project.root))
    else:
        yield ArbiterContext([] if agent and not agent.rules else project_rules(project), settings.review.rules)
