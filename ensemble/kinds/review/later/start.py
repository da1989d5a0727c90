"""Sets a review up to go on from the last one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ensemble.kinds import Briefing
from ensemble.kinds.review.findings import claims_by_source
from ensemble.kinds.review.later.blocks import digest
from ensemble.kinds.review.later.code import CodeNow
from ensemble.kinds.review.later.earlier import Earlier, continuing, starting_anew
from ensemble.kinds.review.later.joining import wording
from ensemble.kinds.review.later.kind import LaterReview
from ensemble.kinds.review.later.series import Series
from ensemble.kinds.review.later.tracking import with_dismissals
from ensemble.members.dispatch import seat_members
from ensemble.request import Request
from ensemble.results import Memory, ReviewResult, Tracked
from ensemble.tools.grants import granted


@dataclass(frozen=True)
class Posted:
    """What a pull request's comments hold."""

    memory: Memory | None = None
    dismissed: Mapping[int, str] = field(default_factory=dict)


def after_last_review(
    kind: LaterReview, series: Series, code: CodeNow, request: Request, briefing: Briefing, posted: Posted
) -> LaterReview:
    now, stored = _describe(series, code, request, briefing), series.last()
    last = posted.memory or stored
    if last and request.fresh:  # comments keep their numbers, and what people dismissed there stays dismissed
        replied = [each for each in last.findings if each.reply or each.finding.number in posted.dismissed]
        last = last.model_copy(update={"findings": replied}) if posted.memory else None
    if last:
        cached = bool(stored and stored.run == last.run)
        # A plan's steps are checked against all of the code.
        earlier = continuing(last, now, series, code, cached=cached, vouches=not (request.plan or request.fresh))
        kind = _following_renames(kind, earlier.renamed)
        tracked = with_dismissals(earlier.tracked, kind.dismissals, posted.dismissed)
        earlier = replace(earlier, tracked=tracked, run="" if request.fresh else earlier.run)
    return replace(kind, earlier=earlier if last else starting_anew(now), now=now, code=code)


def merging_again(kind: LaterReview, review: ReviewResult, *, remembers: bool) -> LaterReview:
    """The findings that `review` carried go on as they are. Its own only lend their numbers to the new rulings.

    With `remembers`, the next review goes on from this merge.
    """
    kind = _following_renames(kind, review.memory.renamed if review.memory else {})
    remembered = {each.finding.number: each for each in review.memory.findings} if review.memory else {}
    claims = claims_by_source(review.answers)
    tracked = []
    for finding in [*review.findings, *review.fixed]:
        each = remembered.pop(finding.number, None) or Tracked(finding=finding)
        update = {"finding": finding, "due": False, "fixed": finding in review.fixed}
        if all(source in claims for source in finding.sources) and not each.reply:
            lender = finding.model_copy(update={"standing": "minor"})
            update |= {"finding": lender, "cleared_by": [], "declined": False, "fixed": False, "aside": True}
            update["wordings"] = [wording(claims[source]) for source in finding.sources]
        tracked.append(each.model_copy(update=update))
    awaited = [each for each in remembered.values() if each.cleared_by and not each.aside]
    tracked += [each.model_copy(update={"aside": True}) for each in awaited]
    earlier = Earlier(
        run=review.continues,
        last_number=review.memory.last_number if review.memory else 0,
        tracked=with_dismissals(tracked, kind.dismissals, {}),
        to_read=[] if review.continues and not review.parts else None,
    )
    return replace(kind, earlier=earlier, merged_memory=review.memory if remembers else None)


def _following_renames(kind: LaterReview, renamed: Mapping[str, str]) -> LaterReview:
    """Git knows no rename of a file that the branch added, so a dismissal would lose sight of it."""
    return replace(kind, dismissals=[each.following(renamed) for each in kind.dismissals])


def _describe(series: Series, code: CodeNow, request: Request, briefing: Briefing) -> Memory:
    agent, settings = briefing.agent, briefing.settings
    instructions = [
        briefing.system,
        *(briefing.prompts.source(f"review/{name}") for name in ("member", "rubric")),
        request.task,
        request.earlier,
        [rule.model_dump() for rule in settings.review.rules],
        repr(granted(agent.grant, request.permissions)),
    ]
    rulings = [request.flags.get("strategy"), agent.strategy, settings.strategy]
    return Memory(
        run="",
        files={path: " ".join(block.hash for block in blocks) for path, blocks in code.blocks.items()},
        panel=[digest(s.model.id, s.model.reasoning_effort, s.number) for s in seat_members(briefing.choice.models)],
        rules=digest(instructions, next(filter(None, rulings), "judge"), settings.arbiter, settings.fail_on),
        scope=series.scope,
        base=series.base,
        head=series.head,
    )
