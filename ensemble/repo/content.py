"""Telling text from binary data, and decoding source code. Git's attributes are ignored: a change can set them."""

import codecs
import re
from pathlib import PurePosixPath

from ensemble.common.files import decode, encoding_of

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
"""All of these leave ASCII as it is, so a wrong guess can garble comments and strings but not the code."""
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
    """Judge by name and content. A few NULs do not make a file binary, since many interpreters still run it."""
    if has_binary_name(path):
        return b"\0" in data or encoding_of(data) != "utf-8"
    if b"\0" not in data or is_wide(data):
        return False
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > len(data) // (4 if is_source(path, data) else 50)


def as_text(data: bytes) -> str:
    if not is_wide(data):
        data = data.removeprefix(codecs.BOM_UTF16_LE).removeprefix(codecs.BOM_UTF16_BE)  # not really UTF-16
    return decode_source(data).replace("\0", "␀")


def decode_source(data: bytes) -> str:
    encoding = guess_encoding(data)
    return data.decode(encoding, "replace").replace("\r\n", "\n") if encoding else decode(data)


def guess_encoding(data: bytes) -> str | None:
    """Guess the encoding of source code. Return None where `decode` needs no guess: Unicode, or clearly Western."""
    if is_wide(data) or encoding_of(data) == "utf-8":
        return None
    text = data.decode(errors="replace")
    if len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd"):
        return "utf-8-sig"  # mostly valid, which chardet would rule out for one stray byte
    from chardet import detect  # slow to import, and seldom needed

    # Given the whole file, chardet takes a few foreign words among English code for Western text.
    guess = detect(b"\n".join(line for line in data.split(b"\n") if not line.isascii()), include_encodings=_CODE_PAGES)
    if guess["confidence"] < _LEAST_CONFIDENCE:
        return "cp1252"
    return None if guess["encoding"] == "Windows-1252" else guess["encoding"]


def is_lfs_pointer(text: str) -> bool:
    """Whether this is a Git LFS pointer, or the part of one that a hunk shows, and nothing else."""
    return "oid sha256:" in text and all(map(_LFS_FIELD.fullmatch, text.removesuffix("\n").split("\n")))


def _kind(path: str) -> str:
    name = PurePosixPath(path.lower())
    return name.suffix or name.name
