"""Serves one member's tools over MCP, for as long as its program runs."""

import asyncio
import secrets
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from ensemble import limits
from ensemble.tools.tool import Tool


@dataclass
class _Lines:
    """A connection, in the shape that the SDK expects of stdin and stdout."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self.reader)

    async def write(self, text: str) -> None:
        self.writer.write(text.encode())

    async def flush(self) -> None:
        await self.writer.drain()


class ToolServer:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._token = secrets.token_hex().encode()  # other users of this machine can reach the port too
        self._sessions: list[asyncio.Task[None]] = []
        self.used = False
        """Whether the program has listed or called the tools."""

    @asynccontextmanager
    async def listening(self, private_folder: Path) -> AsyncIterator[list[str]]:
        """Yields the command that the program must start as its MCP server."""
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=limits.ANSWER_CHARS)
        try:
            address = private_folder / "address"
            address.write_bytes(b"%d %s" % (server.sockets[0].getsockname()[1], self._token))
            yield [sys.executable, "-I", str(Path(__file__).with_name("bridge.py")), str(address)]
        finally:
            server.close()
            for session in self._sessions:
                session.cancel()
            await asyncio.gather(*self._sessions, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._sessions.append(asyncio.create_task(self._serve(reader, writer)))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines: Any = _Lines(reader, writer)
        server = Server("ensemble", on_list_tools=self._list, on_call_tool=self._call)
        try:
            with suppress(ConnectionError):
                if secrets.compare_digest((await reader.readline()).strip(), self._token):
                    async with stdio_server(lines, lines) as (incoming, outgoing):
                        await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            writer.close()

    async def _list(self, context: object, params: object) -> types.ListToolsResult:
        self.used = True
        hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
        return types.ListToolsResult(
            tools=[
                types.Tool(name=name, description=tool.description, input_schema={**tool.parameters}, annotations=hints)
                for name, tool in self._tools.items()
            ]
        )

    async def _call(self, context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        self.used = True
        if not (tool := self._tools.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}")
        return types.CallToolResult(content=[types.TextContent(text=await tool.run(params.arguments or {}))])
