"""The kinds of answer. Each is a folder here, whose `setup.py` has a subclass of KindSetup called `Setup`."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

from ensemble.agents.agent import Agent
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.engine.flow import Job
from ensemble.engine.panel import Assignment, Slice
from ensemble.errors import UsageError
from ensemble.events import Listener
from ensemble.importers.free_text import FreeText
from ensemble.members.dispatch import Dispatcher
from ensemble.merging.kind import Kind
from ensemble.models.calls import estimate_tokens
from ensemble.models.panels import Choice
from ensemble.repo.snapshot import Snapshot, working_tree
from ensemble.request import Request, RunRecord
from ensemble.results import Answer, Result


@dataclass(frozen=True)
class Briefing:
    """Who is to answer, and under which instructions."""

    agent: Agent
    choice: Choice
    system: str
    settings: Settings
    prompts: Prompts


class KindSetup(ABC):
    """Sets up one run of one kind. The defaults suit a task in words about the working tree."""

    reads_change: ClassVar[bool] = False
    """Whether the run is about a change, which an earlier step of a chain may have yet to make."""

    def __init__(self, request: Request, stack: ExitStack) -> None:
        """`stack` is closed when the run ends."""
        self.request, self.stack = request, stack
        self.project = Project.at(request.cwd)
        """Where the run's settings, agents and prompts come from."""
        self.folder = request.folder_in(self.project.root)
        self.record = RunRecord()
        self.subject = ""
        """What the run is about, if not its task."""
        self.notes: list[str] = []
        self.free_texts: list[FreeText] = []

    @cached_property
    def snapshot(self) -> Snapshot:
        """The files that the models may read."""
        return self.stack.enter_context(working_tree(self.request.cwd))

    def open(self) -> None:  # noqa: B027
        """Load what the members will work on, before the settings are read."""

    def reopen(self, earlier: Result, record: RunRecord) -> None:
        """The same for a stored run that is merged again."""
        if self.request.choose:
            raise UsageError(f"Run {earlier.id} has no decision {min(self.request.choose)}: it has 0.")

    def needs_models(self, settings: Settings) -> bool:
        return True

    @abstractmethod
    def assignment(self, briefing: Briefing) -> Assignment[Any]:
        """The task as the members get it."""

    @abstractmethod
    def merging(self, settings: Settings, earlier: Result | None) -> Kind[Any]:
        """The kind, for answers that exist already: those of `earlier`, or else of files."""

    def ground_imported(self, answer: Answer) -> None:  # noqa: B027
        """Check an answer that was made elsewhere against the repository."""

    async def prove(self, result: Result, job: Job, dispatcher: Dispatcher) -> Result:
        """Add what running tests shows about the result, if the request asks for that."""
        return result

    async def post(self, result: Result, emit: Listener) -> Result:
        """Post the result, if the request asks for that. Returns it with any problem in doing so."""
        return result

    def whole_task(self, briefing: Briefing, template: str, **values: object) -> list[Slice]:
        """The one slice of a task that cannot be cut."""
        request, render = self.request, briefing.prompts.render
        if not (task := request.task) and not request.plan:
            raise UsageError(f"{briefing.agent.name} needs a task. Give it as an argument, with --file, or on stdin.")
        if request.plan or request.goal:
            task = render("member/task", task=task, goal=request.goal, plan=request.plan)
        prompt = render(template, task=task, earlier=request.earlier, **values)
        for model in briefing.choice.models:
            if (tokens := estimate_tokens(briefing.system + prompt)) > model.context_window:
                raise UsageError(
                    f"The task and its prompt, about {tokens:,} tokens, do not fit the window of {model.name}"
                    f" ({model.context_window:,}). Shorten the task, or set the model's context_window in"
                    " model_settings."
                )
        return [Slice(prompt)]


def find_kind(name: str) -> type[KindSetup]:
    setup: type[KindSetup] = import_module(f"{__name__}.{name}.setup").Setup
    return setup
