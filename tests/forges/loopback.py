"""What the loopback forges share: pull request 7 over a real repository, paging, and git over HTTP."""

import gzip
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "loopback-forge-credential"
WRITER, READER = "ana", "outsider"
HEAD = "refs/pull/7/head"


class Thread(NamedTuple):
    """How a test sees one of the product's inline comments, on any forge."""

    body: str
    path: str
    side: str
    line: int
    resolved: bool


class RefusalError(Exception):
    def __init__(self, status, message, headers=None):
        self.reply = status, {"message": message}, headers or {}


class LoopbackForge(ThreadingHTTPServer):
    page_size = 30

    def __init__(self, repo):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repo = repo
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.title, self.body = "Faster totals", None
        self.login = "reviewer"
        self.serves_git = self.is_private = self.resolves = True
        self.listed_files = 3000
        self.requests = []
        self.before = lambda method, path: None
        """Hooks that may raise a RefusalError: before a request, and before each inline comment is stored."""
        self.before_storing = lambda comment: None
        self.alter_file = lambda file: file
        self._ids = count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def push(self, files, force=False):
        """A commit by the author, whose branch is in a fork: only HEAD leads to it. `force` starts from main."""
        continues = not force and self.repo.git("for-each-ref", HEAD)
        self.repo.git("checkout", "-q", "--detach", HEAD if continues else "main")
        head = self.repo.commit(files)
        self.repo.git("update-ref", HEAD, head)
        self.repo.git("checkout", "-q", "main")
        return head

    def page(self, items, path, query):
        size, page = min(int(query.get("per_page", self.page_size)), 100), int(query.get("page", 1))
        link = f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return 200, items[(page - 1) * size : page * size], {"Link": link} if page * size < len(items) else {}

    def changes(self):
        """Git's status letter, the path or paths, and the hunks of each changed file."""
        span = f"main...{HEAD}"
        names = self.repo.git("-c", "core.quotePath=false", "diff", "-M", "--name-status", span).splitlines()
        sections = re.split(r"(?m)^diff --git ", self.repo.git("diff", "-M", span))[1:]
        for (status, *paths), section in zip((name.split("\t") for name in names), sections, strict=True):
            yield status[0], paths, section[section.index("\n@@") + 1 : -1] if "\n@@" in section else ""

    def git(self, method, headers, data):
        if not self.serves_git:
            raise RefusalError(404, "Not Found")
        advertise = ["--advertise-refs"] if method == "GET" else []
        argv = ["git", "upload-pack", "--stateless-rpc", *advertise, self.repo.root]
        data = gzip.decompress(data) if headers["Content-Encoding"] == "gzip" else data
        env = {"GIT_PROTOCOL": headers["Git-Protocol"], "PATH": os.environ["PATH"]}
        kind = f"application/x-git-upload-pack-{'advertisement' if advertise else 'result'}"
        return 200, subprocess.run(argv, input=data, env=env, capture_output=True).stdout, {"Content-Type": kind}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def respond(self):
        try:
            status, payload, headers = self.route(self.rfile.read(int(self.headers["Content-Length"] or 0)))
        except RefusalError as refusal:
            status, payload, headers = refusal.reply
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def route(self, data):
        server, url = self.server, urlsplit(self.path)
        credential = self.headers["Authorization"] or self.headers["PRIVATE-TOKEN"]
        server.requests.append((self.command, url.path, credential))
        server.before(self.command, url.path)
        is_git = url.path.startswith(f"/{server.name}.git/")
        if credential and credential != (server.git_credential if is_git else server.api_credential):
            raise RefusalError(401, f"Bad credentials: {credential}")
        if server.is_private and not credential:
            raise RefusalError(404, "Not Found")
        if is_git:
            return server.git(self.command, self.headers, data)
        return server.answer(self.command, url.path, dict(parse_qsl(url.query)), json.loads(data or "{}"))

    do_GET = do_POST = do_PATCH = do_PUT = respond
