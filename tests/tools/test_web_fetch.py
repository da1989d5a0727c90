"""Name resolution is always stubbed, and so is the transport except towards the test's own server."""

import asyncio
import socket
from ipaddress import ip_address
from types import SimpleNamespace

import httpx
import pytest

from ensemble import limits
from ensemble.tools import download
from tests.support.toolset import hands

PUBLIC = "93.184.216.34"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The answers that each name gives in turn; the last one repeats."""
    answers = {"site.test": [[PUBLIC]], "other.test": [[PUBLIC]], "inner.test": [["10.0.0.1"]]}

    def resolve(host, *_, **__):
        if host not in answers:
            raise socket.gaierror(socket.EAI_NONAME, "Name not known")
        addresses = answers[host].pop(0) if len(answers[host]) > 1 else answers[host][0]
        return [(0, 0, 0, "", (address, 0)) for address in addresses]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return answers


@pytest.fixture
def web(monkeypatch):
    web = SimpleNamespace(requests=[], body=b"hello", type="text/plain")

    def respond(request):
        web.requests.append(request)
        if "to" in request.url.params:
            return httpx.Response(
                302, headers={"location": request.url.params["to"] or str(request.url.raw_path, "ascii")}
            )
        return httpx.Response(200, headers={"content-type": web.type}, stream=httpx.ByteStream(web.body))

    monkeypatch.setattr(httpx, "AsyncHTTPTransport", lambda: httpx.MockTransport(respond))
    return web


async def fetch(root, url, offset=0, **grant):
    async with hands(root, **grant) as use:
        return await use("web-fetch", url=url, offset=offset)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
async def test_private_addresses_are_refused(tmp_path, names, web, address):
    names["site.test"] = [[PUBLIC, address]]
    assert "private" in await fetch(tmp_path, "http://site.test/")
    assert not web.requests


async def test_the_checked_address_is_the_one_used(tmp_path, names, web):
    names["site.test"] = [[PUBLIC], ["127.0.0.1"]]
    assert "hello" in await fetch(tmp_path, "https://site.test:8443/a")
    [request] = web.requests
    assert (request.url.host, request.headers["host"]) == (PUBLIC, "site.test:8443")
    assert request.extensions["sni_hostname"] == "site.test"


@pytest.mark.parametrize(
    ("target", "said"),
    [("/b", "hello"), ("http://inner.test/", "private"), ("file:///a", "http://"), ("", "too many redirects")],
)
async def test_every_redirect_is_checked(tmp_path, web, target, said):
    assert said in await fetch(tmp_path, f"http://site.test/?to={target}")
    assert {request.headers["host"] for request in web.requests} == {"site.test"}


@pytest.mark.parametrize(
    "grant", [{"allowed": ["web-fetch(domain:site.test)"]}, {"denied": ["web-fetch(domain:other.test)"]}]
)
async def test_a_domain_never_widens(tmp_path, web, grant):
    assert "hello" in await fetch(tmp_path, "http://SITE.test/", **grant)
    for rest in ("other.test./", "site.test@other.test/", "site.test.other.test/", "site.test/?to=http://other.test/"):
        assert (await fetch(tmp_path, f"http://{rest}", **grant)).startswith("Denied")


@pytest.mark.parametrize("url", ["site.test", "http://", "http://a:b", "http://nowhere.test", "http://site.test:99999"])
async def test_a_bad_address_is_a_message(tmp_path, web, url):
    assert (await fetch(tmp_path, url)).startswith(("Denied", "Error"))


async def test_html_becomes_text_in_pages(tmp_path, web):
    web.type, web.body = "text/html", b"<style>p{}</style><h1>A &amp; B</h1><p>" + b"x" * 40_000 + b"<b>end</b>"
    first = await fetch(tmp_path, "http://site.test/")
    assert ">\n# A & B\n\nxxx" in first and len(first) <= limits.TOOL_OUTPUT_CHARS
    assert "xend\n" in await fetch(tmp_path, "http://site.test/", int(first.rpartition("offset=")[2].rstrip(".]")))


@pytest.mark.parametrize(("chunk", "said"), [(b"x" * 500, "download limit"), (b"", "Timed out")])
async def test_an_endless_or_stalled_download_is_ended(tmp_path, names, monkeypatch, chunk, said):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + chunk * 10)
        await reader.read()
        writer.close()

    names["site.test"] = [["127.0.0.1"]]
    monkeypatch.setattr(download, "is_public", lambda address: address == ip_address("127.0.0.1"))
    monkeypatch.setattr(limits, "FETCH_BYTES", 1000)
    monkeypatch.setattr(limits, "FETCH_SECONDS", 30 if chunk else 0.5)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        assert said in await fetch(tmp_path, f"http://site.test:{server.sockets[0].getsockname()[1]}/")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"<svg><text>drawn</text></svg><a href='/b'>a_b</a>", ">\n[a_b](/b)\n"),
        (b"<li>item" * 2000 + b"<li>last", "item\nlast"),
        (b"<p>password = <b>Zq8xK2mVw9pLr4Tn</b>", "password = [masked"),
    ],
    ids=["link", "unclosed tags", "secret"],
)
async def test_markup_hides_neither_text_nor_secrets(tmp_path, web, body, said):
    web.type, web.body = "text/html", body
    assert said in await fetch(tmp_path, "http://site.test/")
