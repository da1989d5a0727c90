import pytest

from ensemble.repo.secrets import known_keys
from tests.support.panel import BEFORE, script


@pytest.fixture(autouse=True)
def _no_keys_from_other_tests(monkeypatch):
    monkeypatch.setattr(known_keys, "registered", set())


@pytest.fixture
def shop(repo, server):
    """A repository with one commit, and a panel that finds nothing."""
    repo.commit({"cart.py": BEFORE})
    script(server, {"findings": []})
    return repo
