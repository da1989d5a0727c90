import pytest

from ensemble.common.templates import Prompts
from ensemble.kinds.review.kind import ReviewKind
from ensemble.kinds.review.placing import place
from ensemble.members.dispatch import Seat
from ensemble.members.schemas import ParsedAnswer
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing
from ensemble.merging.outcome import Group
from ensemble.models.calls import Model
from ensemble.results import Answer, Finding, Source

SKIPPED = {"title": "The first price is skipped by the slice in total", "file": "cart.py", "line": 2}
LEAK = {"title": "A socket stays open after an error", "file": "net.py", "line": 40}
CONFIRMED = Group(["A1"], "confirmed", "True.", {"severity": "medium"})
DISMISSED = Group(["A1"], "dismissed", "It is a header.")


class Arbiter:
    """Stands in for the dispatcher."""

    prompts = Prompts()

    def __init__(self, *groups):
        self.groups, self.asked = groups, []

    async def ask(self, seat, question, tools):
        self.asked.append(question.prompt)
        return ParsedAnswer(question.schema.model_validate({"groups": self.groups}), None)


def said(*ids, ruling="confirmed", severity="high", reason="Checked."):
    return {"ids": ids, "ruling": ruling, "severity": severity, "reason": reason}


async def placed(arbiter, ruled, *new):
    answers = [
        Answer(member=m, findings=[Finding(**f, sources=[Source(member=m, index=i)]) for i, f in enumerate(found)])
        for m, found in {"a": [SKIPPED], "b": new}.items()
    ]
    docket = Docket(answers, {"a": "A", "b": "B"})
    seat = Seat.of(Model("m", "m", 1, 1), "merge", "m")
    hearing = Hearing(ReviewKind("high"), "", "judge", docket, arbiter, [seat], [])
    groups = await place(hearing, [ruled], docket.ids_of("B"))
    return [(group.ids, group.standing, group.written.get("severity")) for group in groups]


async def test_a_plain_repeat_of_a_confirmed_claim_needs_no_call():
    arbiter = Arbiter()
    assert await placed(arbiter, CONFIRMED, SKIPPED) == [(["A1", "B1"], "confirmed", "medium")]
    assert not arbiter.asked


async def test_the_call_shows_only_the_rulings_that_resemble_a_new_claim():
    arbiter = Arbiter(said("B1"))
    assert await placed(arbiter, CONFIRMED, LEAK) == [(["A1"], "confirmed", "medium"), (["B1"], "confirmed", "high")]
    assert "id: A1" not in arbiter.asked[0]


@pytest.mark.parametrize("ruled", [CONFIRMED, DISMISSED])
async def test_a_graver_repeat_gets_its_own_ruling_and_may_raise_the_group(ruled):
    arbiter = Arbiter(said("A1", "B1"))
    assert await placed(arbiter, ruled, SKIPPED | {"severity": "high"}) == [(["B1", "A1"], "confirmed", "high")]
    assert f"ruled: {ruled.standing}" in arbiter.asked[0]


async def test_no_ruling_is_lowered():
    arbiter = Arbiter(said("A1", "B1", ruling="dismissed"))
    assert await placed(arbiter, CONFIRMED, SKIPPED | {"severity": "high"}) == [(["A1", "B1"], "confirmed", "medium")]


async def test_a_claim_is_not_put_under_a_dismissal_without_a_reason():
    arbiter = Arbiter(said("A1", "B1", ruling="dismissed", reason=""), said("B2"))
    groups = await placed(arbiter, DISMISSED, SKIPPED, LEAK)
    assert [ids for ids, *_ in groups] == [["A1"], ["B2"]]
