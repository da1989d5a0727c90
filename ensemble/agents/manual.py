"""The parts of Ensemble's own docs that bear on a question, for Helper."""

import math
import re
from collections import Counter

from ensemble import limits
from ensemble.common.files import Folder, decode, shipped


def manual_for(question: str) -> list[tuple[str, str]]:
    """Pages by name. All of the manual would overflow a small window, so the best sections fill a fixed room."""
    docs = Folder(shipped("docs"), confined=False)
    sections = {
        (page, place): text
        for page in docs.under("")
        if page.endswith(".md")
        for place, text in enumerate(re.split(r"\n(?=## )", decode(docs.read(page) or b"")))
    }
    asked = _words(question)
    shared = {key: asked & _words(f"{key[0]} {text}") for key, text in sections.items()}
    spread = Counter(word for words in shared.values() for word in words)
    score = {key: math.fsum(1 / spread[word] for word in words) for key, words in shared.items()}

    room, kept = limits.MANUAL_CHARS, []
    for key in sorted(sections, key=lambda key: (-score[key], key[1])):
        if len(sections[key]) <= room:
            room -= len(sections[key])
            kept.append(key)
    pages = sorted({page for page, _ in kept})
    return [(page, "\n".join(sections[key] for key in sorted(kept) if key[0] == page)) for page in pages]


def _words(text: str) -> set[str]:
    """Cut short, so that "disable" meets "disabled"."""
    return {word[:6] for word in re.findall(r"\w{3,}", text.lower())}
