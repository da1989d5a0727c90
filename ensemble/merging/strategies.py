"""The ways to merge. A strategy is an async function from a Hearing to its claims in groups."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ensemble.errors import UsageError, did_you_mean
from ensemble.merging.docket import Docket
from ensemble.merging.hearing import Hearing
from ensemble.merging.outcome import Group, Merged
from ensemble.merging.rulings import Ranking

Strategy = Callable[[Hearing], Awaitable[Merged]]
ENTRY_POINT_GROUP = "ensemble.strategies"


class Calls(NamedTuple):
    """How often a strategy asks the arbiter and each member, for one slice. A run's estimate follows from it."""

    arbiter: int = 1
    each_member: int = 0


def makes(calls: Calls) -> Callable[[Strategy], Strategy]:
    """Declares a strategy's calls, where they are not one of the arbiter."""

    def declare(strategy: Strategy) -> Strategy:
        vars(strategy)["calls"] = calls
        return strategy

    return declare


async def judge(hearing: Hearing) -> Merged:
    return _lone_answer(hearing) or await hearing.rule("judge")


async def synthesis(hearing: Hearing) -> Merged:
    return _lone_answer(hearing) or await hearing.rule("synthesis")


@makes(Calls(arbiter=0))
async def vote(hearing: Hearing) -> Merged:
    groups = []
    for ids in _alike(hearing):
        backers = len({source.member for source in hearing.docket.sources(ids)})
        reason = f"Said by {backers} of the {len(hearing.docket.answers)} that answered."
        groups.append(Group(ids, "confirmed" if backers > 1 else "unconfirmed", reason))
    return Merged(groups)


@makes(Calls(each_member=1))
async def council(hearing: Hearing) -> Merged:
    docket = hearing.docket
    if len(docket.answers) == 1:
        return await synthesis(hearing)
    ballots = await hearing.poll(
        "merge/rank", Ranking.among(docket.answers), lambda ballot: _check_ballot(ballot, docket)
    )
    points: Counter[str] = Counter()
    for ballot in ballots:
        points.update({letter: len(docket.answers) - place for place, letter in enumerate(_ranked(ballot, docket))})
    order = sorted(points, key=lambda letter: (-points[letter], letter))
    merged = await hearing.rule("synthesis", ranking=order, remarks=sorted(ballot.reason for ballot in ballots))
    if order:
        merged.notes.append(f"The council's ranking: {', '.join(docket.answers[letter].member for letter in order)}.")
    return merged


async def pick(hearing: Hearing) -> Merged:
    docket = hearing.docket
    by_member = {answer.member: letter for letter, answer in docket.answers.items()}
    if hearing.picked is not None:
        letter, reason = by_member.get(hearing.picked), "Picked by the user."
    elif len(by_member) == 1:
        letter, reason = next(iter(docket.answers)), "The only answer."
    else:
        ballot = await hearing.ask(
            "merge/rank", Ranking.among(docket.answers), lambda ballot: _check_ballot(ballot, docket)
        )
        letter, reason = _ranked(ballot, docket)[0], ballot.reason
    if letter is None:  # the picked member gave no answer to this slice
        return await vote(hearing)
    answer, own = docket.answers[letter], docket.ids_of(letter)
    echoes: dict[str, list[str]] = {claim_id: [] for claim_id in own}
    others = []
    for ids in _alike(hearing):
        rest = [claim_id for claim_id in ids if claim_id not in echoes]
        if twin := next((claim_id for claim_id in ids if claim_id in echoes), None):
            echoes[twin] = rest
        else:
            others.append(Group(rest, hearing.kind.unpicked, "Not in the picked answer."))
    groups = [Group([claim_id, *echoes[claim_id]], "confirmed", "In the picked answer.") for claim_id in own]
    note = f"Picked the answer of {answer.member}. {reason}"
    return Merged([*groups, *others], [], answer.summary, answer.risks, answer.questions, [note], verbatim=True)


BUILT_IN: dict[str, Strategy] = {each.__name__: each for each in (judge, synthesis, vote, council, pick)}


def find_strategy(name: str) -> Strategy:
    if name in BUILT_IN:
        return BUILT_IN[name]
    from importlib.metadata import entry_points

    installed = {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}
    if name not in installed:
        raise UsageError(f"There is no strategy '{name}'. {did_you_mean(name, [*BUILT_IN, *installed])}")
    try:
        strategy: Strategy = installed[name].load()
    except Exception as error:
        raise UsageError(f"The strategy '{name}' cannot be loaded: {error!r}. Reinstall its package.") from error
    return strategy


def calls_of(name: str) -> Calls:
    return getattr(find_strategy(name), "calls", Calls())


def _lone_answer(hearing: Hearing) -> Merged | None:
    """One answer that needs no ruling is taken as it is."""
    if len(hearing.docket.answers) > 1 or hearing.kind.is_gate:
        return None
    (answer,) = hearing.docket.answers.values()
    return Merged([Group([claim_id], "confirmed") for claim_id in hearing.docket.claims], summary=answer.summary)


def _alike(hearing: Hearing) -> list[list[str]]:
    ids, claims = list(hearing.docket.claims), list(hearing.docket.claims.values())
    return [[ids[index] for index in group] for group in hearing.kind.group(claims)]


def _ranked(ballot: Ranking, docket: Docket) -> list[str]:
    """Read the member letters in a ranking, taking "Answer B" and "B1" for "B"."""
    letters = (entry.upper().removeprefix("ANSWER").strip(" 0123456789") for entry in ballot.ranking)
    return [letter for letter in dict.fromkeys(letters) if letter in docket.answers]


def _check_ballot(ballot: Ranking, docket: Docket) -> None:
    if not _ranked(ballot, docket):
        raise ValueError(f"the ranking must list the letters {', '.join(docket.answers)}")
