"""A pull request on Gitea or Forgejo."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ensemble.errors import UsageError
from ensemble.forges.failures import checked, ignoring
from ensemble.forges.forge import (
    MARKER_START,
    Account,
    Comment,
    ForgeError,
    InlineComment,
    PullFile,
    PullRequest,
    commit_id,
)
from ensemble.forges.rest_forge import RestForge
from ensemble.repo.diff.parser import parse_diff


class Gitea(RestForge):
    @checked()
    def files(self) -> list[PullFile]:
        """Gitea's list of files has no hunks, so they are taken from the whole diff."""
        diff = self._rest.download(f"{self._pull}.diff")
        try:
            files = parse_diff(diff)
        except UsageError as error:
            raise ForgeError(f"The pull request's diff cannot be read. {error}") from error
        return [PullFile(f.path, f.old_path, f.status, f.added + f.removed, f.patch.removesuffix("\n")) for f in files]

    @checked()
    def merge_base(self, pull: PullRequest) -> str:
        return commit_id(self._rest.get(self._pull)["merge_base"])

    @checked()
    def account(self) -> str:
        return self._account

    @checked()
    def can_write(self, account: Account) -> bool:
        with ignoring(403):  # only an administrator may ask about others
            return super().can_write(account)
        if account.name not in [user["login"] for user in self._rest.get(f"{self._repository}/assignees")]:
            return False
        # Those who can be assigned are the writers, and the members of teams that only read.
        with ignoring(405):  # a user's repository has no teams
            if not all(map(_writes_code, self._rest.get(f"{self._repository}/teams"))):
                raise ForgeError("Make the token's account an administrator of the repository, so that it can check.")
        return True

    @checked()
    def comments(self) -> list[Comment]:
        """Gitea shows all the comments on one line as one thread."""
        inline = [
            self._comment(each, f"{each['path']}:{each['position']}:{each['original_position']}")
            for review in self._rest.pages(f"{self._pull}/reviews")
            if review["state"] != "PENDING"
            for each in self._comments_of(review)
        ]
        return [*sorted(inline, key=lambda each: each.id), *map(self._comment, self._rest.get(self._conversation))]

    @checked()
    def add_review(self, commit: str, body: str, comments: Sequence[InlineComment]) -> None:
        self._clear_draft()
        placed = [{"path": c.file.path, "body": c.body, f"{c.side}_position": c.end_line} for c in comments]
        review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": placed}
        self._rest.write("POST", f"{self._pull}/reviews", review)

    @checked()
    def edit_comment(self, comment: Comment, body: str) -> None:
        self._rest.write("PATCH", f"{self._repository}/issues/comments/{comment.id}", {"body": body})

    @checked()
    def resolve(self, comment: Comment) -> None:
        """Gitea has this call since 1.26. Forgejo 15 lacks it."""
        self._rest.write("POST", f"{self._repository}/pulls/comments/{comment.id}/resolve")

    @cached_property
    def _account(self) -> str:
        return str(self._rest.get("user")["login"])

    def _comments_of(self, review: dict[str, Any]) -> Any:
        return self._rest.get(f"{self._pull}/reviews/{review['id']}/comments") if review["comments_count"] else []

    def _clear_draft(self) -> None:
        """A new review publishes the account's draft too. A posting that broke off leaves one, but so may a person."""
        for review in list(self._rest.pages(f"{self._pull}/reviews")):
            if review["state"] == "PENDING" and review["user"] and review["user"]["login"] == self._account:
                if review["body"] or not all(c["body"].startswith(MARKER_START) for c in self._comments_of(review)):
                    raise ForgeError(f"{self._account} has a pending review here. Submit or delete it first.")
                self._rest.write("DELETE", f"{self._pull}/reviews/{review['id']}")


def _writes_code(team: dict[str, Any]) -> bool:
    return bool({team["permission"], (team.get("units_map") or {}).get("repo.code")} & {"write", "admin", "owner"})
