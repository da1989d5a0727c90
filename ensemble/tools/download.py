"""Downloading from public addresses only."""

import asyncio
import socket
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx

from ensemble import limits
from ensemble.common.processes import NON_ASCII
from ensemble.tools.context import RefusalError
from ensemble.tools.grants import Grant, patterns

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


@dataclass(frozen=True)
class Page:
    body: bytes
    content_type: str
    cut: bool


async def download(address: str, grant: Grant) -> Page:
    """Download a page, checking every redirect like the first address. Raises RefusalError."""
    try:
        url = httpx.URL(address)
        async with asyncio.timeout(limits.FETCH_SECONDS):
            for _ in range(limits.FETCH_REDIRECTS + 1):
                _check(url, grant)
                found = await _get(url, await _public_addresses(url.raw_host.decode("ascii")))
                if isinstance(found, Page):
                    return found
                url = url.join(found)
    except TimeoutError as error:
        raise RefusalError("timed_out", seconds=limits.FETCH_SECONDS) from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise RefusalError("failed", cause=str(error) or type(error).__name__) from error
    raise RefusalError("too_many_redirects")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
    return is_public(inner) if inner else address.is_global and address in _GLOBAL_UNICAST


def _check(url: httpx.URL, grant: Grant) -> None:
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) not in range(2**16):
        raise RefusalError("not_http")
    host = url.raw_host.decode("ascii").lower().rstrip(".")
    allowed, denied = (_domains(entries) for entries in (grant.allowed, grant.denied))
    denied += [f"*.{domain}" for domain in denied]
    if any(fnmatchcase(host, domain) for domain in denied) or not any(fnmatchcase(host, d) for d in allowed):
        raise RefusalError("not_granted", tool="web-fetch", target=host, allowed=allowed)


def _domains(entries: tuple[str, ...]) -> list[str]:
    return [pattern.lower().removeprefix("domain:").strip() for pattern in patterns(entries, "web-fetch")]


async def _public_addresses(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if not all(is_public(ip_address(address)) for address in addresses):
        raise RefusalError("private_address", host=host)
    return addresses


async def _get(url: httpx.URL, addresses: list[str]) -> Page | str:
    """Return the page or its redirect. It connects to a checked address, so DNS cannot swap in another."""
    request = httpx.Request(
        "GET",
        url.copy_with(host=addresses[0]),
        # Uncompressed, so that the size limit is also a limit on memory.
        headers={"Host": url.netloc.decode("ascii"), "Accept-Encoding": "identity", "User-Agent": "ensemble"},
        extensions={"sni_hostname": url.raw_host.decode("ascii")},
    )
    try:
        # A bare transport has no proxy, cookies or .netrc.
        async with await asyncio.to_thread(httpx.AsyncHTTPTransport) as transport:
            return await _receive(await transport.handle_async_request(request))
    except httpx.ConnectError:
        if len(addresses) == 1:
            raise
        return await _get(url, addresses[1:])


async def _receive(response: httpx.Response) -> Page | str:
    if response.has_redirect_location:
        return str(response.headers["location"])
    if not response.is_success:
        raise RefusalError("failed", cause=f"HTTP {response.status_code}")
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > limits.FETCH_BYTES:
            break
    content_type = response.headers.get("content-type", "").lower()
    cut = len(body) > limits.FETCH_BYTES
    return Page(bytes(body[: limits.FETCH_BYTES].rstrip(NON_ASCII) if cut else body), content_type, cut)
