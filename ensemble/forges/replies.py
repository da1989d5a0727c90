"""Dismissals that people write on a pull request: `/dismiss [NUMBER] REASON`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from ensemble.forges.forge import Comment, Forge, ForgeError
from ensemble.forges.history import History
from ensemble.forges.records import finding_id, summaries
from ensemble.repo.secrets.mask import mask
from ensemble.reports.text import one_line
from ensemble.results import Memory

_COMMAND = re.compile(
    r"\s*`?(?:/dismiss|[/@]?ensemble:?\s+/?dismiss|dismiss(?=:))(?![\w?-])`?[ \t:]*"
    r"(?P<rest>(?:#?(?P<number>\d{1,9})(?:[:,.]?(?:\s+|$)))?(?P<reason>.*))",
    re.I | re.S,
)
_REASON_CHARS = 1_000


@dataclass
class Replies:
    dismissed: dict[int, str] = field(default_factory=dict)
    """By a finding's number: who dismissed it, and why."""
    named: dict[int, str | None] = field(default_factory=dict)
    """For the summary's record."""
    notes: list[str] = field(default_factory=list)


def read_replies(forge: Forge, comments: Sequence[Comment], history: History) -> Replies:
    replies, can_write = Replies(), cache(forge.can_write)
    memory = history.record.memory
    known = {finding_id(each.finding) for each in memory.findings} if memory else set()
    numbers = dict(known)
    for comment in comments:
        if not (command := _COMMAND.match(comment.body)):
            continue
        before = [each for each in comments if each.thread == comment.thread and each.id < comment.id]
        named, reason = int(command["number"] or 0), command["reason"]
        if comment.thread:
            above = {finding_id(history.threads[each.id]) for each in before if each.id in history.threads}
            if not (meant := {number for number, _ in above & known}):
                continue
            if named in numbers:
                meant &= {named}
            else:
                reason = command["rest"]  # as in "/dismiss 404 is right here"
        else:
            since = history.record.named.get(comment.id, numbers.get(named) if summaries(before) else None)
            replies.named[comment.id] = since
            if since is not None and (named, since) not in known:
                continue
            meant = set() if since is None else {named}
        ignored = f"A dismissal by @{comment.author.name} does not count"
        try:
            if len(meant) != 1:
                replies.notes.append(f"{ignored}: it does not name one finding. Write `/dismiss NUMBER REASON`.")
            elif not (comment.author.name and can_write(comment.author)):
                replies.notes.append(f"{ignored}: that takes write access.")
            else:
                why = one_line(mask(reason))[:_REASON_CHARS]
                replies.dismissed[meant.pop()] = f"Dismissed by @{comment.author.name}{f': {why}' if why else '.'}"
        except ForgeError as error:
            replies.notes.append(f"{ignored}, as their write access could not be checked. {error}")
    replies.notes = list(dict.fromkeys(replies.notes))
    return replies


def reopen_withdrawn(memory: Memory, replies: Replies) -> None:
    """A dismissal holds only while its comment stands. Without it, the finding is open until it is rechecked."""
    for each in memory.findings:
        if each.reply and each.finding.number not in replies.dismissed:
            each.reply, each.due = "", True
            each.finding.standing, each.finding.reason = "unconfirmed", "Its dismissal no longer stands."
