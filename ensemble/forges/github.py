"""A pull request on github.com or GitHub Enterprise."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ensemble.forges.addresses import Address
from ensemble.forges.forge import Comment, ForgeError, InlineComment, PullFile, PullRequest, Remote
from ensemble.forges.rest import Rest
from ensemble.repo.diff.filechange import FileStatus
from ensemble.repo.secrets.mask import register_secret

_STATUSES: dict[str, FileStatus] = {"added": "added", "removed": "deleted", "renamed": "renamed", "copied": "copied"}
_SIDES = {"new": "RIGHT", "old": "LEFT"}
_ACTIONS_ACCOUNT = "github-actions[bot]"


@contextmanager
def _checked() -> Iterator[None]:
    """Turn the errors that an answer of an unexpected shape causes into a ForgeError."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ForgeError(f"The answer is not in GitHub's form ({error}). Check GITHUB_API_URL.") from error


class GitHub:
    body_limit = 65_536

    def __init__(self, address: Address) -> None:
        self._address = address
        self._rest = Rest(address.server)
        self._repository = f"repos/{address.repository}"
        self._pull = f"{self._repository}/pulls/{address.number}"
        self._conversation = f"{self._repository}/issues/{address.number}/comments"

    def close(self) -> None:
        self._rest.close()

    @_checked()
    def pull_request(self) -> PullRequest:
        pull = self._rest.get(self._pull)
        return PullRequest(
            url=self._address.url,
            name=f"{self._address.repository}#{self._address.number}",
            title=pull["title"],
            body=pull.get("body") or "",
            base=_commit_id(pull["base"]),
            head=_commit_id(pull["head"]),
            file_count=pull.get("changed_files", 0),
        )

    @_checked()
    def files(self) -> list[PullFile]:
        return [
            PullFile(
                path=file["filename"],
                old_path=file.get("previous_filename"),
                status=_STATUSES.get(file["status"], "modified"),
                changed_lines=file["additions"] + file["deletions"],
                patch=file.get("patch") or "",
            )
            for file in self._rest.pages(f"{self._pull}/files")
        ]

    @_checked()
    def merge_base(self, pull: PullRequest) -> str:
        comparison = self._rest.get(f"{self._repository}/compare/{pull.base}...{pull.head}", per_page=1)
        return _commit_id(comparison["merge_base_commit"])

    def remote(self) -> Remote:
        """The target repository, which also holds the commits of pull requests from forks."""
        url = f"{self._address.server.site}/{self._address.repository}.git"
        if not self._rest.token:
            return Remote(url, None)
        register_secret(login := base64.b64encode(f"x-access-token:{self._rest.token}".encode()).decode())
        return Remote(url, f"Basic {login}")

    @_checked()
    def read(self, commit: str, path: str) -> bytes | None:
        file = self._contents(commit, path)
        if not isinstance(file, dict) or "content" not in file:
            return None
        if file["encoding"] != "base64":
            raise ForgeError(f"{path} is too large for GitHub's API. Fetch the pull request into your clone.")
        return base64.b64decode(file["content"])

    @_checked()
    def under(self, commit: str, folder: str) -> list[str]:
        entries = self._contents(commit, folder)
        paths: list[str] = []
        for entry in entries if isinstance(entries, list) else []:
            paths += self.under(commit, entry["path"]) if entry["type"] == "dir" else [entry["path"]]
        return sorted(paths)

    @_checked()
    def check_can_post(self) -> None:
        if not self._rest.token or not self._account:
            raise ForgeError(f"--post needs a token. {self._address.server.token_advice}")

    @_checked()
    def own_inline_comments(self) -> list[Comment]:
        return self._own(f"{self._pull}/comments")

    @_checked()
    def own_comments(self) -> list[Comment]:
        return self._own(self._conversation)

    @_checked()
    def add_review(self, commit: str, body: str, comments: Sequence[InlineComment]) -> None:
        review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": list(map(_placed, comments))}
        self._rest.write("POST", f"{self._pull}/reviews", review)

    @_checked()
    def add_comment(self, body: str) -> None:
        self._rest.write("POST", self._conversation, {"body": body})

    @_checked()
    def edit_comment(self, comment: Comment, body: str) -> None:
        self._rest.write("PATCH", f"{self._repository}/issues/comments/{comment.id}", {"body": body})

    def _contents(self, commit: str, path: str) -> Any:
        with _ignoring(404):
            return self._rest.get(f"{self._repository}/contents/{quote(path, errors='replace')}", ref=commit)

    def _own(self, path: str) -> list[Comment]:
        comments = self._rest.pages(path)
        return [Comment(c["id"], c["body"]) for c in comments if c["user"] and c["user"]["login"] == self._account]

    @cached_property
    def _account(self) -> str:
        with _ignoring(403, 404):
            return str(self._rest.get("user")["login"])
        # An app's token, such as that of Actions, has no user. Only GraphQL tells which app it belongs to.
        graphql = f"{self._address.server.api.removesuffix('/v3')}/graphql"
        with _ignoring(403, 404):
            if data := self._rest.write("POST", graphql, {"query": "{ viewer { login } }"}).get("data"):
                return f"{data['viewer']['login'].removesuffix('[bot]')}[bot]"
        return _ACTIONS_ACCOUNT


@contextmanager
def _ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        if error.status not in statuses:
            raise


def _commit_id(commit: dict[str, str]) -> str:
    """The id is checked because it becomes an argument of git."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit["sha"]):
        raise ValueError("a commit has no valid id")
    return commit["sha"]


def _placed(comment: InlineComment) -> dict[str, str | int]:
    side = _SIDES[comment.side]
    place: dict[str, str | int] = {"path": comment.path, "body": comment.body, "line": comment.end_line, "side": side}
    if comment.line < comment.end_line:
        place |= {"start_line": comment.line, "start_side": side}
    return place
