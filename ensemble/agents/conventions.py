"""A team's written conventions, from the files in which coding agents and review bots look for them."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import PurePosixPath

from ensemble import limits
from ensemble.agents.frontmatter import Frontmatter, body_of, fold, read_frontmatter
from ensemble.common.files import decode
from ensemble.common.project import Project
from ensemble.errors import UsageError
from ensemble.repo.content import is_binary
from ensemble.repo.secrets.mask import mask, mask_name, withheld
from ensemble.repo.snapshot import Snapshot, working_tree
from ensemble.tools.context import RefusalError
from ensemble.tools.reading import glob_matcher

_AGENT_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_REVIEW_FILES = ("REVIEW.md", "BUGBOT.md", ".cursor/BUGBOT.md")
_ROOT_FILES = (".github/copilot-instructions.md", ".cursorrules", ".augment-guidelines", ".augment/guidelines.md")

_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
# An @import, or a file that holds only a path: that is how git stores a link where the disk has none.
_IMPORT = re.compile(r"(?<![^\s(])@([\w./-]*\w)|\A([\w./-]+\.md)\Z")
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_EVERYWHERE = ["**"]


def _globs(front: Frontmatter, key: str) -> list[str]:
    written = _GLOB.findall(field.listed()) if (field := front.get(key)) else []
    return [glob for each in written if (glob := each.strip(" \"'")) and not glob.startswith("!")]


def _copilot(front: Frontmatter) -> list[str]:
    return [] if "codereview" in map(fold, front.names("excludeagent")) else _globs(front, "applyto")


def _cursor(front: Frontmatter) -> list[str]:
    if front.word("alwaysapply") == "true":
        return _EVERYWHERE
    return _globs(front, "globs") or (_EVERYWHERE if front.word("description") else [])


def _augment(front: Frontmatter) -> list[str]:
    return [] if front.word("type") == "manual" else _EVERYWHERE


def _claude(front: Frontmatter) -> list[str]:
    return _globs(front, "paths") or _EVERYWHERE


_RULE_FOLDERS: dict[str, tuple[tuple[str, ...], Callable[[Frontmatter], list[str]]]] = {
    ".cursor/rules": ((".mdc", ".md"), _cursor),
    ".github/instructions": ((".instructions.md",), _copilot),
    ".augment/rules": ((".md", ".mdc", ".mdx"), _augment),
    ".claude/rules": ((".md",), _claude),
}
"""The endings of each folder's files, and how a file's frontmatter gives the globs that it applies to."""


@dataclass(frozen=True)
class _Rule:
    path: str
    text: str
    folder: str = ""
    """It applies only below this."""
    globs: Sequence[str] = ()
    """If there are any, it applies only to files that match one."""

    @property
    def name(self) -> str:
        scope = ", ".join(self.globs) or (self.folder and f"{self.folder}/**")
        return mask_name(" ".join((f"{self.path} ({scope})" if scope else self.path).split()))

    def applies(self, paths: Sequence[str]) -> bool:
        below = [path for path in paths if not self.folder or path.startswith(f"{self.folder}/")]
        try:
            return not self.globs or any(any(map(glob_matcher(glob, self.folder), below)) for glob in self.globs)
        except (RefusalError, TimeoutError):  # a glob that is too complex is no reason to lose the rule
            return True

    def repeats(self, other: "_Rule") -> bool:
        return self.text in other.text and (other.folder, other.globs) in (("", ()), (self.folder, self.globs))


class Conventions:
    """Reads only through `project.files`, which in a review are the files from before the change."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._rules_in = cache(self._read_folder)

    def general(self) -> list[tuple[str, str]]:
        """The name and the text of the root's AGENTS.md and CLAUDE.md and of their imports, which every agent gets."""
        return bounded({rule.name: rule.text for rule in self._general}, limits.RULES_CHARS)

    def for_review(self, paths: Sequence[str], room: int = limits.RULES_CHARS) -> list[tuple[str, str]]:
        """The further conventions that bear on these files, the outermost first, in `room` characters."""
        folders = {"", *("/".join(parent.parts) for path in paths for parent in PurePosixPath(path).parents)}
        rules = [rule for folder in sorted(folders) for rule in self._rules_in(folder) if rule.applies(paths)]
        fresh = _distinct(rule for rule in rules if not any(map(rule.repeats, self._general)))
        return bounded({rule.name: rule.text for rule in fresh}, room)

    @cached_property
    def _general(self) -> list[_Rule]:
        return _distinct(self._with_imports(_AGENT_FILES))

    def _read_folder(self, folder: str) -> list[_Rule]:
        def here(*names: str) -> list[str]:
            return [posixpath.join(folder, name) for name in names]

        rules = list(self._with_imports(here(*_AGENT_FILES))) if folder else []
        for path in here(*_REVIEW_FILES, *([] if folder else _ROOT_FILES)):
            if (text := self._text(path)) and not self._differs_in_case(path):
                rules.append(_Rule(path, text))
        for name in [".cursor/rules"] if folder else _RULE_FOLDERS:
            endings, globs_of = _RULE_FOLDERS[name]
            paths = [path for path in self._project.files.under(*here(name)) if path.endswith(endings)]
            rules += filter(None, (self._scoped(path, globs_of) for path in paths))
        return [replace(rule, folder=folder) for rule in rules]

    def _scoped(self, path: str, globs_of: Callable[[Frontmatter], list[str]]) -> _Rule | None:
        """None for a rule that its tool applies only when asked to. One with broken frontmatter applies everywhere."""
        text = self._text(path)
        try:
            globs = globs_of(read_frontmatter(text, path) or Frontmatter({}, text))
        except UsageError:
            globs = _EVERYWHERE
        return _Rule(path, body_of(text), globs=() if globs == _EVERYWHERE else globs) if globs else None

    def _with_imports(self, paths: Sequence[str]) -> Iterator[_Rule]:
        texts = {path: text for path in paths if (text := self._text(path))}
        seen = set(texts)
        for hops_left in range(limits.IMPORT_HOPS, -1, -1):
            imported = {}
            for path, text in texts.items():
                for match in _IMPORT.finditer(_CODE.sub("``", text)) if hops_left else ():
                    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), match[1] or match[2]))
                    if target not in seen and len(seen) < limits.IMPORTED_RULE_FILES:
                        imported[target] = self._imported(target)
                        seen.add(target)
                yield _Rule(path, "\n".join(line for line in text.split("\n") if not _only_imports(line)).strip())
            texts = {path: text for path, text in imported.items() if text}

    def _imported(self, path: str) -> str:
        """An import must not bring out what the tools keep closed: ignored files, keys, or anything outside."""
        if path.startswith(("/", "../")) or withheld(path):
            return ""
        with suppress(UsageError, OSError):
            return text if (text := self._text(path)) and not self._is_ignored(path) else ""
        return ""

    def _is_ignored(self, path: str) -> bool:
        if isinstance(self._project.files, Snapshot) or not (self._project.root / path).exists():
            return False  # it was read from a commit
        return path not in self._on_disk.under(posixpath.dirname(path))

    @cached_property
    def _on_disk(self) -> Snapshot:
        return working_tree(self._project.root)

    def _differs_in_case(self, path: str) -> bool:
        """Whether the file's name has another case on disk, where review.md could pass for REVIEW.md."""
        file = self._project.root / path
        return file.exists() and file.name not in (each.name for each in file.parent.iterdir())

    def _text(self, path: str) -> str:
        data = self._project.files.read(path)
        return mask(decode(data), path).strip() if data and not is_binary(path, data) else ""


def _only_imports(line: str) -> bool:
    return line.rstrip().endswith(".md") and bool(_IMPORT.fullmatch(line.strip()))


def _distinct(rules: Iterable[_Rule]) -> list[_Rule]:
    """The rules without repeats, since teams keep copies of one text for several tools."""
    kept: list[_Rule] = []
    for rule in rules:
        if rule.text and not any(map(rule.repeats, kept)):
            kept = [*(earlier for earlier in kept if not earlier.repeats(rule)), rule]
    return kept


def bounded(texts: dict[str, str], room: int) -> list[tuple[str, str]]:
    """Masks the texts and cuts them to `room` in total. Short ones stay whole, and long ones share what is left."""
    fitted = {}
    for place, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        share = room // (len(texts) - place)
        text = mask(texts[name])  # before the cut, which could leave half a key unrecognised
        fitted[name] = text if len(text) <= share else f"{text[:share]}\n[…]"
        room -= min(len(text), share)
    return [(name, fitted[name]) for name in texts]
