import shutil

import pytest

from ensemble.forges import rest
from tests.forges.gitea import Gitea, running
from tests.forges.github import GitHub
from tests.forges.gitlab import GitLab
from tests.forges.loopback import TOKEN
from tests.support.panel import AFTER, BEFORE
from tests.support.repository import Repository


@pytest.fixture
def origin(tmp_path, server, monkeypatch):
    """The repository on the forge. The product runs in an empty folder."""
    origin = Repository.create(tmp_path / "origin")
    origin.commit({"cart.py": BEFORE})
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setattr(rest, "PAUSE_SECONDS", 0)
    return origin


@pytest.fixture
def github(origin, monkeypatch):
    """An open pull request with a bug on line 2 of cart.py, with Actions' variables."""
    with GitHub(origin) as forge:
        forge.push({"cart.py": AFTER})
        monkeypatch.setenv("GITHUB_API_URL", f"{forge.url}/api/v3")
        monkeypatch.setenv("GITHUB_REPOSITORY", forge.name)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield forge


@pytest.fixture
def gitlab(origin, monkeypatch):
    """The same as a merge request, with GitLab CI's variables."""
    with GitLab(origin) as forge:
        forge.push({"cart.py": AFTER})
        monkeypatch.setenv("CI_SERVER_URL", forge.url)
        monkeypatch.setenv("CI_MERGE_REQUEST_PROJECT_PATH", forge.name)
        monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
        yield forge


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    if not shutil.which("gitea"):
        pytest.skip("gitea is not on PATH")
    with running(tmp_path_factory.mktemp("gitea")) as address_and_tokens:
        yield address_and_tokens


@pytest.fixture
def gitea(gitea_server, origin, monkeypatch):
    forge = Gitea(*gitea_server, origin)
    forge.push({"cart.py": AFTER})
    monkeypatch.setenv("GITEA_URL", forge.url)
    monkeypatch.setenv("GITEA_TOKEN", forge.tokens["reviewer"])
    return forge


@pytest.fixture(params=["github", "gitlab", "gitea"])
def forge(request):
    return request.getfixturevalue(request.param)
