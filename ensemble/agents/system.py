"""Builds an agent's system prompt, with its skills and rules. It is the same in each run, so providers can cache it."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from ensemble import limits
from ensemble.agents.agent import DEFAULT_OUTPUT, Agent
from ensemble.agents.conventions import Conventions, bounded
from ensemble.agents.skills import preloaded_skills
from ensemble.common.files import Folder, decode, shipped
from ensemble.common.project import Project
from ensemble.common.template_sandbox import one_line
from ensemble.common.templates import Prompts
from ensemble.matching.words import content_stems
from ensemble.repo.secrets.mask import mask
from ensemble.tools.grants import SkillFolder


def system_prompt(
    agent: Agent, project: Project, prompts: Prompts, *, task: str = "", loadable: Sequence[SkillFolder] = ()
) -> str:
    """Builds the prompt. `task` is used only to choose sections of the manual, for an agent that gets the manual."""
    skills = {name: text for name, text in preloaded_skills(agent, project, can_load=bool(loadable)).items() if text}
    descriptions = bounded({skill.name: skill.description for skill in loadable}, limits.SKILL_LIST_CHARS)
    return prompts.render(
        "system",
        host=agent.output == DEFAULT_OUTPUT and not (agent.replaces_host and agent.prompt),
        body=mask(agent.prompt),
        skills=bounded(skills, limits.SKILLS_CHARS),
        loadable=[one_line(f"{name}: {text}") for name, text in descriptions],
        rules=Conventions(project).general() if agent.rules else [],
        manual=_manual_for(task) if agent.manual else [],
    )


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
