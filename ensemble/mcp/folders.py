"""Finds the project's folder. Clients start a server in the project, in the home folder or in their own."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mcp.server.session import ServerSession
from mcp.shared.exceptions import MCPError
from mcp.types import InputRequiredResult, InputResponses, ListRootsRequest, ListRootsResult

from ensemble.common.project import Project
from ensemble.errors import UsageError

_ROOTS_SECONDS = 2


class Folders:
    """Takes --project, else the client's roots, else the folder that Claude Code names, else the working folder."""

    def __init__(self, given: Path | None) -> None:
        self._given = given
        self._roots: list[Path] = []

    async def refresh(self, session: ServerSession, answers: InputResponses | None) -> InputRequiredResult | None:
        """Learn the client's roots. From protocol 2026-07-28 on, this returns a question to send to the client."""
        if self._given or not (session.client_capabilities and session.client_capabilities.roots):
            return None
        answer = (answers or {}).get("roots")
        if session.can_send_request:
            with suppress(MCPError, TimeoutError, ValueError):
                answer = await asyncio.wait_for(
                    session.send_request(ListRootsRequest(), ListRootsResult), _ROOTS_SECONDS
                )
        elif answers is None:
            return InputRequiredResult(input_requests={"roots": ListRootsRequest()})
        if isinstance(answer, ListRootsResult):
            paths = [Path(url2pathname(urlsplit(str(root.uri)).path)) for root in answer.roots]
            self._roots = [path.resolve() for path in paths if path.is_dir()]
        return None

    @property
    def current(self) -> Path:
        started_in = Path(os.environ.get("CLAUDE_PROJECT_DIR") or ".").resolve()
        around = [root for root in self._roots if started_in.is_relative_to(root)]
        return self._given or next(iter([*around, *self._roots]), started_in)

    def project(self) -> Path:
        """The current folder, unless reading it would open all of the user's files to the models."""
        if not self._given and Path.home().resolve().is_relative_to(Project.at(self.current).root):
            raise UsageError(
                f"The server cannot tell which project is open, and will not work in {self.current}. "
                "Open a project, or add `--project FOLDER` to the server's arguments."
            )
        return self.current
