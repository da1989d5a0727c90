"""What a commit message says: whether the commit fixes a bug, which commit it blames, and what the bug was."""

import re
from textwrap import shorten

from ensemble.repo.secrets.mask import mask

_DESCRIPTION_CHARS = 500
_FEWEST_WORDS = 4
_REFERENCE = (
    r"(?:https?://\S+/(?:commits?|pull|merge_requests)/|(?<![\w/])(?:[#!]|(?=[0-9a-f]{7,40}\b)))"
    r"(?:[0-9a-f]{7,40}|\d+)\b"
)
_FILLER = (
    r"(?:[\s:,(\[`'\"]"
    r"|\b(?:the|my|commits?|pr|mr|pull request|changes?(?: in| of| from)?|v?\d+(?:\.\d+)+ (?:by|with|in))\b)*"
)
_AS_SUBJECT = rf"({_REFERENCE})[`)]?(?:\s+\([^()]*\))?,?\s+(?:\w+ly\s+)?"
_FAULT = r"(?:regress\w+|bug|broken?|breakage|crash)"
_BLAMES = re.compile(
    rf"\b(?:fixes(?=:?\s+(?:commit\s+)?[0-9a-f]{{7}})|(?:caused|broken|regressed|introduced)-by|caused by|bisected to"
    rf"|regression:|{_FAULT}(?: \w+){{0,2}} (?:from|in|by|with|since|after|of)){_FILLER}({_REFERENCE})"
    rf"|{_AS_SUBJECT}(?:broke|regressed|(?:introduced|caused)\s+an?\s+{_FAULT})",
    re.I,
)
_POINTS_AT = re.compile(rf"(?:^fix|\bfixes|\bintroduced (?:in|by|with)){_FILLER}({_REFERENCE})", re.I)
_FOLLOWS = re.compile(
    rf"\b(?:follow[ -]?up (?:to|for|on)|fallout from|since){_FILLER}({_REFERENCE})|{_AS_SUBJECT}(?:introduced|caused)",
    re.I,
)
_FIX = re.compile(
    r"\b((bug|hot)?fix(e[sd]|ing)?|bug|regress\w+|crash\w*|panics?|segfault|leaks?|overflow|deadlock|race|broken?"
    r"|introduced (in|by|with))\b",
    re.I,
)
_OPENS_WITH_FIX = re.compile(r"([^:]{1,40}: |\[[^]]*\] )?\W*(bug|hot)?fix(e[sd]|ing)?\b(?! (for|from) )", re.I)
_CHORE = re.compile(
    r"\A.*\brevert|\breverts commit\b"
    r"|\A\W*(docs?|tests?|ci|build|chore|style|refactor|\w+\((deps|docs?|tests?|ci|types)\))(\(.*\))?!?:"
    r"|\A.*\b(fix\w* (\w+ )?(builds?|compilation)(?![\w)])|(build|compil\w+) (error|fail|break|warning|was broken))",
    re.I,
)
_NO_BEHAVIOUR = re.compile(
    r"\b(builds?|building|compil\w+|warnings?|\w*lint\w*|clippy|mypy|flake\w*|ruff|pep-?8|\w*fmt|vet|coverage|typing"
    r"|types?|annotations?|comments?|docs?|docstrings?|documentation|syntax|spelling|wording|grammar|indent\w*"
    r"|whitespace|formatting|unused|tests?|ci|clean ?up|tidy\S*)\b",
    re.I,
)
_SLIGHT = re.compile(
    r"\b(typos?|messages?|names?|naming|imports?|style|perf\w*|deprecat\w+|support|compat\w*|update|bump|improve\w*"
    r"|rst|markdown|minor|small|some|various|several|misc\w*|more|better|again|(last|previous) commit|review)\b",
    re.I,
)
_BOILERPLATE = re.compile(
    r"^\s*(\w+(-\w+)+:.*|Merge (pull request|branch) .*|(Closes|Ref|Bug|Cc):? \S+|-{3,})$", re.I | re.M
)


def is_chore(message: str) -> bool:
    """Tells whether the commit is a revert, or by its own word leaves the product's behaviour alone."""
    return bool(_CHORE.search(message))


def is_fix(message: str) -> bool:
    return bool(_FIX.search(message) or blamed(message))


def plainly_fixes_behaviour(message: str) -> bool:
    """Only the subject's first word counts, since "(fixes #12)" may close a wish for a feature."""
    subject = message.partition("\n")[0]
    tells_the_bug = len(re.findall(r"[^\W\d]{2,}", description(message))) >= _FEWEST_WORDS
    slight = _NO_BEHAVIOUR.search(subject) or _SLIGHT.search(subject)
    return bool(_OPENS_WITH_FIX.match(subject)) and tells_the_bug and not slight


def blamed(message: str) -> list[str]:
    """Returns the hashes and `#N` that the message names as the cause of a bug."""
    return _names(_BLAMES, message)


def pointed_at(message: str) -> list[str]:
    """Returns what a fix names in words that may mean the cause, an issue, or just related work."""
    subject = message.partition("\n")[0]
    if _NO_BEHAVIOUR.search(subject):
        return []
    return _names(_POINTS_AT, message) or (_names(_FOLLOWS, message) if is_fix(subject) else [])


def mentioned(message: str) -> list[str]:
    """Returns all that the message names, but for the pull request that its subject ends with."""
    return _names(re.compile(f"({_REFERENCE})"), re.sub(r"\A(.*)\(#\d+\)$", r"\1", message, flags=re.M))


def description(message: str) -> str:
    paragraphs = (each.strip() for each in _BOILERPLATE.sub("", mask(message)).split("\n\n"))
    sentences = (each if each[-1] in ".:!?" else f"{each}." for each in paragraphs if each)
    text = " ".join(sentences)
    return shorten(text, _DESCRIPTION_CHARS, placeholder=" …").removeprefix("…") or text[:_DESCRIPTION_CHARS]


def _names(pattern: re.Pattern[str], message: str) -> list[str]:
    written = (found[found.lastindex or 0].lower() for found in pattern.finditer(" ".join(message.split())))
    return list(
        dict.fromkeys(
            re.sub(r".*/commits?/", "", re.sub(r"^!|.*/(pull|merge_requests)/", "#", each)) for each in written
        )
    )
