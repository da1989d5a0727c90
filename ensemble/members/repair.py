"""Makes one answer of a model's first try and its repair. The repair may add, but never lose or swap a claim."""

import re
from collections.abc import Sequence

from ensemble.members.passages import missing_from, names_a_claim
from ensemble.members.schemas import ParsedAnswer, S, Schema

_IDENTITY = {"title", "file", "line", "severity", "ids", "ruling"}


def reconcile(tries: Sequence[ParsedAnswer[S]], ids: Sequence[str] = ()) -> ParsedAnswer[S]:
    """The last try with entries, and all that the other one said beyond it. An arbiter's answer has `ids`."""
    best = max(reversed(tries), key=lambda each: (bool(each.size), bool(each.malformed), each.readable))
    others = [each for each in tries if each is not best]
    best.incomplete_reason = best.incomplete_reason or tries[-1].incomplete_reason
    for other in others:
        _keep_entries(best, other)
    unread = [raw for other in others for raw in other.malformed.values()]
    answer = best.value.model_dump(mode="json")
    entries = missing_from(answer, unread, best.malformed.values())
    words = missing_from(answer, (passage for each in tries for passage in each.left_out), best.malformed.values())
    if others:
        best.text, best.repaired = "\n\n".join(dict.fromkeys(each.text for each in tries)), True
    if ids:
        if best.readable and set(ids) & set(re.findall(r"\w+", " ".join([*entries, *words]))):
            best.incomplete_reason = (
                best.incomplete_reason or "It gave two rulings that differ. Try again, or choose another model."
            )
    elif best.value.items:
        _keep_lost(best, entries, words, tries[0])
    return best


def _keep_lost(best: ParsedAnswer[S], entries: list[str], words: list[str], first: ParsedAnswer[S]) -> None:
    if (entries or words) and not best.size:
        best.incomplete_reason = best.incomplete_reason or (
            f'Its answer was not clearly clean: it also said "{" ".join([*entries, *words])[:200]}".'
            " Try again, or choose another model."
        )
    # The words of a member that simply failed must not block, or one chatty model would stop every change.
    replaced = best.readable and not (first.readable or best.gave_up)
    best.harmless = not (best.size or best.malformed or entries or replaced or names_a_claim(words))
    for entry in entries:
        best.keep_whole(entry)
    if words:
        best.keep_whole("\n".join(words))


def _keep_entries(best: ParsedAnswer[S], other: ParsedAnswer[S]) -> None:
    if name := best.value.items:
        entries = getattr(best.value, name)
        known = [_identity(entry) for entry in entries]
        entries += [entry for entry in getattr(other.value, name) if _identity(entry) not in known]


def _identity(entry: Schema) -> object:
    return entry.model_dump(include=_IDENTITY) or entry
