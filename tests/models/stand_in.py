"""Plays Claude Code or Gemini CLI, by their documented options and output. It reads settings.py over MCP."""

import asyncio
import json
import os
import sys
from itertools import pairwise
from pathlib import Path

from mcp import Client, StdioServerParameters


async def read(entry):
    async with Client(StdioServerParameters(**entry)) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        return names, (await client.call_tool("read", {"path": "settings.py"})).content[0].text


def main(program):
    sys.stdin.read()
    options = dict(pairwise(sys.argv))
    if program == "claude":
        config, name = options["--mcp-config"], options["--allowedTools"].removeprefix("mcp__")
    else:
        config, name = Path(".gemini/settings.json").read_text(), options["--allowed-mcp-server-names"]
    tools, text = asyncio.run(read(json.loads(config)["mcpServers"][name]))
    with Path(os.environ["STAND_IN_LOG"]).open("a") as log:
        print(json.dumps({"tools": tools, "read": text, "options": options}), file=log)
    answer = {"findings": []}
    if program == "claude":
        usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50}
        result = {"type": "result", "subtype": "success", "is_error": False, "result": "", "usage": usage}
        print(json.dumps(result | {"structured_output": answer}))
    else:
        tokens = {"prompt": 1000, "cached": 900, "candidates": 20, "thoughts": 30}
        result = {"response": json.dumps(answer), "stats": {"models": {"pro": {"tokens": tokens}}}}
        print("Loaded cached credentials.", json.dumps(result, indent=2), sep="\n")
