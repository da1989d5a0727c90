"""A loopback GitHub for pull request 7 of acme/shop. It serves a real repository and enforces the API's rules."""

import base64
import re
from urllib.parse import unquote

from tests.forges.loopback import TOKEN, WRITER, LoopbackForge, RefusalError, Thread

REPOSITORY = "/api/v3/repos/acme/shop"
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed"}


class GitHub(LoopbackForge):
    name = "acme/shop"
    api_credential = f"Bearer {TOKEN}"
    git_credential = f"Basic {base64.b64encode(f'x-access-token:{TOKEN}'.encode()).decode()}"

    def __init__(self, repo):
        super().__init__(repo)
        self.pull_url = f"{self.url}/acme/shop/pull/7"
        self.reviews, self.inline, self.conversation, self.resolved = [], [], [], set()

    @property
    def threads(self):
        sides = {"LEFT": "old", "RIGHT": "new"}
        return [
            Thread(c["body"], c["path"], sides[c["side"]], c["line"], c["id"] in self.resolved) for c in self._roots
        ]

    @property
    def _roots(self):
        return [comment for comment in self.inline if "in_reply_to_id" not in comment]

    def say(self, body, login):
        self.comment(self.conversation, body, login)

    def reply(self, index, body, login):
        self.comment(self.inline, body, login, in_reply_to_id=self._roots[index]["id"])

    def comment(self, place, body, login=None, **fields):
        place.append({"id": next(self._ids), "body": body, "user": {"login": login or self.login}, **fields})
        return place[-1]

    @property
    def summary(self):
        (only,) = [comment for comment in self.conversation if comment["user"]["login"] == self.login]
        return only["body"]

    @property
    def writes(self):
        return [(method, path) for method, path, _ in self.requests if method != "GET" and REPOSITORY in path]

    def answer(self, method, path, query, data):
        route = f"{method} {unquote(path).removeprefix(REPOSITORY)}"
        lists = {
            "GET /pulls/7/files": lambda: self.files()[: self.listed_files],
            "GET /pulls/7/comments": lambda: self.inline,
            "GET /issues/7/comments": lambda: self.conversation,
        }
        if route in lists:
            return self.page(lists[route](), path, query)
        if "body" in data and len(data["body"]) > 65_536:
            raise RefusalError(422, "Body is too long (maximum is 65536 characters)")
        return 200, self.single(route, query, data), {}

    def single(self, route, query, data):
        if route == "GET /api/v3/user":
            if self.login.endswith("[bot]"):
                raise RefusalError(403, "Resource not accessible by integration")
            return {"login": self.login}
        if route == "POST /api/graphql":
            return self.graphql(data["query"], data["variables"])
        if match := re.fullmatch(r"GET /collaborators/(.+)/permission", route):
            return {"permission": "write" if match[1] == WRITER else "read"}
        if route == "GET /pulls/7":
            base, head = ({"sha": sha} for sha in self.repo.git("rev-parse", "main", "refs/pull/7/head").split())
            return {
                "title": self.title,
                "body": self.body,
                "base": base,
                "head": head,
                "changed_files": len(self.files()),
            }
        return self.of_repository(route, query, data)

    def of_repository(self, route, query, data):
        if match := re.fullmatch(r"GET /compare/(\w+)\.\.\.(\w+)", route):
            return {"merge_base_commit": {"sha": self.repo.git("merge-base", *match.groups()).strip()}}
        if match := re.fullmatch(r"GET /contents/(.*)", route):
            return self.contents(query["ref"], match[1])
        if route == "POST /pulls/7/reviews":
            return self.review(data)
        if route == "POST /issues/7/comments":
            return self.comment(self.conversation, data["body"])
        if match := re.fullmatch(r"PATCH /(issues|pulls)/comments/(\d+)", route):
            place = self.conversation if match[1] == "issues" else self.inline
            (comment,) = [comment for comment in place if comment["id"] == int(match[2])]
            comment["body"] = data["body"]
            return comment
        raise RefusalError(404, "Not Found")

    def graphql(self, query, variables):
        if "viewer" in query:
            return {"data": {"viewer": {"login": self.login}}}
        if "resolveReviewThread" in query:
            if not self.resolves:
                return {"data": {"resolveReviewThread": None}, "errors": [{"type": "FORBIDDEN"}]}
            self.resolved.add(int(variables["threadId"].removeprefix("thread-")))
            return {"data": {"resolveReviewThread": {"thread": {"id": variables["threadId"]}}}}
        start = int(variables["after"] or 0)  # one thread a page
        nodes = [
            {"id": f"thread-{each['id']}", "comments": {"nodes": [{"fullDatabaseId": str(each["id"])}]}}
            for each in self._roots[start : start + 1]
        ]
        page = {"nodes": nodes, "pageInfo": {"hasNextPage": start + 1 < len(self._roots), "endCursor": str(start + 1)}}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}

    def files(self):
        files = []
        for status, paths, patch in self.changes():
            file = {"filename": paths[-1], "status": STATUSES[status]}
            file |= {"additions": patch.count("\n+"), "deletions": patch.count("\n-")}
            file |= ({"patch": patch} if patch else {}) | ({"previous_filename": paths[0]} if paths[1:] else {})
            files.append(self.alter_file(file))
        return files

    def contents(self, commit, path):
        if not (entry := self.repo.git("ls-tree", commit, path)):
            raise RefusalError(404, "Not Found")
        if " tree " in entry:
            lines = self.repo.git("ls-tree", commit, f"{path}/").splitlines()
            return [{"path": line.split("\t")[1], "type": "dir" if " tree " in line else "file"} for line in lines]
        content = base64.encodebytes(self.repo.git("show", f"{commit}:{path}").encode()).decode()
        return {"type": "file", "encoding": "base64", "content": content}

    def review(self, data):
        if data["event"] != "COMMENT" or not data["body"]:
            raise RefusalError(422, "A review that comments needs a body")
        patches = {file["filename"]: file.get("patch", "") for file in self.files()}
        for comment in data["comments"]:
            check_comment(comment, patches.get(comment["path"], ""))
        for comment in data["comments"]:
            self.before_storing(comment)
            self.comment(self.inline, **comment)
        self.reviews.append(data)
        return {"id": next(self._ids)}


def check_comment(comment, patch):
    first, last = comment.get("start_line", comment["line"]), comment["line"]
    if len(comment["body"]) > 65_536:
        raise RefusalError(422, "Body is too long (maximum is 65536 characters)")
    if "start_line" in comment and (first >= last or "start_side" not in comment):
        raise RefusalError(422, "Pull request review thread start line must precede the end line.")
    header = {"LEFT": r"(?m)^@@ -(\d+),?(\d*)", "RIGHT": r"(?m)^@@ \S+ \+(\d+),?(\d*)"}[comment["side"]]
    hunks = [range(int(start), int(start) + int(size or 1)) for start, size in re.findall(header, patch)]
    if not any(first in hunk and last in hunk for hunk in hunks):
        raise RefusalError(422, "Pull request review thread line must be part of the diff")
