"""The programs that can be members, and where they are."""

import os
import shutil
from pathlib import Path

from ensemble.models.calls import Model

# The prompt is untrusted, so each preset takes the program's own tools away as far as its flags allow.
PRESETS: dict[str, tuple[str, ...]] = {
    # Hooks and plugins come from the settings files. Not --bare, which also skips the subscription's login.
    "cli/claude": (
        "claude", "--print", "--tools", "", "--strict-mcp-config", "--no-session-persistence",
        "--setting-sources", "", "--settings", '{"disableAllHooks":true}',
    ),
    # Apps and plugins come with the account, not the config, and act outside the sandbox.
    "cli/codex": (
        "codex", "exec", "--sandbox", "read-only", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config",
        "-c", "features.shell_tool=false", "-c", "web_search=disabled",
        "-c", "features.apps=false", "-c", "features.plugins=false", "-c", "features.hooks=false", "-",
    ),
    # Not its plan mode: with no terminal, that approves its own plan and carries it out.
    "cli/gemini": (
        "gemini", "--approval-mode", "default", "--skip-trust",
        "--policy", str(Path(__file__).with_name("gemini-policy.toml")),
    ),
}  # fmt: skip


def unavailable(model: Model) -> str | None:
    if locate(model):
        return None
    return f"{model.name} needs the program '{argv(model)[0]}', which was not found. Install it or put it on PATH."


def argv(model: Model) -> tuple[str, ...]:
    return model.command or PRESETS[model.id]


def locate(model: Model) -> str | None:
    """A bare name never means a file in the working directory, which is the repository under review."""
    name = os.path.expanduser(argv(model)[0])  # noqa: PTH111  Path would drop a leading ./
    found = shutil.which(name)
    if found and (Path(found).is_absolute() or Path(name).name != name):
        return str(Path(found).absolute())
    return None
