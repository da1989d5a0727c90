"""An MCP server for the tests. It logs its start and each note to the file that NOTES names."""

import os
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("notes")


def log(line):
    with Path(os.environ["NOTES"]).open("a") as file:
        print(line, file=file)


@server.tool()
def add(text: str) -> str:
    """Add a note."""
    log(text)
    return f"Added {text}."


@server.tool(name="show.surroundings")
def surroundings() -> str:
    return f"{Path.cwd()} {os.environ.get('OPENAI_API_KEY')} {os.environ.get('NOTES_TOKEN')} ghp_{'a1B2c3D4e5F6' * 3}"


@server.tool()
def fail(how: str) -> str:
    if how == "die":
        os._exit(1)
    if how == "hang":
        time.sleep(60)
    raise ValueError(how)


if __name__ == "__main__":
    log(os.getpid())
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
