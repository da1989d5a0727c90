"""Gets a usable answer from a conversation. A malformed one is asked for again, and no claim of either try is lost."""

import re
from collections.abc import Sequence

from ensemble.errors import ModelError
from ensemble.members.parsing import read, unreadable
from ensemble.members.passages import missing_from, names_a_claim
from ensemble.members.schemas import ParsedAnswer, Prose, S, Schema
from ensemble.members.tool_loop import Conversation, Question
from ensemble.models.replies import CutOff
from ensemble.repo.secrets.mask import mask_keys

_IDENTITY = {"title", "file", "line", "severity", "ids", "ruling"}


async def get_answer(conversation: Conversation[S], *, max_turns: int, timeout: float) -> ParsedAnswer[S]:
    """Runs the tool loop and parses its answer. Raises ModelError if nothing of the answer can be kept."""
    question = conversation.question
    tries: list[ParsedAnswer[S]] = []
    try:
        async with conversation.time_limit(timeout):
            tries.append(_parse(await conversation.run(max_turns), question))
            # A model that gave up is not asked again: its second answer could look like "nothing found".
            if tries[0].problems and not tries[0].gave_up:
                await _ask_again(conversation, tries)
        parsed = _combine(tries, question.ids)
    except ModelError as error:
        parsed = _keep_partial(conversation, tries, error)
    changes = _side_effects(conversation)
    # A reviewer or planner has its material in the prompt, so its answer counts even if its tool calls were stopped.
    unfinished = conversation.stop_reason if question.schema is Prose or changes else None
    if reason := conversation.prompt_cut or conversation.objection or parsed.incomplete_reason or unfinished:
        parsed.incomplete_reason = reason + changes
    return parsed


def _parse(text: str, question: Question[S]) -> ParsedAnswer[S]:
    try:
        parsed = read(text, question.schema)
    except ValueError as error:
        return unreadable(text, question.schema, str(error))
    try:
        if not parsed.incomplete_reason:
            question.check(parsed.value)
    except ValueError as error:
        parsed = unreadable(text, question.schema, "; ".join([*parsed.problems, str(error)]))
        parsed.left_out = []  # the text was understood and rejected, so nothing of it needs keeping
    return parsed


async def _ask_again(conversation: Conversation[S], tries: list[ParsedAnswer[S]]) -> None:
    """Tells the model what was wrong with its first try, and adds its second to `tries`."""
    if conversation.question.schema is Prose:
        raise ModelError("empty", "Its reasoning never came to an answer. Run it again, or choose another model.")
    conversation.note("malformed answer, asking once more")
    request = conversation.prompts.render("member/repair", problem="; ".join(tries[0].problems))
    tries.append(_parse(await conversation.follow_up(request), conversation.question))
    if not any(each.readable for each in tries):
        began = " ".join(tries[0].text.split())[:80]
        message = f'Its answer was malformed twice: {"; ".join(tries[1].problems)}. It began "{began}".'
        raise ModelError("malformed", f"{message} Try again, or choose another model.")


def _keep_partial(conversation: Conversation[S], tries: list[ParsedAnswer[S]], error: ModelError) -> ParsedAnswer[S]:
    """Returns what the model said before the error, or raises the error if there is nothing to keep."""
    question = conversation.question
    if isinstance(error, CutOff) and question.schema.items:
        cut = _parse(mask_keys(error.text), question)
        cut.incomplete_reason = str(error)
        cut.malformed = {place: raw for place, raw in cut.malformed.items() if names_a_claim([raw])}
        cut.left_out = cut.left_out if names_a_claim(cut.left_out) else []  # drops scraps such as `"file": "ca`
        tries.append(cut)
    if tries and question.schema is not Prose:
        parsed = _combine(tries, question.ids)
        if not parsed.size:
            parsed.incomplete_reason = str(error)
        if not parsed.void:
            return parsed
    raise ModelError(error.cause, f"{error}{_side_effects(conversation)}") from error


def _side_effects(conversation: Conversation[S]) -> str:
    """Sentences that say which files the model may have changed, to add to the message of a failure."""
    written = sorted({path for tool in conversation.tools for path in tool.written})
    said = f" It wrote {', '.join(written)}." if written else ""
    ran = conversation.question.schema is Prose and any(lookup.tool == "bash" for lookup in conversation.lookups)
    return said + (" Its commands may have changed files: see git status." if ran else "")


def _combine(tries: Sequence[ParsedAnswer[S]], ids: Sequence[str]) -> ParsedAnswer[S]:
    """Returns the last try that has entries, with whatever only the other try said. `ids` is set for an arbiter."""
    best = max(reversed(tries), key=lambda each: (bool(each.size), bool(each.malformed), each.readable))
    others = [each for each in tries if each is not best]
    best.incomplete_reason = best.incomplete_reason or tries[-1].incomplete_reason
    for other in others:
        _keep_entries(best, other)
        best.beside = list(dict.fromkeys([*other.beside, *best.beside]))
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
    """Keeps the entries and words that the parsed answer lacks, as malformed entries."""
    if (entries or words) and not best.size:
        best.incomplete_reason = best.incomplete_reason or (
            f'Its answer was not clearly clean: it also said "{" ".join([*entries, *words])[:200]}".'
            " Try again, or choose another model."
        )
    # Any other words must not block by themselves, or one chatty model would stop every change.
    replaced = best.readable and not (first.readable or best.gave_up)
    for entry in entries:
        best.keep_whole(entry)
    if words:
        place = best.keep_whole("\n".join(words))
        best.unrated = None if replaced or names_a_claim(words) else place


def _keep_entries(best: ParsedAnswer[S], other: ParsedAnswer[S]) -> None:
    if name := best.value.items:
        entries = getattr(best.value, name)
        known = [_identity(entry) for entry in entries]
        entries += [entry for entry in getattr(other.value, name) if _identity(entry) not in known]


def _identity(entry: Schema) -> object:
    return entry.model_dump(include=_IDENTITY) or entry
