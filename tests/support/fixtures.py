import pytest

from ensemble.models import retries
from tests.support.panel import small_change
from tests.support.repository import Repository
from tests.support.server import Server, provider_variables, refusing_url


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty git repository on branch main, as the working directory."""
    repository = Repository.create(tmp_path / "repo")
    monkeypatch.chdir(repository.root)
    return repository


@pytest.fixture
def change(repo):
    """An uncommitted bug in `repo`, for a review to find."""
    small_change(repo)


@pytest.fixture
def server(home, monkeypatch):
    """The loopback server, with every provider's variables pointing at it. Retries wait only for a Retry-After."""
    for name in ("BACKOFF", "RATE_BACKOFF"):
        monkeypatch.setattr(retries, name, lambda state: 0)
    with Server() as running:
        for name, value in provider_variables(running.url).items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def refused_url():
    """A base URL that refuses connections."""
    with refusing_url() as url:
        yield url
