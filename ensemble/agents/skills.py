"""Skills: `<name>/SKILL.md` in the `skills/` folder beside an agents folder."""

from pathlib import PurePosixPath

from ensemble.agents.agent import Agent
from ensemble.agents.dialects import Source, sources
from ensemble.agents.frontmatter import body_of
from ensemble.agents.names import name_key
from ensemble.common.files import decode
from ensemble.common.project import Project


def read_skills(agent: Agent, project: Project) -> dict[str, str | None]:
    """The text of each skill that the agent asks for, or None where there is no such skill."""
    if not agent.skills:
        return {}
    folders = sorted(sources(project), key=lambda source: not agent.path.is_relative_to(source.location))
    # Names are looked up in a listing and never joined to a path.
    listings = [_listing(source) for source in folders]
    known = {name_key(name): place for listing in reversed(listings) for name, place in listing.items()}
    names = [name for wanted in agent.skills for name in (listings[0] if wanted == "*" else [wanted])]
    return {name: _text(*known[name_key(name)]) if name_key(name) in known else None for name in names}


def _listing(source: Source) -> dict[str, tuple[Source, str]]:
    paths = [path for path in source.files.under(source.skills_folder) if path.lower().endswith("/skill.md")]
    return {PurePosixPath(path).parent.name: (source, path) for path in paths}


def _text(source: Source, path: str) -> str | None:
    data = source.files.read(path)
    return None if data is None else body_of(decode(data))
