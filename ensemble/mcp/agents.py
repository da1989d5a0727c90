"""The agents as MCP prompts, read afresh for each request."""

from pathlib import Path

from mcp.types import GetPromptResult, Prompt, PromptArgument, PromptMessage, TextContent

from ensemble.agents.agent import Agent
from ensemble.agents.registry import Registry, load_agents
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings, load_settings
from ensemble.errors import UsageError
from ensemble.reports.text import one_line


def list_prompts(folder: Path) -> list[Prompt]:
    return [
        Prompt(
            name=agent.slug,
            title=one_line(agent.name),
            description=one_line(agent.summary),
            arguments=[PromptArgument(name="task", required=False)],
        )
        for agent in _registry(folder).available
    ]


def get_prompt(name: str, task: str, folder: Path, prompts: Prompts) -> GetPromptResult:
    agent = _registry(folder).entry(name, guess=False).callable()
    text = prompts.render("mcp/agent", tool=_tool(agent), agent=agent.handle, task=task.strip())
    message = PromptMessage(role="user", content=TextContent(text=text))
    return GetPromptResult(description=one_line(agent.summary), messages=[message])


def _tool(agent: Agent) -> str:
    return agent.output if agent.core else "ask"


def _registry(folder: Path) -> Registry:
    project = Project.at(folder)
    try:
        settings = load_settings(project)
    except UsageError:  # a client may drop a server whose listing fails; a tool call reports this instead
        settings = Settings()
    return load_agents(project, settings)
