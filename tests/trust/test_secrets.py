"""Secrets stay on the machine, and keys stay out of logs, the store and reports."""

import io
import json
import logging
import sys

import pytest

from ensemble.config import PROJECT_CONFIG
from ensemble.repo.secrets.markers import without_tags
from ensemble.repo.secrets.mask import mask
from ensemble.reports import FORMATS
from tests.support.panel import AFTER, SEATS, finding, run_cli, run_json, script
from tests.support.replies import status
from tests.support.runs import write_agent
from tests.trust.watching import review, sent, stored, using

TOKEN = "ghp_" + "a1B2" * 9
KEY = "odd.shape-7f3a.of-key"
PRIVATE = "plain words that no pattern knows"


@pytest.fixture(params=["vendor", "user", "project"])
def key(request, shop, home, monkeypatch):
    """The key of openai/alpha: in the usual variable, or in one whose name only a config gives away."""
    monkeypatch.setenv("OPENAI_API_KEY" if request.param == "vendor" else "OFFICE", KEY)
    config = "model_settings: {openai/alpha: {api_key_env: OFFICE}}"
    if request.param == "user":
        (home / "config.yaml").write_text(config)
    if request.param == "project":
        shop.commit({PROJECT_CONFIG: config})
        run_cli("trust", "--yes")
    return KEY


@pytest.fixture
def log(caplog, monkeypatch):
    """All that an application's root logger gets. caplog would also listen to litellm's, which we cut off."""
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(lines := io.StringIO())])
    return lines


def test_a_key_goes_only_into_the_header(key, shop, server, home, log):
    shop.commit({"notes.txt": f"use {key}\n", "AGENTS.md": f"Log in with {key}"})
    shop.git("checkout", "-q", "-b", "feature")
    shop.commit({"cart.py": f"{AFTER}login({key!r})\n"}, f"Use {key}")
    echo = using(
        ("read", {"path": "notes.txt"}), ("grep", {"pattern": "use"}), then={"findings": [finding(detail=key)]}
    )
    script(server, {"alpha": echo, "beta": echo, "gamma": status(400, f"Bad request near {key}")})
    first = run_cli(f"@Reviewer is {key} safe?", *SEATS)
    shown = [first, *(run_cli("runs", "show", "last", "--format", format) for format in FORMATS if format != "tasks")]
    assert first.exit_code == 1 and all("first price" in done.stdout for done in shown)
    assert f"Bearer {key}" in [request.headers["authorization"] for request in server.requests]
    places = {"sent": sent(server), "stored": stored(home), "logged": log.getvalue()}
    places["shown"] = "".join(done.output for done in shown)
    assert all(places.values())
    assert [place for place, text in places.items() if key in text] == []


def test_commands_and_hooks_get_no_key(key, server, home, tmp_path):
    (tmp_path / "dump.py").write_text("import os, sys\nopen(sys.argv[1], 'w').write(repr(os.environ))")
    dump = f"{sys.executable} {tmp_path}/dump.py {tmp_path}"
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": f"{dump}/hook"}]}]}
    write_agent(home, "coder", "tools: bash", f"hooks: {json.dumps(hooks)}")
    script(server, using(("bash", {"command": f"{dump}/command"}), then="Done."))
    assert run_cli("@coder run", "--allow-shell", "-m", "openai/alpha").exit_code == 0
    for seen in ((tmp_path / name).read_text() for name in ("hook", "command")):
        assert "PATH" in seen and key not in seen


def test_answers_made_elsewhere_bring_no_key_along(key, server, home, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps({"findings": [finding(detail=f"It uses {key}")]}))
    done = run_cli("merge", "review", tmp_path / "a.json", tmp_path / "b.json", "--arbiter", "openai/alpha")
    assert done.exit_code == 1 and "It uses" in sent(server)
    assert key not in done.output + sent(server) + stored(home)


def test_an_untrusted_project_cannot_have_code_masked_by_calling_it_a_key(shop, server, monkeypatch):
    monkeypatch.setenv("EDITOR", "prices[1:]")
    shop.commit({PROJECT_CONFIG: "model_settings: {x: {api_key_env: EDITOR}}"})
    shop.write({"cart.py": AFTER})
    review()
    assert "sum(prices[1:])" in sent(server)


def test_a_review_rule_is_masked(shop, server):
    shop.commit({PROJECT_CONFIG: f"review: {{rules: [{{paths: '*', instructions: Never use {TOKEN}}}]}}"})
    shop.write({"cart.py": AFTER})
    review()
    assert "Never use [masked: github token]" in without_tags(sent(server))


@pytest.mark.parametrize("piped", [False, True])
def test_a_masked_secret_can_still_be_reported(shop, server, home, piped):
    shop.write({"cart.py": f'{AFTER}client = Client("{TOKEN}")\n'})
    raised = finding("A token is committed", line=1, quote=mask(f'Client("{TOKEN}")'))
    script(server, {"findings": [raised]})
    code, result = review(*["--diff", "-"] * piped, stdin=shop.git("diff"))
    assert (code, result["findings"][0]["line"], result["findings"][0]["flags"]) == (1, 7, [])
    assert TOKEN not in sent(server) + stored(home) + json.dumps(result)


@pytest.mark.parametrize(
    "path", [".env.local", "id_rsa", "ignored.txt", ".git/notes", "../outside", "link", "up/outside"]
)
def test_tools_reach_nothing_private(shop, server, path):
    (shop.root / "link").symlink_to("../outside")
    (shop.root / "up").symlink_to("..")
    shop.commit({".gitignore": "ignored.txt\n"})
    shop.write(dict.fromkeys([".env.local", "id_rsa", "ignored.txt", ".git/notes", "../outside"], PRIVATE))
    shop.write({"cart.py": AFTER})
    reads = [("read", {"path": spelt}) for spelt in ("cart.py", path, str(shop.root / path))]
    script(server, using(*reads, ("grep", {"pattern": "plain"}), ("grep", {"pattern": "plain", "path": path})))
    assert run_json("review", "-m", "openai/alpha")[0] == 0
    assert "def total" in server.requests[1].tool_results[0]
    assert PRIVATE not in sent(server)
