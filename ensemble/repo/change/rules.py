"""The rules by which a file is left out of a review. They read only the base, which the change cannot edit."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from posixpath import basename

from pathspec import GitIgnoreSpec

from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import FileChange
from ensemble.repo.patterns import lenient_spec, strict_spec
from ensemble.results import IGNORED, LOCK_FILE

HEADER_LINES = 5

_LOCK = re.compile(
    r".*\.(lock|lockb|lockfile|lock\.hcl|lock\.json)|(package|pnpm)-lock\.(json|yaml)|npm-shrinkwrap\.json"
    r"|go(\.work)?\.sum|package\.resolved|pylock(\..+)?\.toml"
)
_GENERATED = re.compile(r".*(\.min\.(m?js|css)|\.(m?js|css)\.map|_pb2(_grpc)?\.pyi?|\.pb(\.gw)?\.(go|cc|h))")
_VENDORED = {"vendor", "node_modules", "bower_components", "third_party", "third-party", "site-packages", "Pods"}
_MANIFESTS = (
    *("package.json", "go.mod", "composer.json", "Gemfile", "Cargo.toml", "pyproject.toml", "setup.py", "Podfile"),
    *("requirements.txt", "bower.json", "pom.xml", "build.gradle", "build.gradle.kts", "Package.swift", "mix.exs"),
)
_GENERATED_HEADER = re.compile(r"^\W*(@generated\b|.{0,80}\bgenerated\b.{0,200}\bdo not (edit|modify)\b)", re.I)

Reason = Callable[[str], str | None]


def skip_reason(file: FileChange, reason: Reason) -> str | None:
    """Return why a file is skipped. A moved file is skipped only if both names are, so a rename cannot hide it."""
    return None if file.old_path and not reason(file.old_path) else reason(file.path)


def ignoring(patterns: list[str]) -> Reason:
    spec = strict_spec(patterns, "review.ignore")
    return lambda path: IGNORED if spec.match_file(path) else None


class Rules:
    """Decides which files are skipped. `read_base` returns a file as it was before the change."""

    def __init__(self, read_base: Callable[[str], bytes | None], ignore: list[str], files: list[FileChange]) -> None:
        self._read_base = read_base
        self._ignored = ignoring(ignore)
        self._attributes_in = cache(self._read_attributes)
        self._is_package = cache(self._has_manifest)
        # Git sees a move with many edits, or one that is not staged, as a deletion and an addition.
        deleted = (file.path for file in files if file.status == "deleted")
        self._moved = {basename(path) for path in deleted if not self._by_kind(path)}

    def reason(self, file: FileChange) -> str | None:
        exempt = file.link or (file.status == "added" and basename(file.path) in self._moved)
        return skip_reason(file, self._ignored) or (None if exempt else skip_reason(file, self._by_kind))

    def _by_kind(self, path: str) -> str | None:
        name = basename(path)
        attributes = self._attributes(path)
        if _LOCK.fullmatch(name.lower()) and attributes.get("generated", True):
            return LOCK_FILE
        if attributes.get("vendored", self._in_vendor_folder(path)):
            return "vendored"
        generated = attributes.get("generated")
        if generated is None:
            generated = bool(_GENERATED.fullmatch(name.lower())) or self._has_generated_header(path)
        return "generated" if generated else None

    def _in_vendor_folder(self, path: str) -> bool:
        """Whether the file is in a vendor folder at the root or beside a manifest, unlike app/controllers/vendor."""
        folders = re.finditer(r"([^/]+)/", path)
        return any(each[1] in _VENDORED and self._is_package(path[: each.start()]) for each in folders)

    def _has_manifest(self, prefix: str) -> bool:
        return not prefix or any(self._text(prefix + name, 1) for name in _MANIFESTS)

    def _has_generated_header(self, path: str) -> bool:
        return any(_GENERATED_HEADER.match(line) for line in self._text(path, 2000).split("\n")[:HEADER_LINES])

    def _attributes(self, path: str) -> dict[str, bool]:
        """Return the file's linguist attributes. As in git, deeper .gitattributes files and later lines win."""
        attributes: dict[str, bool] = {}
        for start in (0, *(slash.end() for slash in re.finditer("/", path))):
            for spec, values in self._attributes_in(path[:start]):
                if spec.match_file(path[start:]):
                    attributes |= values
        return attributes

    def _read_attributes(self, prefix: str) -> list[tuple[GitIgnoreSpec, dict[str, bool]]]:
        rules = []
        for line in self._text(f"{prefix}.gitattributes").split("\n"):
            pattern, *settings = re.findall(r'"[^"]*"|\S+', line) or [""]
            if values := _linguist(settings):
                rules.append((lenient_spec([pattern.strip('"')]), values))
        return rules

    def _text(self, path: str, size: int | None = None) -> str:
        try:
            return decode((self._read_base(path) or b"")[:size])
        except UsageError:  # too large or unreadable, so no rule applies
            return ""


def _linguist(settings: Iterable[str]) -> dict[str, bool]:
    found = (re.fullmatch(r"([-!]?)linguist-(generated|vendored)(?:=(\w+))?", setting) for setting in settings)
    return {match[2]: not match[1] and match[3] != "false" for match in found if match}
