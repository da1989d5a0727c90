"""Builds an agent's system prompt, with its skills and rules. It is the same in each run, so providers can cache it."""

import math
import re
from collections import Counter
from pathlib import PurePosixPath

from ensemble import limits
from ensemble.agents.agent import DEFAULT_OUTPUT, Agent
from ensemble.agents.conventions import Conventions, bounded
from ensemble.agents.dialects import AgentFolder, sources
from ensemble.agents.frontmatter import body_of
from ensemble.agents.names import name_key
from ensemble.common.files import Folder, decode, shipped
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.matching.words import content_stems
from ensemble.repo.secrets.mask import mask


def system_prompt(agent: Agent, project: Project, prompts: Prompts, *, task: str = "") -> str:
    """Builds the prompt. `task` is used only to choose sections of the manual, for an agent that gets the manual."""
    skills = {name: text for name, text in read_skills(agent, project).items() if text}
    return prompts.render(
        "system",
        host=agent.output == DEFAULT_OUTPUT and not (agent.replaces_host and agent.prompt),
        body=mask(agent.prompt),
        skills=bounded(skills, limits.SKILLS_CHARS),
        rules=Conventions(project).general() if agent.rules else [],
        manual=_manual_for(task) if agent.manual else [],
    )


def read_skills(agent: Agent, project: Project) -> dict[str, str | None]:
    """Reads each skill that the agent asks for from `skills/<name>/SKILL.md`. A missing skill is None."""
    if not agent.skills:
        return {}
    folders = sorted(sources(project), key=lambda source: not agent.path.is_relative_to(source.location))
    # Names are looked up in a listing and never joined to a path.
    listings = [_listing(source) for source in folders]
    known = {name_key(name): place for listing in reversed(listings) for name, place in listing.items()}
    names = [name for wanted in agent.skills for name in (listings[0] if wanted == "*" else [wanted])]
    return {name: _text(*known[name_key(name)]) if name_key(name) in known else None for name in names}


def _listing(source: AgentFolder) -> dict[str, tuple[AgentFolder, str]]:
    paths = [path for path in source.files.under(source.skills_folder) if path.lower().endswith("/skill.md")]
    return {PurePosixPath(path).parent.name: (source, path) for path in paths}


def _text(source: AgentFolder, path: str) -> str | None:
    data = source.files.read(path)
    return None if data is None else body_of(decode(data))


def _manual_for(question: str) -> list[tuple[str, str]]:
    """Returns, by page, the sections of Ensemble's docs that best match the question, up to a fixed size."""
    docs = Folder(shipped("docs"), confined=False)
    sections = {
        (page, place): text
        for page in docs.under("")
        if page.endswith(".md")
        for place, text in enumerate(re.split(r"\n(?=## )", decode(docs.read(page) or b"")))
    }
    asked = set(content_stems(question))
    shared = {key: asked.intersection(content_stems(f"{key[0]} {text}")) for key, text in sections.items()}
    spread = Counter(word for words in shared.values() for word in words)
    score = {key: math.fsum(1 / spread[word] for word in words) for key, words in shared.items()}

    room, kept = limits.MANUAL_CHARS, []
    for key in sorted(sections, key=lambda key: (-score[key], key[1])):
        if len(sections[key]) <= room:
            room -= len(sections[key])
            kept.append(key)
    pages = sorted({page for page, _ in kept})
    return [(page, "\n".join(sections[key] for key in sorted(kept) if key[0] == page)) for page in pages]
