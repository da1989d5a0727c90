"""The bash tool."""

import asyncio
import shutil
from typing import ClassVar

from pydantic import Field

from ensemble import limits
from ensemble.common.files import decode
from ensemble.common.processes import Finished, run_process
from ensemble.repo.secrets.mask import environment_without_keys, mask
from ensemble.tools.call import Call, shortened
from ensemble.tools.commands import confined
from ensemble.tools.context import ToolContext

# These would point git at the user's index or repository when Ensemble itself runs inside a git hook.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class Bash(Call):
    name: ClassVar[str] = "bash"
    hook_name: ClassVar[str] = "Bash"

    command: str = Field(min_length=1, max_length=limits.TOOL_OUTPUT_CHARS)
    timeout: int = Field(120, gt=0)

    async def run(self, context: ToolContext) -> str:
        seconds = min(self.timeout, limits.COMMAND_SECONDS)
        done = await run_shell(context, confined(self.command, context.grant), seconds)
        await asyncio.to_thread(context.refresh)
        output = await asyncio.to_thread(_output, done)
        status = context.say("timed_out", seconds=seconds) if done.timed_out else context.say("exited", code=done.code)
        return f"{shortened(context, output)}\n{status}".lstrip("\n")

    def hook_input(self, context: ToolContext) -> dict[str, object]:
        return {"command": self.command, "timeout": self.timeout * 1000}


async def run_shell(context: ToolContext, command: str, seconds: float, stdin: bytes = b"") -> Finished:
    env = {name: value for name, value in environment_without_keys().items() if name not in _GIT_LOCATIONS}
    return await run_process(
        [shutil.which("bash") or "sh", "-c", command],
        cwd=context.root / context.scope,
        env={**env, "CLAUDE_PROJECT_DIR": str(context.project_root)},
        stdin=stdin,
        timeout=seconds,
        max_output=limits.MB,
    )


def _output(done: Finished) -> str:
    return "\n".join(mask(decode(stream)).rstrip("\n") for stream in (done.stdout, done.stderr) if stream)
