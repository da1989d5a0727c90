"""Telling text from binary data by name and content alone, since git's attributes are the change's own to set."""

import codecs
import re
from pathlib import PurePosixPath

import chardet

from ensemble.common.files import decode

_SOURCE_NAMES = frozenset(
    """.asm .astro .bash .bat .c .cc .cfg .cjs .clj .cmake .cmd .conf .cpp .cs .css .cxx .dart .erl .ex .exs .fs .go
    .gradle .groovy .h .hcl .hpp .hs .htm .html .ini .java .jl .js .json .jsp .jsx .kt .kts .lua .m .md .mjs .mk .ml
    .mm .nix .php .pl .pm .proto .ps1 .psm1 .py .pyi .r .rb .rs .scala .scss .sh .sol .sql .svelte .swift .tf .toml
    .ts .tsx .vb .vue .xml .yaml .yml .zig .zsh dockerfile gemfile jenkinsfile makefile rakefile""".split()  # noqa: SIM905
)
_BINARY_NAMES = frozenset(
    """.7z .a .avif .bin .bmp .bz2 .class .dat .db .dll .docx .dylib .eot .exe .gif .gz .ico .jar .jpeg .jpg .mo .mov
    .mp3 .mp4 .npy .o .ogg .otf .parquet .pdf .pkl .png .pptx .pyc .so .sqlite .tar .tgz .tiff .ttf .wasm .wav .webm
    .webp .whl .woff .woff2 .xlsx .xz .zip .zst""".split()  # noqa: SIM905
)
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROLS = bytes({*range(32)} - {*b"\t\n\f\r\x1b"})
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "euc_jp", "gb18030", "big5", "cp949")
"""All keep ASCII as it is, so a wrong guess garbles comments and strings, and not the code."""
_LEAST_CONFIDENCE = 0.03
_LFS_FIELD = re.compile(r"version https://git-lfs\.github\.com/spec/v1|(oid|ext-\d-\w+) sha256:[0-9a-f]{64}|size \d+")


def is_wide(data: bytes) -> bool:
    """Whether this is UTF-16 or UTF-32."""
    return data.startswith(_WIDE_MARKS) and b"\0" in data


def is_source(path: str, data: bytes = b"") -> bool:
    return _kind(path) in _SOURCE_NAMES or data.startswith(b"#!")


def has_binary_name(path: str) -> bool:
    return _kind(path) in _BINARY_NAMES


def is_binary(path: str, data: bytes) -> bool:
    """A few NULs do not make a file binary: many interpreters run it all the same."""
    if has_binary_name(path):
        return b"\0" in data or decode(data).encode() != data.replace(b"\r\n", b"\n")  # or it is not UTF-8
    if b"\0" not in data or is_wide(data):
        return False
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > len(data) // (4 if is_source(path, data) else 50)


def as_text(data: bytes) -> str:
    if not is_wide(data):
        data = data.removeprefix(codecs.BOM_UTF16_LE).removeprefix(codecs.BOM_UTF16_BE)  # a false mark would hide code
    return decode_source(data).replace("\0", "␀")


def decode_source(data: bytes) -> str:
    encoding = guess_encoding(data)
    return data.decode(encoding, "replace").replace("\r\n", "\n") if encoding else decode(data)


def guess_encoding(data: bytes) -> str | None:
    """None for what `decode` reads rightly: valid Unicode, or Western text."""
    text = data.decode(errors="replace")
    if is_wide(data) or text.encode() == data:
        return None
    if len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd"):  # UTF-8, but for stray bytes
        return "utf-8-sig"
    telling = b"\n".join(line for line in data.split(b"\n") if not line.isascii())  # code would drown them out
    guess = chardet.detect(telling, include_encodings=_CODE_PAGES)
    if guess["confidence"] < _LEAST_CONFIDENCE:
        return "cp1252"
    return None if guess["encoding"] == "Windows-1252" else guess["encoding"]


def is_lfs_pointer(text: str) -> bool:
    """Whether this is a Git LFS pointer, or the part of one that a hunk shows, and nothing else."""
    return "oid sha256:" in text and all(map(_LFS_FIELD.fullmatch, text.removesuffix("\n").split("\n")))


def _kind(path: str) -> str:
    name = PurePosixPath(path.lower())
    return name.suffix or name.name
