"""Company networks: a private certificate authority, a SOCKS proxy, and the extras for cloud providers."""

import os
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from ensemble.config import Settings
from ensemble.errors import ModelError
from ensemble.models.catalogue import resolve_model, unavailable
from ensemble.models.failures import translated
from tests.support.runs import finished
from tests.support.server import Server, provider_variables

MODELS = ["openai/alpha", "anthropic/beta", "gemini/gamma"]
DOCTOR = ["doctor", "--live", *(word for model in MODELS for word in ("-m", model))]


@pytest.fixture(autouse=True)
def plain_network(monkeypatch, repo):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith("SSL_"):
            monkeypatch.delenv(name)


@pytest.fixture
def private_server(tmp_path, monkeypatch):
    """The loopback server behind a certificate that nobody trusts. Gives a folder in the form of a system's store."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    (store := tmp_path / "store").mkdir()
    key, certificate = tmp_path / "key.pem", store / "company.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=Company -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    subprocess.run(["openssl", "rehash", store], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Server()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    for name, value in provider_variables(url := server.url.replace("http:", "https:")).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GITHUB_API_URL", url)
    with server:
        yield store


def test_the_systems_store_is_trusted_and_an_unknown_authority_is_named(private_server, monkeypatch):
    refused = " ".join(finished(*DOCTOR).stdout.split())
    assert refused.count("name its PEM file in SSL_CERT_FILE") == len(MODELS), refused
    monkeypatch.setenv("SSL_CERT_DIR", str(private_server))  # where OpenSSL looks for the system's store
    assert (done := finished(*DOCTOR)).stdout.count("answered in") == len(MODELS), done.stdout


def test_the_python_api_trusts_the_systems_store_too(private_server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_DIR", str(private_server))
    monkeypatch.setenv("GITLAB_URL", site := os.environ["GITHUB_API_URL"])
    program = f"""
import ensemble
print([each.status for each in ensemble.ask_sync("@General hi", models={MODELS}, strategy="vote").members])
for path in ("shop/cart/pull/1", "shop/cart/-/merge_requests/1"):
    try:
        ensemble.review_sync(pr="{site}/" + path, models={MODELS})
    except Exception as error:
        print(error)
"""
    program = "from ensemble.forges import gitlab_api as api; api._RETRIES = 0" + program
    program = "from ensemble.forges import rest; rest._ATTEMPTS = 1; " + program
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert said.startswith("['ok', 'ok', 'ok']"), said
    assert said.count("with 501") == 2, said  # the server's answer to any GET


def test_a_forge_names_an_unknown_authority(private_server):
    address = f"{os.environ['GITHUB_API_URL']}/shop/cart/pull/1"
    assert "SSL_CERT_FILE" in finished("review", "--pr", address, "-m", MODELS[0]).stderr


class Socks(StreamRequestHandler):
    """A SOCKS 5 proxy that leads only to loopback."""

    rbufsize = 0

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        port = int.from_bytes(self.rfile.read(10)[8:])
        self.server.ports.append(port)
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)) as target:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {self.connection: target, target: self.connection}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def socks():
    with ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.ports, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_models_are_reached_through_a_socks_proxy(server, socks, monkeypatch, scheme):
    monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{socks.server_address[1]}")
    assert (done := finished(*DOCTOR)).stdout.count("answered in") == len(MODELS), done.stdout
    assert socks.ports == [server.server_port] * len(MODELS)


@pytest.mark.parametrize("path", ["pull/1", "-/merge_requests/1"])
def test_forges_are_reached_through_a_socks_proxy(server, socks, monkeypatch, path):
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{socks.server_address[1]}")
    monkeypatch.setenv("GITLAB_URL" if "merge" in path else "GITHUB_API_URL", server.url)
    monkeypatch.setattr(server.RequestHandlerClass, "do_GET", lambda self: self.send(404, {}), raising=False)
    done = finished("review", "--pr", f"{server.url}/shop/cart/{path}", "-m", MODELS[0])
    assert "with 404" in done.stderr and server.server_port in socks.ports


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("vertex_ai/gemini-x", "google.auth", "vertex"), ("bedrock/x", "boto3", "bedrock")]
)
def test_a_missing_extra_is_named_before_any_call(monkeypatch, name, module, extra):
    model = resolve_model(name, Settings())
    assert unavailable(model) is None
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in unavailable(model)


def test_another_missing_module_is_not_blamed_on_the_endpoint():
    with pytest.raises(ModelError, match=r"missing \(No module named 'vertexai'\)"):  # noqa: SIM117
        with translated(resolve_model("vertex_ai/openai/1", Settings())):
            raise ModuleNotFoundError("No module named 'vertexai'")
