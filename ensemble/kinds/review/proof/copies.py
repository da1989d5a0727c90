"""Throwaway copies of a snapshot, and running a test in one. A copy has no `.git` that would tell its revision."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ensemble.common.files import decode
from ensemble.common.processes import Finished
from ensemble.repo.diff.filechange import EXECUTABLE
from ensemble.repo.secrets.mask import mask
from ensemble.repo.snapshot import Snapshot, StoredSnapshot
from ensemble.results import Proof
from ensemble.tools.sandbox import Sandbox

Contents = Mapping[str, bytes]
"""Files by their paths."""


@dataclass(frozen=True)
class Runner:
    sandbox: Sandbox
    seconds: float
    may_read: Callable[[str], bool] = lambda path: True

    @asynccontextmanager
    async def copy(self, snapshot: Snapshot, changed: Contents) -> AsyncIterator[Path]:
        """A folder with the snapshot's files, and those in `changed` written over them."""
        folder = tempfile.TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True)
        root = Path(folder.name).resolve()
        writing = asyncio.ensure_future(asyncio.to_thread(self._write, snapshot, changed, root))
        try:
            await asyncio.shield(writing)
            yield root
        finally:
            await asyncio.wait([writing])  # a thread cannot be cancelled, and would write on after the removal
            folder.cleanup()

    async def test(self, proof: Proof, snapshot: Snapshot, changed: Contents) -> Finished:
        """Run the proof's command in a fresh copy, to which only its test is added."""
        test = {proof.test_file: proof.test.encode()} if proof.test_file else {}
        async with self.copy(snapshot, {**changed, **test}) as root:
            return await self.sandbox.run(proof.command, root, self.seconds)

    def _write(self, snapshot: Snapshot, changed: Contents, root: Path) -> None:
        real = {path: snapshot.resolve(path) for path in snapshot.under("") if self.may_read(path)}
        for path, data in snapshot.contents(path for path in real if real[path] == path):
            _put(root / path, data)
            if _is_executable(snapshot, path):
                (root / path).chmod(0o755)
        for path, data in changed.items():
            _put(root / path, data)
        # Links come last, so that nothing is written through one. Those that lead out of the project are left out.
        for path, target in real.items():
            link = root / path
            if target is not None and target != path and link.resolve() == link and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(root / target, link.parent))


def output_of(done: Finished) -> str:
    return mask(decode(done.stdout + done.stderr)).strip()


def _put(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


def _is_executable(snapshot: Snapshot, path: str) -> bool:
    if isinstance(snapshot, StoredSnapshot):
        return snapshot.entries[path].mode == EXECUTABLE
    return os.access(snapshot.root / path, os.X_OK)
