"""Loads all agent files, decides which one gets each name, and finds an agent from what a user typed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from ensemble import limits
from ensemble.agents.agent import CORE, Agent
from ensemble.agents.dialects import ENSEMBLE, AgentFolder, loose_source, sources
from ensemble.agents.names import abbreviates, name_key, nearest
from ensemble.agents.overrides import with_overrides
from ensemble.agents.parsing import file_name, read_agent
from ensemble.common.project import Project
from ensemble.common.wording import first_few
from ensemble.config import Settings, load_settings
from ensemble.errors import UsageError

AgentState = Literal["ready", "disabled", "shadowed", "reserved", "broken"]

_NAME_WORDS = 12
_LISTED_NAMES = 20
_NEXT_MENTION = re.compile(r"[ \t,&+]*(?:and[ \t]+)?(?=@[\w\"'])")


@dataclass(frozen=True)
class AgentEntry:
    """An agent file, and whether it can be called by its name."""

    agent: Agent
    """Of a broken file, only the name, path, scope and dialect are known."""
    state: AgentState = "ready"
    reason: str | None = None
    holds_name: bool = False

    def callable(self) -> Agent:
        """Returns the agent, or raises if it is broken or disabled."""
        if self.state == "broken":
            raise UsageError(str(self.reason))
        if not self.agent.enabled:
            name = self.agent.handle
            raise UsageError(f'{name} is disabled. Switch it on with: ensemble agents enable "{name}"')
        return self.agent


@dataclass(frozen=True)
class Mention:
    agent: Agent
    """It may be disabled or broken here and still run: a review takes its agent from the base revision."""
    forgiven: str | None = None
    """A sentence for the user, where the name was guessed."""


class Registry:
    def __init__(self, entries: list[AgentEntry], skipped: list[Path]) -> None:
        self.entries = entries
        self.skipped = skipped
        """Markdown files without frontmatter."""
        holders = [entry for entry in entries if entry.holds_name]
        aliases = {name_key(alias): entry for entry in reversed(holders) for alias in entry.agent.aliases}
        self._named = aliases | {name_key(entry.agent.name): entry for entry in reversed(holders)}
        self._exact = {name_key(_qualified(entry.agent).handle): entry for entry in reversed(entries)} | self._named

    @property
    def available(self) -> list[Agent]:
        """The agents that can be called by name. `members_for` checks whether their models can be reached."""
        return [entry.agent for entry in self.entries if entry.state == "ready"]

    def find(self, name: str) -> Agent:
        return self.entry(name).callable()

    def entry(self, name: str, *, guess: bool = True) -> AgentEntry:
        """The entry of that name, in whatever state."""
        name = name.strip().removeprefix("@")
        entry = self._match([name])[0]
        if not guess and name_key(name) not in self._exact:
            raise UsageError(f"No agent is called '{name}'. Did you mean '{entry.agent.name}'?")
        return entry

    def mention(self, name: str) -> Mention:
        return self._mention(*self._match([name.strip().removeprefix("@")]))

    def knows(self, text: str, *, typos: bool = True) -> bool:
        """Whether the text starts with an agent's whole name, with or without a typo."""
        keys = [name_key(candidate) for candidate in _candidates(text)]
        known = any(key in self._exact or (typos and nearest(key, self._named)[1]) for key in keys)
        return known and not self._is_code(text)

    def split_mentions(self, text: str) -> tuple[list[Mention], str]:
        """The agents that leading `@Name`s call, and the rest of the text."""
        agents: list[Mention] = []
        rest = text.strip()
        while rest.startswith("@"):
            if len(agents) == limits.AGENTS_PER_CALL:
                raise UsageError(f"At most {limits.AGENTS_PER_CALL} agents can be named at once. Name fewer.")
            candidates = _candidates(rest[1:])
            entry, candidate = self._match(candidates)
            agents.append(self._mention(entry, candidate))
            rest = rest[1 + len(candidate) :]
            between = _NEXT_MENTION.match(rest)
            if not between or self._is_code(rest[between.end() + 1 :]):
                return agents, re.sub(r"\A[,:]?\s*", "", rest)
            rest = rest[between.end() :]
        return agents, rest

    def _mention(self, entry: AgentEntry, typed: str) -> Mention:
        exact = name_key(typed) in self._exact
        return Mention(entry.agent, None if exact else f"Took '{typed}' to mean {entry.agent.name}.")

    def _is_code(self, text: str) -> bool:
        """Whether an @ word is code, such as `@app.route(…)` or `@types/node`, and so no mention."""
        named = any(name_key(candidate) in self._exact for candidate in _candidates(text))
        return not named and re.match(r"[\w-]+(\(|[./]\w)", text) is not None

    def _match(self, candidates: list[str]) -> tuple[AgentEntry, str]:
        """Finds the entry that a candidate names (exactly, with a typo, or abbreviated), and returns both."""
        keys = {name_key(candidate): candidate for candidate in reversed(candidates)}  # longest first
        for key, candidate in keys.items():
            if key in self._exact:
                return self._exact[key], candidate
        typos = [(*nearest(key, self._named), candidate) for key, candidate in reversed(keys.items())]
        if best := min((typo for typo in typos if typo[1]), key=lambda typo: typo[0], default=None):
            return _only([self._named[key] for key in best[1]], best[2]), best[2]
        for key, candidate in keys.items():
            whole_words = candidate == candidates[0] or len(candidate.split()[-1]) > 3
            if whole_words and (
                found := [entry for entry in self._named.values() if abbreviates(key, entry.agent.name)]
            ):
                return _only(found, candidate), candidate
        names = first_few([agent.name for agent in self.available], _LISTED_NAMES)
        raise UsageError(f"No agent is called '{candidates[0]}'. Choose from: {names}. See `ensemble agents list`.")


def _candidates(text: str) -> list[str]:
    """Each run of leading words that could be a name, shortest first."""
    line = re.split(r"\n|[,:;]\s|\s@|(?<=\w[\"'])\s", text, maxsplit=1)[0]
    return [line[: word.end()] for word in islice(re.finditer(r"\S+", line), _NAME_WORDS)] or [""]


def _only(found: list[AgentEntry], typed: str) -> AgentEntry:
    names = sorted({entry.agent.name for entry in found})
    if len(names) > 1:
        raise UsageError(f"'{typed}' could mean {first_few(names, _LISTED_NAMES)}. Give the full name.")
    return found[0]


def load_agents(project: Project, settings: Settings) -> Registry:
    """Read afresh each time, so that a saved edit applies to the next call."""
    return _load(sources(project), project, settings)


def agents_at(folder: Path, flags: Mapping[str, object] | None = None) -> Registry:
    """Load the agents of a folder's project. Broken settings count as the defaults here: a run reports them."""
    project = Project.at(folder)
    try:
        settings = load_settings(project, flags)
    except UsageError:
        settings = Settings()
    return load_agents(project, settings)


def core_agent(name: str, project: Project, settings: Settings) -> Agent:
    """Loads the agent that `ensemble review` or `ensemble plan` runs, from Ensemble's own folders only."""
    return _load(sources(project, own_only=True), project, settings).find(name)


def load_paths(paths: Iterable[Path], project: Project, settings: Settings) -> Registry:
    """Loads files and folders from anywhere, such as a plugin's, to check them before they are installed."""
    return _load([loose_source(path) for path in paths], project, settings)


def _load(folders: list[AgentFolder], project: Project, settings: Settings) -> Registry:
    skipped: list[Path] = []
    found = [(source, entry) for source in folders for entry in _read(source, project, skipped)]
    built_in = {name_key(entry.agent.name): entry.agent for source, entry in found if source.scope == "built-in"}
    agents = [_with_core_defaults(entry.agent, built_in) for _, entry in found]
    holders: dict[str, Agent] = {}
    entries = []
    for (source, entry), agent in zip(found, with_overrides(agents, settings), strict=True):
        key = name_key(agent.name)
        entries.append(_with_state(replace(entry, agent=agent), _reservation(key, source), holders.get(key)))
        if entries[-1].holds_name:
            holders[key] = agent
    return Registry(entries, skipped)


def _with_core_defaults(agent: Agent, built_in: dict[str, Agent]) -> Agent:
    """A file that replaces a core agent keeps the built-in's kind of answer, and its prompt if the file has none."""
    original = built_in.get(name_key(agent.name)) if agent.core else None
    return replace(agent, output=original.output, prompt=agent.prompt or original.prompt) if original else agent


def _read(source: AgentFolder, project: Project, skipped: list[Path]) -> Iterator[AgentEntry]:
    for path in source.agent_files():
        try:
            if agent := read_agent(source, path, project):
                yield AgentEntry(agent)
            else:
                skipped.append(source.root / path)
        except UsageError as error:
            known = Agent(file_name(path), path=source.root / path, scope=source.scope, dialect=source.dialect.name)
            yield AgentEntry(known, "broken", str(error))


def _reservation(key: str, source: AgentFolder) -> str | None:
    if key in CORE and source.dialect is not ENSEMBLE:
        return f"the name is reserved for `{CORE[key]}`"
    return f"the name is reserved in {source.dialect.project_folder}" if key in source.dialect.reserved else None


def _qualified(agent: Agent) -> Agent:
    return replace(agent, qualifier=f"{agent.scope if agent.dialect == ENSEMBLE.name else agent.dialect}:")


def _with_state(entry: AgentEntry, reserved: str | None, holder: Agent | None) -> AgentEntry:
    """A broken or disabled file keeps its name: falling back to a namesake would swap agents unnoticed."""
    if entry.state == "broken":
        return replace(entry, holds_name=not reserved and not holder)
    if reserved:
        agent = _qualified(entry.agent)
        return AgentEntry(agent, "reserved", f"{reserved}; call this one as @{agent.handle}")
    if holder:
        return AgentEntry(_qualified(entry.agent), "shadowed", f"shadowed by {holder.path}")
    if not entry.agent.enabled:
        return AgentEntry(entry.agent, "disabled", "disabled; `ensemble agents enable` switches it on", holds_name=True)
    return AgentEntry(entry.agent, holds_name=True)
