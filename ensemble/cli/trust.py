"""`ensemble trust`."""

import sys
from pathlib import Path

import click

from ensemble.agents.registry import load_agents
from ensemble.agents.status import needing_trust
from ensemble.cli.options import yes_option
from ensemble.common.files import decode
from ensemble.common.project import Project
from ensemble.config import PROJECT_CONFIG, load_settings
from ensemble.reports.text import one_line, plain
from ensemble.tools.servers import PROJECT_SERVERS


@click.command("trust")
@click.option("--show", is_flag=True, help="Only show what the project asks for.")
@click.option("--revoke", is_flag=True, help="Take the trust back.")
@yes_option
def command(show: bool, revoke: bool, yes: bool) -> None:
    """Let this project's files set endpoints, commands, hooks, MCP servers and limits, until they change."""
    project = Project.at(Path.cwd())
    root = one_line(str(project.root))
    if revoke:
        project.trust([])
        click.echo(f"{root} is no longer trusted.")
        return
    requests = _requests(project)
    if not requests:
        click.echo(f"Nothing in {root} needs trust.")
        return
    for path, lines in requests.items():
        click.secho(f"{one_line(path)} ({'trusted' if project.trusts(path) else 'not trusted'})", bold=True)
        click.echo("".join(f"  {line}\n" for line in plain("\n".join(lines)).split("\n")))
    if show:
        return
    if not yes and sys.stdin.isatty():
        click.confirm("These files may run programs and send your keys and code elsewhere. Trust them?", abort=True)
    project.trust(list(requests))
    click.echo("Trusted. A file loses this when it changes; `ensemble trust --revoke` takes it back.")


def _requests(project: Project) -> dict[str, list[str]]:
    """What each file asks for. The config is shown whole, as most of its settings can name a model."""
    settings = load_settings(project)
    requests = {}
    if config := decode(project.files.read(PROJECT_CONFIG) or b"").strip():
        withheld = [f"# needs trust: {', '.join(settings.withheld)}"] if settings.withheld else []
        requests[PROJECT_CONFIG] = [*withheld, config]
    if servers := decode(project.files.read(PROJECT_SERVERS) or b"").strip():
        requests[PROJECT_SERVERS] = ["# MCP servers, which start only with --allow-mcp", servers]
    for entry in load_agents(project, settings.model_copy(update={"agents": {}})).entries:
        if entry.agent.scope == "project" and (asks := needing_trust(entry.agent, settings)):
            requests[entry.agent.path.relative_to(project.root).as_posix()] = asks
    return requests
