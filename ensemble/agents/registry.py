"""All agent files, which of them holds each name, and finding one from what a user typed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from ensemble import limits
from ensemble.agents.agent import CORE, Agent
from ensemble.agents.dialects import ENSEMBLE, Source, loose_source, sources
from ensemble.agents.names import is_part, name_key, nearest
from ensemble.agents.overrides import Overrides
from ensemble.agents.parsing import file_name, read_agent
from ensemble.common.project import Project
from ensemble.config import Settings
from ensemble.errors import UsageError

State = Literal["ready", "disabled", "shadowed", "reserved", "broken"]

_NAME_WORDS = 12
_LISTED_NAMES = 20
_NEXT_MENTION = re.compile(r"[ \t,&+]*(?:and[ \t]+)?(?=@[\w\"'])")


@dataclass(frozen=True)
class Entry:
    agent: Agent
    """Of a broken file, only the name, path, scope and dialect are known."""
    state: State = "ready"
    reason: str | None = None
    holds_name: bool = False

    def callable(self) -> Agent:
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
    def __init__(self, entries: list[Entry], skipped: list[Path]) -> None:
        self.entries = entries
        self.skipped = skipped
        """Markdown files without frontmatter."""
        holders = [entry for entry in entries if entry.holds_name]
        aliases = {name_key(alias): entry for entry in reversed(holders) for alias in entry.agent.aliases}
        self._named = aliases | {name_key(entry.agent.name): entry for entry in reversed(holders)}
        self._exact = {name_key(_qualified(entry.agent).handle): entry for entry in reversed(entries)} | self._named

    @property
    def available(self) -> list[Agent]:
        """Those that answer to their name. Whether a model can be reached is for `members_for` to say."""
        return [entry.agent for entry in self.entries if entry.state == "ready"]

    def find(self, name: str) -> Agent:
        return self.entry(name).callable()

    def entry(self, name: str, *, guess: bool = True) -> Entry:
        """The entry of that name, in whatever state."""
        name = name.strip().removeprefix("@")
        entry = self._match([name])[0]
        if not guess and name_key(name) not in self._exact:
            raise UsageError(f"No agent is called '{name}'. Did you mean '{entry.agent.name}'?")
        return entry

    def mention(self, name: str) -> Mention:
        return self._mention(*self._match([name.strip().removeprefix("@")]))

    def knows(self, text: str) -> bool:
        """Whether the text starts with an agent's whole name, give or take a typo."""
        keys = [name_key(reading) for reading in _readings(text)]
        return not self._is_code(text) and any(key in self._exact or nearest(key, self._named)[1] for key in keys)

    def split_mentions(self, text: str) -> tuple[list[Mention], str]:
        """The agents that leading `@Name`s call, and the rest of the text."""
        agents: list[Mention] = []
        rest = text.strip()
        while rest.startswith("@"):
            if len(agents) == limits.AGENTS_PER_CALL:
                raise UsageError(f"At most {limits.AGENTS_PER_CALL} agents can be named at once. Name fewer.")
            readings = _readings(rest[1:])
            entry, reading = self._match(readings)
            agents.append(self._mention(entry, reading))
            rest = rest[1 + len(reading) :]
            between = _NEXT_MENTION.match(rest)
            if not between or self._is_code(rest[between.end() + 1 :]):
                return agents, re.sub(r"\A[,:]?\s*", "", rest)
            rest = rest[between.end() :]
        return agents, rest

    def _mention(self, entry: Entry, typed: str) -> Mention:
        exact = name_key(typed) in self._exact
        return Mention(entry.agent, None if exact else f"Took '{typed}' to mean {entry.agent.name}.")

    def _is_code(self, text: str) -> bool:
        """`@app.route(…)` and `@types/node` are not mentions, even straight after one."""
        named = any(name_key(reading) in self._exact for reading in _readings(text))
        return not named and re.match(r"[\w-]+(\(|[./]\w)", text) is not None

    def _match(self, readings: list[str]) -> tuple[Entry, str]:
        """The entry that one of the readings names, and that reading: exactly, else with a typo, else in part."""
        keys = {name_key(reading): reading for reading in reversed(readings)}  # longest first
        for key, reading in keys.items():
            if key in self._exact:
                return self._exact[key], reading
        typos = [(*nearest(key, self._named), reading) for key, reading in reversed(keys.items())]
        if best := min((typo for typo in typos if typo[1]), key=lambda typo: typo[0], default=None):
            return _only([self._named[key] for key in best[1]], best[2]), best[2]
        for key, reading in keys.items():
            whole_words = reading == readings[0] or len(reading.split()[-1]) > 3
            if whole_words and (found := [entry for entry in self._named.values() if is_part(key, entry.agent.name)]):
                return _only(found, reading), reading
        names = _listed([agent.name for agent in self.available])
        raise UsageError(f"No agent is called '{readings[0]}'. Choose from: {names}. See `ensemble agents list`.")


def _readings(text: str) -> list[str]:
    """Each run of leading words that could be a name, shortest first."""
    line = re.split(r"\n|[,:;]\s|\s@|(?<=\w[\"'])\s", text, maxsplit=1)[0]
    return [line[: word.end()] for word in islice(re.finditer(r"\S+", line), _NAME_WORDS)] or [""]


def _only(found: list[Entry], typed: str) -> Entry:
    names = sorted({entry.agent.name for entry in found})
    if len(names) > 1:
        raise UsageError(f"'{typed}' could mean {_listed(names)}. Give the full name.")
    return found[0]


def _listed(names: list[str]) -> str:
    more = len(names) - _LISTED_NAMES
    return ", ".join(names[:_LISTED_NAMES]) + (f" and {more} more" if more > 0 else "")


def load_agents(project: Project, settings: Settings) -> Registry:
    """Read afresh each time, so that a saved edit applies to the next call."""
    return _load(sources(project), project, settings)


def core_agent(name: str, project: Project, settings: Settings) -> Agent:
    """What `ensemble review` or `ensemble plan` runs. Other tools' folders have no say, so they are not read."""
    return _load(sources(project, own_only=True), project, settings).find(name)


def load_paths(paths: Iterable[Path], project: Project, settings: Settings) -> Registry:
    """Files and folders anywhere, such as a plugin's, to check them before they are installed."""
    return _load([loose_source(path) for path in paths], project, settings)


def _load(folders: list[Source], project: Project, settings: Settings) -> Registry:
    skipped: list[Path] = []
    found = [(source, entry) for source in folders for entry in _read(source, project, skipped)]
    built_in = {name_key(entry.agent.name): entry.agent for source, entry in found if source.scope == "built-in"}
    overrides = Overrides(settings)
    holders: dict[str, Agent] = {}
    entries = []
    for source, entry in found:
        key = name_key(entry.agent.name)
        reserved = _reservation(key, source)
        agent = entry.agent
        if agent.core and key in built_in:
            agent = replace(agent, output=built_in[key].output, prompt=agent.prompt or built_in[key].prompt)
        entry = replace(entry, agent=overrides.apply(agent))
        entries.append(_placed(entry, reserved, holders.get(key)))
        if entries[-1].holds_name:
            holders[key] = agent
    return Registry(entries, skipped)


def _read(source: Source, project: Project, skipped: list[Path]) -> Iterator[Entry]:
    for path in source.agent_files():
        try:
            if agent := read_agent(source, path, project):
                yield Entry(agent)
            else:
                skipped.append(source.root / path)
        except UsageError as error:
            known = Agent(file_name(path), path=source.root / path, scope=source.scope, dialect=source.dialect.name)
            yield Entry(known, "broken", str(error))


def _reservation(key: str, source: Source) -> str | None:
    if key in CORE and source.dialect is not ENSEMBLE:
        return f"the name is reserved for `{CORE[key]}`"
    return f"the name is reserved in {source.dialect.project_folder}" if key in source.dialect.reserved else None


def _qualified(agent: Agent) -> Agent:
    return replace(agent, qualifier=f"{agent.scope if agent.dialect == ENSEMBLE.name else agent.dialect}:")


def _placed(entry: Entry, reserved: str | None, holder: Agent | None) -> Entry:
    """A broken or disabled file keeps its name: falling back to a namesake would swap agents unnoticed."""
    if entry.state == "broken":
        return replace(entry, holds_name=not reserved and not holder)
    if reserved:
        agent = _qualified(entry.agent)
        return Entry(agent, "reserved", f"{reserved}; call this one as @{agent.handle}")
    if holder:
        return Entry(_qualified(entry.agent), "shadowed", f"shadowed by {holder.path}")
    if not entry.agent.enabled:
        return Entry(entry.agent, "disabled", "disabled; `ensemble agents enable` switches it on", holds_name=True)
    return Entry(entry.agent, holds_name=True)
