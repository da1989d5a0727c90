import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every program that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["tests.support.fixtures"]

PROVIDER_VARIABLE = re.compile(
    r"^(ENSEMBLE|OPENAI|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|OLLAMA|AZURE|VERTEX|LITELLM_PROXY|CLAUDE|GITHUB|GH|GIT)_"
    r"|^(GITLAB|GITEA|FORGEJO|CI)_|^AWS_(?!CA_BUNDLE)|_API_(KEY|BASE)$|^CI$"
)


@pytest.fixture(autouse=True, scope="session")
def no_coding_agents(tmp_path_factory):
    """Takes the developer's own coding agents off PATH, so that no test can find one or spend a subscription."""
    agents, folders = ("claude", "codex", "gemini"), []
    for folder in map(Path, os.get_exec_path()):
        if any(shutil.which(name, path=folder) for name in agents):
            others = [file for file in folder.iterdir() if file.stem not in agents]
            folder = tmp_path_factory.mktemp("bin")
            for file in others:
                (folder / file.name).symlink_to(file)
        folders.append(str(folder))
    os.environ["PATH"] = os.pathsep.join(folders)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test gets an empty home and no provider's key, so none can reach a real model."""
    for name in [name for name in os.environ if PROVIDER_VARIABLE.search(name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111
    folder = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("ENSEMBLE_HOME", str(folder / "ensemble"))
    (folder / "ensemble").mkdir()
    return folder / "ensemble"
