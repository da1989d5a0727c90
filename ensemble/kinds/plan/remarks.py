"""Accounts for risks and questions: each one is in the plan, or is left out with a reason."""

from collections.abc import Mapping, Sequence
from itertools import count

from ensemble.kinds.plan.schemas import PlanSynthesis, WrittenQuestion, WrittenRisk, plain_id
from ensemble.matching.grouping import group_texts
from ensemble.merging.docket import Docket
from ensemble.results import Remark, Source, is_kept


def members_remarks(docket: Docket) -> dict[str, Remark]:
    """The members' risks and questions by id: BR2 is the second risk of member B, and BQ1 its first question."""
    remarks = {}
    for letter, answer in docket.answers.items():
        for remark in answer.remarks:
            remarks[f"{letter}{remark.kind[0].upper()}{remark.sources[0].index + 1}"] = remark
    return remarks


def own_remarks(remarks: Sequence[Remark]) -> dict[str, Remark]:
    """A merged plan's risks and questions by id: R2 is its second risk, and Q1 its question 1."""
    risks = count(1)
    return {f"R{next(risks)}" if each.kind == "risk" else f"Q{each.number}": each for each in remarks}


def account_for(known: Mapping[str, Remark], answer: PlanSynthesis | None) -> list[Remark]:
    """The known remarks as the arbiter's answer leaves them. One that it passes over stays as it is."""
    written: list[WrittenRisk | WrittenQuestion] = [*answer.risks, *answer.questions] if answer else []
    citing = [(each, [i for i in map(plain_id, each.sources) if i in known and is_kept(known[i])]) for each in written]
    cited = {each for _, ids in citing for each in ids}
    reasons = answer.reasons if answer else {}
    # An id that is both cited and dropped is kept, and a dismissal without a reason is no ruling.
    passed = [
        remark.model_copy(update={"standing": "dismissed", "reason": reasons[i]})
        if reasons.get(i) and is_kept(remark)
        else remark.model_copy()
        for i, remark in known.items()
        if i not in cited
    ]
    remarks = _distinct([*passed, *(_written(each, [known[i] for i in ids]) for each, ids in citing)])
    return _numbered(remarks, max((each.number or 0 for each in known.values()), default=0))


def _written(entry: WrittenRisk | WrittenQuestion, cited: list[Remark]) -> Remark:
    asked = isinstance(entry, WrittenQuestion)
    return Remark(
        kind="question" if asked else "risk",
        title=entry.text,
        standing="confirmed",
        sources=_sources(cited),
        number=next((each.number for each in cited if each.number), None) if asked else None,
        assumed=getattr(entry, "assumed", "") or next((each.assumed for each in cited if each.assumed), ""),
    )


def _distinct(remarks: list[Remark]) -> list[Remark]:
    """Joins those that say the same. An answered or numbered question leads its group, and else a kept remark."""
    joined = []
    for kind in ("risk", "question"):
        own = [each for each in remarks if each.kind == kind]
        for group in sorted(group_texts([each.title for each in own]), key=min):
            alike = [own[index] for index in group]
            first = min(alike, key=lambda r: (not r.answer, not r.number, not is_kept(r), r.standing != "confirmed"))
            first.sources = _sources(alike)
            first.assumed = first.assumed or next((each.assumed for each in alike if each.assumed), "")
            joined.append(first)
    return joined


def _numbered(remarks: list[Remark], highest: int) -> list[Remark]:
    """Number the questions that have no number yet, the open ones first."""
    numbers, taken = count(highest + 1), set[int | None]()
    remarks = sorted(remarks, key=lambda each: (not is_kept(each), each.standing != "confirmed"))
    for each in remarks:
        if each.kind == "question" and (not each.number or each.number in taken):
            each.number = next(numbers)
        taken.add(each.number)
    return sorted(remarks, key=lambda each: each.number or 0)


def _sources(remarks: Sequence[Remark]) -> list[Source]:
    return list(dict.fromkeys(source for each in remarks for source in each.sources))
