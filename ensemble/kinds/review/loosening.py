"""What a project may do to make its reviews easier to pass. It is allowed, but never in silence."""

from ensemble.agents.agent import Agent
from ensemble.common.project import Project
from ensemble.common.templates import PROJECT_PROMPTS
from ensemble.config import Settings
from ensemble.models.panels import Choice


def loosening_notes(agent: Agent, choice: Choice, settings: Settings, project: Project) -> list[str]:
    ways = [f"{name}: {getattr(settings, name)}" for name in settings.loosened]
    if agent.core and not choice.trusted and len(choice.models) < settings.quorum:
        ways.append(f"a panel of {len(choice.models)}")
    notes = [f"The project's files loosen the gate: {', '.join(ways)}."] if ways else []
    own = [path for path in project.files.under(PROJECT_PROMPTS) if path.endswith(".j2")]
    if agent.core and agent.scope == "project":
        own.append(agent.path.relative_to(project.root).as_posix())
    return notes + ([f"The project replaces Ensemble's instructions: {', '.join(own)}."] if own else [])
