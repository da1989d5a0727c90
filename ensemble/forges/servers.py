"""The servers that the environment names. Each token belongs to one of them, and is sent to no other."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from ensemble.errors import UsageError
from ensemble.repo.secrets.mask import register_secret

Kind = Literal["GitHub", "GitLab", "Gitea"]
"""Forgejo has Gitea's API."""

GITHUB, GITLAB = "https://github.com", "https://gitlab.com"
URL_VARIABLES: dict[Kind, str] = {"GitHub": "GITHUB_API_URL", "GitLab": "GITLAB_URL", "Gitea": "GITEA_URL"}
_API_PATHS: dict[Kind, str] = {"GitHub": "api/v3", "GitLab": "api/v4", "Gitea": "api/v1"}
_GITHUB_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")


@dataclass(frozen=True)
class Server:
    kind: Kind
    site: str
    api: str
    token_variables: tuple[str, ...] = ()
    """Empty for a server that the environment does not name."""

    @staticmethod
    def at(kind: Kind, site: str, token_variables: tuple[str, ...] = ()) -> "Server":
        hosted = kind == "GitHub" and (site == GITHUB or site.endswith(".ghe.com"))
        api = site.replace("://", "://api.") if hosted else f"{site}/{_API_PATHS[kind]}"
        return Server(kind, site, api, token_variables)

    def token(self) -> str | None:
        if not (name := next(filter(setting, self.token_variables), None)):
            return None
        register_secret(token := setting(name))
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError(f"{name} holds a space or another character that no token has. Set it again.")
        return token

    @property
    def token_advice(self) -> str:
        if self.token_variables:
            return f"Set {' or '.join(self.token_variables)}."
        address = f"{URL_VARIABLES[self.kind]}={self.api if self.kind == 'GitHub' else self.site}"
        advice = f"If you trust {self.site}, set {address}, and {self.kind.upper()}_TOKEN to a token for it."
        guessed = self.kind == "GitHub" and self.site != GITHUB
        return advice + (" If it is GitLab, Gitea or Forgejo, set GITLAB_URL or GITEA_URL instead." if guessed else "")


def configured(kind: Kind) -> list[Server]:
    if kind == "GitHub":
        return [_github()]
    if kind == "GitLab":
        site = _site_in("GITLAB_URL", "GITLAB_HOST", "CI_SERVER_URL") or GITLAB
        return [Server.at(kind, site, ("GITLAB_TOKEN",))]
    servers = [
        Server.at(kind, site, (f"{name}_TOKEN",))
        for name in ("GITEA", "FORGEJO")
        if (site := _site_in(f"{name}_URL", f"{name}_SERVER_URL"))
    ]
    if in_gitea_actions() and (site := url_in("GITHUB_SERVER_URL")):
        taken = {name for each in servers if each.site != site for name in each.token_variables}
        names = [name for name in ("GITEA_TOKEN", "FORGEJO_TOKEN", *_GITHUB_TOKENS) if name not in taken]
        servers.insert(0, Server.at(kind, site, tuple(names)))
    return servers


def serving(kind: Kind, site: str) -> Server:
    """The server at this web address, with a token only if the environment names it."""
    for server in configured(kind):
        # An API address in none of GitHub's usual forms is taken for a gateway to github.com.
        gateway = server.api != Server.at(kind, server.site).api and not url_in("GITHUB_SERVER_URL")
        if site == server.site or (gateway and site == GITHUB):
            return server
    return Server.at(kind, site)


def in_gitea_actions() -> bool:
    """Their runners describe their own server in GitHub's variables."""
    return "true" in (setting("GITEA_ACTIONS"), setting("FORGEJO_ACTIONS"))


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def url_in(variable: str) -> str:
    url = setting(variable).rstrip("/")
    url = f"https://{url}" if url and "://" not in url else url
    if not (match := re.fullmatch(r"(https?://[\w.-]+(?::\d{1,5})?)(/[\w./-]*)?|", url, re.ASCII | re.IGNORECASE)):
        raise UsageError(f"{variable} is not a plain URL. Write it as https://HOST or https://HOST/PATH.")
    return (match[1] or "").lower() + (match[2] or "")


def _site_in(*variables: str) -> str:
    return re.sub(r"/api/v\d$", "", next(filter(None, map(url_in, variables)), ""))


def _github() -> Server:
    site, api = url_in("GITHUB_SERVER_URL"), url_in("GITHUB_API_URL")
    if not api:
        return Server.at("GitHub", site or GITHUB, _GITHUB_TOKENS)
    origin = "/".join(api.split("/")[:3])
    site = site or (origin if api.endswith("/api/v3") else origin.replace("://api.", "://"))
    return Server("GitHub", site, api, _GITHUB_TOKENS)
