"""Which models run an agent."""

from contextlib import suppress
from dataclasses import replace

from ensemble.agents.agent import Agent
from ensemble.config import Settings
from ensemble.errors import UsageError
from ensemble.models.calls import Model
from ensemble.models.catalogue import find_model, like_model
from ensemble.models.panels import Choice, choose_main, choose_named, choose_panel


def members_for(agent: Agent, settings: Settings, *, overridden: bool) -> Choice:
    """Chooses the agent's models. `overridden` means that the user passed -m or --panel, which takes precedence."""
    choice = choose_panel(settings) if overridden else _own_choice(agent, settings)
    return with_effort(choice, agent.effort)


def with_effort(choice: Choice, effort: str | None) -> Choice:
    def changed(model: Model) -> Model:
        return replace(model, reasoning_effort=effort, stand_ins=tuple(map(changed, model.stand_ins)))

    return replace(choice, models=list(map(changed, choice.models))) if effort else choice


def own_models(agent: Agent) -> tuple[str, ...]:
    """Returns the models that the agent names, or () if it follows the settings."""
    return () if [name.lower() for name in agent.models] in (["inherit"], ["default"]) else agent.models


def resolved_names(agent: Agent, settings: Settings) -> list[str]:
    """The agent's own models as ids; a name that matches nothing stays as written."""
    return [find_model(name, settings) or name for name in own_models(agent)]


def _own_choice(agent: Agent, settings: Settings) -> Choice:
    if not own_models(agent) and not agent.panel:
        return choose_panel(settings) if agent.core else choose_main(settings)
    names = resolved_names(agent, settings)
    try:
        if names:
            return choose_named(names, settings, trusted=agent.trusted)
        return choose_panel(_with_panel(agent, settings))
    except UsageError as error:
        if agent.takes_like_model and names and (stand_in := _stand_in(names[0], settings)):
            note = f"{agent.name} uses {stand_in.models[0].name} in place of its default. {error}"
            return replace(stand_in, note=note)
        raise UsageError(f"{agent.name} cannot run: {error}") from error


def _with_panel(agent: Agent, settings: Settings) -> Settings:
    changed = settings.model_copy(update={"models": [], "panel": agent.panel}, deep=True)
    if agent.trusted:
        changed.untrusted.discard("panel")
    else:
        changed.untrusted.add("panel")
    return changed


def _stand_in(name: str, settings: Settings) -> Choice | None:
    """Chooses a similar model, or else the main model, for users who have no hosted vendor's key."""
    if like := like_model(name, settings):
        return choose_named([like], settings, trusted=True)
    with suppress(UsageError):
        return choose_main(settings)
    return None
