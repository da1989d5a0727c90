"""Connects to MCP servers through the official SDK, and calls their tools. The SDK is slow to import."""

import asyncio
import json
import logging
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import IO, Any, TextIO, cast

import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from ensemble import limits
from ensemble.errors import ModelError
from ensemble.repo.secrets.mask import mask
from ensemble.tools.context import RefusalError, ToolContext, shortened
from ensemble.tools.grants import covers, mcp_name
from ensemble.tools.servers import Server, Servers, expanded

# Without a handler, Python would print the SDK's complaints about a server, unmasked, into the progress display.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class ServerTool:
    name: str
    """As agent files and hooks write it: mcp__server__tool."""
    definition: types.Tool
    client: Client
    seconds: float

    def call(self, arguments: Mapping[str, Any]) -> "ServerCall":
        return ServerCall(self, dict(arguments))


@dataclass(frozen=True)
class ServerCall:
    tool: ServerTool
    arguments: dict[str, Any]

    def hook_name(self) -> str:
        return self.tool.name

    def hook_input(self, context: ToolContext) -> dict[str, object]:
        return self.arguments

    async def run(self, context: ToolContext) -> str:
        try:
            async with asyncio.timeout(self.tool.seconds):
                result = await self.tool.client.call_tool(self.tool.definition.name, self.arguments)
        except Exception as error:  # whatever a server does wrong is an answer to the model
            raise RefusalError("failed", cause=_cause(error, self.tool.seconds)) from error
        await asyncio.to_thread(context.refresh)
        parts = [_text(part, context) for part in result.content]
        if not parts and result.structured_content is not None:
            parts = [json.dumps(result.structured_content, indent=1, ensure_ascii=False)]
        text = await asyncio.to_thread(mask, "\n".join(parts))
        return context.say("server_result", text=shortened(context, text), failed=result.is_error)


def _text(part: types.ContentBlock, context: ToolContext) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.EmbeddedResource) and isinstance(part.resource, types.TextResourceContents):
        return part.resource.text
    return str(part.uri) if isinstance(part, types.ResourceLink) else context.say("not_shown", kind=part.type)


@asynccontextmanager
async def connected(servers: Servers, context: ToolContext, notes: list[str]) -> AsyncIterator[list[ServerTool]]:
    """Start the servers at once, and give their granted tools. A server that fails is noted, or fails the member."""
    async with servers.slots:
        connections = [_Connection(server, context) for server in servers.wanted]
        try:
            for each in connections:
                await each.settled.wait()
                if each.problem and each.server.required:
                    raise ModelError("connection", each.problem)
                notes += filter(None, [each.problem])
            tools = [tool for each in connections for tool in each.tools]
            if len(tools) > limits.MCP_TOOLS:
                advice = "Name the servers or tools that it needs in the agent's `tools`."
                raise ModelError("bad_request", f"Its {len(tools)} MCP tools are over {limits.MCP_TOOLS}. {advice}")
            yield tools
        finally:
            await asyncio.gather(*(each.close() for each in connections))


class _Connection:
    """One server, in a task of its own: in the member's, the SDK's task groups would wrap the member's errors."""

    def __init__(self, server: Server, context: ToolContext) -> None:
        self.server, self._context = server, context
        self.tools: list[ServerTool] = []
        self.problem = ""
        self.settled, self._ended = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._hold())

    async def close(self) -> None:
        self._ended.set()
        if not self.settled.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        seconds = self.server.settings.timeout
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with asyncio.timeout(seconds) as start, AsyncExitStack() as stack:
                    self.tools = await self._granted(await self._connect(stack, log))
                    start.reschedule(None)
                    self.settled.set()
                    await self._ended.wait()
            except Exception as error:
                log.seek(0)
                said = "".join(mask(log.read(limits.MB)).strip().splitlines()[-1:])[:200]
                cause = mask(_cause(error, seconds)).rstrip(".") + (f' (it said "{said}")' if said else "")
                self.problem = f"The MCP server {self.server.name} did not start: {cause}. Check its settings."
            finally:
                self.settled.set()

    async def _connect(self, stack: AsyncExitStack, log: IO[str]) -> Client:
        given = expanded(self.server.settings, self._context.project_root)
        if given.command:
            program = StdioServerParameters(
                command=given.command, args=given.args, env=given.env, cwd=self.server.folder
            )
            transport = stdio_client(program, cast(TextIO, log))
        elif given.type == "sse":
            transport = sse_client(given.url, given.headers)
        else:
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=given.headers, timeout=given.timeout))
            transport = streamable_http_client(given.url, http_client=http, keep_open_on_network_error=True)
        return await stack.enter_async_context(Client(transport))

    async def _granted(self, client: Client) -> list[ServerTool]:
        pages = [await client.list_tools()]
        while cursor := pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=cursor))
        named = {mcp_name(self.server.name, each.name): each for page in pages for each in page.tools}
        grant, seconds = self._context.grant, self.server.settings.timeout
        return [
            ServerTool(name, definition, client, seconds)
            for name, definition in named.items()
            if covers(grant.allowed, name) and not covers(grant.denied, name)
        ]


def _cause(error: BaseException, seconds: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"no answer in {seconds:g} s" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
