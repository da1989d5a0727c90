"""Matches agent names despite case, spaces, hyphens, a typo or an abbreviation."""

import re
import unicodedata
from collections.abc import Iterable

_SHORTEST_GUESS = 3


def name_key(name: str) -> str:
    """Normalises a name, so that its spellings compare equal. C++ and C# stay apart."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[^\w+#]|_", "", folded) or folded.strip()


def nearest(typed: str, known: Iterable[str]) -> tuple[int, list[str]]:
    """Returns the fewest typos (two at most) that turn `typed` into known keys, and those keys. Digits must match."""
    from rapidfuzz.distance import OSA

    allowed = 0 if len(typed) <= _SHORTEST_GUESS else 1 if len(typed) < 8 else 2
    digits = re.findall(r"\d", typed)
    slips = {key: OSA.distance(typed, key, score_cutoff=allowed) for key in known if re.findall(r"\d", key) == digits}
    fewest = min([allowed, *slips.values()])
    return fewest, [key for key, count in slips.items() if count == fewest]


def abbreviates(typed: str, name: str) -> bool:
    """Whether a typed key starts the name, or one of its words."""
    words = re.split(r"[\s_/-]+", name)
    tails = (name_key("".join(words[start:])) for start in range(len(words)))
    return len(typed) >= _SHORTEST_GUESS and any(tail.startswith(typed) for tail in tails)
