"""Calls to the REST API of GitHub or Gitea, with paging, redirects and rate limits. They reach no other host."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Any

import httpx

from ensemble import limits
from ensemble.common.network import trusting_the_system
from ensemble.forges.failures import refusal, silence
from ensemble.forges.forge import ForgeError
from ensemble.forges.servers import Server

PAUSE_SECONDS = 1.0
"""GitHub asks for this much between two writes."""
_ATTEMPTS = 4
_SECONDARY_LIMIT_SECONDS = 60


class Rest:
    def __init__(self, server: Server, headers: dict[str, str]) -> None:
        self.server, token = server, server.token()
        headers = headers | {"User-Agent": "ensemble-engine"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._client = httpx.Client(
            base_url=server.api, headers=headers, timeout=limits.FORGE_SECONDS, verify=trusting_the_system()
        )
        self._last_write = float("-inf")

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: str | int) -> Any:
        return self._call("GET", path, params=query).json()

    def download(self, path: str) -> bytes:
        return self._call("GET", path, content_type="text/plain").content

    def pages(self, path: str) -> Iterator[Any]:
        """The headers only say whether there is more; the address in them is not used."""
        size = {"per_page": 100} if self.server.kind == "GitHub" else {"limit": 50}
        seen = 0
        for page in range(1, limits.FORGE_PAGES + 1):
            response = self._call("GET", path, params={**size, "page": page})
            yield from (items := response.json())
            seen += len(items)
            # Some of Gitea's lists have no Link header.
            if not items or ("next" not in response.links and seen >= int(response.headers.get("x-total-count", 0))):
                return
        raise ForgeError(f"{path} has more than the limit of {limits.FORGE_PAGES} pages. Open a new pull request.")

    def write(self, method: str, path: str, payload: dict[str, Any] | None = None) -> Any:
        if self.server.kind == "GitHub":
            time.sleep(max(0, self._last_write + PAUSE_SECONDS - time.monotonic()))
        try:
            response = self._call(method, path, json=payload)
            return response.json() if response.content else None
        finally:
            self._last_write = time.monotonic()

    def _call(self, method: str, path: str, content_type: str = "json", **content: Any) -> httpx.Response:
        for attempt in count(1):
            try:
                response = self._send(self._client.build_request(method, path, **content))
            except httpx.HTTPError as cause:
                error, wait = silence(self.server, cause), None
            else:
                status = response.status_code
                if status == 204 or (response.is_success and content_type in response.headers.get("content-type", "")):
                    break
                wait = _rate_limit_wait(response, attempt)
                error = refusal(self.server, f"{method} {response.url.path}", status, _reason(response), wait)
            # A POST that broke off may have been carried out, so it is never sent twice.
            if wait is None and method != "POST" and (error.status or 500) >= 500:
                wait = PAUSE_SECONDS * attempt
            if wait is None or wait > limits.FORGE_WAIT_SECONDS or attempt == _ATTEMPTS:
                raise error
            time.sleep(wait)
        return response

    def _send(self, request: httpx.Request) -> httpx.Response:
        """A renamed repository redirects. httpx would go to any host, and turn a POST into a GET."""
        for _ in range(limits.FETCH_REDIRECTS):
            response = self._client.send(request)
            target = response.next_request.url if response.next_request else None
            if target is None or (target.scheme, target.netloc) != (request.url.scheme, request.url.netloc):
                break
            request = httpx.Request(request.method, target, headers=request.headers, content=request.content)
        return response


def _rate_limit_wait(response: httpx.Response, attempt: int) -> float | None:
    """None unless the request was turned away by a rate limit."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return float(seconds)
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(0, float(reset) - time.time()) + PAUSE_SECONDS
    limited = response.status_code == 429 or "rate limit" in response.text.lower()
    return _SECONDARY_LIMIT_SECONDS * 2.0 ** (attempt - 1) if limited else None


def _reason(response: httpx.Response) -> str:
    try:
        answer = response.json()
        errors = answer.get("errors") or []
        details = [each.get("message", each) if isinstance(each, dict) else each for each in errors]
        return "; ".join(map(str, [answer["message"], *details]))
    except (ValueError, KeyError, TypeError, AttributeError):
        return ""
