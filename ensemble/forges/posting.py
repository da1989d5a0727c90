"""Posts a review. It first reads the comments that are already there, so posting again repeats nothing."""

from ensemble import limits
from ensemble.forges import comments
from ensemble.forges.forge import Forge, ForgeError, InlineComment, RejectedError
from ensemble.reports import diffs, words
from ensemble.reports.remembered import as_finding, recognise, says_nothing_new
from ensemble.reports.text import inline
from ensemble.results import Finding, Problem, ReviewResult, is_kept

_ATTEMPTS = 12
"""The most reviews that one posting sends while it narrows down which comment the forge rejects."""


def post_review(forge: Forge, result: ReviewResult, head: str) -> ReviewResult:
    """Whatever fails makes the result incomplete, and the summary says so if it can still be written."""
    commented: set[int] = set()
    reworded: set[int] = set()
    try:
        if (latest := forge.pull_request().head) != head:
            result = result.with_problems(
                [Problem(f"The pull request has moved on to {latest[:7]}, which was not reviewed.", fatal=True)]
            )
        earlier = _commented(forge, result)
        commented.update(earlier)
        # These may be different defects in similar words, so the summary shows them in full.
        reworded = {index for index, old in earlier.items() if not says_nothing_new(old, result.findings[index])}
        if latest == head:
            _comment_inline(forge, result, head, commented)
    except ForgeError as error:
        result = result.with_problems([Problem(f"The inline comments could not all be posted. {error}", fatal=True)])
    try:
        _write_summary(forge, comments.summary(result, forge.body_limit, commented - reworded))
    except ForgeError as error:
        result = result.with_problems([Problem(f"The summary could not be posted. {error}", fatal=True)])
    return result


def _commented(forge: Forge, result: ReviewResult) -> dict[int, Finding]:
    """Map the index of each finding that already has a comment to the finding that the comment recorded."""
    earlier = comments.remembered_in(forge.own_inline_comments())
    matches = recognise(earlier, result.findings, result.change)
    return {index: as_finding(earlier[match], result.change) for index, match in matches.items()}


def _comment_inline(forge: Forge, result: ReviewResult, head: str, commented: set[int]) -> None:
    """Comment on each new finding that lies in the diff, and add its index to `commented`."""
    new = {index: found for index, found in enumerate(result.findings) if is_kept(found) and index not in commented}
    patches = {file.path: file.patch for file in forge.files()} if new else {}
    placed = {
        index: comment
        for index, finding in new.items()
        if (comment := _anchored(finding, patches.get(finding.file or "", ""), forge.body_limit))
    }
    batches = [list(placed)[: max(0, limits.INLINE_COMMENTS - len(commented))]]
    for _ in range(_ATTEMPTS):
        if not batches or not (batch := batches.pop()):
            return
        try:
            forge.add_review(head, _review_body(result), [placed[index] for index in batch])
            commented.update(batch)
        except ForgeError as error:
            commented.update(_commented(forge, result))
            missing = [index for index in batch if index not in commented]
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


def _anchored(finding: Finding, patch: str, limit: int) -> InlineComment | None:
    """A comment's lines must all lie in one of the forge's hunks, which have less context than the members saw."""
    if not finding.file or not finding.line or (finding.quote and not finding.code):
        return None
    end = max(finding.line, finding.end_line or 0)
    hunk, hunks = 0, {}
    for row in diffs.rows(patch):
        hunk += row.text.startswith("@@") and row.mark == "@"
        hunks[row.line_in(finding.side)] = hunk
    if finding.line not in hunks or hunks[finding.line] != hunks.get(end):
        return None
    body = comments.inline_comment(finding, limit, applicable=finding.side == "new")
    return InlineComment(finding.file, finding.side, finding.line, end, body)


def _write_summary(forge: Forge, body: str) -> None:
    earlier = [comment for comment in forge.own_comments() if comment.body.startswith(comments.SUMMARY_MARKER)]
    for comment in earlier:  # two runs at once can each have made one, and neither may keep an old verdict
        forge.edit_comment(comment, body)
    if not earlier:
        forge.add_comment(body)
