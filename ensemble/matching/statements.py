"""Tells when two similar statements say different things, as the most similar are often opposites."""

from collections import defaultdict

import regex
from rapidfuzz.distance import LCSseq

from ensemble.matching.places import plain_path
from ensemble.matching.similarity import READ_CHARS
from ensemble.matching.words import STOP_WORDS, split_words, stem
from ensemble.results import Step

SAME_SENTENCE = 0.5
"""When this share of two texts' words is in the same order, the other words are taken for different choices."""

_FILLER = """a an the is are be it its this that these those of for in and so will would should must can could may might
we you our your s do does please also just new"""
_FILLERS = frozenset(_FILLER.split())
_SYNONYMS = {
    stem(word): words.split()[0]
    for words in ("add create implement introduce write build define", "not no never", "drop remove delete")
    for word in words.split()
}
_NEGATION = regex.compile(
    r"\b(no|not|non|none|never|nor|neither|nothing|dont|without|instead|rather|except|unless|hardly|rarely|seldom"
    r"|unlikely|off|(avoid|skip|stop|remov|delet|drop|disabl|disallow|forbid|prevent|reject|refus|exclud|omit|ignor"
    r"|defer|postpon|revert|deprecat)(e|e?s|[pt]?ed|[pt]?ing)?"
    r"|nicht|nie|niemals|kein\w*|ohne|ne|pas|jamais|sans|nunca|sin|não|sem|mai|senza|niet|geen|inte|ikke|bez|tidak|không"
    r"|не|нет|ні|никогда|без|δεν|μην|لا|לא|नहीं|안)\b|[不没沒无無勿别未非禁않없]|ない|ません|せず|ไม่",
    regex.IGNORECASE,
)
_CONTRACTION = regex.compile(r"n['’]t\b|(?<=\bcan)not\b", regex.IGNORECASE)
_CLAUSE_END = regex.compile(r"[.,;:!?]\s|[\n。，；]|\sbut\s")  # noqa: RUF001
_SIGN = regex.compile(r"[<>!=]=|[<>%\p{So}]|\d+(?:\.\d+)+")
_NUMBER = regex.compile(r"(?<![\w.-])-?\d+(?:[.,]\d+)*")
_SIGNED = regex.compile(r"(?<=\b[A-Za-z])(?:\+\+|#)|(?<!\w)-(?=\d)")
_SPELLED = {"++": "pp", "#": "sharp", "-": "minus "}
_PROPER_NAME = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\w+")
_DIRECTIONS = frozenset(
    map(stem, ("to", "into", "with", "by", "before", "after", "then", "over", "than", "instead", "not"))
)
_STOP_STEMS = frozenset(map(stem, STOP_WORDS))


class Statement:
    def __init__(self, text: str) -> None:
        self.numbers = set(_NUMBER.findall(text))
        text = _SIGNED.sub(lambda sign: _SPELLED[sign[0]], _CONTRACTION.sub(" not", text))
        self.words: list[str] = []
        """Stems in order. Small words that carry meaning ("before", "all", "not") and signs are kept."""
        self.negations: dict[str, set[int]] = defaultdict(set)
        """Maps each content word to the number of negations in each clause that uses it."""
        for clause in _CLAUSE_END.split(text):
            stems, count = _stems(clause), len(_NEGATION.findall(clause))
            self.words += stems + _SIGN.findall(clause)
            for word in set(stems) - _STOP_STEMS:
                self.negations[word].add(count)
        self.triples = set(zip(self.words, self.words[1:], self.words[2:], strict=False))
        self.negated = len(_NEGATION.findall(text))
        self.proper_names = {word for name in _PROPER_NAME.findall(text) for word in _stems(name)}

    def contradicts(self, other: "Statement") -> bool:
        """Tells whether one statement negates the other, gives other numbers, or reverses its order."""
        return (
            any(
                self.negations[word] != other.negations[word] for word in self.negations.keys() & other.negations.keys()
            )
            or bool(self.numbers - other.numbers and other.numbers - self.numbers)
            or any(_swapped(self.words, other.words, word) for word in _DIRECTIONS)
            or any(triple[::-1] in other.triples for triple in self.triples - other.triples)
        )

    def share_if_extended(self, other: "Statement") -> float:
        """Returns the ratio of the two lengths if the longer statement only adds words to the shorter, and else 0."""
        fewer, more = sorted((len(self.words), len(other.words)))
        extended = fewer and LCSseq.similarity(self.words, other.words) == fewer
        return fewer / more if extended and self.negated == other.negated and not self.contradicts(other) else 0


class StepText:
    """The words and files of a plan step. Two steps agree if one adds to the other and replaces nothing in it."""

    def __init__(self, step: Step) -> None:
        title, detail = step.title[:READ_CHARS], step.detail[:READ_CHARS]
        self.title, self.detail = Statement(title), Statement(detail)
        self.files = {plain_path(file).rstrip("/").rpartition("/")[2] for file in step.files}
        self.text = f"{title}\n{detail}\n{' '.join(sorted(self.files))}"
        self.words = {*self.title.words, *self.detail.words}

    def agrees_with(self, other: "StepText") -> bool:
        if set(self.title.words) - other.words - _STOP_STEMS and set(other.title.words) - self.words - _STOP_STEMS:
            return False
        if self.files and other.files and self.files.isdisjoint(other.files):
            return False
        if self.title.negated != other.title.negated or _substitutes(self.title, other.title):
            return False
        if any(a.contradicts(b) for a in (self.title, self.detail) for b in (other.title, other.detail)):
            return False
        return not self._details_diverge(other)

    def _details_diverge(self, other: "StepText") -> bool:
        ours, theirs = set(self.detail.words) - other.words, set(other.detail.words) - self.words
        if not (ours and theirs):
            return False
        other_tools = ours & self.detail.proper_names or theirs & other.detail.proper_names
        shared = (set(self.detail.words) & set(other.detail.words)) - _STOP_STEMS
        unrelated = not shared or len(shared) < min(len(ours - _STOP_STEMS), len(theirs - _STOP_STEMS))
        return bool(other_tools) or unrelated or _substitutes(self.detail, other.detail)


def _substitutes(a: Statement, b: Statement) -> bool:
    """Tells whether two statements are one sentence with a word replaced, as in "use Redis" and "use memory"."""
    same_sentence = LCSseq.normalized_similarity(a.words, b.words) >= SAME_SENTENCE
    return same_sentence and bool(set(a.words) - set(b.words) and set(b.words) - set(a.words))


def _stems(text: str) -> list[str]:
    words = split_words(text)
    # A lone letter at the end is a name, as in "option A".
    stems = [stem(word) for word in words[:-1] if word not in _FILLERS] + [stem(word) for word in words[-1:]]
    return [_SYNONYMS.get(word, word) for word in stems]


def _swapped(a: list[str], b: list[str], pivot: str) -> bool:
    """Tells whether words changed sides around `pivot`, as in "from X to Y" and "from Y to X"."""
    if pivot not in a or pivot not in b:
        return False
    (left_a, right_a), (left_b, right_b) = _sides(a, pivot), _sides(b, pivot)
    return bool(left_a & right_b and right_a & left_b)


def _sides(words: list[str], pivot: str) -> tuple[set[str], set[str]]:
    left, right = set(words[: words.index(pivot)]), set(words[words.index(pivot) :])
    return left - right, right - left
