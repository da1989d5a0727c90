import pytest

from ensemble.errors import UsageError
from ensemble.forges.addresses import find_address


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "the-users-credential\n")


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/acme/shop.js/pull/7",
        " https://www.GitHub.com/acme/shop.js/pull/7/files?w=1#r2 ",
        "http://github.com/acme/shop.js/pull/7.diff",
        "github.com/acme/shop.js/pull/7",
        "https://me:password@github.com/acme/shop.js/pull/7",
    ],
)
def test_a_url_is_read_as_people_paste_it(url, tmp_path):
    address = find_address(url, tmp_path)
    assert address.url == "https://github.com/acme/shop.js/pull/7"
    assert (address.server.api, address.server.token()) == ("https://api.github.com", "the-users-credential")


@pytest.mark.parametrize(
    ("remote", "api"),
    [
        ("git@github.com:acme/shop.git", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/acme/shop", "https://api.github.com"),
        ("work:acme/shop.git", "https://api.github.com"),
        ("https://x:y@github.com/acme/shop/", "https://api.github.com"),
        ("https://git.example.invalid:8443/acme/shop.git", "https://git.example.invalid:8443/api/v3"),
        ("git@acme.ghe.com:acme/shop.git", "https://api.acme.ghe.com"),
    ],
)
def test_a_number_belongs_to_the_upstream_remote(repo, remote, api):
    repo.git("remote", "add", "origin", "https://github.com/me/fork.git")
    repo.git("remote", "add", "upstream", remote)
    address = find_address("#7", repo.root)
    assert (address.server.api, address.repository, address.number) == (api, "acme/shop", 7)
    assert bool(address.server.token()) == (api == "https://api.github.com")


@pytest.mark.parametrize(
    ("configured", "host", "gets_token"),
    [
        ("", "github.com.example.invalid", False),
        ("", "github.com@example.invalid", False),
        ("https://api.github.com", "github.com", True),
        ("https://GHE.example.invalid/api/v3/", "ghe.example.invalid", True),
        ("https://ghe.example.invalid/api/v3", "github.com", False),
        ("https://api.acme.ghe.com", "acme.ghe.com", True),
        ("https://api.acme.ghe.com", "github.com", False),
        ("https://gateway.example.invalid/github", "github.com", True),
    ],
)
def test_the_token_is_only_for_the_configured_server(configured, host, gets_token, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_API_URL", configured)
    address = find_address(f"https://{host}/acme/shop/pull/7", tmp_path)
    assert bool(address.server.token()) == gets_token
    assert find_address(address.url, tmp_path) == address


@pytest.mark.parametrize("given", ["", "main", "-7", "https://github.com/acme/../pull/7", "github.com/a/b/issues/7"])
def test_anything_else_is_refused(given, tmp_path):
    with pytest.raises(UsageError, match="a number, or a URL"):
        find_address(given, tmp_path)


def test_a_number_needs_a_repository(repo):
    repo.git("remote", "add", "origin", "/srv/acme/shop.git")
    with pytest.raises(UsageError, match="no remote on GitHub"):
        find_address("7", repo.root)


OTHERS = {
    "GITLAB_HOST": "code.example.invalid/lab",
    "GITLAB_TOKEN": "gitlab-credential",
    "GITEA_URL": "http://tea.example.invalid:3000/git/",
    "GITEA_TOKEN": "gitea-credential",
    "FORGEJO_URL": "https://codeberg.org",
    "FORGEJO_TOKEN": "forgejo-credential",
}


@pytest.mark.parametrize(
    ("given", "api", "repository", "owner"),
    [
        ("code.example.invalid/lab/a/b/c/-/merge_requests/7/diffs", "/lab/api/v4", "a/b/c", "gitlab"),
        ("http://code.example.invalid/lab/a/b/-/merge_requests/7", "invalid/api/v4", "lab/a/b", None),
        ("https://code.example.invalid/lab/a/b/pulls/7", "/lab/api/v1", "a/b", None),
        ("https://gitlab.com/a/b/merge_requests/7#note_1", "gitlab.com/api/v4", "a/b", None),
        ("http://tea.example.invalid:3000/git/a/b/pulls/7/files", ":3000/git/api/v1", "a/b", "gitea"),
        ("http://tea.example.invalid:3001/git/a/b/pulls/7", ":3001/git/api/v1", "a/b", None),
        ("https://codeberg.org/a/b/pulls/7", "codeberg.org/api/v1", "a/b", "forgejo"),
        ("git@code.example.invalid:a/b/c.git", "/lab/api/v4", "a/b/c", "gitlab"),
        ("https://code.example.invalid/lab/a/b.git", "/lab/api/v4", "a/b", "gitlab"),
        ("git@gitlab.com:a/b.git", "gitlab.com/api/v4", "a/b", None),
        ("ssh://git@tea.example.invalid:2222/a/b.git", ":3000/git/api/v1", "a/b", "gitea"),
        ("https://gitea.com/a/b.git", "gitea.com/api/v1", "a/b", None),
        ("git@github.com:gitlab/b.git", "api.github.com", "gitlab/b", "the-users"),
    ],
)
def test_each_token_goes_only_to_its_own_server(given, api, repository, owner, repo, monkeypatch):
    for name, value in OTHERS.items():
        monkeypatch.setenv(name, value)
    repo.git("remote", "add", "origin", given)
    address = find_address("!7" if given.endswith(".git") else given, repo.root)
    assert address.server.api.endswith(api) and (address.repository, address.number) == (repository, 7)
    assert address.server.token() == (owner and f"{owner}-credential")
    assert find_address(address.url, repo.root) == address


def test_gitea_actions_name_their_server_in_githubs_variables(monkeypatch, tmp_path):
    site = "https://tea.example.invalid"
    job = {"GITEA_ACTIONS": "true", "GITHUB_SERVER_URL": site, "GITHUB_API_URL": f"{site}/api/v1"}
    for name, value in (job | {"GITHUB_REPOSITORY": "a/b"}).items():
        monkeypatch.setenv(name, value)
    address = find_address("7", tmp_path)
    assert (address.url, address.server.token()) == (f"{site}/a/b/pulls/7", "the-users-credential")
    assert find_address("https://github.com/a/b/pull/7", tmp_path).server.token() is None
