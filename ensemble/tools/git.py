"""The git tool. A model's words never become git's options, and diffs are built from masked files."""

from collections.abc import Callable, Iterator

from pydantic import Field

from ensemble import limits
from ensemble.common.files import lines_of
from ensemble.repo.change.reading import never_read, read_edits
from ensemble.repo.change.rules import Rules
from ensemble.repo.git import revisions
from ensemble.repo.history import History
from ensemble.repo.secrets.mask import withheld
from ensemble.tools.context import RefusalError, ToolContext
from ensemble.tools.grants import patterns
from ensemble.tools.reading import ThreadedTool, clipped, numbered_page, page

_COMMITS = 50
_BLAMED_LINES = 200


class Git(ThreadedTool):
    command: str = Field(pattern=r"^(diff|log|show|blame)$")
    rev: str = Field("", max_length=limits.SEARCH_PATTERN_CHARS)
    path: str = ""
    staged: bool = False
    offset: int = Field(0, ge=0, le=limits.SOURCE_FILE_BYTES)

    def answer(self, context: ToolContext) -> str:
        commands = {"diff": self._diff, "log": self._log, "show": self._show, "blame": self._blame}
        return commands[self.command](context, context.history()) or context.say("no_matches")

    def _diff(self, context: ToolContext, history: History) -> str:
        base: str | None
        head: str | None
        if ".." in self.rev:
            base, head = self._range(history)
        elif self.rev:
            base, head = history.fork_point(self.rev), None
        else:
            base, head = history.tip if self.staged else context.base_commit(), None
        return self._page(context, list(self._patch(context, history, base, head))) or context.say("no_changes")

    def _log(self, context: ToolContext, history: History) -> str:
        base, head = self._range(history) if ".." in self.rev else (None, history.fork_point(self.rev or "HEAD"))
        found = history.log(base, head, context.locate(self.path), self.offset, _COMMITS + 1)
        shown = page(clipped(context, line, 0, limits.READ_LINE_CHARS) for line in found[:_COMMITS])
        if len(shown) < len(found):
            shown.append(context.say("more_matches", offset=self.offset + len(shown)))
        return "\n".join(shown)

    def _show(self, context: ToolContext, history: History) -> str:
        name, colon, path = self.rev.partition(":")
        commit = history.commit(name or "HEAD")
        if colon:
            return numbered_page(context, context.text_at(commit, _permitted(context, path)), self.offset)
        parent = next(iter(revisions.parents(history.git, commit)), None)
        message = lines_of(history.message(commit))
        return self._page(context, [*message, "", *self._patch(context, history, parent, commit)])

    def _blame(self, context: ToolContext, history: History) -> str:
        path, commit = _permitted(context, self.path), history.commit(self.rev) if self.rev else None
        lines = lines_of(context.text_at(commit, path) if commit else context.text(path))
        if (first := max(self.offset, 1)) > len(lines):
            return context.say("past_the_end", total=len(lines))
        last = min(first + _BLAMED_LINES - 1, len(lines))
        authors = history.blame(path, commit, first, last)

        def blamed(number: int) -> str:
            heading = f"{authors[number] or context.say('uncommitted')}\n" if number in authors else ""
            return clipped(context, f"{heading}{number}\t{lines[number - 1]}", 0, limits.READ_LINE_CHARS)

        shown = page(map(blamed, range(first, last + 1)))
        if (following := first + len(shown)) <= len(lines):
            shown.append(context.say("more_lines", offset=following, total=len(lines)))
        return "\n".join(shown)

    def _range(self, history: History) -> tuple[str, str]:
        """Both `a..b` and `a...b` mean what b has done since it left a."""
        start, _, end = self.rev.replace("...", "..").partition("..")
        head = history.commit(end or "HEAD")
        return history.fork_point(start or "HEAD", head), head

    def _patch(self, context: ToolContext, history: History, base: str | None, head: str | None) -> Iterator[str]:
        wanted, may_read, ignored = context.locate(self.path), _reach(context), history.ignored(base, head)
        chosen = []
        for edit in history.edits(base, head, staged=self.staged):
            paths = [side.path for side in (edit.old, edit.new) if side]
            asked_for = not wanted or any(f"{path}/".startswith(f"{wanted}/") for path in paths)
            closed = never_read(edit) or any(withheld(path) or path in ignored or not may_read(path) for path in paths)
            if asked_for and not closed:
                chosen.append(edit)
        read = read_edits(context.root, chosen, Rules(lambda path: None, [], []))
        for file in read.files:
            skipped = read.skipped.get(file.path)
            yield context.say("changed_file", file=file, skipped=skipped and skipped.reason)
            yield from lines_of(file.patch)

    def _page(self, context: ToolContext, lines: list[str]) -> str:
        shown = page(clipped(context, line, 0, limits.READ_LINE_CHARS) for line in lines[self.offset :])
        if (following := self.offset + len(shown)) < len(lines):
            shown.append(context.say("more_entries", offset=following, total=len(lines)))
        return "\n".join(shown)


def _reach(context: ToolContext) -> Callable[[str], bool]:
    """The patterns of `read` hold here too, or history would be a way around them."""
    tests = [context.reach(tool) for tool in ("read", "git") if patterns(context.grant.allowed, tool)]
    return lambda path: all(test(path) for test in tests)


def _permitted(context: ToolContext, path: str) -> str:
    if not _reach(context)(located := context.locate(path)):
        raise RefusalError("not_granted", tool="git", target=path, allowed=["*"])
    return located
