"""Where each coding agent keeps its MCP servers and its agents, and how it passes keys on."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

SERVER = "ensemble"


@dataclass(frozen=True)
class Client:
    title: str
    project_file: str
    user_file: Path
    project_agents: str | None = None
    user_agents: Path | None = None
    servers: str = "mcpServers"
    typed: bool = True
    """Whether an entry says `"type": "stdio"`."""
    reference: str | None = None
    """How `env` names one of the client's own variables. None where the server inherits them, or for Codex."""
    workspace: str | None = None
    """The client's name for the open folder, in a project's file."""
    agent_tools: str | list[str] | None = None

    @property
    def uses_toml(self) -> bool:
        return self.user_file.suffix == ".toml"

    def entry(self, variables: list[str], *, shared: bool) -> dict[str, Any]:
        """The server's entry. It names variables without their values, and a shared one has no local path."""
        # Editors often lack the shell's PATH. -P keeps a project's own ensemble/ folder from being run.
        command, *args = ["ensemble", "mcp"] if shared else [sys.executable, "-P", "-m", "ensemble", "mcp"]
        args += ["--project", self.workspace] if shared and self.workspace else []
        entry: dict[str, Any] = {**({"type": "stdio"} if self.typed else {}), "command": command, "args": args}
        if variables and self.uses_toml:
            entry["env_vars"] = variables
        elif variables and self.reference:
            entry["env"] = {name: self.reference.replace("NAME", name) for name in variables}
        return entry


def clients() -> dict[str, Client]:
    home = Path.home()
    claude, codex = os.environ.get("CLAUDE_CONFIG_DIR"), Path(os.environ.get("CODEX_HOME") or home / ".codex")
    editor: dict[str, Any] = {"reference": "${env:NAME}", "workspace": "${workspaceFolder}"}
    return {
        "claude": Client(
            "Claude Code",
            ".mcp.json",
            Path(claude or home) / ".claude.json",
            ".claude/agents",
            Path(claude or home / ".claude") / "agents",
            agent_tools=", ".join(f"mcp__{SERVER}__{tool}" for tool in ("plan", "review", "fetch", "stop")),
        ),
        "codex": Client(
            "Codex",
            ".codex/config.toml",
            codex / "config.toml",
            ".codex/agents",
            codex / "agents",
            servers="mcp_servers",
            typed=False,
        ),
        "cursor": Client(
            "Cursor", ".cursor/mcp.json", home / ".cursor/mcp.json", ".cursor/agents", home / ".cursor/agents", **editor
        ),
        "gemini": Client(
            "Gemini CLI",
            ".gemini/settings.json",
            home / ".gemini/settings.json",
            ".gemini/agents",
            home / ".gemini/agents",
            typed=False,
            reference="$NAME",
            agent_tools=[f"mcp_{SERVER}_*"],
        ),
        "vscode": Client(
            "VS Code",
            ".vscode/mcp.json",
            user_config_path("Code", appauthor=False, roaming=True) / "User/mcp.json",
            servers="servers",
            **editor,
        ),
    }
