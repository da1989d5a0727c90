"""One agent, whichever tool its file was written for."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ensemble.agents.names import name_key
from ensemble.tools.grants import Grant, Hook

Scope = Literal["project", "user", "built-in"]

REVIEWER = "Reviewer"
PLANNER = "Multi-Model Planner"
CORE = {name_key(REVIEWER): "ensemble review", name_key(PLANNER): "ensemble plan"}
DEFAULT_OUTPUT = "text"
_SUMMARY_CHARS = 300


@dataclass(frozen=True)
class Agent:
    name: str
    description: str = ""
    prompt: str = ""
    """The file's body. It is used as it is, never rendered as a template."""
    path: Path = Path()
    scope: Scope = "user"
    dialect: str = "ensemble"
    """The tool in whose folder the file lies."""
    qualifier: str = ""
    """A prefix such as "claude:" by which to call this agent when another has the same name."""
    aliases: tuple[str, ...] = ()
    color: str | None = None
    """A terminal colour's name, or #rrggbb."""
    output: str = DEFAULT_OUTPUT
    """The kind of answer: the name of a folder in ensemble/kinds/."""
    strategy: str | None = None
    models: tuple[str, ...] = ()
    """The names as written in the file. Empty or "inherit" where the agent follows the main model."""
    takes_like_model: bool = False
    """Whether a similar model may replace an unavailable one. True only for a built-in agent's default model."""
    panel: str | None = None
    effort: str | None = None
    grant: Grant = field(default_factory=Grant)
    declared_tools: tuple[str, ...] | None = None
    max_turns: int | None = None
    replaces_host: bool = False
    skills: tuple[str, ...] = ()
    """Skill names, or "*" for all skills beside the agent's folder."""
    rules: bool = True
    manual: bool = False
    """Whether Ensemble's own docs join the prompt."""
    isolated: bool = False
    background: bool = False
    enabled: bool = True
    trusted: bool = True
    """Whether the user wrote or trusts the place that names this agent's models."""
    declared_hooks: tuple[Hook, ...] = ()
    """The file's hooks. A project's agent has them in its grant only while the project is trusted."""
    unmet: tuple[str, ...] = ()
    """What the file asks for and never gets, each with the reason."""

    @property
    def handle(self) -> str:
        """The name by which `Registry.find` returns exactly this agent."""
        return self.qualifier + self.name

    @property
    def slug(self) -> str:
        """The name as one word that needs no quoting, and that still finds this agent."""
        return re.sub(r"[^\w+#]+", "-", self.name.lower()).strip("-") or self.name

    @property
    def core(self) -> bool:
        """Whether this is what `ensemble review` or `ensemble plan` runs."""
        return self.dialect == "ensemble" and name_key(self.name) in CORE

    @property
    def summary(self) -> str:
        """The description on one short line, without the example dialogues that many carry."""
        text = re.split(r"<example|\bExamples?:", self.description.replace("\\n", " "), maxsplit=1)[0]
        line = " ".join((text or self.description).split())
        return line if len(line) <= _SUMMARY_CHARS else f"{line[: _SUMMARY_CHARS - 1]}…"
