"""A throwaway git repository."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Repository:
    root: Path

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True)
        repository = cls(root.resolve())
        repository.git("init", "-q", "-b", "main")
        return repository

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, capture_output=True, check=True)
        return done.stdout.decode(errors="replace")

    def write(self, files):
        """Write {path: text or bytes}; None deletes."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD").strip()

    def clone(self, *options):
        """A clone in the folder beside this one."""
        self.git("clone", "-q", *options, self.root.as_uri(), "../clone")
        return Repository(self.root.parent / "clone")
