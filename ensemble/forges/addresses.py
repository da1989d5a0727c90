"""Works out which pull request `--pr` means, on which GitHub server, and whether the token may go there."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ensemble.errors import UsageError
from ensemble.repo.git.command import repository_at
from ensemble.repo.secrets.mask import register_secret

_GITHUB = "https://github.com"
_ORIGIN = r"(?P<scheme>https?://)?(?:[^/@]*@)?(?:www\.)?(?P<host>[\w.-]+(?::\d{1,5})?)"
_REPOSITORY = r"(?P<repository>[\w-][\w.-]*/(?!\.\.?(?:/|$))[\w.-]+?)"
_FLAGS = re.ASCII | re.IGNORECASE
_PULL_URL = re.compile(rf"{_ORIGIN}/{_REPOSITORY}/pull/(?P<number>\d{{1,10}})(?:[/?#.].*)?", _FLAGS)
_SSH_ORIGIN = r"(?:ssh://|git://)?(?:[^/@]*@)?(?:ssh\.)?(?P<ssh_host>[\w.-]+)(?::\d+/|:/?|/)"
_REMOTE_URL = re.compile(rf"(?:(?=https?://){_ORIGIN}/|{_SSH_ORIGIN}){_REPOSITORY}(?:\.git)?/?", _FLAGS)


@dataclass(frozen=True)
class Server:
    site: str
    api: str

    @staticmethod
    def at(site: str) -> "Server":
        hosted = site == _GITHUB or site.endswith(".ghe.com")
        return Server(site, site.replace("://", "://api.") if hosted else f"{site}/api/v3")

    @staticmethod
    def configured() -> "Server":
        """The server that the environment names. The token is sent to no other."""
        site, api = _url_in("GITHUB_SERVER_URL"), _url_in("GITHUB_API_URL")
        if not api:
            return Server.at(site or _GITHUB)
        origin = "/".join(api.split("/")[:3])
        return Server(site or (origin if api.endswith("/api/v3") else origin.replace("://api.", "://")), api)

    @staticmethod
    def serving(site: str) -> "Server":
        configured = Server.configured()
        # An API address in none of GitHub's usual forms is taken for a gateway to github.com.
        gateway = configured != Server.at(configured.site) and not _url_in("GITHUB_SERVER_URL")
        return configured if site == configured.site or (gateway and site == _GITHUB) else Server.at(site)

    def token(self) -> str | None:
        name = next((name for name in ("GH_TOKEN", "GITHUB_TOKEN") if os.environ.get(name, "").strip()), None)
        if name is None or self != Server.configured():
            return None
        token = os.environ[name].strip()
        register_secret(token)
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError(f"{name} holds a space or another character that no token has. Set it again.")
        return token

    @property
    def token_advice(self) -> str:
        if self == Server.configured():
            return "Set GITHUB_TOKEN or GH_TOKEN."
        return f"If you trust {self.site}, set GITHUB_API_URL={self.api}, and GITHUB_TOKEN to a token for it."


@dataclass(frozen=True)
class Address:
    server: Server
    repository: str
    number: int

    @property
    def url(self) -> str:
        return f"{self.server.site}/{self.repository}/pull/{self.number}"


def find_address(given: str, root: Path) -> Address:
    """From a URL, or from a number and the project at `root`."""
    if match := _PULL_URL.fullmatch(given.strip()):
        return Address(Server.serving(_site(match)), match["repository"], int(match["number"]))
    if not (number := re.fullmatch(r"#?([0-9]{1,10})", given.strip())):
        raise UsageError("--pr takes a number, or a URL such as https://github.com/OWNER/REPO/pull/7.")
    if not (named := os.environ.get("GITHUB_REPOSITORY", "").strip()):
        return Address(*_from_remote(root), int(number[1]))
    if not re.fullmatch(_REPOSITORY, named, _FLAGS):
        raise UsageError("GITHUB_REPOSITORY does not name a repository. Write it as OWNER/REPO.")
    return Address(Server.configured(), named, int(number[1]))


def _from_remote(root: Path) -> tuple[Server, str]:
    git = repository_at(root)
    lines = git.line("config", "--get-regexp", r"^remote\..*\.url$").split("\n") if git else []
    urls = {key.removeprefix("remote.").removesuffix(".url"): url for key, _, url in (x.partition(" ") for x in lines)}
    # In the clone of a fork, pull requests live upstream.
    for name in ("upstream", "origin", *urls):
        url = urls.get(name, "")
        if ":" in url and (match := _REMOTE_URL.fullmatch(url)):
            is_alias = match["ssh_host"] and ("." not in match["ssh_host"] or "github.com-" in match["ssh_host"])
            chosen = is_alias or _url_in("GITHUB_API_URL")
            return Server.configured() if chosen else Server.serving(_site(match)), match["repository"]
    raise UsageError(f"{root} has no remote on GitHub. Pass the pull request's URL, or set GITHUB_REPOSITORY.")


def _site(match: re.Match[str]) -> str:
    host = (match["host"] or match["ssh_host"]).lower()
    return _GITHUB if host == "github.com" else f"{match['scheme'] or 'https://'}{host}".lower()


def _url_in(variable: str) -> str:
    url = os.environ.get(variable, "").strip().rstrip("/")
    if not (match := re.fullmatch(r"(https?://[\w.-]+(?::\d{1,5})?)(/[\w./-]*)?|", url, _FLAGS)):
        raise UsageError(f"{variable} is not a plain URL. Write it as https://HOST or https://HOST/PATH.")
    return (match[1] or "").lower() + (match[2] or "")
