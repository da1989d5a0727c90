"""The chat's input line, with its menus of agents and commands."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, FuzzyCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import completion_is_selected
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from ensemble.agents.agent import Agent
from ensemble.agents.main import runnable
from ensemble.agents.registry import load_agents
from ensemble.cli.chat.background import BackgroundRuns
from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.errors import UsageError
from ensemble.reports.text import one_line
from ensemble.request import Request
from ensemble.store.store import POLL_SECONDS

_STYLE = Style.from_dict(
    {
        "prompt": "bold ansicyan",
        "bottom-toolbar": "noreverse ansibrightblack",
        "completion-menu": "bg:default default",
        "completion-menu.completion.current": "bg:default reverse",
        "completion-menu.meta.completion": "bg:default ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default default",
        "completion-menu.completion fuzzymatch.outside": "",
    }
)


class Menu(Completer):
    """Offers the commands after / and the agents after @. FuzzyCompleter narrows them as the user types."""

    def __init__(self, agents: list[Agent], commands: Mapping[str, str]) -> None:
        self._agents, self._commands = agents, commands

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if document.text_before_cursor == "/":
            for command, meaning in self._commands.items():
                yield Completion(f"{command[1:]} ", display_meta=meaning)
        elif re.search(r"(?<![\w.])@\Z", document.text_before_cursor):
            for agent in self._agents:
                name, summary = one_line(agent.handle), one_line(agent.summary)
                yield Completion(f"{name} ", display_meta=summary, style=_colour(agent))


def menu(base: Request, commands: Mapping[str, str]) -> Completer:
    """Build the menu from the agents that can run now. If the settings are broken, the turn will report it."""
    project, agents = Project.at(base.cwd), []
    with suppress(UsageError):
        settings = load_settings(project, base.flags)
        agents = runnable(load_agents(project, settings), settings, overridden=base.overrides_models)
    return FuzzyCompleter(Menu(agents, commands), pattern=r"^[\w+#-]*")


def typed_lines(base: Request, commands: Mapping[str, str], background: BackgroundRuns) -> Iterator[str]:
    click.secho("Type a task, @ for the agents, or /help. Ctrl-D leaves.", dim=True)
    session: PromptSession[str] = PromptSession([("class:prompt", "> ")], style=_STYLE, key_bindings=_keys())

    def show_running() -> None:
        session.bottom_toolbar = f"In the background: {background.summary}" if background.summary else None

    def report() -> None:
        background.report()
        click.echo()
        show_running()

    async def watch() -> None:
        """Print each result above the line that is being typed, which stays as it is."""
        while background.summary:
            await asyncio.sleep(POLL_SECONDS)
            if background.ended():
                await run_in_terminal(report)

    def start_watching() -> None:
        session.app.create_background_task(watch())

    while True:
        report()
        try:
            yield session.prompt(completer=menu(base, commands), pre_run=start_watching)
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=completion_is_selected)
    def take_without_sending(event: KeyPressEvent) -> None:
        event.current_buffer.complete_state = None

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


def _colour(agent: Agent) -> str:
    """The agent's colour as a style. Named colours follow the terminal's theme."""
    color = agent.color or "default"
    return f"fg:{color}" if color.startswith("#") else f"fg:ansi{color}"
