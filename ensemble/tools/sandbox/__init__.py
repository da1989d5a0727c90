"""Runs a command that nobody has vouched for in a copy of the project, confined by the operating system.

The command has no network, no keys and no home folder. It reads the system, the toolchains and the project's
installed dependencies, and writes only in the copy and in a temporary folder of its own.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ensemble import limits
from ensemble.common.files import decode
from ensemble.common.processes import Finished, run_process
from ensemble.errors import UsageError
from ensemble.tools.sandbox.installed import Installed
from ensemble.tools.sandbox.systems import Folders, bubblewrap, seatbelt

Wrapper = Callable[[Folders], list[str]]
"""Gives the words that go before a command to confine it."""
# `ulimit -d` limits what a process writes to. A limit on its address space would keep Node and Java from starting.
_LIMITED = f'ulimit -c 0 -d {limits.SANDBOX_MEMORY_BYTES // 1024} 2> /dev/null; exec "$0" -c "$1" 2>&1'


@dataclass(frozen=True)
class Sandbox:
    checkout: Path
    """The user's own tree, which the command never sees."""
    installed: Installed
    wrapper: Wrapper | None
    """None where the system has no sandbox and the user allowed commands without one."""
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(min(os.cpu_count() or 1, 4)))

    @staticmethod
    def of(checkout: Path, *, optional: bool = False, history: bool = False) -> "Sandbox":
        """Raises UsageError if this system has no sandbox, unless it is `optional`.

        `history` is for a copy that is a worktree: git then works in it, but cannot write.
        """
        try:
            wrapper = find_wrapper()
        except UsageError:
            if not optional:
                raise
            wrapper = None
        return Sandbox(checkout, Installed.find(checkout, history=history), wrapper)

    async def run(self, command: str, copy: Path, seconds: float, folder: str = "") -> Finished:
        """Run a shell command in a folder of the copy. Its errors are part of `stdout`, in their order."""
        async with self.slots:
            with tempfile.TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True) as made:
                temporary = Path(made).resolve()
                # Bubblewrap shows the copy at the checkout's own path, so an editable install leads to the copy.
                mounted = self.wrapper is bubblewrap
                root, home = (self.checkout, Path("/tmp")) if mounted else (copy, temporary)
                folders = Folders(copy, self.checkout, temporary, root / folder, self.installed)
                links = [] if mounted else self.installed.link_into(copy)
                shell = shutil.which("bash") or "sh"
                try:
                    return await run_process(
                        [*(self.wrapper(folders) if self.wrapper else []), shell, "-c", _LIMITED, shell, command],
                        cwd=copy / folder,
                        env=self.installed.environment(home) | _python_path(copy, root),
                        stdin=b"",
                        timeout=seconds,
                        max_output=limits.MB,
                        max_memory=limits.SANDBOX_MEMORY_BYTES,
                    )
                finally:
                    for link in links:  # or they would be part of an agent's patch
                        if link.is_symlink():
                            link.unlink()


def find_wrapper() -> Wrapper:
    """Return this system's sandbox, having tried it. Raises UsageError if there is none that works."""
    program, wrapper = ("sandbox-exec", seatbelt) if sys.platform == "darwin" else ("bwrap", bubblewrap)
    if not shutil.which(program):
        raise UsageError("There is no sandbox here. On Linux, install bubblewrap; macOS has sandbox-exec.")
    with tempfile.TemporaryDirectory(prefix="ensemble-") as made:
        empty = Path(made).resolve()
        trial = [*wrapper(Folders(empty, empty, empty, empty, Installed())), "/bin/sh", "-c", ":"]
        done = subprocess.run(trial, capture_output=True, check=False, env={})
    if done.returncode:
        raise UsageError(f"The sandbox does not start here: {decode(done.stderr).strip().rstrip('.')}.")
    return wrapper


def _python_path(copy: Path, root: Path) -> dict[str, str]:
    """Puts the copy's modules before an installed version of the same project."""
    src_layout = (copy / "src").is_dir() and not (copy / "src/__init__.py").exists()
    return {"PYTHONPATH": os.pathsep.join(map(str, [root / "src", root] if src_layout else [root]))}
