"""What a caller asks for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypedDict

from pydantic import field_validator

from ensemble import limits
from ensemble.common.files import read_bytes
from ensemble.common.project import Project
from ensemble.config import Settings, load_settings
from ensemble.errors import UsageError, did_you_mean
from ensemble.events import Listener
from ensemble.repo.change.change import Target
from ensemble.repo.secrets.mask import mask
from ensemble.results import Record, Severity, Step
from ensemble.tools.grants import Permissions
from ensemble.tools.sandbox import find_wrapper


class Options(TypedDict, total=False):
    """Accepted by every API call. One that is missing or None follows the settings."""

    models: Sequence[str] | None
    panel: str | None
    strategy: str | None
    arbiter: str | None
    timeout: float | None
    budget: float | None
    fail_on: Severity | None
    quorum: int | None
    fresh: bool
    """Ask the models again, whatever the cache holds."""
    cwd: str | PathLike[str] | None
    """The folder to work in. Inside a repository, the agent sees only this folder."""
    allow_write: bool
    allow_shell: bool
    allow_web: bool
    allow_mcp: bool
    sandbox: bool
    """Let the agent run commands, but only in the sandbox."""
    on_event: Listener | None
    confirm: Callable[[str], bool] | None
    """Asked before a run that is estimated above `confirm_above`. Without it, such a run is refused."""


class RunRecord(Record):
    """What a run found when it was set up, and needs again when it is resumed or merged again."""

    kind: str = ""
    """The kind of answer; empty where the result's kind tells it."""
    seated: list[str] = []
    """The models that the run used."""
    effort: str | None = None
    """The reasoning effort that the agent gave them."""
    dismissed: list[dict[str, Any]] = []
    """The team's dismissals as a review read them, since its base may be gone later."""
    series: str = ""
    """The same for the reviews that continue each other."""


class GivenPlan(Record):
    """A plan that a run carries out, checks a change against, or criticises."""

    task: str = ""
    summary: str = ""
    decisions: list[str] = []
    steps: list[Step] = []
    other_steps: list[Step] = []
    """Those that the user did not ask for this time."""
    risks: list[str] = []
    questions: list[str] = []
    origin: str = ""
    """The file that it is from, if any."""
    text: str = ""
    """All of that file."""
    unread: str = ""
    """Why code could not read the text. The plan then has no steps, until a model has read them."""


class Request(Record):
    """What the user asked for. It is stored with the run, so that the run can be done again."""

    agent: str = ""
    """Empty for a merge of answers that exist already."""
    task: str = ""
    cwd: Path
    narrow: bool = False
    """Whether the agent sees only `cwd`, rather than the whole repository."""
    target: Target = Target()
    pr: str | None = None
    """The pull request to review: its number or URL, and once stored always its URL."""
    post: bool = False
    prove: bool = False
    """For a review: run code to reproduce its findings. It is no setting, so that no project can turn it on."""
    plan: GivenPlan | None = None
    """The plan to carry out or, for a review, to check the change against."""
    fail_on_missing: bool = False
    draft: GivenPlan | None = None
    """The user's own plan, for the members to criticise."""
    revises: str = ""
    """The run whose plan is revised by `wish`, `answers` and `choose`."""
    wish: str = ""
    answers: dict[int, str] = {}
    """To that plan's questions, by number."""
    goal: str = ""
    """In a later step of a chain: the first step's task."""
    earlier: list[str] = []
    """Other agents' results, as untrusted context."""
    about: str = ""
    """The stored run that the task is a question about. The answer is listed under it."""
    history: list[dict[str, Any]] = []
    flags: dict[str, Any] = {}
    """Settings that the caller gave."""
    fresh: bool = False
    permissions: Permissions = Permissions()
    pick: str | None = None
    """For a merge: the member whose whole answer to take."""
    choose: dict[int, int] = {}
    """For a revision: the option to take for a decision, both counted from 1."""
    notes: list[str] = []
    """What to tell the user about how the call was read."""
    isolated: bool = False
    """Whether changes go to a worktree whatever the agent asks for, as others work at the same time."""
    stages: list[list["Request"]] = []
    """In the stored request of a group or chain: all of it, for `run_stages`, like the next two."""
    at_once: int | None = None
    fail_fast: bool = False

    @field_validator("plan", mode="before")
    @classmethod
    def _read_stored_plan(cls, plan: Any) -> Any:
        """Older stored requests hold a list of steps, or an unread file as one malformed step."""
        if not isinstance(plan, list):
            return plan
        if plan and plan[0].get("malformed"):
            return {"origin": plan[0]["title"], "text": plan[0]["detail"], "unread": plan[0]["reason"] or "it is prose"}
        return {"steps": plan} if plan else None

    @property
    def as_stages(self) -> list[list["Request"]]:
        return self.stages or [[self]]

    @staticmethod
    def joining(stages: Sequence[Sequence["Request"]], at_once: int | None, fail_fast: bool) -> "Request":
        """The one request that is stored for all of these."""
        first, *others = [request for stage in stages for request in stage]
        group = {"stages": [list(stage) for stage in stages], "at_once": at_once, "fail_fast": fail_fast}
        return first.model_copy(update=group) if others else first

    @property
    def overrides_models(self) -> bool:
        """Whether -m or --panel was passed, which beats whatever an agent asks for."""
        return bool({"models", "panel"} & self.flags.keys())

    def folder_in(self, root: Path) -> str:
        """All that the agent may see, from the project's root."""
        return "/".join(self.cwd.relative_to(root).parts) if self.narrow else ""

    def noting(self, *notes: str | None) -> Self:
        return self.model_copy(update={"notes": [*self.notes, *filter(None, notes)]})

    @classmethod
    def of(cls, options: Options, *, task: str = "", **fields: Any) -> Self:
        for name in options.keys() - Options.__annotations__.keys():
            raise UsageError(f"There is no option '{name}'. {did_you_mean(name, Options.__annotations__)}")
        if len(task) > limits.TASK_CHARS:
            raise UsageError(f"The task is longer than the limit of {limits.TASK_CHARS:,} characters. Shorten it.")
        cwd = Path(options.get("cwd") or ".").resolve()
        if not cwd.is_dir():
            raise UsageError(f"{cwd} is not a folder. Check --cwd.")
        flags = {
            name: value
            for name, value in options.items()
            if name in Settings.model_fields and value not in (None, (), [])
        }
        if "models" in flags and "panel" in flags:
            raise UsageError("-m and --panel both choose the members. Pass only one of them.")
        with suppress(UsageError):  # the run reports bad settings, if they are the ones that it uses
            load_settings(Project.at(cwd))  # they name keys, which the task may hold
        return cls(
            task=mask(task.strip().encode(errors="replace").decode()),
            cwd=cwd,
            narrow=bool(options.get("cwd")),
            flags=flags,
            fresh=options.get("fresh", False),
            permissions=_permissions(options),
            **fields,
        )


def _permissions(options: Options) -> Permissions:
    write, shell, web = (bool(options.get(f"allow_{what}")) for what in ("write", "shell", "web"))
    if sandbox := bool(options.get("sandbox")):
        find_wrapper()
    return Permissions(write, shell or sandbox, web, sandbox, mcp=bool(options.get("allow_mcp")))


def target_of(paths: Sequence[str | Path], *, diff: str | bytes | Path | None, **revisions: Any) -> Target:
    if isinstance(diff, Path):
        diff = read_bytes(diff, limits.DIFF_BYTES)
    return Target(paths=list(map(str, paths)), diff=diff.encode() if isinstance(diff, str) else diff, **revisions)
