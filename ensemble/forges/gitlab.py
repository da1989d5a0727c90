"""A merge request on gitlab.com or a self-managed GitLab."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ensemble.forges.addresses import Address
from ensemble.forges.failures import checked, ignoring
from ensemble.forges.forge import (
    Account,
    Comment,
    Forge,
    ForgeError,
    InlineComment,
    PullFile,
    PullRequest,
    Remote,
    commit_id,
)
from ensemble.forges.gitlab_api import GitLabApi
from ensemble.repo.diff.filechange import FileStatus
from ensemble.reports import diffs

_STATUSES: dict[str, FileStatus] = {"new_file": "added", "deleted_file": "deleted", "renamed_file": "renamed"}
_DEVELOPER = 30
"""The lowest access level that may push."""
_SUGGESTION_LINES = 101
_QUICK_ACTION = re.compile(r"^/(?=\w)", re.M)


class GitLab(Forge):
    body_limit = 500_000
    """Half of GitLab's limit, which leaves room for the spaces that defuse quick actions."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._api = GitLabApi(address.server)
        self._project = f"/projects/{quote(address.repository, safe='')}"
        self._request = f"{self._project}/merge_requests/{address.number}"
        self._diff_refs: dict[str, dict[str, str]] = {}
        """By head commit: the three commits that identify that version of the diff."""

    def close(self) -> None:
        self._api.close()

    @checked()
    def pull_request(self) -> PullRequest:
        request = self._api.get(self._request)
        name, refs = f"{self._address.repository}!{self._address.number}", request["diff_refs"]
        if not refs or refs["head_sha"] != request["sha"]:
            raise ForgeError(f"GitLab is still preparing the diff of {name}. Try again in a moment.")
        self._diff_refs[refs["head_sha"]] = {key: commit_id(refs[key]) for key in ("base_sha", "start_sha", "head_sha")}
        count = request.get("changes_count") or "0"  # such as "1000+"
        return PullRequest(
            url=self._address.url,
            name=name,
            title=request["title"],
            body=request.get("description") or "",
            base=refs["start_sha"],
            head=refs["head_sha"],
            file_count=int(count.rstrip("+")) + count.endswith("+"),
        )

    @checked()
    def files(self) -> list[PullFile]:
        return list(map(_file, self._api.pages(f"{self._request}/diffs")))

    def merge_base(self, pull: PullRequest) -> str:
        return self._diff_refs[pull.head]["base_sha"]

    def remote(self) -> Remote:
        server = self._address.server
        return Remote.at(f"{server.site}/{self._address.repository}.git", "oauth2", server.token())

    @checked()
    def read(self, commit: str, path: str) -> bytes | None:
        file = f"{self._project}/repository/files/{quote(path, safe='', errors='replace')}/raw"
        with ignoring(404):
            return self._api.call("GET", file, query_data={"ref": commit}).content
        return None

    @checked()
    def under(self, commit: str, folder: str) -> list[str]:
        with ignoring(404):
            tree = self._api.pages(f"{self._project}/repository/tree", ref=commit, path=folder, recursive="true")
            return sorted(entry["path"] for entry in tree if entry["type"] == "blob")
        return []

    @checked()
    def account(self) -> str:
        return self._account

    @checked()
    def can_write(self, account: Account) -> bool:
        with ignoring(404):
            return bool(self._api.get(f"{self._project}/members/all/{account.id}")["access_level"] >= _DEVELOPER)
        return False

    @checked()
    def comments(self) -> list[Comment]:
        return [
            self._comment(note, discussion["id"] if discussion["notes"][0].get("type") == "DiffNote" else "")
            for discussion in self._api.pages(f"{self._request}/discussions")
            for note in discussion["notes"]
            if not note.get("system")
        ]

    def suggestion_label(self, lines: int, code: str) -> str:
        """The comment is on the last line, and the label says how many above it are replaced too."""
        return "" if lines > _SUGGESTION_LINES or _QUICK_ACTION.search(code) else f"suggestion:-{lines - 1}+0"

    @checked()
    def add_review(self, commit: str, body: str, comments: Sequence[InlineComment]) -> None:
        """Each comment is a thread of its own. Drafts are not used, as publishing them takes a person's along."""
        for comment in comments:
            position = self._diff_refs[commit] | _position(comment)
            self._write("POST", "discussions", comment.body, position=position)

    @checked()
    def add_comment(self, body: str) -> None:
        self._write("POST", "notes", body)

    @checked()
    def edit_comment(self, comment: Comment, body: str) -> None:
        thread = f"discussions/{comment.thread}/" if comment.thread else ""
        self._write("PUT", f"{thread}notes/{comment.id}", body)

    @checked()
    def resolve(self, comment: Comment) -> None:
        self._api.call("PUT", f"{self._request}/discussions/{comment.thread}", post_data={"resolved": True})

    @cached_property
    def _account(self) -> str:
        return str(self._api.get("/user")["username"])

    def _comment(self, note: dict[str, Any], thread: str) -> Comment:
        author = Account(int(note["author"]["id"]), note["author"]["username"])
        return Comment(note["id"], note["body"], author, author.name == self._account, thread)

    def _write(self, method: str, path: str, body: str, **more: object) -> None:
        """GitLab carries out a line such as "/merge" in the token's name, unless something comes before the slash."""
        self._api.call(method, f"{self._request}/{path}", post_data={"body": _QUICK_ACTION.sub(" /", body), **more})


def _file(file: dict[str, Any]) -> PullFile:
    status: FileStatus = next((status for flag, status in _STATUSES.items() if file[flag]), "modified")
    hunks = re.search(r"(?ms)^@@ .*", file["diff"] or "")
    patch = hunks[0].removesuffix("\n") if hunks else ""
    changed = sum(row.mark in "+-" for row in diffs.rows(patch))
    return PullFile(file["new_path"], file["old_path"] if file["renamed_file"] else None, status, changed, patch)


def _position(comment: InlineComment) -> dict[str, Any]:
    """An unchanged line needs its number on both sides, and a changed line must have only its own."""
    file = comment.file
    row = next(row for row in diffs.rows(file.patch) if row.line_in(comment.side) == comment.end_line)
    lines = {f"{side}_line": line for side in ("old", "new") if (line := row.line_in(side))}
    return {"position_type": "text", "old_path": file.old_path or file.path, "new_path": file.path, **lines}
