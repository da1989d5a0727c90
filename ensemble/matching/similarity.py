"""Measures how alike texts are, by TF-IDF over their stems, pairs of stems and character 4-grams."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise

import regex

from ensemble.matching.words import content_stems

READ_CHARS = 2_000
READ_WORDS = 50
"""Only this many words are compared: a long finding states the cause first, and then gives advice."""
SHORT_WORDS = 20
"""Longer texts share more words by chance, so their likeness is discounted."""
NGRAM_WEIGHT = 0.3
PAIR_WEIGHT = 0.5
RARE_TEXTS = 3
"""A word in at most this many texts may belong to one bug, so it keeps its full weight."""
PADDING = 1.5
"""The weight of an unshared word added to every text, so that one word in common does not make short ones alike."""

_KEY_WORDS = 12
_WINDOW = 12
_CODE_BLOCK = regex.compile(r"```.*?(```|$)", regex.DOTALL)


class Texts:
    """A list of texts to compare by index. The fewer of them use a word, the more it counts."""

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
        """Returns how alike two texts are, from 0 to 1."""
        a, b = self._vectors[first], self._vectors[second]
        shared = math.fsum([a[term] * b[term] for term in a.keys() & b.keys()])  # fsum does not depend on the order
        return shared / (self._lengths[first] * self._lengths[second])

    def shared_words(self, first: int, second: int) -> set[str]:
        return set(self._words[first]).intersection(self._words[second])

    def similar(self) -> Iterator[list[int]]:
        """Yields each text's candidate matches, starting with those that share most of its rare words.

        Of the texts that use a common word, only the nearest in the list count, which keeps the time linear.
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
    # Code blocks are left out, because two different bugs in one place quote the same lines.
    prose = _CODE_BLOCK.sub(" ", text[:READ_CHARS])
    return list(islice(content_stems(prose), READ_WORDS))


def _count_terms(words: list[str]) -> Counter[str]:
    return Counter(chain(words, map(" ".join, pairwise(words)), chain.from_iterable(map(_ngrams, words))))


@lru_cache(maxsize=20_000)
def _ngrams(word: str) -> list[str]:
    """Returns a word's 4-grams, which match its other forms and its compounds in any language."""
    marked = f"<{word}>"
    return [f"#{marked[start : start + 4]}" for start in range(len(marked) - 3)]


def _rarity(users: int, texts: int) -> float:
    """Returns the inverse document frequency: 1 for a rare word, falling towards 0 for a common one."""
    return 1 if users <= RARE_TEXTS else (1 + math.log(texts / users)) / (1 + math.log(texts / RARE_TEXTS))


def _weight(term: str) -> float:
    return NGRAM_WEIGHT if term[0] == "#" else PAIR_WEIGHT if " " in term else 1
