"""A pull request on github.com or GitHub Enterprise."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from ensemble import limits
from ensemble.forges.failures import checked, ignoring
from ensemble.forges.forge import Comment, ForgeError, InlineComment, PullFile, PullRequest, commit_id
from ensemble.forges.rest_forge import RestForge
from ensemble.repo.diff.filechange import FileStatus

_STATUSES: dict[str, FileStatus] = {"added": "added", "removed": "deleted", "renamed": "renamed", "copied": "copied"}
_SIDES = {"new": "RIGHT", "old": "LEFT"}
_ACTIONS_ACCOUNT = "github-actions[bot]"
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { id comments(first: 1) { nodes { fullDatabaseId } } }
    pageInfo { hasNextPage endCursor }
  } } }
}"""
_RESOLVE = "mutation($threadId: ID!) { resolveReviewThread(input: {threadId: $threadId}) { thread { id } } }"


class GitHub(RestForge):
    headers: ClassVar[dict[str, str]] = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    @checked()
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

    @checked()
    def merge_base(self, pull: PullRequest) -> str:
        comparison = self._rest.get(f"{self._repository}/compare/{pull.base}...{pull.head}", per_page=1)
        return commit_id(comparison["merge_base_commit"]["sha"])

    @checked()
    def account(self) -> str:
        return self._account

    @checked()
    def comments(self) -> list[Comment]:
        in_diff = self._rest.pages(f"{self._pull}/comments")
        inline = [self._comment(each, str(each.get("in_reply_to_id") or each["id"])) for each in in_diff]
        return [*inline, *map(self._comment, self._rest.pages(self._conversation))]

    @checked()
    def add_review(self, commit: str, body: str, comments: Sequence[InlineComment]) -> None:
        review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": list(map(_placed, comments))}
        self._rest.write("POST", f"{self._pull}/reviews", review)

    @checked()
    def edit_comment(self, comment: Comment, body: str) -> None:
        place = "pulls" if comment.thread else "issues"
        self._rest.write("PATCH", f"{self._repository}/{place}/comments/{comment.id}", {"body": body})

    @checked()
    def resolve(self, comment: Comment) -> None:
        """Only GraphQL knows threads, and it resolves them only for a token that may write contents."""
        self._graphql(_RESOLVE, threadId=self._thread_ids[comment.id])

    @cached_property
    def _thread_ids(self) -> dict[int, str]:
        """By the id of each thread's first comment."""
        owner, name = self._address.repository.split("/")
        ids: dict[int, str] = {}
        after = None
        for _ in range(limits.FORGE_PAGES):
            data = self._graphql(_THREADS, owner=owner, name=name, number=self._address.number, after=after)
            page = data["repository"]["pullRequest"]["reviewThreads"]
            ids |= {int(c["fullDatabaseId"]): each["id"] for each in page["nodes"] for c in each["comments"]["nodes"]}
            if not page["pageInfo"]["hasNextPage"]:
                break
            after = page["pageInfo"]["endCursor"]
        return ids

    @cached_property
    def _account(self) -> str:
        with ignoring(403, 404):
            return str(self._rest.get("user")["login"])
        # An app's token, such as that of Actions, has no user. Only GraphQL tells which app it belongs to.
        with ignoring(403, 404):
            return f"{self._graphql('{ viewer { login } }')['viewer']['login'].removesuffix('[bot]')}[bot]"
        return _ACTIONS_ACCOUNT

    def _graphql(self, query: str, **variables: object) -> Any:
        url = f"{self._address.server.api.removesuffix('/v3')}/graphql"
        answer = self._rest.write("POST", url, {"query": query, "variables": variables})
        if answer.get("errors") or not answer.get("data"):  # a refusal comes with status 200
            raise ForgeError("GitHub's GraphQL API refused the request. Check the token's permissions.", 403)
        return answer["data"]


def _placed(comment: InlineComment) -> dict[str, str | int]:
    side, path = _SIDES[comment.side], comment.file.path
    place: dict[str, str | int] = {"path": path, "body": comment.body, "line": comment.end_line, "side": side}
    if comment.line < comment.end_line:
        place |= {"start_line": comment.line, "start_side": side}
    return place
