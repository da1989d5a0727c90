"""Calls to GitLab's API through python-gitlab, within Ensemble's limits. They reach no other host."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import requests
from gitlab import Gitlab, GitlabError

from ensemble import limits
from ensemble.common.network import trusting_the_system
from ensemble.forges.failures import refusal, silence
from ensemble.forges.forge import ForgeError
from ensemble.forges.servers import Server

_PAGE_SIZE = 100
_RETRIES = 3


class GitLabApi:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._client = Gitlab(
            server.site,
            private_token=server.token(),
            timeout=limits.FORGE_SECONDS,
            user_agent="ensemble-engine",
            keep_base_url=True,
            session=_Session(server),
        )

    def close(self) -> None:
        self._client.session.close()

    def get(self, path: str, /, **query: object) -> Any:
        return self.call("GET", path, query_data=query).json()

    def pages(self, path: str, /, **query: object) -> list[Any]:
        most = limits.FORGE_PAGES * _PAGE_SIZE
        query |= {"per_page": _PAGE_SIZE}
        with self._errors(f"GET {path}"):
            found = self._client.http_list(
                path, query, iterator=True, max_retries=_RETRIES, retry_transient_errors=True
            )
            items = list(islice(found, most + 1))
        if len(items) > most:
            raise ForgeError(f"{path} has more than the limit of {limits.FORGE_PAGES} pages. Open a new merge request.")
        return items

    def call(self, method: str, path: str, **content: Any) -> requests.Response:
        """A POST that broke off may have been carried out, so it is never sent twice."""
        with self._errors(f"{method} {path}"):
            again = method != "POST"
            return self._client.http_request(
                method, path, max_retries=_RETRIES, retry_transient_errors=again, **content
            )

    @contextmanager
    def _errors(self, request: str) -> Iterator[None]:
        try:
            yield
        except GitlabError as error:
            raise refusal(self._server, request, error.response_code or 200, str(error.error_message)) from error
        except requests.RequestException as error:
            raise silence(self._server, error) from error


class _Session(requests.Session):
    """python-gitlab would follow a redirect or a page's link to any host, and wait as long as it is told to."""

    def __init__(self, server: Server) -> None:
        super().__init__()
        self._server = server
        self.max_redirects = limits.FETCH_REDIRECTS
        self.mount("https://", adapter := requests.adapters.HTTPAdapter())
        adapter.poolmanager.connection_pool_kw["ssl_context"] = trusting_the_system()

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        url, site = urlsplit(request.url or ""), urlsplit(self._server.site)
        if (url.scheme, url.netloc) != (site.scheme, site.netloc):
            raise ForgeError(f"{self._server.api} leads to another host, {url.hostname}. Check GITLAB_URL.")
        response = super().send(request, **options)
        headers = response.headers
        if response.status_code == 429 or response.status_code >= 500:
            wait = float(headers.get("Retry-After") or float(headers.get("RateLimit-Reset", 0)) - time.time())
            if wait > limits.FORGE_WAIT_SECONDS:
                raise refusal(self._server, f"{request.method} {url.path}", response.status_code, "", wait)
        return response
