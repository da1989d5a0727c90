"""Posts a review to any forge. It first reads the comments that are already there, so nothing is repeated."""

from ensemble import limits
from ensemble.forges import comments
from ensemble.forges.forge import Forge, ForgeError, InlineComment, PullFile, RejectedError
from ensemble.forges.history import History
from ensemble.forges.records import summaries
from ensemble.forges.threads import Threads
from ensemble.reports import diffs, words
from ensemble.reports.text import inline
from ensemble.results import Finding, Problem, ReviewResult, is_kept

_ATTEMPTS = 12
"""The most reviews that one posting sends while it narrows down which comment the forge rejects."""


def post_review(forge: Forge, result: ReviewResult, head: str, history: History) -> ReviewResult:
    """Whatever fails makes the result incomplete, and the summary says so if it can still be written."""
    commented: set[int] = set()
    reworded: set[int] = set()
    try:
        if (latest := forge.pull_request().head) != head:
            result = _failed(result, f"The pull request has moved on to {latest[:7]}, which was not reviewed.")
        threads = Threads(forge, result, history)
        commented, reworded = threads.numbers, threads.reworded
        if latest == head:
            _comment_inline(forge, result, head, history, commented)
            threads.update(head)
    except ForgeError as error:
        result = _failed(result, f"The inline comments could not all be posted. {error}")
    record = history.record.model_copy(update={"memory": result.memory or history.record.memory})
    try:
        marker = record.marker(forge.body_limit * 2 // 3)
    except ForgeError as error:
        result, marker = _failed(result, str(error)), history.record.marker(forge.body_limit)
    try:
        _write_summary(forge, comments.summary(result, forge.body_limit, commented - reworded, marker))
    except ForgeError as error:
        result = _failed(result, f"The summary could not be posted. {error}")
    return result


def _failed(result: ReviewResult, problem: str) -> ReviewResult:
    return result.with_problems([Problem(problem, fatal=True)])


def _comment_inline(forge: Forge, result: ReviewResult, head: str, history: History, commented: set[int]) -> None:
    """Comment on each open finding that has no comment and lies in the diff, and add its number to `commented`."""
    new = [finding for finding in result.findings if is_kept(finding) and finding.number not in commented]
    files = {file.path: file for file in forge.files()} if new else {}
    placed = {finding.number: comment for finding in new if (comment := _anchored(finding, result, files, forge))}
    already = sum(is_kept(finding) for finding in result.findings) - len(new)
    batches = [list(placed)[: max(0, limits.INLINE_COMMENTS - already)]]
    for _ in range(_ATTEMPTS):
        if not batches or not (batch := batches.pop()):
            return
        try:
            forge.add_review(head, _review_body(result), [placed[number] for number in batch])
            commented.update(batch)
        except ForgeError as error:
            commented.update(Threads(forge, result, history).numbers)
            missing = [number for number in batch if number not in commented]
            if missing and not isinstance(error, RejectedError):
                raise
            if len(batch) > 1:  # the error does not say which comment was at fault
                middle = len(missing) // 2
                batches += filter(None, [missing[middle:], missing[:middle]])
            elif missing:
                result.notes.append(f"A comment was rejected, so its finding is in the summary. {error}")


def _review_body(result: ReviewResult) -> str:
    alarm = words.alarm(result)
    return (f"**{inline(alarm)}.** " if alarm else "") + "Ensemble's summary on this pull request has the verdict."


def _anchored(finding: Finding, result: ReviewResult, files: dict[str, PullFile], forge: Forge) -> InlineComment | None:
    """A comment's lines must all lie in one of the forge's hunks, which have less context than the members saw."""
    place = finding.caused_by or finding
    file = files.get(place.file or "")
    if not file or not place.line or (finding.quote and not finding.code):
        return None
    end = place.line if finding.caused_by else max(place.line, finding.end_line or 0)
    hunk, hunks = 0, {}
    for row in diffs.rows(file.patch):
        hunk += row.text.startswith("@@") and row.mark == "@"
        hunks[row.line_in(place.side)] = hunk
    if place.line not in hunks or hunks[place.line] != hunks.get(end):
        return None
    applicable = place is finding and finding.side == "new"
    label = forge.suggestion_label(end - place.line + 1, finding.suggestion) if applicable else ""
    body = comments.inline_comment(finding, result, forge.body_limit, label)
    return InlineComment(file, place.side, place.line, end, body)


def _write_summary(forge: Forge, body: str) -> None:
    earlier = summaries(forge.comments())
    for comment in earlier:  # two runs at once can each have made one, and neither may keep an old verdict
        forge.edit_comment(comment, body)
    if not earlier:
        forge.add_comment(body)
