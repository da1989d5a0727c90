"""Defines a benchmark's cases, and reads the YAML file in which a team lists its own."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, model_validator

from ensemble import limits
from ensemble.common.documents import Document, parse_yaml, plain_key, validate, with_plain_spaces
from ensemble.common.files import read_text
from ensemble.errors import UsageError
from ensemble.results import Answer, Source

Labels = Mapping[Source, frozenset[int]]
"""Maps each member's finding to the known bugs that it describes."""
Mined = Literal["message", "blame", "clean"]
"""How `--mine` came by a case."""


class Bug(Document):
    description: str = Field(min_length=1)
    file: str | None = None
    line: int | None = Field(None, ge=1)
    end_line: int | None = Field(None, ge=1)
    fixed_by: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, data: Any) -> Any:
        return {"description": data} if isinstance(data, str) else data


@dataclass(frozen=True)
class PlanLabels:
    same: list[set[Source]] = field(default_factory=list)
    conflicts: list[list[set[Source]]] = field(default_factory=list)
    """Each conflict is a list of options that exclude each other."""
    vital: set[Source] = field(default_factory=set)


@dataclass(frozen=True)
class Case:
    id: str
    file: Path
    line: int
    kind: Literal["review", "plan"] = "review"
    task: str = ""
    diff: Path | None = None
    commit: str | None = None
    repository: Path | None = None
    """Where the commit is, or what the task is about. By default it is the repository that holds `file`."""
    mined: Mined | None = None
    bugs: list[Bug] = field(default_factory=list)
    answers: dict[str, Answer] | None = None
    """None if the members are still to be asked. The answers hold no labels, so that no merge can see them."""
    labels: Labels = field(default_factory=dict)
    plan_labels: PlanLabels = field(default_factory=PlanLabels)

    @property
    def origin(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def folder(self) -> Path:
        return (self.repository or self.file.parent).resolve()


class Change(Document):
    id: str | None = None
    diff: str | None = None
    commit: str | None = None
    mined: Mined | None = None
    bugs: list[Bug]

    @model_validator(mode="after")
    def _one_change(self) -> "Change":
        if bool(self.diff) == bool(self.commit):
            raise ValueError("a case needs either `diff` or `commit`")
        return self


class _Task(Document):
    id: str | None = None
    task: str = Field(min_length=1)


class _CasesFile(Document):
    repository: str | None = None
    cases: list[Any]


def read_changes(file: Path) -> list[Case]:
    text = read_text(file, limits.SETTINGS_FILE_BYTES)
    data = parse_yaml(text, str(file))
    if not isinstance(data, dict):
        raise UsageError(f"{file}, line 1: expected `cases:` and a list of changes, each with its `bugs`.")
    listed = validate(_CasesFile, data, str(file))
    nodes = _fields(yaml.compose(with_plain_spaces(text), yaml.CSafeLoader))["cases"].value
    repository = beside(file, listed.repository)
    return [_case(entry, node, file, repository) for entry, node in zip(listed.cases, nodes, strict=True)]


def _case(entry: object, node: yaml.Node, file: Path, repository: Path | None) -> Case:
    line = node.start_mark.line + 1
    if not isinstance(entry, dict):
        raise UsageError(f"{file}, line {line}: a case needs `diff` or `commit`, and `bugs`; or a `task` to plan.")
    # Names are taken as written, since YAML reads the commit 0123456 as an octal number.
    written = {key: value.value for key, value in _fields(node).items() if isinstance(value, yaml.ScalarNode)}
    names = {key: written[key] for key in ("id", "commit") if written.get(key)}
    if "task" in entry:
        task = validate(_Task, {**entry, **names}, f"{file}, line {line}")
        return Case(task.id or task.task, file, line, "plan", task.task, repository=repository)
    change = validate(Change, {**entry, **names}, f"{file}, line {line}")
    name = change.id or change.commit or change.diff or ""
    diff = beside(file, change.diff)
    return Case(
        name, file, line, diff=diff, commit=change.commit, repository=repository, mined=change.mined, bugs=change.bugs
    )


def beside(file: Path, path: str | None) -> Path | None:
    return file.parent / path.replace("\\", "/") if path else None


def from_folder(path: Path, folder: Path) -> str:
    """Returns the path relative to the folder, or whole if it is on another drive."""
    path, folder = path.resolve(), folder.resolve()
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def _fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    return {plain_key(key.value): value for key, value in node.value} if node else {}
