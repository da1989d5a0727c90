"""A repository's commits, and the code that each one changed."""

import os
import re
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import FileChange, Line
from ensemble.repo.diff.parser import parse_diff
from ensemble.repo.git.command import Git

DAY = 86_400
_MOST_FILES = 200
"""A commit with more is an import or a mass edit, which is not read."""
_DOCS_TESTS_OR_BUILD = re.compile(
    r"""(^|/)(\.[^/]+|docs?|documentation|man|examples?|samples?|changelog[^/]*|news|ci|m4|cmake|gradle|docker|packaging
        |([^/]+[-_.])?(tests?|specs?)|_*(tests?|mocks|snapshots)_*|testdata|test[-_]\w+|e2e|fixtures?|fuzz
        |bench(es|marks?)?|playgrounds?|vendor|node_modules|third_party)/
    | ^(scripts|testing|extras?|contrib|hack)/
    | (^|/)(\.[^/]+|test[-_][^/]+|(conftest|tests?|setup|noxfile)\.py|build\.rs|[^/]+\.config\.\w+
        |(gnu)?makefile[^/]*|dockerfile[^/]*|configure[^/]*|(gem|rake|just|jenkins)file|build|go\.(mod|sum)
        |pom\.xml|(package|composer|tsconfig)[^/]*\.json|readme[^/]*|change(s|log)|license|authors|thanks
        |release-notes|todo|version)$
    | ([-_.](tests?|spec|fuzz)|(?-i:Tests?)|[-.]lock)\.\w+$
    | \.(mdx?|rst|txt|adoc|[1-9]|pot?|lock|snap|cmake|mk|am|ac|m4|gradle(\.kts)?|bazel|bzl|gemspec|\w+proj|sln
        |patch|hcl|ya?ml|json|toml|cfg|ini|d\.ts|pyi|png|jpe?g|gif|svg|ico)$""",
    re.I | re.X,
)
_NO_CODE = re.compile(r"\s*($|//|/\*|\*(\s|/|$)|#(?!\s*(if|el|endif|define|include)|[\[\w])|--\s|<!--)")
_MERGED_PULL = re.compile(
    r"\A(?:Merge pull request #|Merged PR |.*\(#(?=\d+\)$))(\d+)|^See merge request \S*!(\d+)", re.M
)


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    time: int
    message: str
    position: int
    """Counts from the newest commit. An ancestor always has a higher one."""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class History:
    """The commits that lead to HEAD, newest first."""

    def __init__(self, git: Git, since: datetime | None) -> None:
        self._git = git
        fields = decode(git.run("rev-list", "--date-order", "--format=%x00%H %ct %P%x00%B%x00", "HEAD", "--")).split(
            "\0"
        )
        self.commits: dict[str, Commit] = {}
        for position, (header, message) in enumerate(zip(fields[1::3], fields[2::3], strict=True)):
            name, time, *parents = header.split()
            self.commits[name] = Commit(name, parents, int(time), message.strip().replace("\r", ""), position)
        self.recent = [each for each in self.commits.values() if not since or each.time >= since.timestamp()]
        self._ids = sorted(self.commits)
        # Where several commits give one number, the oldest stands: the later ones are backports or second tries.
        merged = ((_MERGED_PULL.search(commit.message), commit) for commit in self.commits.values())
        self._pulls = {found[1] or found[2]: commit for found, commit in merged if found}

    def find(self, name: str) -> Commit | None:
        """Returns the commit with this hash or its start, or the one that merged the pull request `#N`."""
        if name.startswith("#"):
            return self._pulls.get(name[1:])
        start = bisect_left(self._ids, name)
        found = [each for each in self._ids[start : start + 2] if each.startswith(name)]
        return self.commits[found[0]] if len(found) == 1 else None

    def code_paths(self, commits: list[Commit]) -> dict[str, list[str]]:
        """Returns the code files that each commit changed. A merge is compared with its first parent."""
        pairs = "".join(f"{commit.id} {commit.parents[0]}\n" for commit in commits if commit.parents)
        records = self._git.run("diff-tree", "--stdin", "-z", "-r", "--name-only", stdin=pairs.encode())
        paths: dict[str, list[str]] = {commit.id: [] for commit in commits}
        current: list[str] = []
        for record in map(os.fsdecode, records.split(b"\0")[:-1]):
            if record in paths:
                current = paths[record]
            elif not _DOCS_TESTS_OR_BUILD.search(record):
                current.append(record)
        return {name: files if len(files) <= _MOST_FILES else [] for name, files in paths.items()}

    def changes(self, commit: Commit, paths: list[str]) -> list[FileChange]:
        """Returns the commit's changes to these files, without those to white space and comments alone."""
        if not paths:
            return []
        diff = self._git.run("diff-tree", "-p", "-w", "-U0", commit.parents[0], commit.id, "--", *paths)
        try:
            return [file for file in parse_diff(diff) if code_lines([file]) and not file.link]
        except UsageError:  # too large to review
            return []

    def blame(self, fix: Commit, file: FileChange, days: int) -> set[str | None]:
        """Returns the commits that wrote the code which the fix removes. None stands for any that are older."""
        lines = [f"-L{line.old},{line.old}" for line in code_lines([file], "-")]
        oldest = f"--since={fix.time - days * DAY} +0000"
        options = ["--incremental", "-w", "-M", "--no-textconv", "--ignore-revs-file=", oldest, *lines]
        report = self._git.run("blame", *options, fix.parents[0], "--", file.path, ok=(0, 128))
        if not report or b"\nboundary\n" in report:
            return {None}
        return {name.decode() for name in re.findall(rb"^([0-9a-f]{40,64}) \d+ \d+ \d+$", report, re.M)}


def code_lines(files: list[FileChange], marks: str = "+-") -> list[Line]:
    lines = chain.from_iterable(file.lines for file in files)
    return [line for line in lines if line.mark in marks and not _NO_CODE.match(line.text)]
