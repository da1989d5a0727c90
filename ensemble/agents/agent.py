"""One agent, whichever tool its file was written for."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ensemble.agents.names import name_key
from ensemble.results import KindName
from ensemble.tools.grants import Grant, Hook

Scope = Literal["project", "user", "built-in"]

REVIEWER = "Reviewer"
PLANNER = "Multi-Model Planner"
CORE = {name_key(REVIEWER): "ensemble review", name_key(PLANNER): "ensemble plan"}
_SUMMARY_CHARS = 300


@dataclass(frozen=True)
class Agent:
    name: str
    description: str = ""
    prompt: str = ""
    """The file's body: a value, never a template."""
    path: Path = Path()
    scope: Scope = "user"
    dialect: str = "ensemble"
    """The tool in whose folder the file lies."""
    qualifier: str = ""
    """Such as "claude:", where another agent holds this one's name."""
    aliases: tuple[str, ...] = ()
    color: str | None = None
    """A terminal colour's name, or #rrggbb."""
    output: KindName = "text"
    strategy: str | None = None
    models: tuple[str, ...] = ()
    """As written. Empty, or "inherit", where the agent follows the main model."""
    takes_like_model: bool = False
    """Only a built-in's own default may be stood in for; a model that someone chose never is."""
    panel: str | None = None
    effort: str | None = None
    grant: Grant = field(default_factory=Grant)
    declared_tools: tuple[str, ...] | None = None
    max_turns: int | None = None
    replaces_host: bool = False
    skills: tuple[str, ...] = ()
    """Names, or "*" for all beside the agent's folder."""
    rules: bool = True
    manual: bool = False
    """Whether Ensemble's own docs join the prompt."""
    isolated: bool = False
    background: bool = False
    enabled: bool = True
    trusted: bool = True
    """Whether the user wrote or trusts the place that names this agent's models."""
    declared_hooks: tuple[Hook, ...] = ()
    """A project's file gets these in its grant only while it is trusted."""
    unmet: tuple[str, ...] = ()
    """What the file asks for and never gets, each with the reason."""

    @property
    def handle(self) -> str:
        """What `Registry.find` takes to give this very agent."""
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
