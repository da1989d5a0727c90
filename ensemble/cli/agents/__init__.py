"""`ensemble agents`."""

from pathlib import Path

import click

from ensemble.agents import manage
from ensemble.agents.agent import Agent
from ensemble.agents.frontmatter import Frontmatter
from ensemble.agents.overrides import forget, state_file
from ensemble.agents.parsing import output_names
from ensemble.agents.registry import AgentEntry, Registry, load_agents, load_paths
from ensemble.agents.status import not_granted, status_of, statuses
from ensemble.cli import completion
from ensemble.cli.agents import wizard
from ensemble.cli.agents.display import print_agent, print_list
from ensemble.cli.options import if_declined, listing_format, yes_option
from ensemble.cli.output import echo_json
from ensemble.common.files import read_text
from ensemble.common.project import Project
from ensemble.config import load_settings
from ensemble.errors import UsageError
from ensemble.reports.text import one_line
from ensemble.results import TextResult

_name = click.argument("name", shell_complete=completion.agents)
_description = click.option("--description", help="What it does and when to use it.")
_models = click.option("-m", "--model", "models", multiple=True, help="Repeat it for an ensemble.")
_user = click.option("--user", is_flag=True, help="Save it for all your projects, not in this one.")


class CurrentProject:
    """The project of the working folder, with its settings and agents."""

    def __init__(self) -> None:
        self.project = Project.at(Path.cwd())
        self.settings = load_settings(self.project)

    def agents(self) -> Registry:
        return load_agents(self.project, self.settings)

    def report(self, verb: str, agent: Agent, file: Path | None) -> None:
        """Say what was done and in which file, and whatever still keeps the agent from running."""
        click.echo(one_line(f"{verb} {agent.name}" + (f": {file}" if file else "")))
        for entry in self.agents().entries:
            if entry.agent.path == agent.path and entry.state == "broken":
                raise UsageError(str(entry.reason))
            if entry.agent.path == agent.path and (reason := status_of(entry, self.settings).reason):
                click.echo(f"  {one_line(reason)}", err=True)


@click.group("agents", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List, inspect and manage agents."""
    if not context.invoked_subcommand:
        context.invoke(list_agents)


@command.command("list")
@listing_format
def list_agents(form: str) -> None:
    """List every agent, with the reason for each that cannot run."""
    here = CurrentProject()
    found = list(statuses(here.agents().entries, here.settings))
    if form == "terminal":
        print_list(found)
        return
    echo_json([status.as_json() for status in found])
    for status in found:
        if status.state == "broken":
            click.echo(one_line(str(status.reason)), err=True)


@command.command()
@_name
@listing_format
def show(name: str, form: str) -> None:
    """Show an agent's settings and prompt, and what it asks for and does not get."""
    here = CurrentProject()
    entry = _readable(here.agents().entry(name))
    status, missing = status_of(entry, here.settings), not_granted(entry.agent, here.project)
    if form == "json":
        echo_json(status.as_json() | {"not_granted": missing, "prompt": entry.agent.prompt})
    else:
        print_agent(status, missing)


@command.command()
@click.argument("name", required=False)
@_description
@click.option("--prompt", help="Its system prompt.")
@_models
@click.option("--panel", help="A named panel, instead of -m.")
@click.option("--tools", help='Such as "read, grep, bash(git:*)".')
@click.option("--output", type=click.Choice(output_names()))
@click.option("--color")
@click.option("--from", "wish", metavar="SENTENCE", help="Have a model draft it: the first -m, or the main one.")
@_user
def new(prompt: str | None, models: tuple[str, ...], wish: str | None, user: bool, **fields: str | None) -> None:
    """Create an agent from options, from your answers, or from a sentence."""
    here = CurrentProject()
    values: dict[str, object] = {key: fields[key] for key in ("name", "description") if fields[key]}
    if fields["name"]:
        manage.free_path(fields["name"], here.project, here.settings, user=user)  # before a question or a paid call
    if wish:
        draft = _draft(wish, models, here)
        front = Frontmatter(draft.fields, prompt or draft.body)
    else:
        asking = not (prompt or fields["description"])
        with if_declined("Nothing was created. Pass NAME and --description to skip the questions."):
            values["name"] = fields["name"] or click.prompt("Name", err=True)
            if asking:
                values["description"] = click.prompt("What it does, and when to use it", err=True)
                prompt = click.prompt("Its prompt", err=True)
                user = user or wizard.ask_for_scope()
                fields["tools"] = fields["tools"] or wizard.ask_for_tools()
                models = models or (() if fields["panel"] else wizard.ask_for_models(here.settings))
        front = Frontmatter({}, prompt or str(fields["description"]))
    values |= {key: value for key, value in fields.items() if value} | ({"models": list(models)} if models else {})
    made = manage.create(front, values, here.project, here.settings, user=user)
    here.report("Created", made, made.path)


@command.command()
@_name
@_description
@_models
@click.option("--reset", is_flag=True, help="Take back what earlier commands recorded outside its file.")
def edit(name: str, description: str | None, models: tuple[str, ...], reset: bool) -> None:
    """Open an agent's file in your editor, or set its description and models."""
    here = CurrentProject()
    entry = here.agents().entry(name)
    if reset:
        forget(entry.agent)
    if description or models:
        here.report("Saved", entry.agent, manage.change(_readable(entry).agent, description, list(models)))
    elif reset:
        here.report("Reset", entry.agent, state_file())
    else:
        here.report("Saved" if _edit_file(entry.agent) else "Did not change", entry.agent, entry.agent.path)


def _edit_file(agent: Agent) -> bool:
    """Open the agent's file in the user's editor. Returns whether it changed."""
    if agent.scope == "built-in":
        raise UsageError(f"{agent.name} is built in. Pass -m or --description, or duplicate it and edit that.")
    before = read_text(agent.path)
    try:
        click.edit(filename=str(agent.path))
    except click.ClickException as error:
        raise UsageError(f"{error.message}. Set EDITOR, or open {agent.path} yourself.") from error
    return read_text(agent.path) != before


@command.command()
@_name
@click.argument("new_name", required=False)
@_user
def duplicate(name: str, new_name: str | None, user: bool) -> None:
    """Copy any agent into Ensemble's own folder. The copy starts disabled."""
    here = CurrentProject()
    agent = _readable(here.agents().entry(name)).agent
    copy = manage.duplicate(agent, new_name, here.project, here.settings, user=user)
    here.report("Created", copy, copy.path)


@command.command()
@_name
@yes_option
def delete(name: str, yes: bool) -> None:
    """Delete an agent's file."""
    agent = CurrentProject().agents().entry(name, guess=False).agent
    if agent.scope == "built-in":
        raise UsageError(f"{agent.name} is built in and cannot be deleted. Use `ensemble agents disable` instead.")
    if not yes:
        with if_declined("Nothing was deleted. Pass --yes to delete without being asked."):
            click.confirm(one_line(f"Delete {agent.path}?"), abort=True, err=True)
    manage.delete(agent)
    click.echo(one_line(f"Deleted {agent.name}: {agent.path}"))


@command.command()
@_name
def enable(name: str) -> None:
    """Switch an agent on."""
    _switch(name, on=True)


@command.command()
@_name
def disable(name: str) -> None:
    """Switch an agent off, without touching its file."""
    _switch(name, on=False)


@command.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
def check(paths: tuple[Path, ...]) -> None:
    """Check all agent files, or those at PATHS. Exits with 2 if one is broken."""
    here = CurrentProject()
    registry = load_paths(paths, here.project, here.settings) if paths else here.agents()
    entries = [entry for entry in registry.entries if paths or entry.agent.scope != "built-in"]
    for status in statuses(entries, here.settings):
        agent = status.entry.agent
        for remark in filter(None, [status.reason, *not_granted(agent, here.project)]):
            click.echo(one_line(f"error: {remark}" if status.state == "broken" else f"{agent.path}: {remark}"))
    for path in registry.skipped:
        click.echo(one_line(f"{path}: not an agent, as it has no frontmatter"))
    if broken := sum(entry.state == "broken" for entry in entries):
        raise UsageError(f"{broken} of {len(entries)} agent files cannot be loaded. Mend the lines named above.")
    click.echo(f"Agent files checked: {len(entries)}. None is broken.")


def _readable(entry: AgentEntry) -> AgentEntry:
    if entry.state == "broken":
        raise UsageError(str(entry.reason))
    return entry


def _switch(name: str, *, on: bool) -> None:
    here = CurrentProject()
    agent = _readable(here.agents().entry(name)).agent
    manage.switch(agent, here.project, here.settings, on=on)
    here.report("Enabled" if on else "Disabled", agent, None)


def _draft(wish: str, models: tuple[str, ...], here: CurrentProject) -> Frontmatter:
    from ensemble.agents.drafts import draft_request, read_draft
    from ensemble.common.templates import Prompts
    from ensemble.library import ask_sync
    from ensemble.models.catalogue import find_model

    drafter = [find_model(name, here.settings) or name for name in models[:1]]
    result = ask_sync(draft_request(wish, Prompts(here.project)), agent="General", models=drafter)
    if not isinstance(result, TextResult) or not result.text:
        errors = " ".join(member.error for member in result.members if member.error)
        raise UsageError(f"No draft was written. {errors or 'The General agent must answer in text.'}")
    return read_draft(result.text)
