"""A loopback GitLab for merge request 7 of acme/web/shop. It enforces the rules in GitLab's API documentation."""

import base64
import re
from urllib.parse import unquote

from tests.forges.loopback import HEAD, READER, TOKEN, WRITER, LoopbackForge, RefusalError, Thread

PROJECT = "/api/v4/projects/acme%2Fweb%2Fshop"
USERS = {"reviewer": 1, WRITER: 2, READER: 3, "stranger": 4}
ACCESS_LEVELS = {1: 30, 2: 30, 3: 20}


class GitLab(LoopbackForge):
    name = "acme/web/shop"
    page_size = 20
    api_credential = TOKEN
    git_credential = f"Basic {base64.b64encode(f'oauth2:{TOKEN}'.encode()).decode()}"

    def __init__(self, repo):
        super().__init__(repo)
        self.pull_url = f"{self.url}/{self.name}/-/merge_requests/7"
        self.discussions, self.quick_actions = [], []
        self.has_diff = True

    @property
    def threads(self):
        notes = [each["notes"][0] for each in self.discussions if each["notes"][0]["position"]]
        places = [(note, "new" if "new_line" in note["position"] else "old") for note in notes]
        return [
            Thread(note["body"], note["position"]["new_path"], side, note["position"][f"{side}_line"], note["resolved"])
            for note, side in places
        ]

    @property
    def summary(self):
        notes = [each["notes"][0] for each in self.discussions if each["individual_note"]]
        (only,) = [note for note in notes if note["author"]["username"] == self.login]
        return only["body"]

    def say(self, body, login):
        return self.discuss(self.note(body, login))

    def reply(self, index, body, login):
        notes = [each for each in self.discussions if each["notes"][0]["position"]][index]["notes"]
        notes.append(self.note(body, login, notes[0]["position"]))

    def note(self, body, login, position=None):
        author, kind = {"id": USERS[login], "username": login}, "DiffNote" if position else None
        facts = {"type": kind, "position": position, "system": False, "resolved": False}
        return {"id": next(self._ids), "body": body, "author": author, **facts}

    def discuss(self, note):
        self.discussions.append({"id": f"{note['id']:040x}", "individual_note": not note["position"], "notes": [note]})
        return self.discussions[-1]

    def answer(self, method, path, query, data):
        route = f"{method} {path.removeprefix(PROJECT).replace('/merge_requests/7', '/7')}"
        lists = {
            "GET /7/diffs": lambda: self.files()[: self.listed_files],
            "GET /7/discussions": lambda: self.discussions,
            "GET /repository/tree": lambda: self.tree(query),
        }
        if route in lists:
            return self.page(lists[route](), path, query)
        if "body" in data:
            if not 0 < len(data["body"]) <= 1_000_000:
                raise RefusalError(400, "Note is too long (maximum is 1000000 characters)")
            self.quick_actions += re.findall(r"(?m)^/\w+", data["body"])
        return (
            201 if method == "POST" else 200,
            self.read(route, query) if method == "GET" else self.write(route, data),
            {},
        )

    def read(self, route, query):
        if route == "GET /api/v4/user":
            return {"id": USERS[self.login], "username": self.login}
        if route == "GET /7":
            refs, count = self.diff_refs(), len(self.files())
            return {
                "title": self.title,
                "description": self.body,
                "sha": refs["head_sha"],
                "diff_refs": refs if self.has_diff else None,
                "changes_count": str(count) if count <= self.listed_files else f"{self.listed_files}+",
            }
        if (match := re.fullmatch(r"GET /members/all/(\d+)", route)) and int(match[1]) in ACCESS_LEVELS:
            return {"access_level": ACCESS_LEVELS[int(match[1])]}
        match = re.fullmatch(r"GET /repository/files/([^/]+)/raw", route)
        if match and " blob " in self.repo.git("ls-tree", query["ref"], unquote(match[1])):
            return self.repo.git("show", f"{query['ref']}:{unquote(match[1])}").encode()
        raise RefusalError(404, "404 Not Found")

    def write(self, route, data):
        if route == "POST /7/notes":
            return self.say(data["body"], self.login)["notes"][0]
        if route == "POST /7/discussions":
            self.check_position(data["position"])
            self.before_storing(data)
            return self.discuss(self.note(data["body"], self.login, data["position"]))
        for discussion in self.discussions:
            first, thread = discussion["notes"][0], f"PUT /7/discussions/{discussion['id']}"
            if route == thread:
                if not self.resolves:
                    raise RefusalError(403, "403 Forbidden")
                first["resolved"] = data["resolved"]
                return discussion
            if route in (f"PUT /7/notes/{first['id']}", f"{thread}/notes/{first['id']}"):
                if first["author"]["username"] != self.login:
                    raise RefusalError(403, "403 Forbidden")
                first["body"] = data["body"]
                return first
        raise RefusalError(404, "404 Not Found")

    def diff_refs(self):
        start, head = self.repo.git("rev-parse", "main", HEAD).split()
        return {"base_sha": self.repo.git("merge-base", start, head).strip(), "start_sha": start, "head_sha": head}

    def files(self):
        return [
            self.alter_file(
                {"old_path": paths[0], "new_path": paths[-1], "diff": patch and f"{patch}\n"}
                | {"new_file": status == "A", "deleted_file": status == "D", "renamed_file": status == "R"}
            )
            for status, paths, patch in self.changes()
        ]

    def tree(self, query):
        assert query["recursive"] == "true"
        if not (paths := self.repo.git("ls-tree", "-r", "--name-only", query["ref"], f"{query['path']}/")):
            raise RefusalError(404, "404 Tree Not Found")
        return [{"path": path, "type": "blob"} for path in paths.splitlines()]

    def check_position(self, position):
        """An added line has only new_line, a removed one only old_line, and an unchanged one both."""
        if not (self.diff_refs() | {"position_type": "text"}).items() <= position.items():
            raise RefusalError(400, "position is incomplete")
        paths = position.get("old_path"), position.get("new_path")
        diff = next((file["diff"] for file in self.files() if (file["old_path"], file["new_path"]) == paths), "")
        lines = set()
        for row in diff.splitlines():
            if header := re.match(r"@@ -(\d+)\S* \+(\d+)", row):
                old, new = map(int, header.groups())
            elif row[0] in "+- ":
                lines.add((None if row[0] == "+" else old, None if row[0] == "-" else new))
                old, new = old + (row[0] != "+"), new + (row[0] != "-")
        if (position.get("old_line"), position.get("new_line")) not in lines:
            raise RefusalError(400, "line_code must be a valid line code")
