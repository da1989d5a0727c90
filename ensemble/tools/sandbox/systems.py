"""The command lines of the two sandboxes: bubblewrap on Linux, and sandbox-exec (Seatbelt) on macOS."""

import shutil
from pathlib import Path
from typing import NamedTuple

from ensemble.tools.sandbox.installed import Installed

_LINUX = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Not all of /etc, which may hold passwords and keys.
_ETC = (
    *("alternatives", "ld.so.*", "passwd", "group", "hosts", "nsswitch.conf", "localtime", "timezone", "os-release"),
    *("mime.types", "protocols", "services", "fonts", "ssl/certs", "ssl/openssl.cnf", "java*", "python*", "perl"),
)
_MACOS = (
    *("/usr", "/bin", "/sbin", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Library/Apple", "/Applications/Xcode.app"),
    *("/opt/homebrew/Cellar", "/opt/homebrew/opt", "/private/var/db/timezone", "/private/var/select"),
    *("/private/etc/ssl/openssl.cnf", "/private/etc/hosts", "/private/etc/passwd", "/dev/urandom", "/dev/random"),
)
_PROFILE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""


class Folders(NamedTuple):
    copy: Path
    checkout: Path
    temporary: Path
    working: Path
    """Where the command starts, as it sees that."""
    installed: Installed


def bubblewrap(folders: Folders) -> list[str]:
    copy, checkout, installed = folders.copy, folders.checkout, folders.installed
    system = [*map(Path, _LINUX), *(path for pattern in _ETC for path in Path("/etc").glob(pattern))]
    words: list[str | Path] = [shutil.which("bwrap") or "bwrap"]
    words += ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev"]
    words += ["--bind", folders.temporary, "/dev/shm", "--bind", folders.temporary, "/tmp"]
    for path in [*system, *(each for each in installed.toolchains if not any(map(each.is_relative_to, _LINUX)))]:
        words += ["--ro-bind-try", path, path]
    words += ["--bind", copy, checkout]
    for name, real in installed.in_project.items():
        if (copy / name).resolve() == copy / name:  # a link in the copy must not choose where a folder is mounted
            words += ["--ro-bind-try", real, checkout / name]
    if objects := installed.git_objects:
        words += ["--ro-bind", copy / ".git", checkout / ".git", "--ro-bind", objects, objects]
    return list(map(str, [*words, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", folders.working, "--"]))


def seatbelt(folders: Folders) -> list[str]:
    """Paths go in as parameters, so that no name can change the profile."""
    installed = folders.installed
    objects = [installed.git_objects] if installed.git_objects else []
    readable = [*map(Path, _MACOS), *installed.toolchains, *installed.in_project.values(), *objects]
    rules = [
        *(("allow file-read* file-map-executable", path) for path in readable),
        *(("allow file-read* file-map-executable file-write*", path) for path in (folders.copy, folders.temporary)),
        ("deny file-write*", folders.copy / ".git"),
    ]
    profile = _PROFILE + "".join(f'({rule} (subpath (param "P{n}")))\n' for n, (rule, _) in enumerate(rules))
    values = [f"-DP{n}={path.resolve()}" for n, (_, path) in enumerate(rules)]
    return ["/usr/bin/sandbox-exec", "-p", profile, *values, "--"]
