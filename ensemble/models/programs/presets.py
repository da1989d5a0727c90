"""How each known coding agent is started, and how its output is read.

The prompt is untrusted, so each loses its own tools and the user's extensions, as far as its flags allow.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ensemble.results import Usage

SERVER = "ensemble-files"
"""The tools' MCP server. Not "ensemble", which `init --client` may have put in the user's settings."""


@dataclass
class Output:
    text: str = ""
    usage: Usage = field(default_factory=Usage)
    error: str | None = None
    losses: list[str] = field(default_factory=list)
    """Notes on the tools that it had to do without."""


class Preset:
    command: tuple[str, ...]

    def schema_options(self, schema: str, folder: Path) -> list[str]:
        """The options that hold the answer to a JSON schema."""
        return []

    def tool_options(self, server: list[str], folder: Path) -> list[str]:
        """The options that make it start `server` and call its tools unasked. `folder` is where it runs."""
        raise NotImplementedError

    def read(self, stdout: str) -> Output | None:
        """Returns None if the output is not in the program's own JSON format."""
        raise NotImplementedError


class Claude(Preset):
    # Hooks and plugins come from the settings files. Not --bare, which also skips the subscription's login.
    command = (
        "claude", "--print", "--tools", "", "--strict-mcp-config", "--no-session-persistence",
        "--setting-sources", "", "--settings", '{"disableAllHooks":true}', "--output-format", "json",
    )  # fmt: skip

    def schema_options(self, schema: str, folder: Path) -> list[str]:
        return ["--json-schema", schema]

    def tool_options(self, server: list[str], folder: Path) -> list[str]:
        return ["--mcp-config", json.dumps(_mcp_servers(server)), "--allowedTools", f"mcp__{SERVER}"]

    def read(self, stdout: str) -> Output | None:
        if not (result := next((each for each in _objects(stdout) if each.get("type") == "result"), None)):
            return None
        text, counts = result.get("result") or "", result.get("usage") or {}
        cached = counts.get("cache_read_input_tokens", 0)
        sent = counts.get("input_tokens", 0) + counts.get("cache_creation_input_tokens", 0) + cached
        usage = Usage(input_tokens=sent, cached_tokens=cached, output_tokens=counts.get("output_tokens", 0))
        if result.get("is_error") or result.get("subtype", "success") != "success":
            return Output("", usage, text or "; ".join(result.get("errors") or []) or str(result.get("subtype")))
        if (answer := result.get("structured_output")) is not None and answer not in _objects(text):
            text = f"{text}\n\n{json.dumps(answer, ensure_ascii=False)}"  # its words may take the answer back
        return Output(text, usage)


class Codex(Preset):
    # Apps and plugins come with the account, not the config, and act outside the sandbox. view_image reads any path.
    _OFF = (
        "shell_tool", "view_image", "apps", "plugins", "hooks", "browser_use", "computer_use", "image_generation",
        "multi_agent", "goals", "unbounded_connection_retries",
    )  # fmt: skip
    command = (
        "codex", "exec", "--sandbox", "read-only", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config",
        "--json", "-c", "web_search=disabled", "-c", "agents.enabled=false", "-c", "skills.include_instructions=false",
        *(word for feature in _OFF for word in ("-c", f"features.{feature}=false")),
    )  # fmt: skip

    def schema_options(self, schema: str, folder: Path) -> list[str]:
        (folder / "schema.json").write_text(schema, encoding="utf-8")
        return ["--output-schema", str(folder / "schema.json")]

    def tool_options(self, server: list[str], folder: Path) -> list[str]:
        entry = {"command": server[0], "args": server[1:], "required": True, "default_tools_approval_mode": "approve"}
        entry["omit_tools_from"] = ["deferred"]  # or the model would have to search for them
        # These JSON values are TOML values too.
        settings = (f"mcp_servers.{SERVER}.{key}={json.dumps(entry[key], ensure_ascii=False)}" for key in entry)
        return [word for setting in settings for word in ("-c", setting)]

    def read(self, stdout: str) -> Output | None:
        events = [each for each in _objects(stdout) if str(each.get("type")).startswith(("thread.", "turn.", "item."))]
        output = Output(error="its turn did not end")
        for event in events:
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                    output.text = text  # the earlier ones are commentary
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    output.error = message
                case {"type": "turn.completed", "usage": dict(counts)}:
                    output.error = None
                    output.usage = Usage(
                        input_tokens=counts.get("input_tokens", 0),
                        cached_tokens=counts.get("cached_input_tokens", 0),
                        output_tokens=counts.get("output_tokens", 0),
                        reasoning_tokens=counts.get("reasoning_output_tokens", 0),
                    )
        return output if events else None


class Gemini(Preset):
    # Not its plan mode: with no terminal, that approves its own plan and carries it out.
    command = (
        "gemini", "--approval-mode", "default", "--skip-trust", "--output-format", "json",
        "--policy", str(Path(__file__).with_name("gemini-policy.toml")), "--allowed-mcp-server-names", SERVER,
    )  # fmt: skip

    def tool_options(self, server: list[str], folder: Path) -> list[str]:
        (folder / ".gemini").mkdir()
        (folder / ".gemini/settings.json").write_text(json.dumps(_mcp_servers(server)), encoding="utf-8")
        return []

    def read(self, stdout: str) -> Output | None:
        if not (result := next((each for each in _objects(stdout) if "response" in each or "stats" in each), None)):
            return None
        usages = [
            Usage(
                input_tokens=counts.get("prompt", 0),
                cached_tokens=counts.get("cached", 0),
                output_tokens=counts.get("candidates", 0) + counts.get("thoughts", 0),
                reasoning_tokens=counts.get("thoughts", 0),
            )
            for counts in (model["tokens"] for model in result.get("stats", {}).get("models", {}).values())
        ]
        usage = Usage.total(usages)
        return Output(result.get("response") or "", usage, str(result["error"]) if result.get("error") else None)


PRESETS: dict[str, Preset] = {"cli/claude": Claude(), "cli/codex": Codex(), "cli/gemini": Gemini()}


def _mcp_servers(server: list[str]) -> dict[str, Any]:
    return {"mcpServers": {SERVER: {"command": server[0], "args": server[1:]}}}


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Yields the JSON objects that begin at the start of a line. Programs print warnings between them."""
    decoder, start = json.JSONDecoder(), 0
    text = f"\n{text}"
    while start := text.find("\n{", start) + 1:
        with suppress(ValueError, RecursionError):
            found, start = decoder.raw_decode(text, start)
            yield found
