"""Running git so that no setting starts a program, reaches a host or refreshes the user's index."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.secrets.mask import mask

MINIMUM_VERSION = "2.31"

if sys.platform == "win32":  # or a git.exe in the repository under review would run in place of git
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "core.safecrlf=false",
    "log.showSignature=false",
    "commit.gpgSign=false",
    "i18n.logOutputEncoding=UTF-8",
    "color.ui=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "none",  # a partial clone would fetch, through any program that its config names
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "ENSEMBLE_GIT_OFF": "",
    "LC_ALL": "C",
}
# The user's own config says which folders are safe and which files are ignored.
_INHERITED = ("GIT_CONFIG_", "GIT_EXEC_PATH")
_PRINTS_DIFFS = ("diff", "log", "show")
_ADVICE = {
    "unknown option|usage: git|not a git command": f"Ensemble needs git {MINIMUM_VERSION} or newer. Upgrade git.",
    "promisor remote|lazy fetching": "This partial clone lacks some files. Run `git fetch --refetch --no-filter`.",
}


class GitError(UsageError):
    pass


class Git:
    """Runs git in one folder. Put `--end-of-options` before a revision and `--` before a path from outside."""

    def __init__(self, cwd: Path, env: Mapping[str, str] | None = None) -> None:
        self.cwd = cwd
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_INHERITED)}
        self._env = {**inherited, **_VARIABLES, **(env or {})}

    def run(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        """Return the command's output. Raises GitError unless its exit status is in `ok`."""
        return self._finish(self.start(*args), args[0], stdin, ok)

    def line(self, *args: str) -> str:
        """Return the output as stripped text. Exit status 1, which is git's "no", is not an error."""
        return decode(self.run(*args, ok=(0, 1))).strip()

    def records(self, command: str, *args: str) -> list[bytes]:
        return self.run(command, "-z", *args).split(b"\0")[:-1]

    def start(self, command: str, *args: str) -> "subprocess.Popen[bytes]":
        plain = ["--no-ext-diff", "--no-textconv"] if command in _PRINTS_DIFFS else []
        return self._spawn(*self._overrides, command, *plain, *args)

    @cached_property
    def _overrides(self) -> list[str]:
        """The options that keep git from starting programs. No switch turns off all filters, so each is named."""
        listing = self._spawn("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        filters = self._finish(listing, "config", b"", (0, 1)).split(b"\0")[:-1]
        blanked = [f"--config-env={os.fsdecode(key)}=ENSEMBLE_GIT_OFF" for key in filters]
        return [*blanked, *(part for setting in _SETTINGS for part in ("-c", setting))]

    def _spawn(self, *args: str) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        try:
            command = ["git", "--no-pager", *args]
            return subprocess.Popen(command, cwd=self.cwd, env=self._env, stdin=pipe, stdout=pipe, stderr=pipe)
        except (OSError, ValueError) as error:
            raise GitError(f"Cannot run git: {error}. Install git {MINIMUM_VERSION} or newer.") from error

    def _finish(self, process: "subprocess.Popen[bytes]", command: str, stdin: bytes, ok: tuple[int, ...]) -> bytes:
        with process:
            output, complaint = process.communicate(stdin)
        if process.returncode not in ok:
            raise failure(command, complaint or output)
        return output


def repository_at(root: Path) -> Git | None:
    """Return Git for the repository, or None outside one. In a pre-commit hook it uses the hook's index."""
    if not (root / ".git").exists():
        return None
    index = os.environ.get("GIT_INDEX_FILE")
    # Naming the work tree keeps core.worktree from pointing at another folder.
    return Git(root, {"GIT_WORK_TREE": str(root), **({"GIT_INDEX_FILE": index} if index else {})})


def failure(command: str, complaint: bytes) -> GitError:
    message = mask(decode(complaint)).strip()
    advice = [advice for symptom, advice in _ADVICE.items() if re.search(symptom, message)]
    return GitError("\n".join([f"`git {command}` failed: {message[:600]}", *advice]))
