"""What Ensemble needs from a host of pull requests."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import FileStatus


class ForgeError(UsageError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RejectedError(ForgeError):
    """The forge refused what was posted, but may accept other content."""


class PullRequest(NamedTuple):
    url: str
    name: str
    title: str
    body: str
    base: str
    """The commit of the target branch, which may be ahead of where the pull request left it."""
    head: str
    file_count: int


class PullFile(NamedTuple):
    path: str
    old_path: str | None
    status: FileStatus
    changed_lines: int
    patch: str
    """The forge's own hunks; comments can go only on their lines. It may leave them out or cut them."""


class Remote(NamedTuple):
    url: str
    authorization: str | None


class Comment(NamedTuple):
    id: int
    body: str


class InlineComment(NamedTuple):
    path: str
    side: Literal["new", "old"]
    line: int
    end_line: int
    body: str


class Forge(Protocol):
    """One pull request. Every method may raise ForgeError."""

    body_limit: int

    def pull_request(self) -> PullRequest: ...

    def files(self) -> list[PullFile]:
        """As many of the changed files as the forge lists."""

    def merge_base(self, pull: PullRequest) -> str: ...

    def remote(self) -> Remote:
        """Where git can fetch the commits."""

    def read(self, commit: str, path: str) -> bytes | None: ...

    def under(self, commit: str, folder: str) -> list[str]: ...

    def check_can_post(self) -> None: ...

    def own_inline_comments(self) -> list[Comment]:
        """The inline comments by the account that posts. Other people's comments cannot be trusted."""

    def own_comments(self) -> list[Comment]:
        """The comments in the conversation by the account that posts."""

    def add_review(self, commit: str, body: str, comments: Sequence[InlineComment]) -> None:
        """A review that neither approves nor blocks. After an error, some of the comments may exist."""

    def add_comment(self, body: str) -> None: ...

    def edit_comment(self, comment: Comment, body: str) -> None: ...
