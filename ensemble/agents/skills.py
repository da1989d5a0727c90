"""An agent's skills: those that join its prompt, and those that it may load when it needs them."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ensemble.agents.agent import Agent
from ensemble.agents.dialects import AgentFolder, sources
from ensemble.agents.frontmatter import body_of, read_frontmatter
from ensemble.agents.names import name_key
from ensemble.common.files import decode
from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.tools.grants import SkillFolder, patterns

_Listing = dict[str, tuple[AgentFolder, str]]
"""By a skill's name: the agents folder that it lies beside, and the path of its SKILL.md."""


def preloaded_skills(agent: Agent, project: Project, *, can_load: bool = True) -> dict[str, str | None]:
    """Reads the skills that the agent names; a missing one is None. `*` counts only for an agent that cannot load."""
    if not agent.skills:
        return {}
    listings = _listings(agent, project)
    known = {name_key(name): place for listing in reversed(listings) for name, place in listing.items()}
    beside = [] if can_load else list(listings[0])
    names = [name for wanted in agent.skills for name in (beside if wanted == "*" else [wanted])]
    texts = {name: _text(*known[name_key(name)]) if name_key(name) in known else None for name in names}
    return {name: text and body_of(text) for name, text in texts.items()}


def loadable_skills(agent: Agent, project: Project) -> list[SkillFolder]:
    """Lists what the `skill` tool offers: with `skills: *` those beside the agent's folder, and all that it grants."""
    allowed, denied = patterns(agent.grant.allowed, "skill"), patterns(agent.grant.denied, "skill")
    if not allowed and "*" not in agent.skills:
        return []
    listings = _listings(agent, project)
    beside = listings[0] if "*" in agent.skills else {}
    taken = {name_key(name) for name in agent.skills}
    found = []
    for name, place in (each for listing in listings for each in listing.items()):
        if name_key(name) not in taken and (name in beside or _matches(name, allowed)) and not _matches(name, denied):
            taken.add(name_key(name))
            found.append(_loadable(name, *place))
    return [skill for skill in found if skill]


def _matches(name: str, globs: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs)


def _loadable(name: str, source: AgentFolder, path: str) -> SkillFolder | None:
    """Nobody asked for this skill by name, so one that cannot be read is left out and stops no run."""
    with suppress(UsageError):
        text = _text(source, path) or ""
        front, body = read_frontmatter(text, path), body_of(text)
        if body and not (front and front.flag("disablemodelinvocation")):
            field = front.get("description") if front else None
            description = field.prose() if field else body.partition("\n")[0].lstrip("# ")
            return SkillFolder(name, description, body, source.files, path.rpartition("/")[0])
    return None


def _listings(agent: Agent, project: Project) -> list[_Listing]:
    """Nearest first. Names are looked up in these, and never joined to a path."""
    folders = sorted(sources(project), key=lambda source: not agent.path.is_relative_to(source.location))
    return [
        {
            PurePosixPath(path).parent.name: (source, path)
            for path in source.files.under(source.skills_folder)
            if path.lower().endswith("/skill.md")
        }
        for source in folders
    ]


def _text(source: AgentFolder, path: str) -> str | None:
    data = source.files.read(path)
    return None if data is None else decode(data)
