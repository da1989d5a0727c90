"""Parsing any diff that git can print or apply. A diff that cannot be read in full is refused."""

import codecs
import re
from collections.abc import Iterator
from itertools import takewhile

from ensemble import limits
from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.diff.filechange import SUBMODULE, FileChange, FileStatus
from ensemble.repo.diff.hunks import DiffReader
from ensemble.repo.secrets.mask import mask

FILE_HEADER = re.compile(rb"diff --(git|cc|combined) (.+)")
_FIELD = re.compile(
    rb"((?:old|new|new file|deleted file) mode|mode|index|(?:dis)?similarity index|(?:rename|copy) (?:from|to|old|new)"
    rb"|remerge) (.+)"
)
_OLDER_FIELDS = {"rename old": "rename from", "rename new": "rename to"}
_MAIL = re.compile(rb"From [0-9a-f]{40,64} ")
_ENCODED = re.compile(rb"(?i)Content-Transfer-Encoding: (base64|quoted)")
_BINARY = re.compile(rb"GIT binary patch$|Binary files (?:(.+) )?differ$")
_SUBMODULE = re.compile(rb"Submodule (.+) ([0-9a-f]{4,64}\.{2,3}[0-9a-f]{4,64}\b.*|contains \w+ content)$")
_EPOCH = re.compile(rb"\t(1970-01-01|1969-12-31) ")
_EMPTY_BLOBS = (b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", b"473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7")
_UNREADABLE = {
    re.compile(rb"@@+ -\d"): "a hunk is damaged or has no file header",
    re.compile(rb"\+\+\+ \S"): "a file's header has no hunk after it",
    re.compile(rb"\* Unmerged path "): "a file has unresolved conflicts",
    re.compile(rb"Only in .*: "): "a file is named without its content (`diff -ruN` includes it)",
    re.compile(rb"fatal: "): "git failed with {line}",
}
_SEVERAL_PATCHES = "changed by several patches; each hunk's line numbers count in its own version of the file"
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*+)"')
_TIMESTAMP = re.compile(rb"\t.*| \d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*(?: [+-]\d{4})?$")


def parse_diff(data: bytes) -> list[FileChange]:
    """Return one FileChange for each path, in the order of the diff. Blank input gives none."""
    reader = DiffReader(data)
    files: dict[str, FileChange] = {}
    modes: dict[str, str | None] = {}
    for file, old_mode, new_mode in sections(reader):
        earlier = files.setdefault(file.path, file)
        if earlier is file:
            modes[file.path] = old_mode
            file.note_modes(old_mode, new_mode)
        else:
            _join(earlier, file, modes[file.path], (old_mode, new_mode))
    last = next((line for line in reversed(reader.lines) if line.strip()), b"")
    if last and not files:
        raise UsageError(
            f"The input is not a unified diff; it ends with {_shown(last)}. "
            "Pass the output of plain `git diff`, without --stat, --graph or --word-diff."
        )
    return list(files.values())


_Section = tuple[FileChange, str | None, str | None]


def sections(reader: DiffReader) -> Iterator[_Section]:
    """Yield each file with its old and new mode, skipping mail headers, commit messages and statistics."""
    while not reader.done:
        line = reader.peek()
        if FILE_HEADER.match(line):
            yield _git_section(reader)
        elif _at_labels(reader) and reader.peek(2).startswith(b"@@"):
            yield _plain_section(reader), None, None
        elif (binary := _BINARY.match(line)) and binary[1]:
            _header_line(reader)
            yield FileChange(_path_from_pair(binary[1], b" and "), binary=True), None, None
        elif submodule := _SUBMODULE.match(line):
            reader.take()
            yield FileChange(_unquote(submodule[1]), notes=[decode(submodule[2]).rstrip(":")]), SUBMODULE, SUBMODULE
        else:
            _pass_over(reader)


def _pass_over(reader: DiffReader) -> None:
    """Skip one line that is not part of a diff. In a mail, skip the whole commit message."""
    for pattern, problem in _UNREADABLE.items():
        if pattern.match(reader.peek()):
            raise reader.refuse(problem.format(line=_shown(reader.peek())))
    in_message = bool(_MAIL.match(reader.peek()))
    while True:
        if _ENCODED.match(reader.peek()):
            raise reader.refuse("the mail is encoded (`git am` can apply it)")
        reader.take()
        if not in_message or reader.done or reader.peek() == b"---" or _at_file(reader):
            return


def _shown(line: bytes) -> str:
    return repr(mask(decode(line))[:120])


def _at_file(reader: DiffReader) -> bool:
    return bool(FILE_HEADER.match(reader.peek())) or _at_labels(reader)


def _at_labels(reader: DiffReader) -> bool:
    return reader.peek().startswith(b"--- ") and reader.peek(1).startswith(b"+++ ")


def _header_line(reader: DiffReader) -> bytes:
    if len(reader.peek()) > limits.DIFF_HEADER_BYTES:
        raise reader.refuse("a file name is too long")
    return reader.take()


def _plain_section(reader: DiffReader) -> FileChange:
    old, new = _header_line(reader)[4:], _header_line(reader)[4:]
    file = FileChange(_path_from_labels(_label(old), _label(new)), hunks=reader.hunks())
    if not file.hunks or not file.path:
        raise reader.refuse("a file's header is damaged")
    # `diff -N` dates a missing file to 1970.
    if _label(old) is None or (_EPOCH.search(old) and file.hunks[0].starts[0] == 0):
        file.status = "added"
    elif _label(new) is None or (_EPOCH.search(new) and file.hunks[0].starts[1] == 0):
        file.status = "deleted"
    return file


def _git_section(reader: DiffReader) -> _Section:
    _, form, names = _header_line(reader).split(b" ", 2)
    fields: dict[str, bytes] = {}
    while field := _FIELD.match(reader.peek()):
        name = decode(field[1])
        fields[_OLDER_FIELDS.get(name, name)] = field[2]
        reader.take()
    merge = form != b"--git"
    file = _named(fields, _unquote(names) if merge else _path_from_pair(names))
    while merge and reader.peek().startswith(b"--- ") and not _at_labels(reader):
        reader.take()  # --combined-all-paths names each parent
    labelled = _at_labels(reader)
    if labelled:
        reader.position += 2
        file.hunks = reader.hunks()
    elif _BINARY.match(reader.peek()):
        reader.take()
        file.binary = True
    if merge:
        file.notes.append("part of a merge, shown against its first parent")
    elif not file.hunks and not file.binary and (labelled or _promises_content(fields)):
        raise reader.refuse(f"the changes to {file.path} are missing")
    return file, *_modes(fields)


def _named(fields: dict[str, bytes], path: str) -> FileChange:
    moves: dict[str, FileStatus] = {"rename": "renamed", "copy": "copied"}
    for verb, status in moves.items():
        if f"{verb} from" in fields and f"{verb} to" in fields:
            return FileChange(_unquote(fields[f"{verb} to"]), _unquote(fields[f"{verb} from"]), status)
    if "new file mode" in fields:
        return FileChange(path, status="added")
    return FileChange(path, status="deleted" if "deleted file mode" in fields else "modified")


def _promises_content(fields: dict[str, bytes]) -> bool:
    """Whether a header with no hunk after it was cut off."""
    if "deleted file mode" in fields:
        return False
    if "index" in fields:
        new_blob = fields["index"].partition(b"..")[2].partition(b" ")[0]
        return "new file mode" not in fields or not any(blob.startswith(new_blob) for blob in _EMPTY_BLOBS)
    moved = "rename to" in fields or "copy to" in fields
    return fields.get("similarity index", b"100%") != b"100%" or not (moved or "new mode" in fields)


def _modes(fields: dict[str, bytes]) -> tuple[str | None, str | None]:
    same = fields.get("index", b"").partition(b" ")[2]
    merged_from, _, merged_to = fields.get("mode", b"").partition(b"..")
    old = fields.get("old mode") or fields.get("deleted file mode") or merged_from or same
    new = fields.get("new mode") or fields.get("new file mode") or merged_to or same
    return decode(old[:6]) or None, decode(new[:6]) or None


def _join(file: FileChange, later: FileChange, first_mode: str | None, modes: tuple[str | None, str | None]) -> None:
    """Add a later section on the same file, as git prints for a change of file type or a series of patches."""
    if (file.status, later.status) == ("deleted", "added") and first_mode != modes[1]:
        file.status, file.notes = "modified", []
        file.note_modes(first_mode, modes[1])
    else:
        later.note_modes(*modes)
        several = [_SEVERAL_PATCHES] if file.hunks and later.hunks else []
        file.notes = list(dict.fromkeys([*file.notes, *later.notes, *several]))
        file.link |= later.link
        if later.status != "modified":
            file.status = later.status if file.status == "modified" else "modified"
    file.old_path = file.old_path or later.old_path
    file.binary |= later.binary
    file.hunks += later.hunks


def _unquote(name: bytes) -> str:
    quoted = _QUOTED.fullmatch(name)
    return decode(codecs.escape_decode(quoted[1])[0] if quoted else name)


def _label(text: bytes) -> str | None:
    """Return the name after "--- " or "+++ " with its prefix, or None for /dev/null."""
    name = _unquote(_TIMESTAMP.sub(b"", text))
    return None if name == "/dev/null" else name


def _path_from_pair(text: bytes, separator: bytes = b" ") -> str:
    """Find the path in a line with two names. They may hold the separator, so take the split where they agree most."""
    cuts = re.finditer(re.escape(separator), text)
    pairs = [(text[: cut.start()], text[cut.end() :]) for cut in cuts] or [(text, text)]
    old, new = max(pairs, key=lambda pair: (len(_shared(*map(_unquote, pair))), pair[1].startswith((b"b/", b'"'))))
    return _path_from_labels(_label(old), _label(new))


def _path_from_labels(old: str | None, new: str | None) -> str:
    shared = _shared(old, new) if old and new else ""
    return (shared or re.sub(r"^[ab]/", "", new or old or "")).removeprefix("./")


def _shared(old: str, new: str) -> str:
    """Return the path that two names share once their prefixes, such as a/ and b/, are removed."""
    if old == new:
        return new
    pairs = zip(reversed(old), reversed(new), strict=False)
    tail = "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))[::-1]
    if all(name == tail or name.endswith(f"/{tail}") for name in (old, new)):
        return tail
    # The prefixes may end alike, as "left/" and "right/" do, or in something else than a slash.
    return tail[1:] if tail.startswith(":") else tail.partition("/")[2]
