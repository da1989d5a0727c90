"""Edits a file that belongs to the user or to another program, without losing anything in it."""

import codecs
import json
import os
import re
import shutil
import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from ensemble.common.files import read_bytes, read_text
from ensemble.errors import UsageError

Table = MutableMapping[str, Any]


def replace_file(path: Path, text: str) -> None:
    """Replace the file's text atomically, keeping a link, the mode, CRLF line ends and a UTF-8 BOM."""
    real = path.resolve()
    before = read_bytes(real) if real.is_file() else b""
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        if real.exists():
            shutil.copymode(real, draft)  # before the text goes in, as it may hold other servers' keys
        encoding = "utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8"
        # Half a surrogate pair goes back to the JSON escape that it came from.
        draft.write_text(text, encoding, "backslashreplace", newline="\r\n" if b"\r" in before else "\n")
        draft.replace(real)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check its folder's permissions.") from error
    finally:
        if draft.is_file():
            draft.unlink()


def inside(root: Path, name: str) -> Path:
    """The path of a project's file. Raises if a link leads out of the project, which may be a stranger's."""
    if not (root / name).resolve().is_relative_to(root):
        raise UsageError(f"{root / name} links out of the project, so it was left alone. Remove the link.")
    return root / name


def with_entry(path: Path, keys: list[str], entry: dict[str, Any], *, force: bool) -> str | None:
    """The JSON or TOML file's text with the entry at `keys`; None where it has all of it already."""
    text = read_text(path) if path.exists() else ""
    try:
        wanted = _filled(_parse(text, path), keys, entry, force=force)
        if wanted == _parse(text, path):
            return None
        if path.suffix == ".toml":
            return _edited_toml(text, keys, entry, wanted, force=force)
        return _dump(wanted, path, text)
    except (ValueError, RecursionError) as error:
        by_hand = _dump({keys[0]: {keys[1]: entry}}, path, "")
        advice = "Mend it and run this again, or add this yourself (JSON with comments is never rewritten):"
        raise UsageError(f"{path} was left alone: {error}. {advice}\n{by_hand}") from error


def _edited_toml(text: str, keys: list[str], entry: dict[str, Any], wanted: Table, *, force: bool) -> str:
    """Add the entry and keep the comments. tomlkit can misplace a new table, so the result is read back."""
    for start in (f"{text.rstrip()}\n\n[{'.'.join(keys)}]\n".lstrip(), text):
        with suppress(ValueError, tomlkit.exceptions.TOMLKitError):
            tomllib.loads(start)
            edited = tomlkit.dumps(_filled(tomlkit.parse(start), keys, entry, force=force))
            if tomllib.loads(edited) == wanted:
                return edited
    raise ValueError("the entry cannot be changed without changing other settings")


def _filled(document: Table, keys: list[str], entry: dict[str, Any], *, force: bool) -> Table:
    table = document
    for key in keys:
        table = table.setdefault(key, {})
        if not isinstance(table, MutableMapping):
            raise ValueError(f"'{key}' does not hold a table of settings")
    _fill(table, entry, force=force)
    return document


def _fill(table: Table, entry: dict[str, Any], *, force: bool) -> None:
    """Copy the entry into the table. Variables are added, and the user's own values stay unless forced."""
    for key, value in entry.items():
        own = table.get(key)
        if key == "env" and isinstance(own, MutableMapping):
            _fill(own, value, force=False)
        elif key == "env_vars" and isinstance(own, list):
            own.extend(name for name in value if name not in own)
        elif own != value and (force or own is None):
            table[key] = value


def _parse(text: str, path: Path) -> Table:
    if path.suffix == ".toml":
        return tomllib.loads(text)
    document = json.loads(text if text.strip() else "{}", object_pairs_hook=_without_duplicate_keys)
    if not isinstance(document, dict):
        raise ValueError("it does not hold a JSON object")
    return document


def _without_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError("one of its objects holds a key twice")
    return table


def _dump(document: Table, path: Path, original: str) -> str:
    if path.suffix == ".toml":
        return tomlkit.dumps(document)
    indent = re.search(r"\n([ \t]+)", original)
    return json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
