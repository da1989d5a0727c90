"""The calls that GitHub and Gitea have in common, since Gitea's API follows GitHub's."""

import base64
from typing import Any, ClassVar
from urllib.parse import quote

from ensemble.forges.addresses import Address
from ensemble.forges.failures import checked, ignoring
from ensemble.forges.forge import Account, Comment, Forge, ForgeError, PullRequest, Remote, commit_id
from ensemble.forges.rest import Rest


class RestForge(Forge):
    body_limit = 65_536
    headers: ClassVar[dict[str, str]] = {}

    def __init__(self, address: Address) -> None:
        self._address = address
        self._rest = Rest(address.server, self.headers)
        self._repository = f"repos/{address.repository}"
        self._pull = f"{self._repository}/pulls/{address.number}"
        self._conversation = f"{self._repository}/issues/{address.number}/comments"

    def close(self) -> None:
        self._rest.close()

    @checked()
    def pull_request(self) -> PullRequest:
        pull = self._rest.get(self._pull)
        return PullRequest(
            url=self._address.url,
            name=f"{self._address.repository}#{self._address.number}",
            title=pull["title"],
            body=pull.get("body") or "",
            base=commit_id(pull["base"]["sha"]),
            head=commit_id(pull["head"]["sha"]),
            file_count=pull.get("changed_files") or 0,
        )

    def remote(self) -> Remote:
        """The target repository, which also holds the commits of pull requests from forks."""
        server = self._address.server
        return Remote.at(f"{server.site}/{self._address.repository}.git", "x-access-token", server.token())

    @checked()
    def read(self, commit: str, path: str) -> bytes | None:
        file = self._contents(commit, path)
        if not isinstance(file, dict) or file.get("type") in ("symlink", "submodule"):
            return None
        if file.get("encoding") != "base64":
            raise ForgeError(f"{path} is too large for the forge's API. Fetch the pull request into your clone.")
        return base64.b64decode(file["content"])

    @checked()
    def under(self, commit: str, folder: str) -> list[str]:
        entries = self._contents(commit, folder)
        paths: list[str] = []
        for entry in entries if isinstance(entries, list) else []:
            paths += self.under(commit, entry["path"]) if entry["type"] == "dir" else [entry["path"]]
        return sorted(paths)

    @checked()
    def can_write(self, account: Account) -> bool:
        with ignoring(404):
            access = self._rest.get(f"{self._repository}/collaborators/{quote(account.name, safe='')}/permission")
            return access["permission"] in ("write", "admin", "owner")
        return False

    def suggestion_label(self, lines: int, code: str) -> str:
        return "suggestion"

    @checked()
    def add_comment(self, body: str) -> None:
        self._rest.write("POST", self._conversation, {"body": body})

    def _contents(self, commit: str, path: str) -> Any:
        with ignoring(404):
            return self._rest.get(f"{self._repository}/contents/{quote(path, errors='replace')}", ref=commit)

    def _comment(self, comment: dict[str, Any], thread: str = "") -> Comment:
        user = comment["user"] or {"login": ""}  # a deleted account
        author = Account(user.get("id"), user["login"])
        return Comment(comment["id"], comment["body"] or "", author, author.name == self.account(), thread)
