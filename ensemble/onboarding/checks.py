"""The checks of `ensemble doctor`."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from ensemble.agents.agent import PLANNER, REVIEWER
from ensemble.agents.members import members_for
from ensemble.agents.registry import Registry, load_agents
from ensemble.agents.status import needing_trust
from ensemble.common.project import Project, user_folder
from ensemble.common.templates import Prompts
from ensemble.common.wording import duration, money
from ensemble.config import PROJECT_CONFIG, Settings, load_settings
from ensemble.errors import ModelError, UsageError
from ensemble.members.dispatch import together
from ensemble.merging.strategies import find_strategy
from ensemble.models.calls import Model, ModelCall
from ensemble.models.gateway import Gateway
from ensemble.models.panels import choose_main
from ensemble.onboarding.programs import offer
from ensemble.onboarding.variables import keys_set
from ensemble.repo.git.command import MINIMUM_VERSION, Git, repository_at
from ensemble.results import Usage
from ensemble.runs.prepare import choose_arbiter
from ensemble.store.store import Store

CheckState = Literal["ok", "warning", "failed"]
Remark = tuple[CheckState, str]


@dataclass(frozen=True)
class Check:
    name: str
    state: CheckState
    detail: str
    """For anything but "ok", the cause and the fix."""


class Doctor:
    def __init__(self, project: Project, flags: dict[str, object]) -> None:
        self._project, self._flags = project, flags
        self.settings = Settings()
        self.models: list[Model] = []
        """The models that a review or a plan would call, once `checks` has run."""

    def checks(self) -> list[Check]:
        found = [*_check("git", self._git), *_check("store", self._store), *_check("settings", self._settings)]
        if found[-1].state == "failed":  # the rest would describe settings that are not in effect
            return found
        registry = load_agents(self._project, self.settings)
        found += [
            *_check("trust", lambda: self._trust(registry)),
            *_check("agents", lambda: _agents(registry)),
            Check("keys", "ok", ", ".join(keys_set(self.settings)) or "none set"),
            *_check("panel", lambda: self._panel(registry)),
        ]
        offered = offer([model.id for model in self.models])
        return [*found, Check("programs", "ok", offered)] if offered else found

    def _git(self) -> Iterator[Remark]:
        root = self._project.root
        said = Git(root).line("version")
        if _numbers(said) < _numbers(MINIMUM_VERSION):
            raise UsageError(
                f"Found {said or 'no version'}. Ensemble needs git {MINIMUM_VERSION} or newer. Upgrade git."
            )
        if git := repository_at(root):
            git.run("rev-parse", "--git-dir")
            yield "ok", f"{said}, repository {root}"
        else:
            yield "warning", f"{said}, but {root} is in no repository. Here, a review needs paths or --diff."

    def _store(self) -> Iterator[Remark]:
        with closing(Store()) as store:
            nearest = next(path for path in (store.path, *store.path.parents) if path.exists())
            if not os.access(nearest, os.W_OK) or (nearest != store.path and not nearest.is_dir()):
                raise UsageError(f"Cannot write {store.path}. Set ENSEMBLE_HOME to a writable folder.")
            yield "ok", f"{store.path} (runs: {len(store.runs())}, cached answers: {store.count_answers()})"

    def _settings(self) -> Iterator[Remark]:
        self.settings = load_settings(self._project, self._flags)
        if self.settings.strategy:
            find_strategy(self.settings.strategy)
        files = [
            str(path) for path in (user_folder() / "config.yaml", self._project.root / PROJECT_CONFIG) if path.is_file()
        ]
        yield "ok", ", ".join(files) or "the defaults; `ensemble init` writes a config"

    def _trust(self, registry: Registry) -> Iterator[Remark]:
        agents = [agent for agent in registry.available if not agent.trusted and needing_trust(agent, self.settings)]
        if waiting := [*self.settings.withheld, *(f"the agent {agent.name}" for agent in agents)]:
            yield "warning", f"Held back until you run `ensemble trust`: {', '.join(waiting)}."
        else:
            yield "ok", "nothing in this project is held back"

    def _panel(self, registry: Registry) -> Iterator[Remark]:
        overridden = bool({"models", "panel"} & self._flags.keys())
        entries = [registry.entry(name) for name in (REVIEWER, PLANNER)]
        choices = [members_for(each.agent, self.settings, overridden=overridden) for each in entries]
        others = {"arbiter": choose_arbiter(self.settings)}
        others["main model"] = choose_main(self.settings).models[0] if self.settings.main_model else None
        self.models = [*(model for choice in choices for model in choice.models), *filter(None, others.values())]
        for text in dict.fromkeys(each.note or ", ".join(model.name for model in each.models) for each in choices):
            yield "ok", text.removeprefix("Panel: ")
        yield from (("ok", f"{role}: {model.name}") for role, model in others.items() if model)
        if not all(model.trustworthy for model in self.models):
            yield "warning", "A member is too small to trust, and never approves a change. Choose another with -m."


def _agents(registry: Registry) -> Iterator[Remark]:
    yield "ok", f"{len(registry.available)} load; `ensemble agents list` shows them"
    for entry in registry.entries:
        if entry.state == "broken":
            yield "failed" if entry.agent.core else "warning", str(entry.reason)


def _check(name: str, look: Callable[[], Iterator[Remark]]) -> list[Check]:
    try:
        return [Check(name, *remark) for remark in look()]
    except UsageError as error:
        return [Check(name, "failed", str(error))]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


async def probe(models: list[Model], timeout: float, budget: float | None) -> list[Check]:
    """Make one short call to each model, through the same gateway as a real run."""
    prompts = Prompts()
    call = ModelCall([{"role": "user", "content": prompts.render("init/probe")}])
    distinct = {model.name: model for model in models}
    gateway = Gateway(prompts, budget)
    return await together(_probe(gateway, model, call, timeout) for model in distinct.values())


async def _probe(gateway: Gateway, model: Model, call: ModelCall, timeout: float) -> Check:
    usage = Usage()
    try:
        await gateway.prepare(model)
        began = time.monotonic()
        async with asyncio.timeout(timeout):
            await gateway.complete(model, call, usage, _fail_if_busy)
    except ModelError as error:
        return Check(model.name, "failed", str(error))
    except TimeoutError:
        return Check(model.name, "failed", f"No answer in {timeout:g} s. Check its endpoint, or raise --timeout.")
    return Check(model.name, "ok", f"answered in {duration(time.monotonic() - began)}, cost {money(usage.cost)}")


def _fail_if_busy(note: str) -> None:
    if note.startswith("rate limited"):
        raise ModelError(
            "rate_limit", "Rate limited (HTTP 429). Try again later, or raise the limit with the provider."
        )
    if note.startswith("overloaded"):
        raise ModelError("overloaded", "The provider is overloaded. Try again later.")
