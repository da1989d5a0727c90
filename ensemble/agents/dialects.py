"""Where each tool keeps its agent files, and what it means by a field that is left out."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ensemble import limits
from ensemble.agents.agent import Scope
from ensemble.agents.frontmatter import Frontmatter
from ensemble.common.files import Files, Folder, shipped
from ensemble.common.project import Project, user_folder
from ensemble.tools.grants import ALL_TOOLS, READ_ONLY


@dataclass(frozen=True)
class Dialect:
    name: str
    project_folder: str | None
    user_folder: str
    default_tools: tuple[str, ...] = ALL_TOOLS
    empty_tools: tuple[str, ...] = ()
    """What `tools: []` means."""
    all_skills: bool = False
    replaces_host: bool = True
    reserved: tuple[str, ...] = ()


ENSEMBLE = Dialect("ensemble", ".ensemble/agents", "agents", replaces_host=False)
OTHER_TOOLS = (
    Dialect("claude", ".claude/agents", ".claude/agents"),
    Dialect(
        "augment", ".augment/agents", ".augment/agents", empty_tools=ALL_TOOLS, all_skills=True, replaces_host=False
    ),
    Dialect("verdent", None, ".verdent/subagents"),
    Dialect(
        "commandcode",
        ".commandcode/agents",
        ".commandcode/agents",
        default_tools=(),
        reserved=("explore", "plan", "review", "general"),
    ),
    Dialect("pi", ".pi/agents", ".pi/agent/agents"),
)


@dataclass(frozen=True)
class AgentFolder:
    """One folder of agent files."""

    scope: Scope
    dialect: Dialect
    root: Path
    files: Files
    folder: str

    @property
    def location(self) -> Path:
        return self.root / self.folder

    @property
    def skills_folder(self) -> str:
        return str(PurePosixPath(self.folder).with_name("skills"))

    def agent_files(self) -> list[str]:
        if self.scope != "project" and self.location.is_file():
            return [self.folder]
        deepest = self.folder.count("/") + 1 + limits.AGENT_FOLDER_DEPTH
        paths = [path for path in self.files.under(self.folder) if path.lower().endswith(".md")]
        return sorted((path for path in paths if path.count("/") <= deepest), key=lambda path: path.count("/"))


def sources(project: Project, *, own_only: bool = False) -> list[AgentFolder]:
    """Lists every folder of agent files, in order of precedence."""
    others = () if own_only else OTHER_TOOLS
    user = [_on_disk("user", ENSEMBLE, user_folder()), *(_on_disk("user", dialect, Path.home()) for dialect in others)]
    local = [
        AgentFolder("project", dialect, project.root, project.files, dialect.project_folder)
        for dialect in (ENSEMBLE, *others)
        if dialect.project_folder
    ]
    # Run in the home folder, the project's folders are the user's own.
    users = {source.location.resolve() for source in user}
    local = [source for source in local if source.location not in users]
    return [*local, *user, _on_disk("built-in", ENSEMBLE, shipped("prompts"))]


def loose_source(path: Path) -> AgentFolder:
    """A file or folder outside the usual places, under the rules of the tool whose folder it lies in, if any."""
    path = path.resolve()
    dialect = next((each for each in OTHER_TOOLS if each.user_folder.partition("/")[0] in path.parts), ENSEMBLE)
    return AgentFolder("user", dialect, path.parent, Folder(path.parent, confined=False), path.name)


def _on_disk(scope: Scope, dialect: Dialect, root: Path) -> AgentFolder:
    return AgentFolder(scope, dialect, root, Folder(root, confined=False), dialect.user_folder)


def dialect_of(front: Frontmatter, folder: Dialect) -> Dialect:
    """Returns the folder's dialect, adjusted if a field shows that the file was copied from another tool."""
    if front.get("write") or front.word("mode") in ("advisory", "executor"):  # Deevs
        writes = front.flag("write", default=front.word("mode") == "executor")
        return replace(folder, default_tools=(*READ_ONLY, *(("edit", "write") if writes else ()), "bash"))
    if front.get("disabledtools"):  # Augment
        return replace(folder, empty_tools=ALL_TOOLS)
    return folder
