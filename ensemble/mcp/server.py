"""The MCP server, over stdin and stdout."""

import asyncio
import os
import signal
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from ensemble.agents.registry import agents_at
from ensemble.common.templates import Prompts
from ensemble.errors import UsageError
from ensemble.mcp.calls import ToolCallHandler, error_reply
from ensemble.mcp.folders import Folders
from ensemble.mcp.tools import definitions, read_call
from ensemble.mcp.worker import Worker
from ensemble.reports.text import one_line

if TYPE_CHECKING:
    from ensemble.request import Options


class Handlers:
    """Answers the client's requests. Each agent is offered as an MCP prompt."""

    def __init__(self, worker: Worker, project: Path | None, wait: float) -> None:
        self._worker, self._folders, self._wait = worker, Folders(project), wait
        self.prompts = Prompts()  # without the project's overrides: it has no say in what the client is told

    async def list_tools(self, context: ServerRequestContext, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=definitions(self.prompts))

    async def call_tool(
        self, context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        deadline = time.monotonic() + self._wait
        try:
            arguments = read_call(params.name, params.arguments or {})
            if question := await self._folders.refresh(context.session, params.input_responses):
                return question
            call = ToolCallHandler(
                self._worker, self._folders.project(), self.prompts, context.session.report_progress, deadline
            )
            return await call.answer(arguments)
        except Exception as error:  # as a tool's error, it reaches the model, which can act on it
            return error_reply(error, self.prompts)

    async def list_prompts(self, context: ServerRequestContext, params: object) -> types.ListPromptsResult:
        await self._folders.refresh(context.session, None)  # a listing cannot ask back, so the last roots stand
        registry = await asyncio.to_thread(agents_at, self._folders.current)
        task = [types.PromptArgument(name="task", required=False)]
        prompts = [
            types.Prompt(name=each.slug, title=one_line(each.name), description=one_line(each.summary), arguments=task)
            for each in registry.available
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(
        self, context: ServerRequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        if question := await self._folders.refresh(context.session, params.input_responses):
            return question
        registry = await asyncio.to_thread(agents_at, self._folders.current)
        try:
            agent = registry.entry(params.name, guess=False).callable()
        except UsageError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from error
        tool, task = agent.output if agent.core else "ask", (params.arguments or {}).get("task", "").strip()
        text = self.prompts.render("mcp/agent", tool=tool, agent=agent.handle, task=task)
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(description=one_line(agent.summary), messages=[message])


async def serve(project: Path | None, wait: float, options: "Options") -> NoReturn:
    """Serve until the client hangs up or sends a signal; then stop the runs and end the process."""
    worker = Worker(options)
    handlers = Handlers(worker, project, wait)
    server = Server(
        "ensemble",
        version=version("ensemble-engine"),
        instructions=handlers.prompts.render("mcp/tools", say="server"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
    )

    def leave(code: int) -> NoReturn:
        worker.close()
        os._exit(code)  # a normal exit would wait for the thread that reads stdin, or trip over the warm-up

    for each in signal.Signals:
        if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            signal.signal(each, lambda number, _: leave(128 + number))
    try:
        # The SDK moves the protocol to private descriptors, out of the reach of libraries and child processes.
        async with stdio_server() as (incoming, outgoing):
            sys.stdout = sys.stderr  # or what is still in its buffer afterwards would reach the client
            await server.run(incoming, outgoing, server.create_initialization_options())
    except* BrokenPipeError:
        pass
    leave(0)
