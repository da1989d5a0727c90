"""Makes benchmark cases from a repository's history, by pairing each fix with the commit that brought its bug in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import yaml

from ensemble import limits
from ensemble.bench.cases import Bug, Change, Mined
from ensemble.bench.mining import messages
from ensemble.bench.mining.history import DAY, Commit, History, code_lines
from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import FileChange
from ensemble.repo.git import revisions
from ensemble.repo.git.command import repository_at

_SMALL_FIX_LINES = 12
_REVIEWABLE_LINES = 1_000
_BLAME_DAYS = 90
"""An older line more often broke because its surroundings changed."""
_QUIET_DAYS = 180
_BUGS_PER_CLEAN_CASE = 4
_NOT_LOGIC = re.compile(r"""(["'`]).*?\1|\s#.*|//.*|[\s(),;]""")
_HEADER = """\
# Mined from the history by `ensemble bench --mine`. Read the cases, and delete those that are wrong.
#   mined: message   the fix names this commit as the cause
#   mined: blame     less sure: this commit wrote the lines that the fix changed
#   mined: clean     likely clean: no later commit names it, and no fix soon touched its files
"""


class Pair(NamedTuple):
    culprit: Commit
    bug: Bug
    mined: Mined


def mine(root: Path, since: datetime | None) -> list[Change]:
    """Returns the cases with bugs, the surer ones first, and then the likely clean ones."""
    git = repository_at(root)
    if not (git and revisions.find(git, "HEAD")):
        raise UsageError("--mine reads a git history, and there is none here. Run it in a repository with commits.")
    miner, cases = _Miner(History(git, since)), dict[str, Change]()
    for culprit, bug, mined in miner.pairs():
        case = cases.setdefault(culprit.id, Change(commit=culprit.id, mined=mined, bugs=[]))
        # A second fix counts as a second bug only if it is as sure and is plainly about other code.
        if not case.bugs or (mined == case.mined and bug.file and all(bug.file != old.file for old in case.bugs)):
            case.bugs.append(bug)
    if not cases:
        shallow = revisions.is_shallow(git)
        advice = (
            "Run `git fetch --unshallow`" if shallow else "Try an earlier --since" if since else "Write cases by hand"
        )
        raise UsageError(f"No fix in this history can be paired with the commit that caused it. {advice}.")
    clean = islice((c for c in miner.likely_clean() if c.id not in cases), len(cases) // _BUGS_PER_CLEAN_CASE + 1)
    return [*cases.values(), *(Change(commit=commit.id, mined="clean", bugs=[]) for commit in clean)]


def cases_file(cases: list[Change], repository: str | None) -> str:
    entries = [case.model_dump(exclude_none=True) for case in cases]
    data = {**({"repository": repository} if repository else {}), "cases": entries}
    return _HEADER + yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=110)


class _Miner:
    def __init__(self, history: History) -> None:
        self._history = history
        self._paths = history.code_paths(history.recent)

    def pairs(self) -> list[Pair]:
        fixes = [each for each in self._history.recent if self._paths[each.id] and not messages.is_chore(each.message)]
        fixes.sort(key=lambda fix: len(fix.parents) > 1)  # a merge often repeats a commit of its branch
        named = list(islice(filter(None, map(self._by_message, fixes)), limits.MINED_BY_MESSAGE))
        done = {pair.bug.fixed_by for pair in named}
        small = ((fix, file) for fix in fixes if fix.id not in done and (file := self._small_fix(fix)))
        with ThreadPoolExecutor(4) as threads:
            blamed = threads.map(lambda each: self._by_blame(*each), islice(small, limits.MINED_BLAMES))
            return [*named, *filter(None, blamed)]

    def likely_clean(self) -> Iterator[Commit]:
        """Yields commits in the order of their hashes, which spreads them evenly over the years."""
        history, next_fix, named, quiet = self._history, defaultdict[str, float](lambda: float("inf")), set(), []
        for commit in history.recent:
            paths, message = self._paths[commit.id], commit.message
            if len(commit.parents) != 1:
                continue
            if messages.is_fix(message) or "revert" in message.lower():
                next_fix.update(dict.fromkeys(paths, commit.time))
            elif (
                commit.id not in named
                and paths
                and min(map(next_fix.__getitem__, paths)) - commit.time > _QUIET_DAYS * DAY
            ):
                quiet.append(commit)
            named |= {found.id for name in messages.mentioned(message) if (found := history.find(name))}
        # The bugs of the newest commits have had no time to show.
        settled = [commit for commit in quiet if commit.position >= len(history.recent) // 10]
        return (
            c for c in sorted(settled, key=lambda c: c.id) if 0 < len(code_lines(self._changes(c))) <= _REVIEWABLE_LINES
        )

    def _by_message(self, fix: Commit) -> Pair | None:
        blamed = self._earlier(messages.blamed(fix.message), fix)
        culprits = blamed or self._earlier(messages.pointed_at(fix.message), fix)
        if len(culprits) != 1:
            return None
        culprit, fixed = culprits[0], self._changes(fix)
        changed = self._changes(culprit) if fixed else []
        bug = _bug(fix, fixed, changed)
        # Weaker words count only if the fix changes a file that the named commit changed.
        return Pair(culprit, bug, "message") if changed and (blamed or bug.file) else None

    def _small_fix(self, fix: Commit) -> FileChange | None:
        """Returns the fix's change if it is all in one place. Otherwise the blamed lines may be a side matter."""
        if len(fix.parents) > 1 or len(self._paths[fix.id]) > 1 or not messages.plainly_fixes_behaviour(fix.message):
            return None
        files = self._changes(fix)
        numbers = [line.new or line.old or 0 for line in code_lines(files)]
        return (
            files[0] if files and max(numbers) - min(numbers) < _SMALL_FIX_LINES and _changes_logic(files[0]) else None
        )

    def _by_blame(self, fix: Commit, file: FileChange) -> Pair | None:
        names, fixed = self._history.blame(fix, file, _BLAME_DAYS), [file]
        culprit = self._history.commits.get(names.pop() or "") if len(names) == 1 else None
        if not culprit or len(culprit.parents) != 1 or messages.is_chore(culprit.message):
            return None
        changed = self._changes(culprit)
        if len(code_lines(changed)) > _REVIEWABLE_LINES or _was_there_before(fixed, changed):
            return None
        bug = _bug(fix, fixed, changed)
        return Pair(culprit, bug, "blame") if bug.line else None

    def _earlier(self, names: list[str], fix: Commit) -> list[Commit]:
        found = filter(None, map(self._history.find, names))
        return list({each.id: each for each in found if each.position > fix.position and each.parents}.values())

    def _changes(self, commit: Commit) -> list[FileChange]:
        if commit.id not in self._paths:
            self._paths |= self._history.code_paths([commit])
        return self._history.changes(commit, self._paths[commit.id])


def _changes_logic(file: FileChange) -> bool:
    """Tells whether code is replaced, and not just laid out anew or given another text, link or version."""
    old, new = ("".join(_NOT_LOGIC.sub("", line.text) for line in code_lines([file], mark)) for mark in "-+")
    return bool(old and new) and old != new


def _was_there_before(fixed: list[FileChange], changed: list[FileChange]) -> bool:
    """Tells whether the blamed commit only moved or reworded the faulty lines, so that the bug may be older."""
    before = [line.text.strip() for line in code_lines(changed, "-")]
    restored = {line.text.strip() for line in code_lines(fixed, "+")}
    older = (get_close_matches(line.text.strip(), before, n=1) for line in code_lines(fixed, "-"))
    return any(alike and alike[0] not in restored for alike in older)


def _bug(fix: Commit, fixed: list[FileChange], changed: list[FileChange]) -> Bug:
    """Places the bug at the longest line that the faulty commit added and the fix removed, if there is one."""
    removed = {file.path: {line.text.strip() for line in code_lines([file], "-")} for file in fixed}
    shared = [file for file in changed if file.path in removed]
    places = [
        (len(text), file.path, line.new)
        for file in shared
        for line in code_lines([file], "+")
        if (text := line.text.strip()) in removed[file.path] and any(map(str.isalnum, text))
    ]
    _, path, number = max(places, key=lambda place: place[0], default=(0, shared[0].path if shared else None, None))
    return Bug(description=messages.description(fix.message) or fix.subject, file=path, line=number, fixed_by=fix.id)
