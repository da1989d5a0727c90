"""An agent's system prompt. It holds nothing that varies between runs, so providers can cache it."""

import re

from ensemble import limits
from ensemble.agents.agent import Agent
from ensemble.agents.manual import manual_for
from ensemble.agents.skills import read_skills
from ensemble.common.files import decode
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.repo.secrets.mask import mask

_RULE_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
# An import of another rule file, or the target of a symlink as git stores it.
_POINTER = re.compile(r"^[ \t]*(?:@|\A(?=\S+\Z))(?:\.{1,2}/)?(?:AGENTS|CLAUDE)\.md[ \t]*$", re.MULTILINE)


def system_prompt(agent: Agent, project: Project, prompts: Prompts, *, task: str = "") -> str:
    """`task` only chooses the parts of the manual, for an agent that has it."""
    skills = {name: text for name, text in read_skills(agent, project).items() if text}
    return prompts.render(
        "system",
        host=agent.output == "text" and not (agent.replaces_host and agent.prompt),
        body=mask(agent.prompt),
        skills=_bounded(skills, limits.SKILLS_CHARS),
        rules=project_rules(project) if agent.rules else [],
        manual=manual_for(task) if agent.manual else [],
    )


def project_rules(project: Project) -> list[tuple[str, str]]:
    """The name and the text of each rule file, such as AGENTS.md."""
    rules: dict[str, str] = {}
    for name in _RULE_FILES:
        text = _POINTER.sub("", decode(project.files.read(name) or b"")).strip()
        if text and not any(text in earlier for earlier in rules.values()):
            rules = {other: earlier for other, earlier in rules.items() if earlier not in text} | {name: text}
    return _bounded(rules, limits.RULES_CHARS)


def _bounded(texts: dict[str, str], room: int) -> list[tuple[str, str]]:
    """Masked, and cut to fit together. Short texts stay whole, and the long ones share what is left."""
    fitted = {}
    for place, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        share = room // (len(texts) - place)
        text = mask(texts[name])  # before the cut, which could leave half a key unrecognised
        fitted[name] = text if len(text) <= share else f"{text[:share]}\n[…]"
        room -= min(len(text), share)
    return [(name, fitted[name]) for name in texts]
