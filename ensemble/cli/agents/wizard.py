"""The questions of `ensemble agents new`."""

import sys
from collections.abc import Callable

import click

from ensemble.agents.permissions import knows_tools
from ensemble.config import Settings
from ensemble.models.catalogue import find_model
from ensemble.tools.grants import ACTING, READ_ONLY


def ask_for_scope() -> bool:
    """Whether the agent is for all of the user's projects."""

    def scope(answer: str) -> str:
        return str(click.Choice(["project", "user"], case_sensitive=False).convert(answer, None, None))

    return _ask("Where: in this project, or for you everywhere (project, user)", "project", scope) == "user"


def ask_for_tools() -> str | None:
    """Ask which tools the agent gets. None stands for all."""

    def tools(answer: str) -> str:
        if not knows_tools(answer):
            raise click.BadParameter(f"'{answer}' names a tool that Ensemble does not have.")
        return answer

    click.secho(f"Tools: {', '.join((*READ_ONLY, *ACTING))}, skill, think, mcp__SERVER__TOOL", dim=True, err=True)
    answer = _ask("Its tools: some of these, read-only, none or all", "all", lambda text: tools(_spelt_out(text)))
    return None if answer == "all" else answer


def _spelt_out(answer: str) -> str:
    return ", ".join(READ_ONLY) if answer.strip().lower() in ("read-only", "read only", "readonly") else answer


def ask_for_models(settings: Settings) -> tuple[str, ...]:
    """Ask for the agent's models. Empty where it follows the main model."""

    def names(answer: str) -> list[str]:
        return [name for name in answer.replace(",", " ").split() if name != "inherit"]

    def models(answer: str) -> str:
        if unknown := [name for name in names(answer) if not find_model(name, settings)]:
            raise click.BadParameter(f"No model is called '{unknown[0]}'. `ensemble models` lists some.")
        return answer

    return tuple(names(_ask("Its model, or several for a panel", "inherit", models)))


def _ask(question: str, default: str, check: Callable[[str], str]) -> str:
    try:
        return str(click.prompt(question, default, value_proc=check, err=True))
    except click.Abort:
        if sys.stdin.isatty():
            raise
        return default  # a script need only answer the questions that have no default
