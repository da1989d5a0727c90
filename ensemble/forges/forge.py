"""What Ensemble needs from a host of pull requests."""

import base64
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import FileStatus
from ensemble.repo.secrets.mask import register_secret

MARKER_START = "<!-- ensemble:"
"""How each of Ensemble's comments begins."""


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

    @staticmethod
    def at(url: str, user: str, token: str | None) -> "Remote":
        if not token:
            return Remote(url, None)
        register_secret(login := base64.b64encode(f"{user}:{token}".encode()).decode())
        return Remote(url, f"Basic {login}")


class Account(NamedTuple):
    id: int | None
    name: str


class Comment(NamedTuple):
    id: int
    body: str
    author: Account
    own: bool
    """It is by the account that posts. What other people's comments record cannot be trusted."""
    thread: str = ""
    """The same for a comment in the diff and its replies. Empty in the conversation."""


class InlineComment(NamedTuple):
    file: PullFile
    side: Literal["new", "old"]
    line: int
    end_line: int
    body: str


class Forge(Protocol):
    """One pull request. Every method may raise ForgeError."""

    body_limit: int

    def close(self) -> None: ...

    def pull_request(self) -> PullRequest: ...

    def files(self) -> list[PullFile]:
        """As many of the changed files as the forge lists."""

    def merge_base(self, pull: PullRequest) -> str: ...

    def remote(self) -> Remote:
        """Where git can fetch the commits."""

    def read(self, commit: str, path: str) -> bytes | None: ...

    def under(self, commit: str, folder: str) -> list[str]: ...

    def account(self) -> str:
        """The name of the account that the token belongs to."""

    def can_write(self, account: Account) -> bool:
        """Whether that account may push to the repository."""

    def comments(self) -> list[Comment]:
        """Everyone's comments, in the diff and in the conversation. Those of one thread are in order of time."""

    def suggestion_label(self, lines: int, code: str) -> str:
        """The label of a code block that offers to replace a comment's lines. Empty if there can be no such offer."""

    def add_review(self, commit: str, body: str, comments: Sequence[InlineComment]) -> None:
        """A review that neither approves nor blocks. After an error, some of the comments may exist."""

    def add_comment(self, body: str) -> None: ...

    def edit_comment(self, comment: Comment, body: str) -> None: ...

    def resolve(self, comment: Comment) -> None:
        """Resolve the thread that this comment began."""


def commit_id(text: str) -> str:
    """The id is checked because it becomes an argument of git."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", text):
        raise ValueError("a commit has no valid id")
    return text
