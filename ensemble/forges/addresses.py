"""Works out which pull request `--pr` means, and on which server."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ensemble.errors import UsageError
from ensemble.forges.servers import GITHUB, GITLAB, Kind, Server, configured, in_gitea_actions, serving, setting
from ensemble.repo.git.command import repository_at

_PULL_PATHS: dict[Kind, str] = {"GitHub": "pull", "GitLab": "-/merge_requests", "Gitea": "pulls"}
_KINDS = {path.removeprefix("-/"): kind for kind, path in _PULL_PATHS.items()}
_GITEA_SITES = ("https://gitea.com", "https://codeberg.org")
_ORIGIN = r"(?P<scheme>https?://)?(?:[^/@]*@)?(?:www\.)?(?P<host>[\w.-]+(?::\d{1,5})?)"
_PATH = r"(?P<path>[\w-][\w.-]*(?:/(?!(?:\.\.?|-)(?:/|$))[\w.-]+?)+?)"
_FLAGS = re.ASCII | re.IGNORECASE
_PULL = r"(?P<word>pulls?|merge_requests)/(?P<number>\d{1,10})"
_PULL_URL = re.compile(rf"{_ORIGIN}/{_PATH}/(?:-/)?{_PULL}(?:[/?#.].*)?", _FLAGS)
_SSH_ORIGIN = r"(?:ssh://|git://)?(?:[^/@]*@)?(?:(?:alt)?ssh\.)?(?P<ssh_host>[\w.-]+)(?::\d+/|:/?|/)"
_REMOTE_URL = re.compile(rf"(?:(?=https?://){_ORIGIN}/|{_SSH_ORIGIN}){_PATH}(?:\.git)?/?", _FLAGS)


@dataclass(frozen=True)
class Address:
    server: Server
    repository: str
    number: int

    @property
    def url(self) -> str:
        return f"{self.server.site}/{self.repository}/{_PULL_PATHS[self.server.kind]}/{self.number}"


def find_address(given: str, root: Path) -> Address:
    """From a URL, or from a number and the CI job's variables or the project at `root`."""
    if match := _PULL_URL.fullmatch(given.strip()):
        return Address(*_split(_KINDS[match["word"].lower()], _origin(match), match["path"]), int(match["number"]))
    if not (number := re.fullmatch(r"[#!]?([0-9]{1,10})", given.strip())):
        raise UsageError(
            "--pr takes a number, or a URL that ends in /pull/7 (GitHub), /-/merge_requests/7 (GitLab)"
            " or /pulls/7 (Gitea, Forgejo)."
        )
    return Address(*(_from_variables() or _from_remote(root)), int(number[1]))


def _split(kind: Kind, origin: str, path: str) -> tuple[Server, str]:
    """The server and the repository. A server may be installed under a path, and GitLab's groups nest."""
    if kind != "GitLab":
        *prefix, owner, name = path.split("/")
        return serving(kind, "/".join([origin, *prefix])), f"{owner}/{name}"
    url, (server,) = f"{origin}/{path}", configured(kind)
    if url.startswith(f"{server.site}/"):
        return server, url.removeprefix(f"{server.site}/")
    return Server.at(kind, origin), path


def _from_variables() -> tuple[Server, str] | None:
    variables: dict[str, Kind] = {
        "GITHUB_REPOSITORY": "Gitea" if in_gitea_actions() else "GitHub",
        "CI_MERGE_REQUEST_PROJECT_PATH": "GitLab",  # the target, also in a fork's pipeline
        "CI_PROJECT_PATH": "GitLab",
    }
    for variable, kind in variables.items():
        if (named := setting(variable)) and (servers := configured(kind)):
            if not re.fullmatch(_PATH, named, _FLAGS):
                raise UsageError(f"{variable} does not name a repository. Write it as OWNER/REPO.")
            return servers[0], named
    return None


def _from_remote(root: Path) -> tuple[Server, str]:
    git = repository_at(root)
    lines = git.line("config", "--get-regexp", r"^remote\..*\.url$").split("\n") if git else []
    urls = {key.removeprefix("remote.").removesuffix(".url"): url for key, _, url in (x.partition(" ") for x in lines)}
    # In the clone of a fork, pull requests live upstream.
    for name in ("upstream", "origin", *urls):
        url = urls.get(name, "")
        if ":" in url and (match := _REMOTE_URL.fullmatch(url)):
            return _hosting(_origin(match), match["path"], (match["ssh_host"] or "").lower())
    raise UsageError(f"{root} has no remote on GitHub, GitLab or Gitea. Pass the pull request's URL.")


def _hosting(origin: str, path: str, ssh_host: str) -> tuple[Server, str]:
    """A remote does not say what its server runs: the environment decides, then the host's name and the path."""
    for server in [*configured("GitLab"), *configured("Gitea")]:
        if ssh_host and ssh_host == urlsplit(server.site).hostname:
            return server, path
        if f"{origin}/{path}".startswith(f"{server.site}/"):
            return _split(server.kind, origin, path)
    is_alias = ssh_host and ("." not in ssh_host or ".com-" in ssh_host)
    if origin in _GITEA_SITES:
        return _split("Gitea", origin, path)
    if "gitlab" in origin or path.count("/") > 1:
        return (configured("GitLab")[0], path) if is_alias else _split("GitLab", origin, path)
    return (configured("GitHub")[0], path) if is_alias or setting("GITHUB_API_URL") else _split("GitHub", origin, path)


def _origin(match: re.Match[str]) -> str:
    host = (match["host"] or match["ssh_host"]).lower()
    hosted = f"https://{host}" in (GITHUB, GITLAB, *_GITEA_SITES)
    return f"https://{host}" if hosted else f"{match['scheme'] or 'https://'}{host}".lower()
