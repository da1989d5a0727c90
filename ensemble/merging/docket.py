"""The members' claims as an arbiter sees them: under ids that do not tell whose they are."""

import copy
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_uppercase

from ensemble.results import Answer, Claim, Source

# Left out of the order, so that the same answers give the same prompt and the merge comes from the cache.
_NOT_CONTENT = {"member": True, "raw": True, "beside": True, "plan_check": True} | {
    field: {"__all__": {"sources", "part"}} for field in ("findings", "steps", "texts")
}


def assign_letters(members: Sequence[str], task: str) -> dict[str, str]:
    """A letter for each member, fixed before any answers. The task shuffles them, so that no model is always A."""
    shuffled = sorted(members, key=lambda member: _digest(f"{task}\n{member}"))
    return {member: ascii_uppercase[number % 26] * (number // 26 + 1) for number, member in enumerate(shuffled)}


class Docket:
    """A claim's id is its member's letter and its place in that answer, whatever the others answered."""

    def __init__(self, answers: Sequence[Answer], letters: Mapping[str, str]) -> None:
        self.letters = letters
        ordered = sorted(answers, key=lambda each: (_digest(each.model_dump_json(exclude=_NOT_CONTENT)), each.member))
        self.answers: dict[str, Answer] = {letters[answer.member]: answer for answer in ordered}
        """By letter, in an order that depends on their content alone."""
        self.all_claims: dict[str, Claim] = {
            f"{letter}{number}": claim
            for letter, answer in self.answers.items()
            for number, claim in enumerate(answer.claims, 1)
        }
        self.claims = {claim_id: claim for claim_id, claim in self.all_claims.items() if claim.needs_ruling}
        """Those to rule on, by id."""

    def only(self, ids: Iterable[str]) -> "Docket":
        """For a ruling on some of the claims, which keep their ids."""
        narrowed = copy.copy(self)
        narrowed.claims = {claim_id: self.all_claims[claim_id] for claim_id in ids}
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


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
