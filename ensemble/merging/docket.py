"""The members' claims as an arbiter sees them: anonymous, and in an order fixed by their content."""

import copy
import hashlib
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from ensemble.results import Answer, Claim, Source

_NOT_CONTENT = {"member": True, "raw": True, "plan_check": True} | {
    kind: {"__all__": {"sources", "part"}} for kind in ("findings", "steps", "texts")
}
"""Letters that hung on these would change the merge's prompt, and it would be paid for again."""


class Docket:
    def __init__(self, answers: Sequence[Answer]) -> None:
        ordered = sorted(answers, key=lambda answer: (_content_hash(answer), answer.member))
        self.answers: dict[str, Answer] = {_letters(number): answer for number, answer in enumerate(ordered)}
        """By the letter that stands for the member."""
        self.all_claims: dict[str, Claim] = {
            f"{letter}{number}": claim
            for letter, answer in self.answers.items()
            for number, claim in enumerate(answer.claims, 1)
        }
        self.claims = {
            claim_id: claim
            for claim_id, claim in self.all_claims.items()
            if not claim.malformed and claim.standing not in ("minor", "dismissed")
        }
        """Those to rule on, by id. A file made elsewhere may have set some of its own aside already."""

    def only(self, ids: Iterable[str]) -> "Docket":
        """For a ruling on some of the claims, which keep their ids."""
        narrowed = copy.copy(self)
        narrowed.claims = {claim_id: self.claims[claim_id] for claim_id in ids}
        return narrowed

    def ids_of(self, letter: str) -> list[str]:
        return [claim_id for claim_id in self.claims if claim_id.rstrip("0123456789") == letter]

    def known(self, ids: Iterable[str]) -> list[str]:
        """The real ids among those that a model wrote, once each."""
        spelt = dict.fromkeys(claim_id.upper().removeprefix("ID:").strip(" []#") for claim_id in ids)
        return [claim_id for claim_id in spelt if claim_id in self.claims]

    def sources(self, ids: Iterable[str]) -> list[Source]:
        return [self.all_claims[claim_id].sources[0] for claim_id in ids]

    def ids_for(self, sources: Iterable[Source]) -> list[str]:
        wanted = set(sources)
        return [claim_id for claim_id, claim in self.claims.items() if claim.sources[0] in wanted]


def _content_hash(answer: Answer) -> str:
    return hashlib.sha256(answer.model_dump_json(exclude=_NOT_CONTENT).encode()).hexdigest()


def _letters(number: int) -> str:
    return ascii_uppercase[number % 26] * (number // 26 + 1)
