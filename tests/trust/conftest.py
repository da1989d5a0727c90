import pytest

from tests.support.panel import BEFORE, script


@pytest.fixture(autouse=True)
def _no_keys_from_other_tests(monkeypatch):
    monkeypatch.setattr("ensemble.repo.secrets.mask._registered", set())


@pytest.fixture
def shop(repo, server):
    """A repository with one commit, and a panel that finds nothing."""
    repo.commit({"cart.py": BEFORE})
    script(server, {"findings": []})
    return repo
