"""Splits text in any script into words, stems and names from code."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex
import snowballstemmer

_UNSPACED = r"\p{Han}\p{Katakana}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_UNSPACED_RUN = regex.compile(rf"[{_UNSPACED}]+")
_PART = regex.compile(
    rf"\p{{Hiragana}}+|(?:(?!\p{{Hiragana}})[{_UNSPACED}])+|\p{{Lu}}+(?!\p{{Ll}})|\p{{Lu}}?[^\W\d_\p{{Lu}}{_UNSPACED}]+|\d+"
)
_NAME = regex.compile(r"`[^`\n]+`|(?<![\w./])(?=[\w./]*?(?:\w[_./]\w\w|[a-z][A-Z_\d]|\w\())[\w./]*\w", regex.ASCII)

_STOP_WORDS = """
a about after all also am an and any are as at be because been before being between both but by can could did do does
doesn doing don during e each eg either etc for from g had has have having here how however i ie if in instead into is
isn it its just may might more most must no nor not of on only onto or other our out over rather s shall should since
so some such t than that the their them then there these they this those through to too under up very via was we were
what when where which while who whom why will with without won would you your auf aus bei das dass dem den der des die
ein eine einem einen einer es für im ist kann mit nicht oder sich sind und von wenn werden wird zu zum zur au aux avec
ce dans de du elle en est et il la le les ne ou par pas peut pour qui sont sur un une al como con del el las lo los
para por puede que se si sin su una y ao com da dos em na não o os pode sem um uma che di è non per а в для если и из
к как может на не но от по при с то что это
"""  # noqa: RUF001
STOP_WORDS = frozenset(_STOP_WORDS.split())


def split_words(text: str) -> list[str]:
    """Returns lower-case words. Identifiers are split, and scripts without spaces become pairs of characters."""
    return [word for chunk in unicodedata.normalize("NFKC", text).split() for word in _split_chunk(chunk)]


@lru_cache(maxsize=20_000)
def _split_chunk(chunk: str) -> list[str]:
    words: list[str] = []
    for part in _PART.findall(chunk):
        if _UNSPACED_RUN.match(part):
            words += [part[start : start + 2] for start in range(max(1, len(part) - 1))]
        else:
            words.append(part.casefold())
    return words


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    # A stemmer keeps state while it works, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def content_stems(text: str) -> Iterator[str]:
    """Yields the stem of each word but stop words. A word that is not ASCII is cut to five letters instead."""
    return (stem(word) if word.isascii() else word[:5] for word in split_words(text) if not is_stop_word(word))


def is_stop_word(word: str) -> bool:
    return word in STOP_WORDS or "ぁ" <= min(word) <= max(word) <= "ゖ"  # Japanese writes its grammar in hiragana


def code_names(text: str) -> set[str]:
    """Returns the words that look like identifiers or paths."""
    return {name.strip("`()") for name in _NAME.findall(text)}


def without_names(text: str) -> str:
    return _NAME.sub(" ", text)
