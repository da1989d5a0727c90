"""What all tools share: their base class, the files that they see, and the paths that they may touch."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import regex
from pydantic import BaseModel, ConfigDict

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.errors import UsageError
from ensemble.repo.content import as_text
from ensemble.repo.history import History
from ensemble.repo.notebooks import is_notebook
from ensemble.repo.patterns import lenient_spec
from ensemble.repo.secrets.mask import mask
from ensemble.repo.snapshot import GitSnapshot, Snapshot, commit, working_tree
from ensemble.tools.grants import ACTING, ANYTHING, Grant, SkillFolder, patterns
from ensemble.tools.sandbox import Sandbox

# The rest of the limit is kept for the line that says how to go on.
PAGE_CHARS = limits.TOOL_OUTPUT_CHARS - 500
_JSON_TYPES: dict[object, str] = {str: "string", int: "integer", bool: "boolean"}


class RefusalError(Exception):
    """A call that is answered with a stock phrase from prompts/tools/answers.j2."""

    def __init__(self, phrase: str, **values: object) -> None:
        self.phrase, self.values = phrase, values


@dataclass
class ToolContext:
    snapshot: Snapshot
    scope: str
    grant: Grant
    prompts: Prompts
    project_root: Path
    """The user's own tree, also when the snapshot is a private copy."""
    written: set[str] = field(default_factory=set)
    """The files that `write` and `edit` have changed."""
    sandbox: Sandbox | None = None
    """Where `bash` runs, if the user asked for that."""
    skills: Sequence[SkillFolder] = ()

    def __post_init__(self) -> None:
        self._base = self.snapshot.base  # it holds for later snapshots too

    @property
    def root(self) -> Path:
        return self.snapshot.root

    def say(self, phrase: str, **values: object) -> str:
        return self.prompts.render("tools/answers", phrase=phrase, **values)

    def refresh(self) -> None:
        """Look at the files afresh, as something may have changed them."""
        self.snapshot = working_tree(self.root)

    def locate(self, path: str) -> str:
        """Turn a path from a model into one from the root, with forward slashes."""
        place = Path(os.path.normpath(self.root / path.replace("\\", "/")))
        if place == self.root:
            return self.scope
        if not place.is_relative_to(self.root / self.scope):
            raise RefusalError("outside", path=path, scope=self.scope)
        return "/".join(place.relative_to(self.root).parts)

    def permitted(self, tool: str, path: str) -> str:
        located = self.locate(path)
        if not self.reach(tool)(located):
            raise RefusalError("not_granted", tool=tool, target=path, allowed=patterns(self.grant.allowed, tool))
        return located

    def text(self, path: str) -> str:
        """Return a file's masked text. Raises RefusalError with the likeliest reason if there is none."""
        if (text := self.snapshot.text(path)) is not None:
            if is_notebook(path) and any(patterns(self.grant.allowed, tool) for tool in ("edit", "write")):
                return mask(as_text(self.snapshot.read(path) or b""), path)  # its edits must match the JSON
            return text
        if self.snapshot.under(path):
            raise RefusalError("is_folder", path=path or ".")
        visible = list(filter(self.reach("read"), self.snapshot.under(self.scope)))
        name = path.rpartition("/")[2].lower()
        similar = [other for other in visible if other.rpartition("/")[2].lower() == name]
        raise RefusalError("unreadable" if path in similar else "missing", path=path, similar=similar[:3])

    def history(self) -> History:
        if not isinstance(self.snapshot, GitSnapshot):
            raise RefusalError("no_history")
        return History(self.snapshot)

    def base_commit(self) -> str:
        """The commit before the change under review, or else the last commit."""
        history = self.history()
        if not (base := history.tip if self._base == "HEAD" else self._base):
            raise RefusalError("no_history")
        return base

    def text_at(self, revision: str, path: str) -> str:
        """Return a file's masked text at a commit. A link is not followed, as it may have led out of reach."""
        history = self.history()
        with commit(history.git, revision) as files:
            if path not in history.ignored(revision):
                if (real := files.resolve(path)) != path:
                    raise RefusalError("link_then", path=path, target=real if real and self.reach("read")(real) else "")
                if (text := files.text(path)) is not None:
                    return text
        raise RefusalError("missing_then", path=path)

    def files(self, tool: str, path: str) -> list[str]:
        """List the files that a tool may see in a folder, or the one file that the path names."""
        located = self.locate(path)
        found = self.snapshot.under(located)
        if not found and located in self.snapshot.under(located.rpartition("/")[0]):
            found = [located]
        if not (found := list(filter(self.reach(tool), found))) and located != self.scope:
            raise RefusalError("missing", path=path, similar=[])
        return found

    def reach(self, tool: str) -> Callable[[str], bool]:
        """Return a test of a path, and of the place that its links lead to, against the scope and the grant.

        What may not be read may not be searched or changed either.
        """
        related = ("edit", "write") if tool in ACTING else ()
        denials = [found for found in patterns(self.grant.denied, tool, "read", *related) if found != ANYTHING]
        allowed = path_matcher(patterns(self.grant.allowed, tool))
        denied = path_matcher([denial.lower() for denial in denials])
        prefix = f"{self.scope}/" if self.scope else ""

        def within(path: str) -> bool:
            return f"{path}/".startswith(prefix) and allowed(path) and not denied(path.lower())

        if not prefix and not denials and ANYTHING in patterns(self.grant.allowed, tool):
            return lambda path: True
        return lambda path: within(path) and within(self.snapshot.resolve(path) or path)


def path_matcher(globs: list[str]) -> Callable[[str], bool]:
    """Return a test for paths against .gitignore patterns. An invalid pattern matches nothing."""
    if ANYTHING in globs:
        return lambda path: True
    spec = lenient_spec([glob[1:] if glob.startswith("./") else glob for glob in globs])
    # pathspec's own matching has no time limit.
    expressions = [regex.compile(found.regex.pattern) for found in spec.patterns if found.include and found.regex]
    left = countdown()
    return lambda path: any(expression.search(path, timeout=left(), concurrent=True) for expression in expressions)


def countdown() -> Callable[[], float]:
    """Start a search's clock, and return a function that gives the seconds left."""
    deadline = time.monotonic() + limits.SEARCH_SECONDS
    return lambda: max(deadline - time.monotonic(), 0)


def normal_scope(root: Path, scope: str) -> str:
    folder = Path(os.path.normpath(root / scope))
    if not folder.is_relative_to(root):
        raise UsageError(f"{scope} is outside {root}. Give --cwd a folder inside it.")
    return "/".join(folder.relative_to(root).parts)


class ToolArguments(BaseModel):
    """A tool's checked arguments. Each subclass bears Claude Code's name for the tool, which hooks are given."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    async def run(self, context: ToolContext) -> str:
        """Run the tool and return its masked, size-limited answer. Raises RefusalError."""
        raise NotImplementedError

    def hook_name(self) -> str:
        return type(self).__name__

    def hook_input(self, context: ToolContext) -> dict[str, object]:
        """Return the arguments under Claude Code's names for them."""
        return self.model_dump()

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """Return the JSON schema, without titles and defaults, which would cost tokens in every request."""
        fields = cls.model_fields.items()
        schema: dict[str, Any] = {"type": "object"}
        schema["properties"] = {name: {"type": _JSON_TYPES[field.annotation]} for name, field in fields}
        if required := [name for name, field in fields if field.is_required()]:
            schema["required"] = required
        return schema


def shortened(context: ToolContext, text: str, limit: int = PAGE_CHARS) -> str:
    """Keep both ends of a long text. Mask it first: a secret that is cut in two is no longer recognised."""
    if len(text) <= limit:
        return text
    return "\n".join([text[: limit // 2], context.say("shortened"), text[-limit // 2 :]])
