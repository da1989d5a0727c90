"""A real Gitea on loopback, offline and with SQLite, and a pull request on it."""

import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from os import environ
from uuid import uuid4

import httpx

from tests.forges.loopback import READER, WRITER, Thread

PASSWORD = "loopback-password"
SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = 2
[log]
LEVEL = warn
"""
SCOPES = {"acme": "all", "reviewer": "read:user,write:repository,write:issue", WRITER: "all", READER: "all"}


def until(condition):
    for _ in range(600):
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError("Gitea did not get there")


@contextmanager
def running(folder):
    """Gives the server's address and each user's token. Its lists have two items a page, so that paging is tested."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "app.ini").write_text(SETTINGS.format(port=port))
    command = ["gitea", "--work-path", folder, "--config", folder / "app.ini"]
    options = {"env": {"HOME": str(folder), "PATH": environ["PATH"]}, "cwd": folder}
    subprocess.run([*command, "migrate"], check=True, capture_output=True, **options)
    tokens = {}
    for user, scopes in SCOPES.items():
        account = [f"--username={user}", f"--password={PASSWORD}", f"--email={user}@example.invalid"]
        token = ["--must-change-password=false", "--access-token", f"--access-token-scopes={scopes}"]
        output = subprocess.check_output([*command, "admin", "user", "create", *account, *token], text=True, **options)
        tokens[user] = output.split()[-1]
    with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options) as process:
        try:
            until(lambda: httpx.get(f"http://127.0.0.1:{port}/api/v1/version", trust_env=False).is_success)
            yield f"http://127.0.0.1:{port}", tokens
        finally:
            process.kill()


class Gitea:
    """A new private repository. The account that posts may write to it, but is no administrator."""

    def __init__(self, url, tokens, repo, owner="acme"):
        self.url, self.tokens, self.repo = url, tokens, repo
        self.name = f"{owner}/shop-{uuid4().hex[:8]}"
        self.pull_url = f"{url}/{self.name}/pulls/1"
        home = "/user/repos" if owner == "acme" else f"/orgs/{owner}/repos"
        self.api("POST", home, {"name": self.name.split("/")[1], "private": True})
        for user, permission in {"reviewer": "write", WRITER: "write", READER: "read"}.items():
            self.call("PUT", f"collaborators/{user}", {"permission": permission})
        self._remote = url.replace("://", f"://acme:{tokens['acme']}@") + f"/{self.name}.git"
        repo.git("push", "-q", self._remote, "main")
        self._is_open = False
        self.resolves = tuple(map(int, self.api("GET", "/version")["version"].split(".")[:2])) >= (1, 26)

    def api(self, method, path, data=None, login="acme"):
        with closing(httpx.Client(trust_env=False, timeout=60)) as client:
            headers = {"Authorization": f"token {self.tokens[login]}"}
            response = client.request(method, f"{self.url}/api/v1{path}", json=data, headers=headers)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def call(self, method, path, data=None, login="acme"):
        return self.api(method, f"/repos/{self.name}/{path}", data, login)

    def push(self, files, force=False):
        self.repo.git("checkout", "-q", *(["-B", "feature", "main"] if force or not self._is_open else ["feature"]))
        head = self.repo.commit(files)
        self.repo.git("push", "-q", "--force", self._remote, "feature")
        if not self._is_open:
            until(lambda: not self.api("GET", f"/repos/{self.name}")["empty"])
            self.call("POST", "pulls", {"title": "Faster totals", "head": "feature", "base": "main"})
            self._is_open = True
        until(lambda: head in self.repo.git("ls-remote", self._remote, "refs/pull/1/head"))
        return head

    def _inline(self):
        reviews, page = [], 1
        while more := self.call("GET", f"pulls/1/reviews?page={page}&limit=2"):
            reviews, page = reviews + more, page + 1
        found = [each for review in reviews for each in self.call("GET", f"pulls/1/reviews/{review['id']}/comments")]
        return sorted((each for each in found if each["user"]["login"] == "reviewer"), key=lambda each: each["id"])

    @property
    def threads(self):
        return [
            Thread(
                each["body"],
                each["path"],
                "new" if each["position"] else "old",
                each["position"] or each["original_position"],
                bool(each["resolver"]),
            )
            for each in self._inline()
        ]

    @property
    def summary(self):
        (only,) = [each for each in self.call("GET", "issues/1/comments") if each["user"]["login"] == "reviewer"]
        return only["body"]

    def say(self, body, login):
        self.call("POST", "issues/1/comments", {"body": body}, login)

    def reply(self, index, body, login):
        thread = self.threads[index]
        comment = {"path": thread.path, f"{thread.side}_position": thread.line, "body": body}
        self.call("POST", "pulls/1/reviews", {"event": "COMMENT", "comments": [comment]}, login)
