"""Calls to GitHub's REST API, with its rules for paging, redirects and rate limits. They reach no other host."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Any

import httpx

from ensemble import limits
from ensemble.forges.addresses import Server
from ensemble.forges.forge import ForgeError, RejectedError
from ensemble.repo.secrets.mask import mask
from ensemble.reports.text import one_line

PAUSE_SECONDS = 1.0
"""GitHub asks for this much between two writes."""
_ATTEMPTS = 4
_SECONDARY_LIMIT_SECONDS = 60
_ADVICE = {
    401: "The token is wrong or has expired.",
    403: "The token needs to read contents and, to post, to write pull requests.",
    404: "Check the number and the repository, and that the token may read it.",
}


class Rest:
    def __init__(self, server: Server) -> None:
        self.server, self.token = server, server.token()
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        headers |= {"User-Agent": "ensemble-engine"} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        self._client = httpx.Client(base_url=server.api, headers=headers, timeout=limits.FORGE_SECONDS)
        self._last_write = float("-inf")

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: str | int) -> Any:
        return self._call("GET", path, params=query).json()

    def pages(self, path: str) -> Iterator[Any]:
        """The Link header only says whether there is more; the address in it is not used."""
        for page in range(1, limits.FORGE_PAGES + 1):
            response = self._call("GET", path, params={"per_page": 100, "page": page})
            yield from response.json()
            if "next" not in response.links:
                return
        raise ForgeError(f"{path} has more than the limit of {limits.FORGE_PAGES} pages. Open a new pull request.")

    def write(self, method: str, path: str, payload: dict[str, Any]) -> Any:
        time.sleep(max(0, self._last_write + PAUSE_SECONDS - time.monotonic()))
        try:
            return self._call(method, path, json=payload).json()
        finally:
            self._last_write = time.monotonic()

    def _call(self, method: str, path: str, **content: Any) -> httpx.Response:
        for attempt in count(1):
            try:
                response = self._send(self._client.build_request(method, path, **content))
            except httpx.HTTPError as cause:
                error = ForgeError(f"No answer from {self.server.api}: {mask(repr(cause))}. Check the connection.")
                wait = None
            else:
                if response.is_success and "json" in response.headers.get("content-type", ""):
                    break
                wait = _rate_limit_wait(response, attempt)
                error = self._error(response, wait)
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

    def _error(self, response: httpx.Response, wait: float | None) -> ForgeError:
        status, request = response.status_code, response.request
        if wait is not None:
            advice = f"Its rate limit is reached: try again in {wait:.0f} s."
        elif status < 400:
            advice = "That is not the API, or it redirects to another host. Check GITHUB_API_URL."
        else:
            advice = _ADVICE.get(status, "")
        if not self.token and status in (401, 403, 404, 429):
            advice += f" No token was sent. {self.server.token_advice}"
        message = f"{self.server.api} answered {request.method} {request.url.path} with {status}{_reason(response)}."
        return (RejectedError if status == 422 and wait is None else ForgeError)(f"{message} {advice}".strip(), status)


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
        details = [each.get("message", each) if isinstance(each, dict) else each for each in answer.get("errors", [])]
        return f" ({one_line(mask('; '.join(map(str, [answer['message'], *details]))))[:400]})"
    except (ValueError, KeyError, TypeError, AttributeError):
        return ""
