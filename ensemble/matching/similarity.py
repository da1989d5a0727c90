"""How alike texts are: TF-IDF over stems, their character runs and their pairs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import regex

from ensemble.matching.words import is_stop_word, split_words, stem

READ_CHARS = 2_000
READ_WORDS = 50
"""The cause comes first; the rest of a long text is advice."""
SHORT_WORDS = 20
"""Longer texts share more words by chance, so their likeness is discounted."""
RUN_WEIGHT = 0.3
PAIR_WEIGHT = 0.5
RARE_USERS = 3
"""A word that this few texts use may belong to one bug, so it keeps its full weight, even in a list of two."""
PADDING = 1.5
"""The weight of an unshared word added to every text, so that one word in common does not make short ones alike."""

_KEY_WORDS = 12
_WINDOW = 12
_CODE_BLOCK = regex.compile(r"```.*?(```|$)", regex.DOTALL)


class Texts:
    """Texts weighed against each other: a word counts for more the fewer of them use it."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._words = [content_words(text) for text in texts]
        counts = [_count_terms(words) for words in self._words]
        users = Counter(chain.from_iterable(counts))
        rarity = [_rarity(number, len(texts)) for number in range(len(texts) + 1)]
        weights = {term: rarity[number] * _weight(term) for term, number in users.items()}
        self._vectors = [
            {term: weights[term] * (1 + math.log(times)) if times > 1 else weights[term] for term, times in c.items()}
            for c in counts
        ]
        self._lengths: list[float] = [
            math.hypot(PADDING, *vector.values()) * max(1, len(words) / SHORT_WORDS) ** 0.25
            for vector, words in zip(self._vectors, self._words, strict=True)
        ]

    def likeness(self, first: int, second: int) -> float:
        """From 0 to 1."""
        a, b = self._vectors[first], self._vectors[second]
        shared = math.fsum([a[term] * b[term] for term in a.keys() & b.keys()])  # the same in any order
        return shared / (self._lengths[first] * self._lengths[second])

    def shared_words(self, first: int, second: int) -> set[str]:
        return set(self._words[first]).intersection(self._words[second])

    def similar(self) -> Iterator[list[int]]:
        """For each text, a bounded number of others, those that share most of its rarer words first.

        Of the texts that use a common word, only the nearest in the list are considered.
        """
        keys = [dict.fromkeys(word[:4] for word in words) for words in self._words]
        users: dict[str, list[int]] = defaultdict(list)
        for index, own in enumerate(keys):
            for key in own:
                users[key].append(index)
        passed: Counter[str] = Counter()
        for index, own in enumerate(keys):
            rarest = sorted((len(users[key]), key) for key in own if len(users[key]) > 1)[:_KEY_WORDS]
            windows = [users[key][max(0, passed[key] - _WINDOW) : passed[key] + _WINDOW + 1] for _, key in rarest]
            passed.update(own.keys())
            yield [other for other, _ in Counter(chain.from_iterable(windows)).most_common() if other != index]


def content_words(text: str) -> list[str]:
    # A block of code repeats the lines under review, which two different bugs in one place share.
    prose = _CODE_BLOCK.sub(" ", text[:READ_CHARS])
    words = [word for word in split_words(prose) if not is_stop_word(word)][:READ_WORDS]
    # The stemmer knows English only; in other languages the first letters stand for the stem.
    return [stem(word) if word.isascii() else word[:5] for word in words]


def _count_terms(words: list[str]) -> Counter[str]:
    return Counter(chain(words, map(" ".join, pairwise(words)), chain.from_iterable(map(_runs, words))))


@lru_cache(maxsize=20_000)
def _runs(word: str) -> list[str]:
    """Runs of four characters match other forms of a word, and compounds, in any language."""
    marked = f"<{word}>"
    return [f"#{marked[start : start + 4]}" for start in range(len(marked) - 3)]


def _rarity(users: int, texts: int) -> float:
    """Inverse document frequency, from 1 for a rare word down towards 0."""
    return 1 if users <= RARE_USERS else (1 + math.log(texts / users)) / (1 + math.log(texts / RARE_USERS))


def _weight(term: str) -> float:
    return RUN_WEIGHT if term[0] == "#" else PAIR_WEIGHT if " " in term else 1
